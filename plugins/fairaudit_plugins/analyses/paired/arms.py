"""The arms of the experiment, and the estimates of what differs between two of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from fairaudit.contract import Array
from fairaudit.contract.splits import Split
from fairaudit.stats.basics import finite, kish
from fairaudit.stats.estimate import Estimate

SINGLE_PRECISION = 1e-6  # A smaller relative error is only that of the arithmetic.


@dataclass(frozen=True)
class Arm:
    """The same people's scores, were they of one category or range.

    Each array has the shape (person, draw). A draw is one value or signal of the arm, and a
    person's `shares` of them sum to one. Signals are drawn within so many `strata`.
    """

    name: str
    scores: Array
    shares: Array
    signals: Array | None = None
    strata: int = 1

    @classmethod
    def mixing(cls, name: str, scores: Array, weights: Array) -> "Arm":
        """Make an arm whose draws have the same weights for everyone."""
        return cls(name, scores, np.broadcast_to(weights / weights.sum(), scores.shape))

    def average(self, values: Array) -> Array:
        """Average one value per draw, for each person."""
        return np.asarray((self.shares * values).sum(axis=1))

    @cached_property
    def mean(self) -> Array:
        return self.average(self.scores)


@dataclass(frozen=True)
class Effect:
    """A quantity that depends on a draw from each arm, such as the difference of the two scores.

    `by_treated` has it for each draw of the treated arm, averaged over the control's draws, and
    `by_control` the other way round.
    """

    treated: Arm
    control: Arm
    by_treated: Array
    by_control: Array

    @classmethod
    def on_score(cls, treated: Arm, control: Arm, unit: Array | float = 1.0) -> "Effect":
        """The treated score less the control's, in each person's `unit`."""
        unit = np.reshape(unit, (-1, 1))
        return cls(
            treated,
            control,
            (treated.scores - control.mean[:, None]) / unit,
            (treated.mean[:, None] - control.scores) / unit,
        )

    @classmethod
    def on_decision(cls, treated: Arm, control: Arm, cuts: Sequence[float], sign: int) -> "Effect":
        """The chance that the treated score is above a cut-off that the control is below.

        With the `sign` −1 it is the chance of the reverse.
        """
        ours, theirs = (
            sign * np.searchsorted(np.sort(cuts), arm.scores, side="right")
            for arm in (treated, control)
        )
        by_treated, by_control = np.zeros(ours.shape), np.zeros(theirs.shape)
        for level in sign * np.arange(len(cuts) + 1):
            by_treated += (ours == level) * control.average(theirs < level)[:, None]
            by_control += (theirs == level) * treated.average(ours > level)[:, None]
        return cls(treated, control, by_treated, by_control)

    def __add__(self, other: "Effect") -> "Effect":
        return replace(
            self,
            by_treated=self.by_treated + other.by_treated,
            by_control=self.by_control + other.by_control,
        )

    @cached_property
    def by_person(self) -> Array:
        return self.treated.average(self.by_treated)

    def estimates(self, split: Split) -> list[Estimate]:
        """Estimate the mean in each window. People are one sampling unit, and signals another."""
        estimates = split.estimate(self.by_person, "mean")
        if self.treated.signals is not None:
            variances, dfs = self._signal_variance(split.inside() * split.case.weight[:, None])
            estimates = list(map(_with_variance, estimates, variances, dfs))
        noise = SINGLE_PRECISION * np.abs(self.by_person).max()
        return [replace(e, error=0) if e.error <= noise else e for e in estimates]

    @np.errstate(invalid="ignore", divide="ignore")
    def _signal_variance(self, weights: Array) -> tuple[Array, Array]:
        """Return each window's variance from the choice of signals, and its degrees of freedom.

        This is the CR2 estimate with the signals as clusters, and Welch and Satterthwaite's rule.
        For signals that are equally common it is Welch's t-test on the signals' means. An arm with
        a single signal leaves it unknown. `weights` has the shape (person, window).
        """
        weights = weights / weights.sum(axis=0)
        means, arms = self.by_person @ weights, (self.treated, self.control)
        count = 1 + max(arm.signals.max() for arm in arms if arm.signals is not None)
        influences, dfs = [], []
        for arm, values in zip(arms, (self.by_treated, self.by_control), strict=True):
            assert arm.signals is not None
            places = arm.signals.ravel(), np.indices(values.shape)[0].ravel()
            leverage, total = (
                sparse.csr_array((cells.ravel(), places), (count, len(values))) @ weights
                for cells in (arm.shares, arm.shares * values)
            )
            spare = np.where(leverage < 1 - 1e-9, 1 - leverage, np.nan)
            influences.append((total - leverage * means) / np.sqrt(spare))
            dfs.append(np.maximum(kish(leverage) - arm.strata, 0.5))
        parts = np.array([(influence**2).sum(axis=0) for influence in influences])
        df = parts.sum(axis=0) ** 2 / (parts**2 / np.array(dfs)).sum(axis=0)
        return (np.sum(influences, axis=0) ** 2).sum(axis=0), np.fmax(finite(df), 1)


def _with_variance(estimate: Estimate, variance: float, df: float) -> Estimate:
    """Add an independent part to an estimate's variance."""
    if variance == 0:
        return estimate
    total = estimate.error**2 + variance
    return replace(
        estimate,
        error=np.sqrt(total),
        pooled=np.sqrt(estimate.pooled**2 + variance),
        second_error=np.sqrt(estimate.second_error**2 + variance) if estimate.second_error else 0,
        df=total**2 / (estimate.error**4 / estimate.df + variance**2 / df),
    )
