"""Measures by which rival scores are compared on the same rows, each as a function of the weights.

The jackknife then gives any difference between two scores its paired interval.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairaudit.contract import Array, Audited, Case
from fairaudit.contract.scale import FEWEST_EVENTS
from fairaudit.stats import ALPHA
from fairaudit.stats.estimate import Estimate, auc, jackknife
from fairaudit_plugins.analyses.comparisons import (
    Comparison,
    comparisons_of,
    measure,
    selected_share,
)
from fairaudit_plugins.analyses.impact_rule import Rule

RANGES = 4  # of an attribute: the quarters that an impact ratio's comparator is chosen among
Measure = Callable[[Array], Array]  # of a factor on each row's weight


def with_errors(measures: Measure, case: Case, rng: np.random.Generator) -> list[Estimate]:
    return jackknife(measures, np.ones(len(case)), case.units, rng)


@dataclass(frozen=True)
class Selecting:
    """Impact ratios when every score selects the same `share` of the people as the audited one."""

    case: Case
    share: float
    sign: int  # +1 if high scores are selected
    comparisons: list[Comparison]

    @classmethod
    def of(cls, audited: Audited, case: Case) -> Selecting:
        """`case` may be some of the audited rows."""
        rule = Rule.of(audited)
        share = np.average(next(rule.favoured(audited))[2], weights=audited.case.weight)
        comparisons = comparisons_of(case, slices=RANGES, crossed=False)
        return cls(case, float(share), -1 if rule.low else 1, comparisons)

    @cached_property
    def large(self) -> Array:
        return np.concatenate([np.zeros(0, bool), *(~one.minor for one in self.comparisons)])

    @cached_property
    def names(self) -> list[str]:
        every = [one.who(at) for one in self.comparisons for at in range(len(one.parts))]
        return [name for name, large in zip(every, self.large, strict=True) if large]

    def selected(self, score: Array) -> Array:
        return selected_share(self.sign * score, self.case.weight, self.share)

    def ratios(self, score: Array) -> Measure:
        """Of every category that is not minor."""
        case, selected = self.case, self.selected(score)
        return lambda factor: np.concatenate(
            [
                one.quick_ratios(selected, factor * case.weight, case.strata)
                for one in self.comparisons
            ]
        )[self.large]

    def is_disparate(self, score: Array, rng: np.random.Generator) -> bool:
        """Whether some category's rate is significantly lower than its comparator's."""
        pairs = sum(one.pairs for one in self.comparisons)
        found = (
            (one, measure(one, self.case, self.selected(score), pairs, rng).ratios)
            for one in self.comparisons
        )
        return any(
            ((own.p_value < ALPHA / pairs) & (own.value < 1) & ~one.minor).any()
            for one, own in found
        )


def has_outcomes(case: Case) -> bool:
    """Whether the labels are 0 and 1, with enough of both for an AUC."""
    label = case.fair[case.labelled]
    return bool(
        np.isin(label, (0, 1)).all() and min(label.sum(), np.sum(1 - label)) >= FEWEST_EVENTS
    )


def area(case: Case, score: Array) -> Measure:
    """AUC on the labelled rows. The audited score says whether low scores go with the outcome."""
    rows = np.flatnonzero(case.labelled)
    label, weight = case.fair[rows], case.label_weight[rows]
    sign = 1 if auc(case.score[rows], label, weight)[0] >= 0.5 else -1
    rank = np.unique(sign * score[rows], return_inverse=True)[1]
    order = np.argsort(rank)  # which makes each later sort a single pass
    rank, label, weight, rows = rank[order], label[order], weight[order], rows[order]
    return lambda factor: np.array([auc(rank, label, weight * factor[rows])[0]])
