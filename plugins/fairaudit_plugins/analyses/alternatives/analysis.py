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
    """Rows within the budget, and their weights. Up to half may be labelled ones."""
    case = audited.case
    if len(case) <= most:
        return np.arange(len(case)), np.array(case.weight)
    labelled, others = (
        rng.permutation(np.flatnonzero(own)) for own in (case.labelled, ~case.labelled)
    )
    kept = labelled[: max(most // 2, most - len(others))]
    rest = others[: most - len(kept)]
    factor = np.where(
        case.labelled, len(labelled) / max(len(kept), 1), len(others) / max(len(rest), 1)
    )
    rows = np.sort(np.append(kept, rest))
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
    if not audited.blind or len(audited.stages) < 2:
        return []
    after = audited.stages[1]
    held = after.score if audited.calibrated else after.estimate
    score = np.where(np.isnan(held[rows]), axes.case.score, held[rows])
    return [_point(axes, "the blind correction", score, rng)]


def _metrics(found: Searched) -> Iterator[Metric]:
    axes = found.axes
    sign = 1 if axes.fairness == "ratio" else -1
    for unit, change in found.drivers:
        yield Metric.of("driver", change.scaled(sign), where=unit.name)
    for point in (found.today, *found.frontier, *found.blind):
        where = "" if point is found.today else point.name
        fairness = point.fairness.scaled(sign)
        decimals = 2 if axes.fairness == "ratio" else None
        yield Metric.of(f"alternative_{axes.fairness}", fairness, where=where, decimals=decimals)
        name, factor = ("auc", 1) if axes.accuracy == "auc" else ("rmse", -1)
        accuracy, decimals = point.accuracy.scaled(factor), 3 if name == "auc" else None
        yield Metric.of(f"alternative_{name}", accuracy, where=where, decimals=decimals)


@dataclass
class Alternatives:
    options: AlternativesOptions

    def _rows(self, audited: Audited, inputs: int) -> int:
        """As many as keep the whole search within its budget, whatever it turns out to try."""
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
        first = (rng.permutation(axes.case.units.max() + 1) % 2 == 0)[axes.case.units]
        choosing, reporting = axes.on(first), axes.on(~first)
        if min(len(part.names) for part in (axes, choosing, reporting)) < 2:
            return _too_few(axes)
        units = model.units(audited.case, rows[first], options.backgrounds, rng)
        always = tuple(unit for unit in units if unit.protected)
        read = [unit for unit in units if set(unit.inputs) - set(model.unread)]

        @cache
        def scores(neutral: Units, half: bool) -> Array:
            own = rows[first == half]
            return model.scores(neutral, own) if neutral else audited.case.score[own]

        def driver(unit: Unit) -> Estimate:
            score = np.empty(len(rows))
            score[first], score[~first] = scores((unit,), True), scores((unit,), False)
            return _gain(axes, score, rng)

        def mixed(choice: Neutralisation, of: Callable[[Units], Array]) -> Array:
            """The protected columns are neutralised in full, whatever the share."""
            if choice.share == 1:
                return of(choice.units)
            return choice.share * of(choice.units) + (1 - choice.share) * of(always)

        def chosen_by(choice: Neutralisation) -> Array:
            return choosing.point(mixed(choice, lambda own: scores(own, True)))

        def name(choice: Neutralisation) -> str:
            named = ", ".join(unit.name for unit in choice.units if unit in read)
            return named + f" (by {choice.share:.0%})" * (choice.share < 1)

        drivers = sorted(
            ((unit, driver(unit)) for unit in read), key=lambda pair: -np.nan_to_num(pair[1].value)
        )
        most_cost = (
            options.most_auc_cost
            if axes.accuracy == "auc"
            else options.most_rmse_cost * axes.case.score.std()
        )
        found = Searched(
            axes,
            drivers,
            _point(reporting, "the model today", reporting.case.score, rng),
            model.unread,
            model.fixed,
            rows=len(rows),
            budget=options.budget,
            most_cost=most_cost,
            steps=options.most_steps,
            blind=_blind_point(audited, reporting, rows[~first], rng),
            disparate=axes.is_disparate(rng),
        )
        chosen = nothing = Neutralisation(())
        if found.disparate:
            today = choosing.point(choosing.case.score)
            others = [u for u in read if not u.protected]
            whole = search(
                lambda own: chosen_by(Neutralisation(own)),
                always,
                others,
                options.most_steps,
                most_cost,
            )
            tried = {Neutralisation(own): point for own, point in whole.items()}
            tried |= in_part(chosen_by, tried, today[1] - MARGIN * most_cost)
            frontier = [own for own in undominated(tried, today[0]) if name(own)]
            chosen = next(
                (own for own in frontier[::-1] if today[1] - tried[own][1] <= most_cost), nothing
            )
            spread = (
                np.linspace(0, len(frontier) - 1, min(len(frontier), MOST_REPORTED - 1))
                .round()
                .astype(int)
            )
            shown = [own for at, own in enumerate(frontier) if at in spread or own == chosen]
            points = {
                own: _point(
                    reporting, name(own), mixed(own, lambda units: scores(units, False)), rng
                )
                for own in shown
            }
            best = points.get(chosen)
            is_fairer = best is not None and best.gain.interval(2 * ALPHA)[0] > 0
            is_affordable = best is not None and -best.change.value <= most_cost
            record = {name(own) or "nothing": at for own, at in tried.items()}
            found = replace(
                found,
                tried=record,
                frontier=list(points.values()),
                chosen=best if is_fairer and is_affordable else None,
                too_costly=best if is_fairer and not is_affordable else None,
            )
        found = replace(found, scored=model.scored)
        chosen = chosen if found.chosen else nothing
        alternative = None
        if chosen.units:
            protected = list(backgrounds_of(always))
            alternative = Alternative(backgrounds_of(chosen.units), chosen.share, protected)
        return Analysed(
            title=TITLE,
            headline=report.headline(found),
            metrics=list(_metrics(found)),
            blocks=list(report.blocks(found)),
            details={
                "found": bool(chosen.units),
                "share": chosen.share,
                "neutralised": [
                    column for unit in chosen.units if unit in read for column in unit.inputs
                ],
                "backgrounds": backgrounds_of([unit for unit in chosen.units if unit in read]),
                "tried": len(found.tried),
                "rows_scored": found.scored,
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
