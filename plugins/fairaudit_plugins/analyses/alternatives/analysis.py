"""With the model in hand: which inputs drive a disparity, and whether a fairer model does as well.

An input is neutralised by averaging the model's score over a few fixed values of it, with no
retraining. Sets of inputs are chosen on one half of the rows, and reported on the other.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from fairaudit.contract import (
    Alternative,
    Analysed,
    Array,
    Audited,
    Case,
    Clause,
    InputError,
    Metric,
)
from fairaudit.contract.wording import several
from fairaudit.stats import ALPHA
from fairaudit.stats.estimate import Estimate
from fairaudit_plugins.analyses import AlternativesOptions
from fairaudit_plugins.analyses.alternatives import report
from fairaudit_plugins.analyses.alternatives.frontier import (
    CANDIDATES,
    CHEAPER,
    Axes,
    Neutralisation,
    Scored,
    Units,
    in_order,
    in_part,
    search,
    undominated,
)
from fairaudit_plugins.analyses.alternatives.neutralising import (
    CHECKED_ROWS,
    PROBED_ROWS,
    Neutraliser,
    Unit,
    backgrounds_of,
)
from fairaudit_plugins.analyses.alternatives.report import FrontierPoint, RateChange, Searched
from fairaudit_plugins.analyses.common.rivals import with_errors

TITLE = "Less discriminatory alternatives"
FEWEST_ROWS = 100
MARGIN = 0.9  # of the most cost, so that a part still keeps within it on the other rows
MOST_REPORTED = 6  # alternatives on the frontier
HALF = 0.55  # the budget's allowance for the larger half of the rows
MOST_GROUPED = 50_000  # rows by which inputs are grouped into units


def _sampled(case: Case, among: Array, most: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return at most so many of these rows, and their weights. Up to half are kept for labels."""
    if len(among) <= most:
        return among, case.weight[among]
    has_label = case.labelled[among]
    labelled, others = (rng.permutation(np.flatnonzero(mask)) for mask in (has_label, ~has_label))
    with_label = labelled[: max(most // 2, most - len(others))]
    without_label = others[: most - len(with_label)]
    factor = np.where(
        has_label,
        len(labelled) / max(len(with_label), 1),
        len(others) / max(len(without_label), 1),
    )
    places = np.sort(np.append(with_label, without_label))
    return among[places], (case.weight[among] * factor)[places]


@dataclass
class _Half:
    """Rows of one half, and their scores under each choice. The model scores each set once."""

    axes: Axes
    model: Neutraliser
    protected: Units
    _scores: dict[Units, Array] = field(default_factory=dict)

    def _neutral(self, units: Units) -> Array:
        if units and units not in self._scores:
            self._scores[units] = self.model.scores(units, self.axes.rows)
        return self._scores[units] if units else self.axes.case.score

    def scores(self, choice: Neutralisation) -> Array:
        """Return a choice's scores. Protected columns are neutralised in full at any share."""
        if choice.share == 1:
            return self._neutral(choice.units)
        start, end = self._neutral(self.protected), self._neutral(choice.units)
        return choice.share * end + (1 - choice.share) * start


def _together(first: Axes, second: Axes) -> Axes:
    weight = np.append(first.case.weight, second.case.weight)
    return first.on(np.append(first.rows, second.rows), weight)


def _rate_changes(axes: Axes, scored: Scored, rng: np.random.Generator) -> list[RateChange]:
    before, after = axes.rates(axes.today), axes.rates(scored)

    def measures(factor: Array) -> Array:
        today, alternative = before(factor), after(factor)
        return np.column_stack([today, alternative, alternative - today]).ravel()

    estimates = with_errors(measures, axes.case, rng)
    return [RateChange(who, *estimates[3 * n : 3 * n + 3]) for n, who in enumerate(axes.names)]


def _gain(axes: Axes, score: Array, rng: np.random.Generator) -> Estimate:
    """Return how much fairer this score is than today's, were exactly the same share selected."""
    selected = replace(axes.selecting, share=axes.share(axes.today)).selected(score)
    before, after = axes.both(axes.today), axes.both(Scored(score, selected))
    return with_errors(lambda factor: after(factor) - before(factor), axes.case, rng)[0]


def _point(axes: Axes, name: str, scored: Scored, rng: np.random.Generator) -> FrontierPoint:
    """Measure a decision rule, its change from today's, and whom it treats worse.

    A comparator's impact ratio is always 1, so only its selection rate can show that it loses.
    That is judged by the very interval that the report prints.
    """
    before, after = axes.both(axes.today), axes.both(scored)
    each_before, each_after = axes.each(axes.today), axes.each(scored)

    def measures(factor: Array) -> Array:
        point = after(factor)
        by_category = each_after(factor) - each_before(factor)
        return np.concatenate([point, point - before(factor), by_category])

    fairness, accuracy, gain, change, *by_category = with_errors(measures, axes.case, rng)
    rates = _rate_changes(axes, scored, rng) if axes.fairness == "ratio" else []
    losers = [
        who
        for who, moved in zip(axes.names, by_category, strict=True)
        if moved.interval(ALPHA / len(by_category))[1] < 0
    ]
    losers += [rate.who for rate in rates if rate.change.interval()[1] < 0]
    each = np.nan_to_num(each_after(np.ones(len(axes.case))), nan=np.inf)
    worst, harmed = axes.names[int(each.argmin())], list(dict.fromkeys(losers))
    share = axes.share(scored)
    return FrontierPoint(name, fairness, accuracy, gain, change, worst, harmed, rates, share)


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


def _blind_point(axes: Axes, rng: np.random.Generator) -> list[FrontierPoint]:
    """Return the point of a blind correction, if the audit fitted one."""
    audited, rows = axes.audited, axes.rows
    if not audited.blind or len(audited.stages) < 2:
        return []
    after = audited.stages[1]
    held = after.score if audited.calibrated else after.estimate
    score = np.where(np.isnan(held[rows]), axes.case.score, held[rows])
    return [_point(axes, "the blind correction", axes.decided(score), rng)]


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
    half: _Half, others: list[Unit], steps: int, most_cost: float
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

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        assert audited.model is not None
        options, model, case = self.options, Neutraliser(audited.model), audited.case
        everyone, inputs = Axes.of(audited), audited.model.inputs.shape[1]
        probing = (inputs + 1) * min(PROBED_ROWS, len(case) // 2)
        probing += inputs * CHECKED_ROWS * options.backgrounds
        self._require(self._affordable(probing, 1, len(case)), inputs)
        if not everyone.selecting.splits or not 0 < everyone.selecting.share < 1:
            raise InputError(
                "it needs two categories or ranges to compare, and some people on each side of "
                "the cut-off."
            )
        by_score = np.argsort(case.score, kind="stable")  # not by the table's order
        people = case.take(by_score).units
        chooses = (rng.permutation(people.max() + 1) % 2 == 0)[people]
        if len(everyone.names) < 2 or chooses.all():
            return _too_few(everyone)
        choosing_rows, held_out_rows = by_score[chooses], by_score[~chooses]
        grouped = _sampled(case, choosing_rows, MOST_GROUPED, rng)[0]
        units = model.units(case, grouped, options.backgrounds, rng)
        protected = tuple(unit for unit in units if unit.protected)
        read = [unit for unit in units if set(unit.inputs) - set(model.unread)]
        passes = self._passes(read, protected, max(HALF, chooses.mean(), 1 - chooses.mean()))
        self._require(rows := self._affordable(model.scored, passes, len(case)), inputs)

        def half(among: Array, most: int) -> _Half:
            return _Half(everyone.on(*_sampled(case, among, most, rng)), model, protected)

        choosing, reporting = (
            half(among, len(among) * rows // len(case)) for among in (choosing_rows, held_out_rows)
        )
        halves = choosing.axes, reporting.axes
        if min(len(axes.names) for axes in halves) < 2:
            return _too_few(everyone, report.sample_caveat(rows, len(case)))
        if everyone.accuracy == "auc" and not all(
            len(set(axes.case.fair[axes.case.labelled])) == 2 for axes in halves
        ):
            raise InputError("it needs both outcomes in each half of the rows.")
        both = _together(*halves)

        def on_both(choice: Neutralisation) -> Array:
            return np.append(choosing.scores(choice), reporting.scores(choice))

        drivers = [(unit, _gain(both, on_both(Neutralisation((unit,))), rng)) for unit in read]
        drivers.sort(key=lambda pair: -np.nan_to_num(pair[1].value))
        most_cost = (
            options.most_auc_cost
            if everyone.accuracy == "auc"
            else options.most_rmse_cost * case.score.std()
        )
        tried: dict[Neutralisation, Array] = {}
        usable: list[Neutralisation] = []
        if disparate := everyone.is_disparate(rng):
            others = [unit for unit in read if not unit.protected]
            tried, usable = _explore(choosing, others, options.most_steps, most_cost)
        fairness, accuracy = choosing.axes.point(choosing.axes.today)
        frontier = undominated({c: tried[c] for c in usable if _name(c, read)}, fairness)
        costs = {choice: float(accuracy - tried[choice][1]) for choice in frontier}
        candidates = in_order(costs, most_cost)
        costly = [choice for choice in frontier if costs[choice] > most_cost]
        places = np.linspace(0, len(costly) - 1, min(len(costly), MOST_REPORTED - len(candidates)))
        reported = [*reversed(candidates), *(costly[place] for place in places.round().astype(int))]

        # What the search left of the budget buys more held-out rows.
        sets = len({protected, *(choice.units for choice in reported)} - {()})
        more = self._affordable(model.scored, sets, len(held_out_rows))
        if more > len(reporting.axes.rows):
            reporting = half(held_out_rows, more)
            both = _together(choosing.axes, reporting.axes)
        held_out, points, cut_offs = reporting.axes, {}, {}
        for choice in reported:
            cut_offs[choice] = both.cut_off(on_both(choice))  # It knows no label and no group.
            scored = held_out.decided(reporting.scores(choice), cut_offs[choice])
            point = _point(held_out, _name(choice, read), scored, rng)
            keeps_share = both.keeps_share(on_both(choice))
            objection = _objection(point, candidates.get(choice), keeps_share, most_cost)
            points[choice] = replace(point, objection=objection)
        chosen = next((c for c in candidates if not points[c].objection), Neutralisation(()))
        searched = Searched(
            everyone,
            drivers,
            _point(held_out, "the model today", held_out.today, rng),
            model.unread,
            model.fixed,
            choosing_rows=len(choosing.axes.rows),
            held_out_rows=len(held_out.rows),
            budget=options.budget,
            most_cost=most_cost,
            steps=options.most_steps,
            blind=_blind_point(held_out, rng),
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
            in_full = list(backgrounds_of(protected))
            alternative = Alternative(backgrounds_of(chosen.units), chosen.share, in_full, cut_off)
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
