"""The error rate, and the few helpers that all of the kernel shares."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Status = Literal["pass", "fail", "inconclusive"]

ALPHA = 0.05
SURELY = 2.5  # standard errors, beyond which a fit lets the labels overrule its simpler choice
PLAINLY = 4  # times as much
FEWEST_UNITS = 5  # independent observations, with fewer of which a spread is hardly known


def status_within(lower: float, upper: float, least: float, most: float) -> Status:
    """Return the status of a confidence interval against an acceptable range.

    Args:
        lower: The lower end of the interval.
        upper: Its upper end.
        least: The lowest acceptable value, or −∞.
        most: The highest acceptable value, or ∞.

    Returns:
        "pass" if the interval lies wholly inside the range, "fail" if it lies wholly outside, and
        otherwise "inconclusive".

    Examples:
        >>> from fairaudit.stats import status_within
        >>> status_within(-0.5, 0.8, least=-1, most=1)
        'pass'
        >>> status_within(0.5, 1.8, least=-1, most=1)
        'inconclusive'
    """
    if upper < least or lower > most:
        return "fail"
    return "pass" if least <= lower and upper <= most else "inconclusive"


def finite(values: Array) -> Array:
    """Return the values, with zero in place of NaN and infinities."""
    is_finite = np.isfinite(values)
    return np.array(values) if is_finite.all() else np.where(is_finite, values, 0)


def kish(weights: Array, copies: Array | None = None) -> Array:
    """Return Kish's effective sample size, (Σw)² / Σw², along the first axis.

    `copies` says how many there are of each weight.
    """
    if copies is None:
        return np.asarray(weights.sum(axis=0) ** 2 / (weights**2).sum(axis=0))
    return np.asarray((copies @ weights) ** 2 / (copies @ weights**2))


def noisy_side(score: Array, label: Array) -> Literal["score", "label"] | None:
    """Return which of the two is plainly the other plus noise, if either is.

    The gap between them then covaries with the noisy one alone.
    """
    with_score, with_label = (abs(np.cov(score - label, side)[0, 1]) for side in (score, label))
    if max(with_score, with_label) <= PLAINLY * min(with_score, with_label):
        return None
    return "score" if with_score > with_label else "label"


def weighted_quantiles(values: Array, weight: Array, levels: ArrayLike) -> Array:
    """Return the quantiles of the values, each repeated by its weight, which may be negative.

    A level that falls exactly between two values gives their mean, as numpy's median does.
    """
    order = np.argsort(values)
    below = np.cumsum(weight[order])
    targets = below[-1] * np.multiply.outer(levels, [1 - 1e-10, 1 + 1e-10])
    places = np.searchsorted(np.maximum.accumulate(below), targets)
    return np.asarray(values[order[np.minimum(places, len(order) - 1)]].mean(axis=-1))


def weighted_median(values: Array, weight: Array) -> float:
    """Return the median of the values, each repeated by its weight.

    Args:
        values: Shape (n,).
        weight: Shape (n,). Some may be negative, if their sum is positive.

    Examples:
        >>> from fairaudit.stats import weighted_median
        >>> weighted_median(np.array([1.0, 2.0, 9.0]), np.array([1, 1, 3]))
        9.0
    """
    return float(weighted_quantiles(values, weight, 0.5))
