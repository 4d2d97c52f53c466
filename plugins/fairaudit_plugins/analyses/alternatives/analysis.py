"""With the model in hand: which inputs drive a disparity, and whether a fairer model does as well.

An input is neutralised by averaging the model's score over a few fixed values of it, with no
retraining. Sets of inputs are chosen on one half of the rows, and reported on the other.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from fairaudit.contract import (
    Alternative,
    Analysed,
    Array,
    Audited,
    Clause,
    InputError,
    Metric,
)
from fairaudit.contract.wording import several
from fairaudit.stats import ALPHA
from fairaudit_plugins.analyses import AlternativesOptions
from fairaudit_plugins.analyses.alternatives import report
from fairaudit_plugins.analyses.alternatives.frontier import (
    CANDIDATES,
    CHEAPER,
    Axes,
    Neutralisation,
    Units,
    in_order,
    in_part,
    search,
    undominated,
)
from fairaudit_plugins.analyses.alternatives.halves import Half, Halves, sampled_rows
from fairaudit_plugins.analyses.alternatives.neutralising import (
    CHECKED_ROWS,
    PROBED_ROWS,
    Neutraliser,
    Unit,
    backgrounds_of,
)
from fairaudit_plugins.analyses.alternatives.points import (
    blind_point,
    fairness_gain,
    frontier_point,
)
from fairaudit_plugins.analyses.alternatives.report import FrontierPoint, Searched

TITLE = "Less discriminatory alternatives"
FEWEST_ROWS = 100
MARGIN = 0.9  # of the most cost, so that a part still keeps within it on the other rows
MOST_REPORTED = 6  # alternatives on the frontier
HALF = 0.55  # the budget's allowance for the larger half of the rows
MOST_GROUPED = 50_000  # rows by which inputs are grouped into units


def _too_few(axes: Axes, caveat: str = "") -> Analysed:
    """Return the result of a search that cannot start, as a half has nobody to compare."""
    small = f" Too small to search by: {several(axes.too_small)}." if axes.too_small else ""
    return Analysed(
        title=TITLE,
        headline=(
            "None found: the search needs two categories that are large enough to compare in "
            f"each half of the rows.{small}{caveat}"
        ),
        details={"found": False},
    )


def _metrics(searched: Searched) -> Iterator[Metric]:
    axes = searched.axes
    sign = 1 if axes.fairness == "ratio" else -1
    for unit, change in searched.drivers:
        yield Metric.of("driver", change.scaled(sign), where=unit.name)
    for point in (searched.today, *searched.frontier, *searched.blind):
        where = "" if point is searched.today else point.name
        fairness = point.fairness.scaled(sign)
        decimals = 2 if axes.fairness == "ratio" else None
        yield Metric.of(f"alternative_{axes.fairness}", fairness, where=where, decimals=decimals)
        name, factor = ("auc", 1) if axes.accuracy == "auc" else ("rmse", -1)
        accuracy, decimals = point.accuracy.scaled(factor), 3 if name == "auc" else None
        yield Metric.of(f"alternative_{name}", accuracy, where=where, decimals=decimals)


def _name(choice: Neutralisation, read: list[Unit]) -> str:
    named = ", ".join(unit.name for unit in choice.units if unit in read)
    return f"{named} (by {choice.share:.0%})" if choice.share < 1 and named else named


def _explore(
    half: Half, others: list[Unit], steps: int, most_cost: float
) -> tuple[dict[Neutralisation, Array], list[Neutralisation]]:
    """Return each choice that was tried on this half, and those that keep the share selected."""
    axes = half.axes

    @cache
    def point(choice: Neutralisation) -> Array:
        return axes.point(axes.decided(half.scores(choice)))

    def is_usable(choice: Neutralisation) -> bool:
        return axes.keeps_share(half.scores(choice))

    sets = search(
        lambda units: point(Neutralisation(units)), half.protected, others, steps, most_cost
    )
    tried = {Neutralisation(units): figures for units, figures in sets.items()}
    for cost in (MARGIN * most_cost, MARGIN * CHEAPER**2 * most_cost):  # The second is a fallback.
        tried |= in_part(point, is_usable, tried, axes.point(axes.today)[1] - cost)
    return tried, list(filter(is_usable, tried))


def _objection(
    point: FrontierPoint, alpha_share: float | None, keeps_share: bool, most_cost: float
) -> str:
    """Return why held-out rows do not confirm a choice, or "". Only candidates have an α."""
    if alpha_share is None:
        return report.COSTLY_WHEN_CHOSEN
    if not keeps_share:
        return report.NO_CUT_OFF
    if not -point.change.value <= most_cost:
        return report.COSTLY
    return "" if point.gain.interval(2 * ALPHA * alpha_share)[0] > 0 else report.UNSURE


class _Shortlist(NamedTuple):
    """The choices to report. `candidates` may be offered, in order, each with its share of α."""

    reported: list[Neutralisation]
    candidates: dict[Neutralisation, float]
    most_cost: float

    @classmethod
    def of(cls, axes: Axes, tried: dict[Neutralisation, Array], most_cost: float) -> "_Shortlist":
        fairness, accuracy = axes.point(axes.today)
        frontier = undominated(tried, fairness)
        costs = {choice: float(accuracy - tried[choice][1]) for choice in frontier}
        candidates = in_order(costs, most_cost)
        costly = [choice for choice in frontier if costs[choice] > most_cost]
        places = np.linspace(0, len(costly) - 1, min(len(costly), MOST_REPORTED - len(candidates)))
        reported = [*reversed(candidates), *(costly[place] for place in places.round().astype(int))]
        return cls(reported, candidates, most_cost)


def _result(
    searched: Searched, chosen: Neutralisation, read: list[Unit], alternative: Alternative | None
) -> Analysed:
    return Analysed(
        title=TITLE,
        headline=report.headline(searched),
        metrics=list(_metrics(searched)),
        blocks=list(report.blocks(searched)),
        details={
            "found": bool(chosen.units),
            "share": chosen.share,
            "neutralised": [
                column for unit in chosen.units if unit in read for column in unit.inputs
            ],
            "backgrounds": backgrounds_of([unit for unit in chosen.units if unit in read]),
            "tried": len(searched.tried),
            "rows_scored": searched.scored,
        },
        alternative=alternative,
        clauses=[
            Clause(
                "Drivers, and the search for a less discriminatory alternative",
                "New York DFS Circular Letter 7",
            )
        ],
        limitations=[
            "The search for an alternative only neutralises inputs. A retrained model may do "
            "better than any that it tried."
        ],
    )


@dataclass
class Alternatives:
    """The search for a less discriminatory alternative."""

    options: AlternativesOptions

    def _affordable(self, scored: int, passes: float, people: int) -> int:
        """Return on how many rows the rest of the budget pays for so many passes."""
        spare = self.options.budget - scored
        return min(int(spare / max(passes, 1) / self.options.backgrounds), people)

    def _require(self, rows: int, inputs: int) -> None:
        if rows < FEWEST_ROWS:
            raise InputError(
                f"it needs {FEWEST_ROWS} rows, and a budget that lets it score them for {inputs} "
                "inputs."
            )

    def _passes(self, read: list[Unit], protected: Units, half: float) -> float:
        """Return the most passes over the rows that the drivers, search and report can take."""
        others = sum(not unit.protected for unit in read)
        later = sum(max(min(others, CANDIDATES) - n, 0) for n in range(1, self.options.most_steps))
        sets = later + (1 + others if protected else 0)  # A driver has scored any other.
        return len(read) + half * (sets + min(sets, MOST_REPORTED + 1))

    def _check(self, audited: Audited, everyone: Axes) -> None:
        """Refuse a budget that cannot even probe the inputs, or people who cannot be compared."""
        assert audited.model is not None
        case, inputs = audited.case, audited.model.inputs.shape[1]
        probing = (inputs + 1) * min(PROBED_ROWS, len(case) // 2)
        probing += inputs * CHECKED_ROWS * self.options.backgrounds
        self._require(self._affordable(probing, 1, len(case)), inputs)
        if not everyone.selecting.splits or not 0 < everyone.selecting.share < 1:
            raise InputError(
                "it needs two categories or ranges to compare, and some people on each side of "
                "the cut-off."
            )

    def _halves(
        self, everyone: Axes, model: Neutraliser, rng: np.random.Generator
    ) -> tuple[Halves, list[Unit]] | Analysed:
        """Split the people, and return the halves with the units that the model reads.

        Where a half has nobody to compare, return the result that says so.
        """
        case, options, inputs = everyone.case, self.options, model.model.inputs.shape[1]
        by_score = np.argsort(case.score, kind="stable")  # not by the table's order
        people = case.take(by_score).units
        chooses = (rng.permutation(people.max() + 1) % 2 == 0)[people]
        if len(everyone.names) < 2 or chooses.all():
            return _too_few(everyone)
        choosing_rows, held_out_rows = by_score[chooses], by_score[~chooses]
        grouped = sampled_rows(case, choosing_rows, MOST_GROUPED, rng)[0]
        units = model.units(case, grouped, options.backgrounds, rng)
        protected = tuple(unit for unit in units if unit.protected)
        read = [unit for unit in units if set(unit.inputs) - set(model.unread)]
        passes = self._passes(read, protected, max(HALF, chooses.mean(), 1 - chooses.mean()))
        self._require(rows := self._affordable(model.scored, passes, len(case)), inputs)

        choosing, reporting = (
            Half(
                everyone.on(*sampled_rows(case, among, len(among) * rows // len(case), rng)),
                model,
                protected,
            )
            for among in (choosing_rows, held_out_rows)
        )
        halves = choosing.axes, reporting.axes
        if min(len(axes.names) for axes in halves) < 2:
            return _too_few(everyone, report.sample_caveat(rows, len(case)))
        if everyone.accuracy == "auc" and not all(
            len(set(axes.case.fair[axes.case.labelled])) == 2 for axes in halves
        ):
            raise InputError("it needs both outcomes in each half of the rows.")
        return Halves(choosing, reporting, held_out_rows), read

    def _confirm(
        self,
        everyone: Axes,
        halves: Halves,
        shortlist: _Shortlist,
        read: list[Unit],
        rng: np.random.Generator,
    ) -> tuple[dict[Neutralisation, FrontierPoint], dict[Neutralisation, float]]:
        """Measure the shortlist on the held-out half. Return each one's point and its cut-off.

        What the search left of the budget first buys more held-out rows.
        """
        model, protected = halves.reporting.model, halves.reporting.protected
        sets = len({protected, *(choice.units for choice in shortlist.reported)} - {()})
        more = self._affordable(model.scored, sets, len(halves.held_out_rows))
        if more > len(halves.reporting.axes.rows):
            axes = everyone.on(*sampled_rows(everyone.case, halves.held_out_rows, more, rng))
            halves.reporting = Half(axes, model, protected)
        both, held_out, points, cut_offs = halves.both, halves.reporting.axes, {}, {}
        for choice in shortlist.reported:
            cut_offs[choice] = both.cut_off(halves.scores(choice))  # It knows no label or group.
            scored = held_out.decided(halves.reporting.scores(choice), cut_offs[choice])
            point = frontier_point(held_out, _name(choice, read), scored, rng)
            keeps_share = both.keeps_share(halves.scores(choice))
            alpha_share = shortlist.candidates.get(choice)
            objection = _objection(point, alpha_share, keeps_share, shortlist.most_cost)
            points[choice] = replace(point, objection=objection)
        return points, cut_offs

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        assert audited.model is not None
        options, model, everyone = self.options, Neutraliser(audited.model), Axes.of(audited)
        self._check(audited, everyone)
        if isinstance(split := self._halves(everyone, model, rng), Analysed):
            return split
        halves, read = split
        choosing, both = halves.choosing, halves.both
        drivers = [
            (unit, fairness_gain(both, halves.scores(Neutralisation((unit,))), rng))
            for unit in read
        ]
        drivers.sort(key=lambda pair: -np.nan_to_num(pair[1].value))
        most_cost = (
            options.most_auc_cost
            if everyone.accuracy == "auc"
            else options.most_rmse_cost * audited.case.score.std()
        )
        tried: dict[Neutralisation, Array] = {}
        usable: list[Neutralisation] = []
        if disparate := everyone.is_disparate(rng):
            others = [unit for unit in read if not unit.protected]
            tried, usable = _explore(choosing, others, options.most_steps, most_cost)
        named = {choice: tried[choice] for choice in usable if _name(choice, read)}
        shortlist = _Shortlist.of(choosing.axes, named, most_cost)
        points, cut_offs = self._confirm(everyone, halves, shortlist, read, rng)
        confirmed = (choice for choice in shortlist.candidates if not points[choice].objection)
        chosen, held_out = next(confirmed, Neutralisation(())), halves.reporting.axes
        searched = Searched(
            everyone,
            drivers,
            frontier_point(held_out, "the model today", held_out.today, rng),
            model.unread,
            model.fixed,
            choosing_rows=len(choosing.axes.rows),
            held_out_rows=len(held_out.rows),
            budget=options.budget,
            most_cost=most_cost,
            steps=options.most_steps,
            blind=blind_point(held_out, rng),
            disparate=disparate,
            tried={_name(choice, read) or "nothing": point for choice, point in tried.items()},
            unusable=[_name(choice, read) for choice in tried if choice not in usable],
            frontier=list(points.values()),
            chosen=points.get(chosen),
            scored=model.scored,
        )
        alternative = None
        if chosen.units:
            cut_off = cut_offs[chosen] if everyone.fairness == "ratio" else None
            in_full = list(backgrounds_of(choosing.protected))
            alternative = Alternative(backgrounds_of(chosen.units), chosen.share, in_full, cut_off)
        return _result(searched, chosen, read, alternative)
