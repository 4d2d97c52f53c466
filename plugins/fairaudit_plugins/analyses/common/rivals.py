"""Measures by which rival scores are compared on the same rows, each as a function of the weights.

The jackknife then gives any difference between two scores its paired interval.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairaudit.contract import Array, Audited, Case
from fairaudit.contract.privacy import FEWEST_PEOPLE
from fairaudit.contract.rates import pairs_among, plain_ratios, rate_ratios
from fairaudit.contract.scale import FEWEST_EVENTS
from fairaudit.contract.splits import Split
from fairaudit.contract.splitting import category_splits, range_splits
from fairaudit.stats import ALPHA
from fairaudit.stats.counts import Ratios
from fairaudit.stats.estimate import Estimate, auc, jackknife
from fairaudit_plugins.analyses.common.decision_rule import DecisionRule

RANGES = 4  # of an attribute: the quarters that an impact ratio's comparator is chosen among
MINOR_SHARE = 0.02  # a smaller category is too noisy to be a comparator, or to search by
Measure = Callable[[Array], Array]  # of a factor on each row's weight


def with_errors(measures: Measure, case: Case, rng: np.random.Generator) -> list[Estimate]:
    """Return the measures with delete-a-group jackknife errors."""
    return jackknife(measures, np.ones(len(case)), case.units, rng)


def column_splits(case: Case) -> list[Split]:
    """Return a split for each declared column on its own, with an attribute in quarters."""
    splits = (
        *category_splits(case, answered=True),
        *range_splits(case, [RANGES], 0, promised=False),
    )
    return [split for split in splits if " × " not in split.along and split.listed.sum() > 1]


def people_in(split: Split) -> Array:
    """Return how many of the rows that the split measures are in each window."""
    return np.asarray(split.sums(np.ones(len(split.case))).round(), dtype=int)


def is_large(split: Split) -> Array:
    """Return a mask of the windows that are large enough to compare, or else of the largest."""
    weight, people = split.case.weight, people_in(split)
    large = (split.sums(weight) >= MINOR_SHARE * weight.sum()) & (people >= FEWEST_PEOPLE)
    return np.asarray(large if large.any() else people == people.max())


@dataclass(frozen=True)
class Selecting:
    """Impact ratios when every score selects the same `share` of the people as the audited one."""

    case: Case
    share: float
    sign: int  # +1 if high scores are selected
    splits: list[Split]

    @classmethod
    def of(cls, audited: Audited, case: Case, splits: list[Split]) -> Selecting:
        """Take the share from the whole audit. The `splits` measure the rows of `case`."""
        rule = DecisionRule.of(audited)
        return cls(case, rule.share, -1 if rule.low else 1, splits)

    @cached_property
    def _contests(self) -> list[tuple[Split, Array]]:
        """Each split with the windows that may be its comparator."""
        return [
            (
                split,
                np.flatnonzero(is_large(split))
                if split.named_comparator is None
                else np.array([split.named_comparator]),
            )
            for split in self.splits
        ]

    @cached_property
    def large(self) -> Array:
        """A mask of the large windows, over all splits."""
        return np.concatenate([np.zeros(0, bool), *map(is_large, self.splits)])

    def selected(self, score: Array) -> Array:
        """Return how much of each row is selected. Those who tie at the edge share the room."""
        rank = np.unique(-self.sign * score, return_inverse=True)[1]
        mass = np.bincount(rank, self.case.weight)
        room = self.share * mass.sum() - (mass.cumsum() - mass)
        return np.asarray(np.clip(room / np.maximum(mass, 1e-300), 0, 1).round(9)[rank])

    def ratios(self, score: Array) -> Measure:
        """Return the impact ratio of every window of every split, as a measure."""
        selected, weight = self.selected(score), self.case.weight
        return lambda factor: np.concatenate(
            [
                plain_ratios(split, selected, candidates, factor * weight)
                for split, candidates in self._contests
            ]
        )

    def tested(self, score: Array) -> list[tuple[Split, Ratios]]:
        """Return each split's impact ratios, with limits and p-values."""
        selected = self.selected(score)
        return [
            (split, rate_ratios(split, selected, candidates, self._pairs).ratios)
            for split, candidates in self._contests
        ]

    @cached_property
    def _pairs(self) -> int:
        return sum(pairs_among(*contest) for contest in self._contests)

    def is_disparate(self, score: Array) -> bool:
        """Whether some category's rate is significantly lower than its comparator's."""
        return any(
            ((ratios.p_value < ALPHA / self._pairs) & (ratios.value < 1) & is_large(split)).any()
            for split, ratios in self.tested(score)
        )


def has_outcomes(case: Case) -> bool:
    """Whether the labels are 0 and 1, with enough of both for an AUC."""
    label = case.fair[case.labelled]
    return bool(
        np.isin(label, (0, 1)).all() and min(label.sum(), np.sum(1 - label)) >= FEWEST_EVENTS
    )


def area(case: Case, score: Array) -> Measure:
    """Return the AUC on the labelled rows. The audited score settles its direction."""
    rows = np.flatnonzero(case.labelled)
    label, weight = case.fair[rows], case.label_weight[rows]
    sign = 1 if auc(case.score[rows], label, weight)[0] >= 0.5 else -1
    rank = np.unique(sign * score[rows], return_inverse=True)[1]
    order = np.argsort(rank)  # which makes each later sort a single pass
    rank, label, weight, rows = rank[order], label[order], weight[order], rows[order]
    return lambda factor: np.array([auc(rank, label, weight * factor[rows])[0]])
