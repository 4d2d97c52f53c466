"""Location and spread that one absurd value cannot move."""

import numpy as np

from fairaudit.contract.sample import Array

FENCE = 100  # times the distance between the 5th and the 95th percentile


def is_wild(values: Array) -> Array:
    """True for values so far out that they are more likely a fault than a person."""
    low = np.quantile(values, 0.05, method="higher")
    high = np.quantile(values, 0.95, method="lower")
    if high <= low:  # nearly constant: only the distinct values show the scale
        distinct = np.unique(values)
        if not 3 < len(distinct) < len(values):
            return np.zeros(len(values), dtype=bool)
        return np.isin(values, distinct[is_wild(distinct)])
    reach = FENCE * (high - low)
    return np.asarray((values < low - reach) | (values > high + reach))


def tame(values: Array) -> Array:
    return np.asarray(values[~is_wild(values)])
