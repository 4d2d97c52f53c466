"""With the model in hand: which inputs drive a disparity, and whether a fairer model does as well.

An input is neutralised by averaging the model's score over a few fixed values of it, with no
retraining. Sets of inputs are chosen on one half of the rows, and reported on the other.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from fairaudit.contract import Analysed, Array, Audited, Clause, InputError, Metric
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
from fairaudit_plugins.analyses.alternatives.neutralising import PROBED_ROWS, Neutraliser, Unit
from fairaudit_plugins.analyses.alternatives.report import FrontierPoint, Searched
from fairaudit_plugins.analyses.common.rivals import with_errors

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


def _point(axes: Axes, name: str, score: Array, rng: np.random.Generator) -> FrontierPoint:
    """With its change from today's score, and each category that it surely treats worse."""
    today, ours = axes.both(axes.case.score), axes.both(score)
    was, now = axes.each(axes.case.score), axes.each(score)
    fairness, accuracy, gain, change, *each = with_errors(
        lambda f: np.concatenate([own := ours(f), own - today(f), now(f) - was(f)]), axes.case, rng
    )
    worse = [
        n for n, one in zip(axes.names, each, strict=True) if one.interval(ALPHA / len(each))[1] < 0
    ]
    worst = axes.names[int(np.nan_to_num(now(np.ones(len(score))), nan=np.inf).argmin())]
    return FrontierPoint(name, fairness, accuracy, gain, change, worst, worse)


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
        if not axes.names or not 0 < axes.selecting.share < 1:
            raise InputError(
                "it needs two categories or ranges to compare, and some people on each side of "
                "the cut-off."
            )
        first = (rng.permutation(axes.case.units.max() + 1) % 2 == 0)[axes.case.units]
        choosing, reporting = axes.on(first), axes.on(~first)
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
            return _point(axes, unit.name, score, rng).gain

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
            confirmed = bool(chosen.units) and points[chosen].gain.interval(2 * ALPHA)[0] > 0
            record = {name(own) or "nothing": at for own, at in tried.items()}
            found = replace(
                found,
                tried=record,
                frontier=list(points.values()),
                chosen=points[chosen] if confirmed else None,
            )
        found = replace(found, scored=model.scored)
        chosen = chosen if found.chosen else nothing
        every = np.arange(len(audited.case))
        return Analysed(
            title="Less discriminatory alternatives",
            headline=report.headline(found),
            metrics=list(_metrics(found)),
            blocks=list(report.blocks(found)),
            details={
                "found": bool(chosen.units),
                "share": chosen.share,
                "neutralised": [
                    column for unit in chosen.units if unit in read for column in unit.inputs
                ],
                "backgrounds": {
                    c: json.loads(u.backgrounds[c].to_json(orient="values"))
                    for u in chosen.units
                    if u in read
                    for c in u.inputs
                },
                "tried": len(found.tried),
                "rows_scored": found.scored,
            },
            scores={
                "alternative": mixed(
                    chosen, lambda own: model.scores(own, every) if own else audited.case.score
                )
            }
            if chosen.units
            else {},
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
