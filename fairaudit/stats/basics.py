"""The error rate, and the few helpers that all of the kernel shares."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Status = Literal["pass", "fail", "inconclusive"]

ALPHA = 0.05
SURELY = 2.5  # standard errors, beyond which a fit lets the labels overrule its simpler choice
FEWEST_UNITS = 5  # independent observations, with fewer of which a spread is hardly known


def status_within(lower: float, upper: float, least: float, most: float) -> Status:
    """Whether an interval lies wholly inside the acceptable range, wholly outside, or neither."""
    if upper < least or lower > most:
        return "fail"
    return "pass" if least <= lower and upper <= most else "inconclusive"


def finite(values: Array) -> Array:
    """The values, with zero where a ratio had nothing to divide by."""
    return np.where(np.isfinite(values), values, 0)


def weighted_median(values: Array, weight: Array) -> float:
    """numpy's median of the values, each repeated by its weight."""
    order = np.argsort(values)
    below = np.cumsum(weight[order])
    middle = np.searchsorted(below, below[-1] / 2 * np.array([1 - 1e-12, 1 + 1e-12]))
    return float(values[order[middle]].mean())
