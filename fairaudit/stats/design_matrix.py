"""The rows of a regression as a sparse matrix, and the products of its columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fairaudit.stats.basics import Array
from fairaudit.stats.totals import Totals

TYPICAL_ROWS = 1000  # whose median is taken out of a column, which keeps its sum of squares exact


class FixedEffect(NamedTuple):
    """A column of codes from zero up. Each of its `levels` gets an indicator."""

    codes: Array
    levels: int


Term = Array | FixedEffect


@dataclass(frozen=True)
class RegressionRows:
    """Some rows of a regression. A row that lacks a number is left out.

    Attributes:
        outcome: What is regressed.
        terms: The regressors whose coefficients are wanted.
        controls: The other regressors, by name. There is always a constant too.
        weight: The weight of one of the row's people.
        cluster: The row's cluster from zero up, or −1 if its people stand alone.
        count: How many people the row stands for, if not one.
    """

    outcome: Array
    terms: Sequence[Term]
    controls: Mapping[str, Term]
    weight: Array
    cluster: Array | None = None
    count: Array | None = None

    @property
    def columns(self) -> list[Term]:
        """The constant, the controls, the terms and the outcome, in the design matrix's order."""
        constant = FixedEffect(np.broadcast_to(0, len(self.outcome)), 1)
        return [constant, *self.controls.values(), *self.terms, self.outcome]

    @cached_property
    def complete(self) -> Array:
        """True for the rows that have every number, and some weight."""
        numbers = (column for column in self.columns if not isinstance(column, FixedEffect))
        return np.asarray(np.all([self.weight > 0, *map(np.isfinite, numbers)], axis=0))


@dataclass(frozen=True)
class DesignMatrix:
    """Complete rows. The outcome is the last column of the `matrix`, so a residual is linear."""

    matrix: sparse.csr_array
    weight: Array
    count: Array
    cluster: Array

    def scaled(self, factor: Array) -> sparse.csr_array:
        """Return the matrix with each row multiplied by its factor."""
        matrix = self.matrix
        entries = matrix.data * np.repeat(factor, np.diff(matrix.indptr))
        return sparse.csr_array((entries, matrix.indices, matrix.indptr), matrix.shape)

    def gram(self) -> sparse.csr_array:
        """Return X′WX."""
        return self.scaled(self.count * self.weight).T.tocsr() @ self.matrix

    def cluster_grams(self, bundles: int) -> Totals:
        """Return X′WX within each bundle of clusters, keyed by the bundle and the two columns."""
        size, clustered = self.matrix.shape[1], np.flatnonzero(self.cluster >= 0)
        weighted = self.scaled(self.count * self.weight)[clustered].tocoo()
        bundle = self.cluster[clustered][weighted.row].astype(np.int64) % bundles
        pairs, pair = np.unique(bundle * size + weighted.col, return_inverse=True)
        by_pair = sparse.csr_array(
            (weighted.data, (pair, weighted.row)), (len(pairs), len(clustered))
        )
        products = (by_pair @ self.matrix[clustered]).sorted_indices().tocoo()
        keys = pairs[products.row] * size + products.col
        return Totals(keys, (bundles, size, size), products.data[None])


class ClusterGrams:
    """X′WX of every cluster, from the sum of the pieces' `DesignMatrix.cluster_grams`."""

    def __init__(self, totals: Totals) -> None:
        clusters, size, _ = totals.shape
        pairs, pair = np.unique(totals.keys // size, return_inverse=True)
        entries = totals.sums[0], (pair, totals.keys % size)
        self._stacked = sparse.csr_array(entries, (len(pairs), size))
        self._pattern = pairs % size, np.searchsorted(pairs // size, np.arange(clusters + 1))
        self._shape = clusters, size

    def times(self, vector: Array) -> sparse.csr_array:
        """Return each cluster's X′WX times the vector, as (cluster, column)."""
        return sparse.csr_array((self._stacked @ vector, *self._pattern), self._shape)


@dataclass(frozen=True)
class ColumnLayout:
    """Where each of `RegressionRows.columns` lies in the design matrix, alike for every piece.

    Attributes:
        controls: The controls' names.
        widths: How many of the matrix's columns each has.
        is_factor: Whether each is a fixed effect.
        centres: What is taken out of each column of numbers.
        from_rows: Whether there was any complete row to take the centres from.
    """

    controls: tuple[str, ...]
    widths: Array
    is_factor: Array
    centres: Array
    from_rows: bool

    @classmethod
    def of(cls, rows: RegressionRows) -> ColumnLayout:
        complete = np.flatnonzero(rows.complete)
        typical, columns = complete[:: len(complete) // TYPICAL_ROWS + 1], rows.columns
        widths, centres = np.ones(len(columns), dtype=int), np.zeros(len(columns))
        for position, column in enumerate(columns):
            if isinstance(column, FixedEffect):
                widths[position] = column.levels
            elif len(typical):
                centres[position] = np.median(column[typical])
        is_factor = np.array([isinstance(column, FixedEffect) for column in columns])
        return cls(tuple(rows.controls), widths, is_factor, centres, len(typical) > 0)

    @property
    def owner(self) -> Array:
        """For each of the matrix's columns, its position among `RegressionRows.columns`."""
        return np.repeat(np.arange(len(self.widths)), self.widths)

    @property
    def terms(self) -> slice:
        """The terms' columns of the matrix."""
        return slice(self.widths[: len(self.controls) + 1].sum(), -1)

    @property
    def products(self) -> int:
        """How many entries of X′WX can be other than zero."""
        return int(self.widths.sum() ** 2 - self.widths @ (self.widths - 1))

    def design(self, rows: RegressionRows) -> DesignMatrix:
        """Return the complete rows as a matrix, with one entry for each of their columns."""
        size, starts = int(rows.complete.sum()), self.widths.cumsum() - self.widths
        kept = slice(None) if size == len(rows.complete) else np.flatnonzero(rows.complete)
        entries = np.ones((size, len(starts)))
        indices = np.tile(starts, (size, 1))
        for position, column in enumerate(rows.columns):
            if isinstance(column, FixedEffect):
                indices[:, position] += column.codes[kept]
            else:
                entries[:, position] = column[kept] - self.centres[position]
        ends = np.arange(0, entries.size + 1, len(starts))
        return DesignMatrix(
            sparse.csr_array((entries.ravel(), indices.ravel(), ends), (size, self.widths.sum())),
            rows.weight[kept],
            np.ones(size) if rows.count is None else rows.count[kept],
            np.full(size, -1) if rows.cluster is None else rows.cluster[kept],
        )
