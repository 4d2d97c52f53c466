"""With the model in hand: which inputs drive a disparity, and whether a fairer model does as well.

An input is neutralised by averaging the model's score over a few fixed values of it, with no
retraining. Sets of inputs are chosen on one half of the rows, and reported on the other.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from fairaudit.contract import Alternative, Analysed, Array, Audited, Clause, InputError, Metric
from fairaudit.contract.wording import several
from fairaudit.stats import ALPHA
from fairaudit.stats.estimate import Estimate
from fairaudit_plugins.analyses import AlternativesOptions
from fairaudit_plugins.analyses.alternatives import report
from fairaudit_plugins.analyses.alternatives.frontier import (
    CANDIDATES,
    Axes,
    Neutralisation,
    Units,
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


def _sampled(audited: Audited, most: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return at most so many rows, and their weights. Up to half are kept for labelled rows."""
    case = audited.case
    if len(case) <= most:
        return np.arange(len(case)), np.array(case.weight)
    labelled, others = (
        rng.permutation(np.flatnonzero(mask)) for mask in (case.labelled, ~case.labelled)
    )
    with_label = labelled[: max(most // 2, most - len(others))]
    without_label = others[: most - len(with_label)]
    factor = np.where(
        case.labelled,
        len(labelled) / max(len(with_label), 1),
        len(others) / max(len(without_label), 1),
    )
    rows = np.sort(np.append(with_label, without_label))
    return rows, (case.weight * factor)[rows]


def _rate_changes(axes: Axes, score: Array, rng: np.random.Generator) -> list[RateChange]:
    before, after = axes.rates(axes.case.score), axes.rates(score)

    def measures(factor: Array) -> Array:
        today, alternative = before(factor), after(factor)
        return np.column_stack([today, alternative, alternative - today]).ravel()

    estimates = with_errors(measures, axes.case, rng)
    return [RateChange(who, *estimates[3 * n : 3 * n + 3]) for n, who in enumerate(axes.names)]


def _gain(axes: Axes, score: Array, rng: np.random.Generator) -> Estimate:
    """Return how much fairer this score is than today's."""
    before, after = axes.both(axes.case.score), axes.both(score)
    return with_errors(lambda factor: after(factor) - before(factor), axes.case, rng)[0]


def _point(axes: Axes, name: str, score: Array, rng: np.random.Generator) -> FrontierPoint:
    """Measure a score, its change from today's, and whom it surely treats worse.

    A comparator's impact ratio is always 1, so only its selection rate can show that it loses.
    """
    before, after = axes.both(axes.case.score), axes.both(score)
    each_before, each_after = axes.each(axes.case.score), axes.each(score)

    def measures(factor: Array) -> Array:
        point = after(factor)
        by_category = each_after(factor) - each_before(factor)
        return np.concatenate([point, point - before(factor), by_category])

    fairness, accuracy, gain, change, *by_category = with_errors(measures, axes.case, rng)
    rates = _rate_changes(axes, score, rng) if axes.fairness == "ratio" else []
    changes = [*zip(axes.names, by_category, strict=True), *((r.who, r.change) for r in rates)]
    losers = (who for who, moved in changes if moved.interval(ALPHA / len(changes))[1] < 0)
    worst = axes.names[int(np.nan_to_num(each_after(np.ones(len(score))), nan=np.inf).argmin())]
    harmed = list(dict.fromkeys(losers))
    return FrontierPoint(name, fairness, accuracy, gain, change, worst, harmed, rates)


def _too_few(axes: Axes) -> Analysed:
    """Return the result of a search that cannot start, as a half has nobody to compare."""
    small = f" Too small to search by: {several(axes.too_small)}." if axes.too_small else ""
    return Analysed(
        title=TITLE,
        headline=(
            "None found: the search needs two categories that are large enough to compare in "
            f"each half of the rows.{small}"
        ),
        details={"found": False},
    )


def _blind_point(
    audited: Audited, axes: Axes, rows: Array, rng: np.random.Generator
) -> list[FrontierPoint]:
    """Return the point of a blind correction, if the audit fitted one."""
    if not audited.blind or len(audited.stages) < 2:
        return []
    after = audited.stages[1]
    held = after.score if audited.calibrated else after.estimate
    score = np.where(np.isnan(held[rows]), axes.case.score, held[rows])
    return [_point(axes, "the blind correction", score, rng)]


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


@dataclass
class Alternatives:
    """The search for a less discriminatory alternative."""

    options: AlternativesOptions

    def _rows(self, audited: Audited, inputs: int) -> int:
        """Return as many rows as keep the search within its budget, whatever it tries."""
        options = self.options
        passes = inputs + (1 + inputs + (options.most_steps - 1) * CANDIDATES + MOST_REPORTED) / 2
        spare = options.budget - (inputs + 1) * min(PROBED_ROWS, len(audited.case))
        spare -= inputs * CHECKED_ROWS * options.backgrounds
        if (
            rows := min(int(spare / passes / options.backgrounds), len(audited.case))
        ) < FEWEST_ROWS:
            raise InputError(
                f"it needs {FEWEST_ROWS} rows, and a budget that lets it score them for {inputs} "
                "inputs."
            )
        return rows

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        assert audited.model is not None
        options, model = self.options, Neutraliser(audited.model)
        rows, weight = _sampled(audited, self._rows(audited, audited.model.inputs.shape[1]), rng)
        by_score = np.argsort(audited.case.score[rows], kind="stable")  # not by the table's order
        rows, weight = rows[by_score], weight[by_score]
        axes = Axes.of(audited, audited.case.take(rows).with_weight(weight))
        if not axes.selecting.splits or not 0 < axes.selecting.share < 1:
            raise InputError(
                "it needs two categories or ranges to compare, and some people on each side of "
                "the cut-off."
            )
        chooses = (rng.permutation(axes.case.units.max() + 1) % 2 == 0)[axes.case.units]
        choosing, reporting = axes.on(chooses), axes.on(~chooses)
        if min(len(part.names) for part in (axes, choosing, reporting)) < 2:
            return _too_few(axes)
        units = model.units(audited.case, rows[chooses], options.backgrounds, rng)
        protected_units = tuple(unit for unit in units if unit.protected)
        read = [unit for unit in units if set(unit.inputs) - set(model.unread)]

        @cache
        def scores(neutral: Units, choosing_half: bool) -> Array:
            half_rows = rows[chooses == choosing_half]
            return model.scores(neutral, half_rows) if neutral else audited.case.score[half_rows]

        def driver(unit: Unit) -> Estimate:
            score = np.empty(len(rows))
            score[chooses], score[~chooses] = scores((unit,), True), scores((unit,), False)
            return _gain(axes, score, rng)

        def mixed(choice: Neutralisation, scores_of: Callable[[Units], Array]) -> Array:
            """Return a choice's scores. Protected columns are neutralised in full at any share."""
            if choice.share == 1:
                return scores_of(choice.units)
            start, end = scores_of(protected_units), scores_of(choice.units)
            return choice.share * end + (1 - choice.share) * start

        def choosing_point(choice: Neutralisation) -> Array:
            return choosing.point(mixed(choice, lambda neutral: scores(neutral, True)))

        def name(choice: Neutralisation) -> str:
            named = ", ".join(unit.name for unit in choice.units if unit in read)
            return f"{named} (by {choice.share:.0%})" if choice.share < 1 else named

        drivers = sorted(
            ((unit, driver(unit)) for unit in read), key=lambda pair: -np.nan_to_num(pair[1].value)
        )
        most_cost = (
            options.most_auc_cost
            if axes.accuracy == "auc"
            else options.most_rmse_cost * axes.case.score.std()
        )
        searched = Searched(
            axes,
            drivers,
            _point(reporting, "the model today", reporting.case.score, rng),
            model.unread,
            model.fixed,
            rows=len(rows),
            budget=options.budget,
            most_cost=most_cost,
            steps=options.most_steps,
            blind=_blind_point(audited, reporting, rows[~chooses], rng),
            disparate=axes.is_disparate(rng),
        )
        chosen = nothing = Neutralisation(())
        if searched.disparate:
            today = choosing.point(choosing.case.score)
            others = [unit for unit in read if not unit.protected]
            whole = search(
                lambda neutral: choosing_point(Neutralisation(neutral)),
                protected_units,
                others,
                options.most_steps,
                most_cost,
            )
            tried = {Neutralisation(neutral): point for neutral, point in whole.items()}
            tried |= in_part(choosing_point, tried, today[1] - MARGIN * most_cost)
            frontier = [choice for choice in undominated(tried, today[0]) if name(choice)]
            chosen = next(
                (choice for choice in frontier[::-1] if today[1] - tried[choice][1] <= most_cost),
                nothing,
            )
            spread = (
                np.linspace(0, len(frontier) - 1, min(len(frontier), MOST_REPORTED - 1))
                .round()
                .astype(int)
            )
            reported = [
                choice
                for index, choice in enumerate(frontier)
                if index in spread or choice == chosen
            ]
            points = {
                choice: _point(
                    reporting, name(choice), mixed(choice, lambda units: scores(units, False)), rng
                )
                for choice in reported
            }
            best = points.get(chosen)
            is_fairer = best is not None and best.gain.interval(2 * ALPHA)[0] > 0
            is_affordable = best is not None and -best.change.value <= most_cost
            record = {name(choice) or "nothing": point for choice, point in tried.items()}
            searched = replace(
                searched,
                tried=record,
                frontier=list(points.values()),
                chosen=best if is_fairer and is_affordable else None,
                too_costly=best if is_fairer and not is_affordable else None,
            )
        searched = replace(searched, scored=model.scored)
        chosen = chosen if searched.chosen else nothing
        alternative = None
        if chosen.units:
            protected = list(backgrounds_of(protected_units))
            alternative = Alternative(backgrounds_of(chosen.units), chosen.share, protected)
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
