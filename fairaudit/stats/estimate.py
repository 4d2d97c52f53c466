"""One number with its standard error and its confidence interval."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from fairaudit.stats.basics import ALPHA, Array, kish, weighted_quantiles

NORMAL = 1e9  # degrees of freedom at which Student's t is the normal
JACKKNIFE_GROUPS = 60  # which leave t within 2% of the normal
UNSEEN_ROWS = 3  # the rule of three: so many may be missing by chance where none was seen


@dataclass(frozen=True)
class Estimate:
    """A point estimate, with its standard error and the degrees of freedom of Student's t."""

    value: float
    error: float
    df: float = NORMAL
    by_factor: bool = False  # whether its interval is even on the logarithm, as a spread's is
    pooled: float = 0  # the error at everyone's spread, since a few rows may look calm by chance
    unseen: float = 0  # how far one more row could move it, were it as far out as any
    # A second estimator may err the other way. The interval then spans both.
    second_distance: float = 0
    second_error: float = 0

    @classmethod
    def of(
        cls, value: float, influence: Array, unit: Array, weight: Array | None = None
    ) -> Estimate:
        """Return the estimate with a cluster-robust error, from each row's influence value.

        Rows of one `unit` err together. A unit's leverage is its share of the rows' `weight`. It
        enlarges the unit's residual as the jackknife does, and sets the degrees of freedom, so that
        few or unequal units do no harm.
        """
        mass = np.bincount(unit, None if weight is None else np.abs(weight))
        sums, leverage = np.bincount(unit, influence)[mass > 0], mass[mass > 0] / mass.sum()
        if len(sums) < 2:
            return cls(value, np.nan)
        squares = (sums / np.maximum(1 - leverage, 1e-2)) ** 2
        # A few rows that carry most of the variance leave it ill known: Satterthwaite's rule.
        df = min(kish(leverage) - 1, 3 * squares.sum() ** 2 / (squares @ squares or 1) or np.inf)
        return cls(value, np.sqrt(squares.sum()), max(float(df), 1))

    @classmethod
    def mean(cls, values: Array, weight: Array, unit: Array) -> Estimate:
        """Return the weighted mean, with a cluster-robust error."""
        share = weight / weight.sum()
        return cls.of(share @ values, share * (values - share @ values), unit, weight)

    def spanning(self, second: Estimate) -> Estimate:
        """Return this estimate, with an interval that also holds that of a second estimator."""
        return replace(self, second_distance=second.value - self.value, second_error=second.error)

    def scaled(self, factor: float) -> Estimate:
        signed = {key: factor * getattr(self, key) for key in ("value", "second_distance")}
        sizes = ("error", "pooled", "unseen", "second_error")
        return replace(self, **signed, **{key: abs(factor) * getattr(self, key) for key in sizes})

    def interval(self, alpha: float = ALPHA) -> tuple[float, float]:
        """Return the two-sided 1 − α confidence interval."""
        t = stdtrit(self.df, 1 - alpha / 2)
        if not (self.by_factor or self.second_distance or self.second_error):
            return self.value - t * self.error, self.value + t * self.error
        values = self.value + np.array([0, self.second_distance])
        margins = t * np.array([self.error, self.second_error])
        if self.by_factor and values.min() > 0:
            factors = np.exp(margins / values)
            return (values / factors).min(), (values * factors).max()
        return (values - margins).min(), (values + margins).max()

    def guarded(self, unseen: bool = False) -> Estimate:
        """Return the estimate with at least the pooled error.

        With `unseen`, the error also allows for a few far rows that the sample may have missed.
        """
        missed = UNSEEN_ROWS * self.unseen / stdtrit(self.df, 1 - ALPHA / 2) if unseen else 0
        return replace(self, error=float(np.hypot(np.maximum(self.error, self.pooled), missed)))


ABSENT = Estimate(np.nan, np.nan)


def jackknife(
    statistic: Callable[[Array], Array], weight: Array, unit: Array, rng: np.random.Generator
) -> list[Estimate]:
    """Return several statistics of the weights, with delete-a-group jackknife errors."""
    groups = min(unit.max() + 1, JACKKNIFE_GROUPS)
    group = (rng.permutation(unit.max() + 1) % groups)[unit]
    with np.errstate(invalid="ignore", divide="ignore"):
        values = statistic(weight)
        without = np.array([statistic(weight * (group != number)) for number in range(groups)])
    errors = np.sqrt((groups - 1) * without.var(axis=0))
    return [Estimate(*pair, max(groups - 1, 1)) for pair in zip(values, errors, strict=True)]


def median(values: Array, weight: Array) -> tuple[float, Array]:
    """Return the weighted median, and each row's influence value.

    The density at the median is taken over its confidence interval, as in Woodruff's method.
    """
    share = weight / weight.sum()
    half = min(np.sqrt(share @ share), 0.5)
    low, middle, high = weighted_quantiles(values, share, [0.5 - half, 0.5, 0.5 + half])
    side = np.sign(values - middle)
    return middle, share * (side - share @ side) * (high - low) / (4 * half)


def rmse_change(before: Array, after: Array, weight: Array, unit: Array) -> Estimate:
    """Return the change in RMSE on the same rows: (mean a² − mean b²) / (RMSE a + RMSE b)."""
    share, squares_change = weight / weight.sum(), after**2 - before**2
    rmse_sum = np.sqrt(share @ before**2) + np.sqrt(share @ after**2) or 1
    return Estimate.of(
        share @ squares_change / rmse_sum,
        share * (squares_change - share @ squares_change) / rmse_sum,
        unit,
        weight,
    )


def auc(
    score: Array, outcome: Array, weight: Array, stratum: Array | None = None
) -> tuple[float, Array]:
    """Return the area under the ROC curve for 0/1 outcomes, and each row's influence value.

    A row's placement value is the share of the other class that it is rightly ranked against
    (DeLong, DeLong and Clarke-Pearson, 1988). Ties count half. Only rows of one `stratum` are
    ranked against each other.
    """
    stratum = np.zeros(len(score), dtype=int) if stratum is None else stratum
    rank, event = np.unique(score, return_inverse=True)[1], outcome > 0
    if stratum.any():
        rank = np.unique(stratum * np.int64(len(score)) + rank, return_inverse=True)[1]

    def placed(class_weight: Array) -> tuple[Array, Array]:
        """Return a class's weight in each row's stratum, and the part of it below the row."""
        totals, ranked = np.bincount(stratum, class_weight), np.bincount(rank, class_weight)
        earlier_strata = (totals.cumsum() - totals)[stratum]
        return totals[stratum], (ranked.cumsum() - ranked / 2)[rank] - earlier_strata

    others, others_below = placed(weight * ~event)
    events, events_below = placed(weight * event)
    if not (pairs := (weight * event) @ others):
        return np.nan, np.full(len(score), np.nan)
    area = float((weight * event) @ others_below / pairs)
    centred = np.where(event, others_below - area * others, (1 - area) * events - events_below)
    return area, weight * centred / pairs
