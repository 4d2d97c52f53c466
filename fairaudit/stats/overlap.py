"""How much the strata leave to compare."""

import numpy as np

from fairaudit.stats.basics import FEWEST_UNITS, Array

ROUNDING = 1e-12  # of a sum of squares: a variance that is smaller is an error of arithmetic
LEAST_SIDE = 0.005  # of the people: no analysis looks at a narrower range


def _residual_df_share(people: Array) -> float:
    """Return the share of a variance that is left within strata which are unrelated to it.

    `people` has the size of each stratum.
    """
    return float(max(people.sum() - np.count_nonzero(people), 1) / max(people.sum() - 1, 1))


def _share_within(people: Array, weight: Array, total: Array, squares: Array) -> float:
    """Return 1 − adjusted R², from each stratum's people and weighted powers of the values."""
    whole = squares.sum() - total.sum() ** 2 / weight.sum()
    if people.max() <= 1 or whole <= ROUNDING * squares.sum():  # nothing tells the two apart
        return 1
    within = max(np.sum(squares - total**2 / weight.clip(1e-300)), 0)
    return float(within / whole / _residual_df_share(people))


def share_within(values: Array, stratum: Array) -> float:
    """Return the share of the values' variance that the strata do not explain: 1 − adjusted R²."""
    centred = values - values.mean()
    people, total, squares = (np.bincount(stratum, centred**power) for power in range(3))
    return _share_within(people, people, total, squares)


def compared_shares(cell: Array, weight: Array, stratum: Array) -> Array:
    """Return the share of each cell that has somebody of another cell in the same stratum."""
    strata = np.unique(stratum * np.int64(cell.max() + 1) + cell) // (cell.max() + 1)
    mixed = np.bincount(strata)[stratum] > 1
    return np.asarray(np.bincount(cell, weight * mixed) / np.bincount(cell, weight).clip(1e-300))


def cleanest_divide(values: Array, stratum: Array, people: Array) -> tuple[float, float]:
    """Return the value at which the strata best tell who is above it, and what they leave.

    The second number is the share of the variance of being above that lies within strata. `people`
    says how many have each value in each stratum.
    """
    order = np.argsort(values, kind="stable")
    values, stratum, people = values[order], stratum[order], people[order]
    size, by_stratum = np.bincount(stratum, people), np.argsort(stratum, kind="stable")
    reached, everyone = np.empty(len(values)), size.sum()
    reached[by_stratum] = people[by_stratum].cumsum() - (size.cumsum() - size)[stratum[by_stratum]]
    # A stratum of n people with k below the divide adds k·(n − k) / n.
    within = np.cumsum(people * (1 - (2 * reached - people) / size[stratum]))[:-1]
    below = people.cumsum()[:-1]
    left = within / (below * (everyone - below) / everyone) / _residual_df_share(size)
    sizeable = np.minimum(below, everyone - below) >= max(FEWEST_UNITS, LEAST_SIDE * everyone)
    left = np.append(np.where(sizeable & (np.diff(values) > 0), left, 1), 1)
    return float(values[min(int(left.argmin()) + 1, len(values) - 1)]), float(left.min())


def attenuation(people: Array, weight: Array, total: Array, squares: Array) -> float:
    """Return the share of a disparity that the slope on a chance within strata is sure to show.

    Chances that are right over everyone can be wrong within strata, since a stratum may tell who is
    in the category. If the chance depends on the category alone, and has the variance V with the
    part B between strata, the slope is the disparity times (V − B / R²) / (V − B). R² is V over the
    variance of membership. The arguments are each stratum's sums, the last two of the chance.
    """
    mean, within = total.sum() / weight.sum(), _share_within(people, weight, total, squares)
    if (variance := squares.sum() / weight.sum() - mean**2) <= ROUNDING * mean**2:
        return 1
    explained = variance / (mean * (1 - mean))
    return float(np.clip((1 - (1 - within) / explained) / max(within, 1e-12), 0, 1))
