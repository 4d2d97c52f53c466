"""The pair of categories that decides whether every two are within a limit of each other.

Among three or more, each may be near the comparator, or near the others' average, and yet far from
one of them.
"""

from dataclasses import replace
from math import comb
from typing import NamedTuple

import numpy as np

from fairaudit.contract.privacy import FEWEST_PEOPLE
from fairaudit_plugins.analyses.error_rates.proportions import Proportions, RateDifference

MOST_SEARCHED = 8  # categories that all others are set against, unless a pass is still possible


class CategoryPair(NamedTuple):
    """Two windows, and by how much the `higher` one's proportion exceeds the `lower` one's.

    Attributes:
        required: Whether a pass covers both.
        reach: The largest size that the difference may have.
    """

    higher: int
    lower: int
    difference: RateDifference
    required: bool
    reach: float


def _pairs_above(proportions: Proportions, lower: int, windows: list[int]) -> list[CategoryPair]:
    """Return the pairs of one window with those of the `windows` that are not below it."""
    differences, required = proportions.against(lower).differences(), proportions.split.required
    return [
        CategoryPair(
            higher,
            lower,
            replace(differences[higher], searched=comb(len(windows), 2)),
            bool(required[higher] and required[lower]),
            differences[higher].reach,
        )
        for higher in windows
        if higher != lower and not differences[higher].value < -1e-12
    ]


def deciding_pair(proportions: Proportions, limit: float) -> CategoryPair | None:
    """Return the pair most surely beyond the limit, or else the one that may be farthest apart.

    So if the pair is surely within the limit, every pair that a pass covers is too.
    """
    by_upper_limit = np.argsort(proportions.bands()[2]).tolist()
    windows = [window for window in by_upper_limit if proportions.people[window] >= FEWEST_PEOPLE]
    pairs: list[CategoryPair] = []
    for tried, lower in enumerate(windows):
        reaches = (pair.reach for pair in pairs if pair.required)
        if tried >= MOST_SEARCHED and max(reaches, default=np.inf) > limit:
            break
        pairs += _pairs_above(proportions, lower, windows)
    beyond = [pair for pair in pairs if pair.difference.value > limit]
    surest = max(beyond, key=lambda pair: pair.difference.interval()[0], default=None)
    if surest and surest.difference.interval()[0] > limit:
        return surest
    return max(pairs, key=lambda pair: (pair.required, pair.reach), default=None)
