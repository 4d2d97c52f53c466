"""Exact weighted medians of many groups at once, in memory that does not grow with the table.

Each pass over the table counts a group's candidates in bins, and keeps the bin that holds the
median. Once few candidates are left they are gathered, and each is a bin of its own. So a table of
ordinary size takes one pass, and the largest three or four.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from fairaudit.contract.case import Array, Case
from fairaudit.contract.ordered import TIE
from fairaudit.contract.pieces import RowFunction
from fairaudit.contract.roles import Categorical

MOST_GATHERED = 2**19  # rows that are sorted in memory
MOST_BINS = 2**17  # of all groups together, unless a group would get under FEWEST_BINS
FEWEST_BINS = 16
LARGEST = np.finfo(float).max


class _Bins(NamedTuple):
    """Ranges of values that do not overlap within a group, with the weight and the rows in each."""

    group: Array
    lowest: Array
    highest: Array
    weight: Array
    rows: Array

    def merged(self, other: _Bins) -> _Bins:
        """Return the same bins with the rows of both."""
        ends = np.minimum(self.lowest, other.lowest), np.maximum(self.highest, other.highest)
        return _Bins(self.group, *ends, self.weight + other.weight, self.rows + other.rows)


def _ordinals(values: Array) -> Array:
    """Return each value's place among all floats. Bins of these narrow any range in few passes."""
    bits = (values + 0.0).view(np.int64)  # adding zero turns −0 into 0
    return np.asarray((bits ^ (bits >> 63 | np.int64(-(2**63)))).view(np.uint64))


@dataclass
class _Narrowing:
    """By group, the range that holds the median, and the weight from its start to the median.

    A group whose median is known has the range NaN. `wanted` is NaN before the first pass.
    """

    groups: RowFunction
    values: RowFunction
    low: Array
    high: Array
    wanted: Array
    tie: Array  # weights that differ by less are equal
    medians: Array

    def _candidates(self, rows: Case) -> tuple[Array, Array, Array]:
        group, values = self.groups(rows), np.asarray(self.values(rows), dtype=float)
        inside = np.flatnonzero(
            (group >= 0) & (values >= self.low[group]) & (values <= self.high[group])
        )
        return group[inside], values[inside], rows.counted(rows.weight)[inside]

    def gathered(self, case: Case) -> _Bins:
        """Return each candidate as a bin."""
        parts = zip(*case.census.each(self._candidates), strict=True)
        group, values, weight = map(np.concatenate, parts)
        return _Bins(group, values, values, weight, np.broadcast_to(1, len(group)))

    def _binned(self, rows: Case, unsettled: Array) -> _Bins:
        count = max(MOST_BINS // unsettled.sum(), FEWEST_BINS)
        start, end = (_ordinals(np.nan_to_num(side)) for side in (self.low, self.high))
        step, first = (end - start) // np.uint64(count) + 1, (unsettled.cumsum() - 1) * count
        group, values, weight = self._candidates(rows)
        index = first[group] + ((_ordinals(values) - start[group]) // step[group]).astype(int)
        owner = np.flatnonzero(unsettled).repeat(count)
        lowest, highest = np.full(len(owner), np.inf), np.full(len(owner), -np.inf)
        np.minimum.at(lowest, index, values)
        np.maximum.at(highest, index, values)
        sums = (np.bincount(index, column, len(owner)) for column in (weight, None))
        return _Bins(owner, lowest, highest, *sums)

    def binned(self, case: Case) -> _Bins:
        """Return the candidates in a fixed number of bins."""
        of_rows = partial(self._binned, unsettled=np.isfinite(self.low))
        return reduce(_Bins.merged, case.census.each(of_rows))

    def narrow(self, bins: _Bins, tie: float) -> int:
        """Keep the bin with each group's median, and return how many candidates are left."""
        self.low[:], self.high[:], left = np.nan, np.nan, 0
        filled = Categorical(np.where(bins.rows > 0, bins.group, -1), ("",) * len(self.low))
        for group, members in enumerate(filled.members()):
            if not len(members):
                continue
            members = members[np.argsort(bins.lowest[members])]
            running = bins.weight[members].cumsum()
            if np.isnan(self.wanted[group]):
                self.wanted[group], self.tie[group] = running[-1] / 2, tie * running[-1] / 2
            # If the half falls between two bins, these differ, and the median lies between them.
            lower = running[:-1].searchsorted(self.wanted[group] - self.tie[group], "left")
            upper = running[:-1].searchsorted(self.wanted[group] + self.tie[group], "right")
            low, high = bins.lowest[members[upper]], bins.highest[members[lower]]
            if lower < upper or low == high:
                self.medians[group] = (low + high) / 2
            else:
                self.low[group], self.high[group] = low, high
                self.wanted[group] -= running[lower - 1] if lower else 0
                left += bins.rows[members[lower]]
        return int(left)


def group_medians(case: Case, values: RowFunction, groups: RowFunction, size: int) -> Array:
    """Return the weighted median of everyone's finite values in each group, or NaN if it has none.

    Where half of the weight falls between two values, it is their mean.

    Args:
        case: The people.
        values: A function that gives a value for each row.
        groups: A function that gives each row's group, or −1 if it is in none.
        size: The number of groups.

    Examples:
        >>> from fairaudit.contract import Case
        >>> from fairaudit.contract.medians import group_medians
        >>> case = Case.of({}, [1, 2, 9, 4, 6], groups={"sex": ["F", "F", "F", "M", "M"]})
        >>> group_medians(case, lambda rows: rows.score, lambda rows: rows.groups["sex"].codes, 2)
        array([2., 5.])
    """
    starts = (np.full(size, value) for value in (-LARGEST, LARGEST, np.nan, np.nan, np.nan))
    search, candidates = _Narrowing(groups, values, *starts), len(case.census) if size else 0
    while candidates:
        bins = search.gathered(case) if candidates <= MOST_GATHERED else search.binned(case)
        candidates = search.narrow(bins, TIE if case.weighted else 0)  # people add up exactly
    return search.medians
