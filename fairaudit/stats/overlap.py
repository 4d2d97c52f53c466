"""How much the strata leave to compare."""

import numpy as np

from fairaudit.stats.basics import FEWEST_UNITS, Array

LEAST_SIDE = 0.005  # of the people: no analysis looks at a narrower range


def _residual_df_share(stratum: Array) -> float:
    """Return the share of a variance that is left within strata which are unrelated to it."""
    return max(len(stratum) - len(np.unique(stratum)), 1) / max(len(stratum) - 1, 1)


def share_within(values: Array, stratum: Array, weight: Array | None = None) -> float:
    """Return the share of the values' variance that the strata do not explain: 1 − adjusted R²."""
    weight = np.ones(len(values)) if weight is None else weight
    means = np.bincount(stratum, weight * values) / np.bincount(stratum, weight).clip(1e-300)
    whole = weight @ (values - np.average(values, weights=weight)) ** 2
    if len(np.unique(stratum)) == len(stratum) or not whole:  # nothing tells the two apart
        return 1
    return float(weight @ (values - means[stratum]) ** 2 / whole / _residual_df_share(stratum))


def compared_shares(cell: Array, weight: Array, stratum: Array) -> Array:
    """Return the share of each cell that has somebody of another cell in the same stratum."""
    strata = np.unique(stratum * np.int64(cell.max() + 1) + cell) // (cell.max() + 1)
    mixed = np.bincount(strata)[stratum] > 1
    return np.asarray(np.bincount(cell, weight * mixed) / np.bincount(cell, weight).clip(1e-300))


def cleanest_divide(values: Array, stratum: Array) -> tuple[float, float]:
    """Return the value at which the strata best tell who is above it, and what they leave.

    The second number is the share of the variance of being above that lies within strata.
    """
    order = np.argsort(values, kind="stable")
    values, stratum, rows = values[order], stratum[order], len(values)
    size, earlier = np.bincount(stratum), np.empty(rows)
    earlier[np.argsort(stratum, kind="stable")] = np.arange(rows) - np.repeat(
        size.cumsum() - size, size
    )
    # A stratum of n people with k below the divide adds k·(n − k) / n.
    within, below = np.cumsum(1 - (2 * earlier + 1) / size[stratum])[:-1], np.arange(1, rows)
    left = within / (below * (rows - below) / rows) / _residual_df_share(stratum)
    sizeable = np.minimum(below, rows - below) >= max(FEWEST_UNITS, LEAST_SIDE * rows)
    left = np.append(np.where(sizeable & (np.diff(values) > 0), left, 1), 1)
    return float(values[min(int(left.argmin()) + 1, rows - 1)]), float(left.min())


def attenuation(chance: Array, weight: Array, stratum: Array) -> float:
    """Return the share of a disparity that the slope on a chance within strata is sure to show.

    Chances that are right over everyone can be wrong within strata, since a stratum may tell who is
    in the category. If the chance depends on the category alone, and has the variance V with the
    part B between strata, the slope is the disparity times (V − B / R²) / (V − B). R² is V over the
    variance of membership.
    """
    mean, within = np.average(chance, weights=weight), share_within(chance, stratum, weight)
    explained = np.average((chance - mean) ** 2, weights=weight) / (mean * (1 - mean))
    return float(np.clip((1 - (1 - within) / explained) / max(within, 1e-12), 0, 1))
