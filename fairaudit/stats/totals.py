"""Sums by key, which add up over the pieces of a table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fairaudit.stats.basics import Array

SPARSE = 8  # possible keys per row, beyond which it is cheaper to sort the keys than to count them


@dataclass(frozen=True)
class Summable:
    """A record of sums. Those of two pieces add up field by field."""

    def __add__(self, other: Self) -> Self:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*(mine + theirs for mine, theirs in pairs))


@dataclass(frozen=True)
class Totals:
    """The sums of some columns for each combination of codes that occurs.

    `keys` are flat indices into an array of this `shape`, in ascending order. `sums` has the shape
    (column, key).

    Examples:
        >>> from fairaudit.stats.totals import Totals
        >>> piece = Totals.of([np.array([0, 2, 2]), np.array([1, 0, 0])], (3, 2), [np.ones(3)])
        >>> both = piece + piece
        >>> [code.tolist() for code in both.codes], both.sums.tolist()
        ([[0, 2], [1, 0]], [[2.0, 4.0]])
    """

    keys: Array
    shape: tuple[int, ...]
    sums: Array

    @classmethod
    def of(
        cls, codes: Sequence[Array | int], shape: tuple[int, ...], columns: Sequence[Array]
    ) -> Totals:
        """Sum the columns by the rows' codes. A code that all rows share may be one number."""
        keys = np.zeros(len(columns[0]), dtype=np.int64)
        for code, size in zip(codes, shape, strict=True):
            if size > 1:
                keys = keys * size + code
        return cls._by_key(keys, shape, columns)

    @classmethod
    def _by_key(cls, keys: Array, shape: tuple[int, ...], columns: Sequence[Array]) -> Totals:
        if np.prod(shape, dtype=float) > SPARSE * len(keys):
            distinct, keys = np.unique(keys, return_inverse=True)
            filled = np.arange(len(distinct))
        else:
            distinct = filled = np.flatnonzero(np.bincount(keys))
        sums = [np.bincount(keys, column)[filled] for column in columns]
        return cls(distinct, shape, np.array(sums, dtype=float))

    def __add__(self, other: Totals) -> Totals:
        if np.array_equal(self.keys, other.keys):
            return Totals(self.keys, self.shape, self.sums + other.sums)
        keys, sums = np.append(self.keys, other.keys), np.hstack([self.sums, other.sums])
        return self._by_key(keys, self.shape, list(sums))

    @property
    def codes(self) -> tuple[Array, ...]:
        """Each key's code along every dimension."""
        return np.unravel_index(self.keys, self.shape)
