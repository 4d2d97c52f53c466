"""Windows compared within strata: the strata are fixed effects.

Every cell of a family gets an effect, in one regression with the strata. So only strata that hold
several cells count, and a window is not excused because its strata hold others who are treated
like it. The errors are cluster-robust, with each cluster's residual enlarged for its leverage, as
in Bell and McCaffrey's CR2.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import pinvh
from scipy.sparse.csgraph import connected_components

from fairaudit.stats.basics import Array, finite, kish

BLOCK = 2_000_000  # numbers that one array of the work may hold


def summing(codes: Array, size: int) -> sparse.csr_array:
    """The matrix that adds up the rows of an array which share a code."""
    rows = len(codes)
    return sparse.csr_array((np.ones(rows), (codes, np.arange(rows))), (size, rows))


def linked(cell: Array, stratum: Array) -> Array:
    """A number for each cell. Cells have the same one if a chain of shared strata joins them."""
    held = sparse.csr_array((np.ones(len(cell)), (stratum, cell)))
    return np.asarray(connected_components(held.T @ held, directed=False)[1])


class Slopes(NamedTuple):
    """One entry per window. `influence` has the shape (unit, window)."""

    value: Array
    influence: Array
    units: Array  # the effective number of independent units that inform it
    variance: Array  # over that of one observation, were they all independent and alike


class Strata:
    """The observations' sums by unit, stratum and cell, which is all that a comparison needs."""

    def __init__(
        self, total: Array, mass: Array, cell: Array, stratum: Array, unit: Array, units: int
    ) -> None:
        strata, cells = np.int64(stratum.max()) + 1, np.int64(cell.max()) + 1
        keys, at = np.unique((unit * strata + stratum) * cells + cell, return_inverse=True)
        total, self.mass, self.squares = (np.bincount(at, v) for v in (total, mass, mass**2))
        self.cell, self.stratum = keys % cells, keys // cells % strata
        self.size = np.maximum(np.bincount(self.stratum, self.mass), 1e-300)
        means = np.bincount(self.stratum, total) / self.size
        self.residual = total - self.mass * means[self.stratum]
        table = sparse.csr_array((self.mass, (self.stratum, self.cell)))
        self.in_cell, self.mixture = table.sum(axis=0), (table.T / self.size).T.tocsr()
        gram = np.diag(self.in_cell) - (table.T @ self.mixture).toarray()
        self.inverse = pinvh(gram, atol=1e-12 * self.mass.sum())
        self.chain = linked(self.cell, self.stratum)
        shared, at = np.unique(keys // cells, return_inverse=True)  # a unit's part of a stratum
        self.by_unit = summing(keys // cells // strata, units)
        self.by_part, self.parts_by_unit = (
            summing(at, len(shared)),
            summing(shared // strata, units),
        )
        self.stratum_of_part = shared % strata

    def _contrasts(self, inside: Array, other: Array) -> Array:
        """Of the cells' effects. Cells that no chain of strata joins are not compared."""
        by_chain = summing(self.chain, self.chain.max() + 1) * self.in_cell
        ours, theirs = (by_chain @ side for side in (inside, other))
        sides = inside * finite(theirs / (ours + theirs))[self.chain]
        sides -= other * finite(ours / (ours + theirs))[self.chain]
        return finite(
            self.in_cell[:, None] * sides / finite(ours * theirs / (ours + theirs)).sum(0)
        )

    def _slopes(self, effects: Array) -> Slopes:
        loading, mass = (
            effects[self.cell] - (self.mixture @ effects)[self.stratum],
            self.mass[:, None],
        )
        value, each = self.residual @ loading, mass * loading**2
        information = self.by_unit @ each
        whole = information.sum(axis=0)
        absorbed = (self.by_part @ (mass * loading)) ** 2 / self.size[self.stratum_of_part, None]
        leverage = information / whole + finite(self.parts_by_unit @ absorbed / information)
        influence = self.by_unit @ (loading * self.residual[:, None]) - information * value / whole
        influence /= np.sqrt(np.maximum(1 - leverage, 1e-2))
        sides = (kish(self.by_unit @ (each * (sign * loading > 0))) for sign in (1, -1))
        units = finite(np.minimum(kish(information), np.minimum(*sides)))
        return Slopes(value, finite(influence), units, self.squares @ loading**2)

    @np.errstate(invalid="ignore", divide="ignore")
    def differences(self, inside: Array, other: Array) -> Slopes:
        """Between two sides, each of which has the shape (cell, window)."""
        cells, step = len(self.in_cell), max(BLOCK // len(self.cell), 1)
        effects = self.inverse @ self._contrasts(inside[:cells], other[:cells])
        blocks = (
            self._slopes(effects[:, at : at + step]) for at in range(0, inside.shape[1], step)
        )
        return Slopes(*(np.concatenate(part, axis=-1) for part in zip(*blocks, strict=True)))
