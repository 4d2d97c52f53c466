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
    """Whether an interval lies wholly inside the acceptable range, wholly outside, or neither."""
    if upper < least or lower > most:
        return "fail"
    return "pass" if least <= lower and upper <= most else "inconclusive"


def finite(values: Array) -> Array:
    """The values, with zero where a ratio had nothing to divide by."""
    return np.where(np.isfinite(values), values, 0)


def kish(weights: Array) -> Array:
    """The number of equal weights that would be as even as these, along the first axis."""
    return np.asarray(weights.sum(axis=0) ** 2 / (weights**2).sum(axis=0))


def noisy_side(score: Array, label: Array) -> Literal["score", "label"] | None:
    """Which is plainly the other plus noise, if either is. The gap then follows that one alone."""
    with_score, with_label = (abs(np.cov(score - label, side)[0, 1]) for side in (score, label))
    if max(with_score, with_label) <= PLAINLY * min(with_score, with_label):
        return None
    return "score" if with_score > with_label else "label"


def weighted_quantiles(values: Array, weight: Array, levels: ArrayLike) -> Array:
    """Of the values, each repeated by its weight. Some weights may be negative.

    A level that falls exactly between two values gives their mean, as numpy's median does.
    """
    order = np.argsort(values)
    below = np.cumsum(weight[order])
    targets = below[-1] * np.multiply.outer(levels, [1 - 1e-10, 1 + 1e-10])
    places = np.searchsorted(np.maximum.accumulate(below), targets)
    return np.asarray(values[order[np.minimum(places, len(order) - 1)]].mean(axis=-1))


def weighted_median(values: Array, weight: Array) -> float:
    return float(weighted_quantiles(values, weight, 0.5))
