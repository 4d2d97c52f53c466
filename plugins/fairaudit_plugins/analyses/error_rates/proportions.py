"""A conditional proportion in each window, and its difference from other people's.

A false positive rate, for one, is the proportion predicted positive among those labelled 0.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from fairaudit.contract import Array
from fairaudit.contract.rates import rates_of
from fairaudit.contract.splits import Split
from fairaudit.stats import ALPHA
from fairaudit.stats.counts import Rates
from fairaudit.stats.estimate import Estimate

LEAST_SHARE = 1e-3  # of a category known as chances, that is taken to meet a condition


@dataclass(frozen=True, kw_only=True)
class RateDifference(Estimate):
    """A difference of two proportions, whose interval holds for rare events and small samples.

    The interval spans the kernel's, which allows for the design, and the one that Newcombe's
    square-and-add method makes from each proportion's Clopper–Pearson limits.

    Attributes:
        sides: The two proportions, with their effective sizes.
        searched: The number of differences that this one was picked from for being high. Picking
            biases it upward, so the lower limit allows for them all.
    """

    sides: Rates
    searched: int = 1

    def interval(self, alpha: float = ALPHA) -> tuple[float, float]:
        lower, upper = self._limits(alpha)
        if self.searched > 1:
            lower = self._limits(alpha / self.searched)[0]
        return lower, upper

    @property
    def reach(self) -> float:
        """The largest size that it may have, as a pass is judged. It is infinite if unknown."""
        size = np.abs(self.guarded(unseen=True).interval()).max()
        return np.inf if np.isnan(size) else float(size)

    def _limits(self, alpha: float) -> tuple[float, float]:
        lower, upper = super().interval(alpha)
        below, above = np.abs(np.array(self.sides.limits(alpha / 2)) - self.sides.rate)
        lower = np.minimum(lower, self.value - np.hypot(below[0], above[1]))
        upper = np.maximum(upper, self.value + np.hypot(above[0], below[1]))
        return float(np.clip(lower, -1, 1)), float(np.clip(upper, -1, 1))


def _given(split: Split, condition: Array) -> Split:
    """Return a split by chances with those chances updated for the condition, by Bayes's rule.

    Where base rates differ, a person's label is itself evidence of their category.
    """
    case, chances = split.case, split.cell
    meets = np.where(case.labelled, condition, np.nan)
    overall = np.average(condition[case.labelled], weights=case.label_weight[case.labelled])
    shares = np.array([share.value for share in split.pooled().estimate(meets, "mean")])
    excess = split.membership @ np.nan_to_num(shares - overall)
    joint = chances * (overall + excess).clip(LEAST_SHARE, 1)
    unknown = (1 - chances.sum(axis=1)).clip(0) * max(overall, LEAST_SHARE)
    updated = joint / (joint.sum(axis=1) + unknown)[:, None]
    return replace(split, cell=np.where(condition[:, None], updated, chances))


@dataclass(frozen=True)
class Proportions:
    """The share with an `event` in each window, among the labelled rows that meet a `condition`.

    A window is set against the named comparator, or else against everyone outside it. With strata,
    the differences are within them, and the proportions are over everyone.
    """

    split: Split
    event: Array
    condition: Array

    @classmethod
    def of(cls, split: Split, event: Array, condition: Array) -> Proportions:
        condition = condition & split.case.labelled
        return cls(_given(split, condition) if split.kind.estimated else split, event, condition)

    @cached_property
    def _values(self) -> Array:
        return np.where(self.condition, self.event, np.nan)

    @cached_property
    def _weight(self) -> Array:
        return np.asarray(self.split.case.label_weight * self.condition)

    @cached_property
    def _regressed(self) -> list[Estimate]:
        return self.split.pooled().estimate(self._values, "mean")

    @cached_property
    def people(self) -> Array:
        """The number of rows behind each window's proportion."""
        return np.asarray(self.split.sums(self.condition).round(), dtype=int)

    @cached_property
    def other_people(self) -> Array:
        """The number of rows behind the proportion that each window is set against."""
        if (comparator := self.split.named_comparator) is not None:
            return np.full(len(self.split), self.people[comparator])
        return np.asarray(self.condition.sum() - self.people)

    @cached_property
    def rates(self) -> Rates:
        if self.split.kind.estimated:
            return Rates(np.clip([mean.value for mean in self._regressed], 0, 1), self.people)
        return rates_of(self.split, self.event, self._weight)

    @cached_property
    def other_rates(self) -> Rates:
        """The proportion that each window is set against."""
        split, weight = self.split, self._weight
        if split.named_comparator is not None:
            repeated = [split.named_comparator] * len(split)
            return Rates(self.rates.rate[repeated], self.rates.size[repeated])
        if split.kind.estimated:
            inside = split.sums(weight)
            events = weight @ self.event - inside * self.rates.rate
            outside = np.where(self.other_people > 0, weight.sum() - inside, np.nan)
            return Rates((events / outside).clip(0, 1), self.other_people)
        complement = sparse.csr_array(1 - split.membership.toarray())
        return rates_of(replace(split, membership=complement), self.event, weight)

    def bands(self, alpha: float = ALPHA) -> Array:
        """Return the proportions and their 1 − α limits, of shape (3, window)."""
        lower, upper = self.rates.limits(alpha / 2)
        if self.split.kind.estimated:
            ends = np.clip([mean.interval(alpha) for mean in self._regressed], 0, 1).T
            lower, upper = np.minimum(lower, ends[0]), np.maximum(upper, ends[1])
        return np.array([self.rates.rate, lower, upper])

    def other_bands(self) -> Array:
        """Return 95% bands for those whom each window is set against. Chances get no limits."""
        rates = self.other_rates
        if self.split.kind.estimated:
            return np.array([rates.rate, *np.full((2, len(self.split)), np.nan)])
        return np.array([rates.rate, *rates.limits()])

    def differences(self) -> list[RateDifference]:
        split, differences = self.split, []
        estimates = split.estimate(
            self._values, against="others" if split.named_comparator is None else "comparator"
        )
        rates = np.array([self.rates.rate, self.other_rates.rate])
        sizes = np.array([self.rates.size, self.other_rates.size])
        for index, estimate in enumerate(estimates):
            if split.case.strata is not None:  # few of the window's rows may inform the difference
                estimate = replace(estimate.guarded(unseen=True), unseen=0)
            fields = vars(estimate) | {"value": np.clip(estimate.value, -1, 1)}
            sides = Rates(rates[:, index], sizes[:, index])
            differences.append(RateDifference(**fields, sides=sides))
        return differences

    def against(self, window: int) -> Proportions:
        """Return the same proportions with this window as the comparator."""
        split, case = self.split, self.split.case
        design = replace(case.design, comparators={split.along: split.names[window]})
        return replace(self, split=replace(split, case=replace(case, design=design)))
