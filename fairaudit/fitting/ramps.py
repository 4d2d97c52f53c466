"""A basis of linear splines, as regressors."""

from collections.abc import Sequence

import numpy as np

from fairaudit.contract import Array

LEVELS = (0.1, 0.35, 0.65, 0.9)  # of each column's inner knots
MARGIN = 0.25  # of a column's range: its outer knots lie this far beyond it


def knots_of(values: Array, levels: Sequence[float] | Array = LEVELS) -> Array:
    """Return knots at the values' quantiles, and one beyond each end of their range."""
    low, high = values.min(), values.max()
    if len(np.unique(values)) <= 2:
        return np.array([low, high if high > low else low + 1])
    inner = np.quantile(values, levels) + 1e-6 * (high - low)  # and so nobody's own value
    return np.unique([low - MARGIN * (high - low), *inner, high + MARGIN * (high - low)])


def ramps(values: Array, knots: Array) -> Array:
    """Return a column per interval between knots, which rises from 0 to 1 along it."""
    return np.asarray(np.clip((values[:, None] - knots[:-1]) / np.diff(knots), 0, 1))
