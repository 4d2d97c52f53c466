"""A column's values in ascending order, as if each person had a row, however many there are."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from fairaudit.contract.pieces import Scratch, Stored
from fairaudit.contract.privacy import FEWEST_PEOPLE, extents, open_ends, roundest
from fairaudit.contract.wording import span
from fairaudit.stats.basics import Array

Side = Literal["left", "right"]
# The rows of a run or a block. Without weights there are two, and the people are the weight.
VALUE, PEOPLE, WEIGHT = 0, 1, -1
BLOCK = 1_000_000  # distinct values that are sorted at once, and that one look-up may map
MARKS = 1000  # per block, by which runs are divided among the blocks
TIE = 1e-10  # of the total weight: sums in another order differ by less


def run_of(values: Array, people: Array | None = None, weight: Array | None = None) -> Array:
    """Return the distinct finite values in order, with the people and the weight at each.

    `people` and `weight` are each row's totals. By default a row is one person without a weight.
    """
    sums = [column for column in (people, weight) if column is not None]
    if not (known := np.isfinite(values)).all():
        values, sums = values[known], [column[known] for column in sums]
    if not sums:
        values = values if (values[:-1] <= values[1:]).all() else np.sort(values)
    else:
        order = np.argsort(values)
        values, sums = values[order], [column[order] for column in sums]
    first = np.flatnonzero(np.diff(values, prepend=-np.inf))
    if len(first) < len(values):
        sums = [np.add.reduceat(column, first, dtype=float) for column in sums]
    if people is None:
        sums.insert(0, np.diff(first, append=len(values)))
    return np.array([values[first], *sums])


def _cumulated(run: Array, before: Array) -> Array:
    """Return a block: the last column of the block `before` it, and then the running totals."""
    block = np.column_stack([before, run])
    np.cumsum(block[PEOPLE:], axis=1, out=block[PEOPLE:])
    return block


def _start(run: Array) -> Array:
    return np.array([-np.inf, 0, 0][: len(run)])


@dataclass(frozen=True, eq=False)
class Ordered:
    """The sorted values of a column. It is indexed and searched as a sorted array is.

    Each of the `blocks` has a range of the values, with the people and the weight up to each.
    `ends` has the last column of every block.

    Examples:
        >>> from fairaudit.contract.ordered import Ordered
        >>> ordered = Ordered.of(np.array([7.0, 3.0]), people=np.array([1_000_000, 5]))
        >>> len(ordered), ordered[[4, 5]].tolist(), int(ordered.searchsorted(7))
        (1000005, [3.0, 7.0], 5)
    """

    blocks: Sequence[Stored]
    ends: Array

    @classmethod
    def of(cls, values: Array, people: Array | None = None, weight: Array | None = None) -> Ordered:
        """Sort values that are in memory. The arguments are those of `run_of`."""
        if people is None and weight is None:  # Then it is quicker to leave ties as they are.
            block = np.empty((2, len(values) + 1))
            block[VALUE, 0], block[VALUE, 1:], block[PEOPLE] = (
                -np.inf,
                values,
                np.arange(len(values) + 1),
            )
            if not (values[:-1] <= values[1:]).all():
                block[VALUE].sort()
            block = block[:, : block[VALUE].searchsorted(np.inf)]
        else:
            run = run_of(values, people, weight)
            block = _cumulated(run, _start(run))
        return cls([lambda: block], block[:, -1:])

    @classmethod
    def merged(cls, runs: Iterable[Array]) -> Ordered:
        """Merge the runs of a table's pieces on disk, a range of values at a time."""
        unmerged, scratch = Scratch(), Scratch()
        stored, marks, before = [], [np.zeros(0)], np.zeros(0)
        for run in runs:
            before = _start(run)
            if run.size:
                stored.append(unmerged.stored(run))
                marks.append(run[VALUE, :: max(BLOCK // MARKS, 1)].copy())
        if not stored:
            return cls.of(np.zeros(0))
        divides = np.unique(np.sort(np.concatenate(marks))[:: min(MARKS, BLOCK)])
        starts = [np.searchsorted(run()[VALUE], [*divides, np.inf]) for run in stored]
        blocks, ends = [], []
        for ranges in zip(*map(pairwise, starts), strict=True):
            parts = [np.array(run()[:, slice(*r)]) for run, r in zip(stored, ranges, strict=True)]
            block = _cumulated(run_of(*np.hstack(parts)), before)
            blocks.append(scratch.stored(block))
            ends.append(before := block[:, -1].copy())
        return cls(blocks, np.column_stack(ends))

    def _columns(self, row: int, marks: ArrayLike, side: Side, before: bool) -> Array:
        """Return the column at which each mark would go into one row, or the one `before` that."""

        def within(block: Array, marks: Array) -> Array:
            index = np.maximum(block[row].searchsorted(marks, side), 1) - before
            return np.asarray(block.take(index, axis=1, mode="clip"))

        marks = np.asarray(marks, dtype=float)
        if len(self.blocks) == 1:
            return within(self.blocks[0](), marks)
        number = np.minimum(self.ends[row].searchsorted(marks, side), len(self.blocks) - 1)
        columns = np.empty((len(self.ends), *marks.shape))
        for block in np.unique(number):
            columns[:, number == block] = within(self.blocks[block](), marks[number == block])
        return columns

    def __len__(self) -> int:
        return int(self.ends[PEOPLE, -1])

    @property
    def weight(self) -> float:
        """Everyone's total weight."""
        return float(self.ends[WEIGHT, -1])

    @property
    def is_two_valued(self) -> bool:
        """Whether nobody lies between the lowest value and the highest, as with a decision."""
        lowest, highest = self[[0, -1]]
        return bool(self.searchsorted(lowest, "right") >= self.searchsorted(highest))

    def __getitem__(self, ranks: ArrayLike) -> Array:
        """Return the values at these ranks. Negative ones count from the end."""
        ranks = np.asarray(ranks)
        ranks = np.where(ranks < 0, ranks + len(self), ranks)
        return np.asarray(self._columns(PEOPLE, ranks, "right", False)[VALUE])

    def below(self, values: ArrayLike, side: Side = "left") -> Array:
        """Return the people and the weight below each value, or on the "right" up to it."""
        return self._columns(VALUE, values, side, True)[[PEOPLE, WEIGHT]]

    def searchsorted(self, values: ArrayLike, side: Side = "left") -> Array:
        """Return how many people are below each value, or on the "right" up to it."""
        return np.asarray(self.below(values, side)[0], dtype=np.int64)

    def at_weight(self, weight: ArrayLike, side: Side = "left") -> Array:
        """Return the value at which the running weight reaches these, or on the "right" passes."""
        return np.asarray(self._columns(WEIGHT, weight, side, False)[VALUE])

    def quantiles(self, levels: ArrayLike) -> Array:
        """Return the weighted quantiles. A level between two values gives their mean."""
        targets = self.weight * np.multiply.outer(levels, [1 - TIE, 1 + TIE])
        return np.asarray(self.at_weight(targets).mean(axis=-1))

    def spaced(self, most: int) -> tuple[Array, Array]:
        """Return each person's value and weight, or else `most` evenly spaced quantiles."""
        if len(self) > most:
            return self.at_weight((np.arange(most) + 0.5) * self.weight / most), np.ones(most)
        ranks = np.arange(len(self))
        at, before = (self._columns(PEOPLE, ranks, "right", flag) for flag in (False, True))
        return at[VALUE], (at[WEIGHT] - before[WEIGHT]) / (at[PEOPLE] - before[PEOPLE])

    def shared(self, most: int) -> Array:
        """Return the lowest values that several people of merged runs have, at `most` so many."""
        blocks = (stored() for stored in self.blocks)
        values = [block[VALUE, 1:][np.diff(block[PEOPLE]) > 1][:most].copy() for block in blocks]
        return np.concatenate(values)[:most]

    def edges(self, cells: int) -> Array:
        """Return round boundaries of so many cells of equal weight. Ties stay in one cell."""
        target, tie = np.arange(1, cells) * self.weight / cells, TIE * self.weight
        tied = self.at_weight(target, "right")
        (before, low), (after, high) = self.below(tied), self.below(tied, "right")
        cut = np.where(target - low <= high - target + tie, before, after)
        # Even if one value holds nearly everyone, the others get a separate cell.
        cut = np.where(cut == 0, after, np.where(cut == len(self), before, cut))
        cut = np.minimum(cut, len(self) - 1)
        return roundest(self[np.maximum(cut - 1, 0)], self[cut])

    def ranges(self, count: int, tails: bool = False) -> tuple[Array, tuple[str, ...]]:
        """Return the edges and the names of `count` ranges, or of fewer where values tie.

        With `tails`, the five lowest and the five highest values get ranges of their own.
        """
        edges = self.edges(count)
        if tails and len(self) >= 2 * count * FEWEST_PEOPLE:
            past = self.searchsorted(self[FEWEST_PEOPLE - 1], "right")
            starts = np.clip([past, self.searchsorted(self[-FEWEST_PEOPLE])], 1, len(self) - 1)
            edges = np.append(edges, roundest(self[starts - 1], self[starts]))
        edges = np.unique(edges[edges > self[0]])
        starts = np.concatenate([[0], self.searchsorted(edges), [len(self)]])
        pairs, ends = zip(*extents(self, starts[:-1], starts[1:]), strict=True), open_ends(self)
        return edges, tuple(span(low, high, ends) for low, high in pairs)
