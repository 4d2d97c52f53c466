"""Measures by which rival scores are compared on the same rows, each as a function of the weights.

The jackknife then gives any difference between two scores its paired interval.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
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


@dataclass(frozen=True)
class Contest:
    """A split, with each window's number of the people compared and its share of their weight."""

    split: Split
    people: Array
    shares: Array

    @cached_property
    def large(self) -> Array:
        """A mask of the windows that are large enough to compare, or else of the largest."""
        large = (self.shares >= MINOR_SHARE) & (self.people >= FEWEST_PEOPLE)
        return np.asarray(large if large.any() else self.people == self.people.max())

    @cached_property
    def candidates(self) -> Array:
        """The windows that may be the comparator."""
        named = self.split.named_comparator
        return np.flatnonzero(self.large) if named is None else np.array([named])

    def is_disparate(self, ratios: Ratios, pairs: int) -> bool:
        """Whether some large window's rate is significantly lower than its comparator's."""
        return bool(((ratios.p_value < ALPHA / pairs) & (ratios.value < 1) & self.large).any())


def pairs_in(contests: Iterable[Contest]) -> int:
    """Return how many pairs of a window and a comparator are tested in all."""
    return sum(pairs_among(contest.split, contest.candidates) for contest in contests)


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
    def _contests(self) -> list[Contest]:
        weight = self.case.weight
        return [
            Contest(split, split.rows, split.sums(weight) / weight.sum()) for split in self.splits
        ]

    @cached_property
    def large(self) -> Array:
        """A mask of the large windows, over all splits."""
        return np.concatenate([np.zeros(0, bool), *(contest.large for contest in self._contests)])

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
                plain_ratios(contest.split, selected, contest.candidates, factor * weight)
                for contest in self._contests
            ]
        )

    def is_disparate(self, score: Array) -> bool:
        """Whether some category's rate is significantly lower than its comparator's."""
        selected, pairs = self.selected(score), pairs_in(self._contests)
        return any(
            contest.is_disparate(
                rate_ratios(contest.split, selected, contest.candidates, pairs).ratios, pairs
            )
            for contest in self._contests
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
