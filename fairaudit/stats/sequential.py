"""Error rates that hold over repeated interim analyses."""

from functools import cache

import numpy as np
from scipy.special import ndtr

from fairaudit.stats.basics import Array

GRID = 300  # points, which give a boundary to three decimals


@cache
def pocock(alpha: float, looks: int) -> float:
    """Return the one-sided level of each of `looks` equally spaced interim analyses.

    Together they have the level α. This is Pocock's (1977) boundary, by the recursive integration
    of Armitage and others.
    """
    from scipy.optimize import brentq

    def crossing(critical: float) -> float:
        places, mass = np.zeros(1), np.ones(1)
        for look in range(1, looks + 1):
            edges = np.linspace(-6, critical, GRID) * look**0.5
            mass = np.diff(ndtr(edges[:, None] - places) @ mass)
            places = (edges[1:] + edges[:-1]) / 2
        return float(1 - mass.sum() - alpha)

    return alpha if looks <= 1 else float(ndtr(-brentq(crossing, 0, 5)))


def unplanned(alpha: float, look: int) -> float:
    """Return the level of an unplanned interim analysis. The second and later ones share one α."""
    return alpha * 2 / (look * (look + 1))


def largest_shift(scores: Array, longest: int) -> tuple[Array, Array]:
    """Return the largest standardised shift at the end of each series: a change-point scan.

    `scores` has the shape (2, period, series): the estimates, and their standard errors. For each
    of the `longest` latest change points, the precision-weighted mean since then is set against
    that of all the periods before. Returns the largest size, and how many periods it goes back.
    """
    weight = np.nan_to_num(1 / np.maximum(scores[1], 1e-150) ** 2) * np.isfinite(scores[0])
    total, shifts = weight * np.nan_to_num(scores[0]), []
    for back in range(1, min(longest, len(weight) - 1) + 1):
        sums = [
            (total[part].sum(axis=0), weight[part].sum(axis=0))
            for part in (slice(-back), slice(-back, None))
        ]
        (before, precision_before), (since, precision_since) = sums
        with np.errstate(divide="ignore", invalid="ignore"):
            shift = np.abs(since / precision_since - before / precision_before) / np.sqrt(
                1 / precision_before + 1 / precision_since
            )
        shifts.append(np.nan_to_num(shift, posinf=0) * (weight[-1] > 0))
    return np.max(shifts, axis=0), np.argmax(shifts, axis=0) + 1
