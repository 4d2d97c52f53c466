"""Exact W1 = ∫|Q_sample − Q_other|, for a sample that is much the shorter of the two."""

import numpy as np

from fairaudit.contract import Array


class QuantileIntegral:
    """The integral of the quantile function of distinct, sorted values, which a sample looks up."""

    def __init__(self, values: Array, weights: Array) -> None:
        self.values = values
        self.centre = values[len(values) // 2]  # so that large values lose no digits in the sums
        shares = weights / weights.sum()
        self.levels = np.append(0, np.cumsum(shares))
        self.area = np.append(0, np.cumsum(shares * (values - self.centre)))
        self._ends: dict[int, tuple[Array, Array]] = {}

    def _even_ends(self, count: int) -> tuple[Array, Array]:
        """Return the ends of `count` equal runs of levels, and the integral up to each."""
        if count not in self._ends:
            ends = np.arange(count + 1) / count
            self._ends[count] = ends, np.interp(ends, self.levels, self.area)
        return self._ends[count]

    def w1(self, ordered: Array) -> tuple[float, Array]:
        """W1 to a sorted sample, and its slope in each value.

        Each value stands against one run of levels. The first `below` of our values are smaller
        than it, and those from `above` on are larger.
        """
        below = self.values.searchsorted(ordered)
        above = below + (self.values.take(below, mode="clip") == ordered)
        ends, end_areas = self._even_ends(len(ordered))
        first, last, first_area, last_area = ends[:-1], ends[1:], end_areas[:-1], end_areas[1:]
        slope, rest = -first - last, first_area + last_area
        for index in (below, above):
            level = self.levels[index]
            slope += np.minimum(np.maximum(level, first), last)
            area = np.where(level > last, last_area, self.area[index])
            rest -= np.where(level < first, first_area, area)
        return max(float(slope @ (ordered - self.centre) + rest.sum()), 0), slope
