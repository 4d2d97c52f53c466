"""The two axes on which alternatives are judged, and the greedy search along them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from fairaudit.contract import Array, Audited, Case
from fairaudit.contract.alternative import matching_threshold
from fairaudit.contract.scale import FEWEST_EVENTS
from fairaudit.stats import ALPHA, FEWEST_UNITS
from fairaudit_plugins.analyses.alternatives.neutralising import Unit
from fairaudit_plugins.analyses.common.decision_rule import DecisionRule
from fairaudit_plugins.analyses.common.rivals import (
    Measure,
    Selecting,
    area,
    column_splits,
    has_outcomes,
    with_errors,
)

SHARES = [percent / 100 for percent in range(95, 20, -5)]
CANDIDATES = 6  # the strongest drivers, among which later steps choose
ENOUGH = 0.95  # an impact ratio, beyond which nothing is worth searching for
# A smaller share of the most cost counts as this, so that noise cannot look like a bargain.
FREE = 0.05
NEAR = 0.05  # of the smaller side of today's cut-off: how far the share selected may move
CHEAPER = 0.75  # of a candidate's cost: the most that the next one may cost
MOST_CANDIDATES = 3


class Scored(NamedTuple):
    """A score for some rows, and how much of each row it selects."""

    score: Array
    selected: Array


@dataclass(frozen=True)
class Axes:
    """The measures of fairness and accuracy, on some of the audited rows.

    Fairness is the lowest impact ratio, or minus the largest bias. Without labels that suit,
    accuracy is `likeness`: the RMSE from today's score.
    """

    audited: Audited
    rows: Array
    case: Case
    fairness: Literal["ratio", "bias"]
    accuracy: Literal["auc", "rmse", "likeness"]

    @classmethod
    def of(cls, audited: Audited) -> Axes:
        """Return the axes that suit the audit, on all its rows."""
        case, rows = audited.case, np.arange(len(audited.case))
        if has_outcomes(case):
            return cls(audited, rows, case, "ratio", "auc")
        if audited.calibrated or case.labelled.sum() < 4 * FEWEST_EVENTS:
            return cls(audited, rows, case, "ratio", "likeness")
        selects = DecisionRule.of(audited).kind == "selection"
        return cls(audited, rows, case, "ratio" if selects else "bias", "rmse")

    def on(self, rows: Array, weight: Array) -> Axes:
        """Return the same axes on these of the audited rows, with these weights."""
        return replace(self, rows=rows, case=self.audited.case.take(rows).with_weight(weight))

    @cached_property
    def rule(self) -> DecisionRule:
        return DecisionRule.of(self.audited)

    @cached_property
    def today(self) -> Scored:
        return Scored(self.case.score, self.rule.favoured[self.rows] * 1.0)

    def share(self, scored: Scored) -> float:
        """Return the share of the people who are selected."""
        return float(np.average(scored.selected, weights=self.case.weight))

    def cut_off(self, score: Array) -> float:
        """Return the cut-off that comes nearest to selecting today's share of these rows."""
        share = self.share(self.today)
        return matching_threshold(score, self.case.weight, 1 - share if self.rule.low else share)

    def decided(self, score: Array, cut_off: float | None = None) -> Scored:
        """Apply a cut-off. If today's score is a decision, this one becomes a decision too."""
        above = score >= (self.cut_off(score) if cut_off is None else cut_off)
        if self.rule.values:
            score = np.where(above, self.rule.values[1], self.rule.values[0])
        return Scored(score, (above != self.rule.low) * 1.0)

    def keeps_share(self, score: Array) -> bool:
        """Whether some cut-off selects about as many as today's. Ties may leave none that does."""
        today, weight = self.share(self.today), self.case.weight
        allowed = max(NEAR * min(today, 1 - today), 1 / len(weight))
        return self.fairness == "bias" or abs(self.share(self.decided(score)) - today) <= allowed

    def _selecting(self, scored: Scored) -> Selecting:
        """Return the ratios under which, given `scored.selected`, just those rows are selected."""
        return replace(self.selecting, share=self.share(scored), sign=1)

    @cached_property
    def selecting(self) -> Selecting:
        return Selecting.of(self.audited, self.case, column_splits(self.case))

    @cached_property
    def _counted(self) -> Array:
        """For each window of the splits, whether it is large enough to search by."""
        if self.fairness == "ratio":
            return self.selecting.large
        labels = (split.sums(self.case.labelled) for split in self.selecting.splits)
        return np.concatenate([np.zeros(0), *labels]) >= FEWEST_UNITS

    @property
    def _window_names(self) -> Array:
        splits = self.selecting.splits
        return np.array([f"{s.along} {name}" for s in splits for name in s.names], dtype=object)

    @property
    def names(self) -> list[str]:
        """The categories that the search compares."""
        return list(self._window_names[self._counted])

    @property
    def too_small(self) -> list[str]:
        """The categories that have too few people or labels to search by."""
        return list(self._window_names[~self._counted])

    def rates(self, scored: Scored) -> Measure:
        """Return each compared category's selection rate."""
        selected, splits = scored.selected, self.selecting.splits

        def rates(factor: Array) -> Array:
            weight = factor * self.case.weight
            means = [split.plain_means(weight * selected, weight) for split in splits]
            return np.asarray(np.concatenate(means)[self._counted])

        return rates

    def _biases(self, score: Array) -> Measure:
        """Return each compared category's bias, as a measure."""
        case, scale = self.case, self.case.scale
        total = np.nan_to_num(case.label_weight * scale.gap(score, case.fair))
        mass = case.label_weight * scale.mass(score) * case.labelled

        def biases(factor: Array) -> Array:
            offset = factor @ total / (factor @ mass)
            means = [s.plain_means(factor * total, factor * mass) for s in self.selecting.splits]
            return scale.bias(
                (np.concatenate(means)[self._counted] - offset) / scale.level(offset)[0]
            )

        return biases

    def each(self, scored: Scored) -> Measure:
        """Return how fairly each category is treated. More is fairer."""
        if self.fairness == "ratio":
            ratios = self._selecting(scored).ratios(scored.selected)
            return lambda factor: ratios(factor)[self._counted]
        biases = self._biases(scored.score)
        return lambda factor: -np.abs(biases(factor))

    def is_disparate(self, rng: np.random.Generator) -> bool:
        """Whether today's score treats some category significantly worse than others."""
        if self.fairness == "ratio":
            return self._selecting(self.today).is_disparate(self.today.selected)
        biases = with_errors(self._biases(self.case.score), self.case, rng)
        return any(np.prod(bias.interval(ALPHA / len(biases))) > 0 for bias in biases)

    def both(self, scored: Scored) -> Measure:
        """Return the worst-treated category's fairness, and the accuracy. More is better."""
        each, case, score = self.each(scored), self.case, scored.score
        if self.accuracy == "auc":
            accuracy = area(case, score)
        else:
            target, weight = (
                (case.fair, case.label_weight * case.labelled)
                if self.accuracy == "rmse"
                else (case.score, case.weight)
            )
            squares = np.nan_to_num((score - target) ** 2)

            def accuracy(factor: Array) -> Array:
                return np.array([-np.sqrt(np.average(squares, weights=weight * factor))])

        return lambda factor: np.append(np.fmin.reduce(each(factor)), accuracy(factor))

    def point(self, scored: Scored) -> Array:
        """Return the fairness and the accuracy, without errors."""
        return self.both(scored)(np.ones(len(self.case)))


Units = tuple[Unit, ...]


class Neutralisation(NamedTuple):
    """An alternative: the score goes this `share` of the way to having `units` neutralised."""

    units: Units
    share: float = 1.0


def search(
    point: Callable[[Units], Array],
    always: Units,
    others: Sequence[Unit],
    steps: int,
    most_cost: float,
) -> dict[Units, Array]:
    """Search greedily, and return each set that was tried with its fairness and accuracy.

    A step adds the unit with the best gain for its cost.
    """
    tried, current = {always: point(always)}, always
    for _ in range(steps):
        longer = {
            (*current, unit): point((*current, unit)) for unit in others if unit not in current
        }
        tried |= longer
        change = {units: figures - tried[current] for units, figures in longer.items()}
        worth = {
            units: gain / max(-loss, FREE * most_cost, 1e-12)
            for units, (gain, loss) in change.items()
            if gain > 0
        }
        if not worth:
            break
        if current is always:
            others = [
                units[-1]
                for units in sorted(worth, key=lambda units: -change[units][0])[:CANDIDATES]
            ]
        # A tiny gain is often noise, so a step must have a fair part of the largest on offer.
        largest = max(change[units][0] for units in worth)
        current = max(
            (units for units in worth if change[units][0] >= largest / 4), key=worth.__getitem__
        )
        if tried[current][0] >= ENOUGH:
            break
    return tried


def in_part(
    point: Callable[[Neutralisation], Array],
    is_usable: Callable[[Neutralisation], bool],
    tried: dict[Neutralisation, Array],
    least_accuracy: float,
) -> dict[Neutralisation, Array]:
    """Return the fairest of the costly or unusable sets, once each is taken only as far as fits."""

    def fits(choice: Neutralisation) -> bool:
        return point(choice)[1] >= least_accuracy and is_usable(choice)

    affordable: dict[Neutralisation, Array] = {}
    for whole in (choice for choice in tried if choice.share == 1 and not fits(choice)):
        parts = (Neutralisation(whole.units, share) for share in SHARES)
        if (part := next(filter(fits, parts), None)) is not None:
            affordable[part] = point(part)
    return dict(sorted(affordable.items(), key=lambda pair: -np.nan_to_num(pair[1][0]))[:1])


def in_order(costs: dict[Neutralisation, float], most_cost: float) -> dict[Neutralisation, float]:
    """Return the frontier's candidates in the order of their testing, with each one's share of α.

    The first is the fairest that is affordable, and each next one is clearly cheaper. The first has
    half of α and the others share the rest, so the chance of a false claim stays within α.
    """
    candidates: list[Neutralisation] = []
    for choice in sorted(costs, key=costs.__getitem__, reverse=True):
        if costs[choice] <= most_cost and len(candidates) < MOST_CANDIDATES:
            candidates.append(choice)
            most_cost = CHEAPER * costs[choice]
    first, others = candidates[:1], candidates[1:]
    return dict.fromkeys(first, 0.5 if others else 1) | {c: 0.5 / len(others) for c in others}


def undominated(tried: dict[Neutralisation, Array], fairest: float) -> list[Neutralisation]:
    """Return the Pareto frontier: each choice that is fairer than every more accurate one."""
    frontier = []
    for choice in sorted(tried, key=lambda choice: -tried[choice][1]):
        if tried[choice][0] > fairest:
            frontier.append(choice)
            fairest = tried[choice][0]
    return frontier
