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
from scipy.sparse.csgraph import connected_components

from fairaudit.stats.basics import Array, finite, kish

BLOCK = 2_000_000  # numbers that one array of the work may hold


def summing(codes: Array, size: int) -> sparse.csc_array:
    """Return the sparse matrix that adds up the rows of an array which share a code."""
    rows = len(codes)
    return sparse.csc_array((np.ones(rows), codes, np.arange(rows + 1)), (size, rows))


def linked(cell: Array, stratum: Array) -> Array:
    """Return each cell's connected component. Cells are joined by sharing a stratum."""
    incidence = sparse.csr_array((np.ones(len(cell)), (stratum, cell)))
    return np.asarray(connected_components(incidence.T @ incidence, directed=False)[1])


def _pseudoinverse(gram: Array, least: float) -> Array:
    """Invert where an eigenvalue is above `least`. scipy's `pinvh` takes a slower solver."""
    values, vectors = np.linalg.eigh(gram)
    vectors = vectors[:, values > least]
    return np.asarray(vectors / values[values > least] @ vectors.T)


class Counts(NamedTuple):
    """How many people each observation stands for, and how they enter its unit's influence value.

    The people of a cluster err together, so their `reach` is their count. Those who stand `alone`
    err independently, so theirs is its root, with a random sign.
    """

    people: Array
    reach: Array
    alone: Array


class Slopes(NamedTuple):
    """Within-stratum differences, one per window. `influence` has the shape (unit, window)."""

    value: Array
    influence: Array
    units: Array  # the effective number of independent units that inform it
    variance: Array  # over that of one observation, were they all independent and alike


class Strata:
    """The observations' sums by unit, stratum and cell, which is all that a comparison needs."""

    def __init__(
        self,
        total: Array,
        mass: Array,
        cell: Array,
        stratum: Array,
        unit: Array,
        units: int,
        counts: Counts | None = None,
    ) -> None:
        squares, self.copies, self.bundling = mass**2, np.ones(units), None
        if counts is not None:
            # Those who stand alone are copies of one unit, and are bundled only at the end.
            people, reach, alone = counts
            total, mass, squares = (np.where(alone, 1, people) * v for v in (total, mass, squares))
            self.copies = np.append(self.copies, people[alone])
            bundles = summing(np.append(np.arange(units), unit[alone]), units)
            self.bundling = bundles * np.append(np.ones(units), reach[alone])
            unit, units = np.where(alone, units + np.cumsum(alone) - 1, unit), len(self.copies)
        strata, cells = np.int64(stratum.max()) + 1, np.int64(cell.max()) + 1
        keys, entry = np.unique((unit * strata + stratum) * cells + cell, return_inverse=True)
        total, self.mass, squares = (np.bincount(entry, v) for v in (total, mass, squares))
        self.cell, self.stratum = keys % cells, keys // cells % strata
        copies = self.copies[keys // cells // strata]
        self.size = np.maximum(np.bincount(self.stratum, copies * self.mass), 1e-300)
        means = np.bincount(self.stratum, copies * total) / self.size
        self.residual = total - self.mass * means[self.stratum]
        self.residuals, self.squares = copies * self.residual, copies * squares

        table = sparse.csr_array((copies * self.mass, (self.stratum, self.cell)))
        self.in_cell, self.mixture = table.sum(axis=0), (table.T / self.size).T.tocsr()
        gram = np.diag(self.in_cell) - (table.T @ self.mixture).toarray()
        self.inverse = _pseudoinverse(gram, 1e-12 * self.in_cell.sum())
        self.chain = linked(self.cell, self.stratum)
        parts, part = np.unique(keys // cells, return_inverse=True)  # a unit's part of a stratum
        self.by_unit = summing(keys // cells // strata, units)
        self.by_part = summing(part, len(parts))
        self.parts_by_unit = summing(parts // strata, units)
        self.stratum_of_part = parts % strata

    def _contrasts(self, inside: Array, other: Array) -> Array:
        """Return contrasts of the cells' effects. Cells that no strata join are not compared."""
        by_chain = summing(self.chain, self.chain.max() + 1) * self.in_cell
        mass_inside, mass_other = (by_chain @ side for side in (inside, other))
        sides = inside * finite(mass_other / (mass_inside + mass_other))[self.chain]
        sides -= other * finite(mass_inside / (mass_inside + mass_other))[self.chain]
        precision = finite(mass_inside * mass_other / (mass_inside + mass_other)).sum(0)
        return finite(self.in_cell[:, None] * sides / precision)

    def _slopes(self, effects: Array) -> Slopes:
        loading = effects[self.cell] - (self.mixture @ effects)[self.stratum]
        mass = self.mass[:, None]
        value, entry_information = self.residuals @ loading, mass * loading**2
        information = self.by_unit @ entry_information
        whole = self.copies @ information
        absorbed = (self.by_part @ (mass * loading)) ** 2 / self.size[self.stratum_of_part, None]
        leverage = information / whole + finite(self.parts_by_unit @ absorbed / information)
        influence = self.by_unit @ (loading * self.residual[:, None]) - information * value / whole
        influence /= np.sqrt(np.maximum(1 - leverage, 1e-2))
        sides = (self.by_unit @ (entry_information * (sign * loading > 0)) for sign in (1, -1))
        units = finite(np.min([kish(part, self.copies) for part in (information, *sides)], axis=0))
        influence = (
            finite(influence) if self.bundling is None else self.bundling @ finite(influence)
        )
        return Slopes(value, influence, units, self.squares @ loading**2)

    @np.errstate(invalid="ignore", divide="ignore")
    def differences(self, inside: Array, other: Array) -> Slopes:
        """Return the differences between two sides, each of which has the shape (cell, window)."""
        cells, step = len(self.in_cell), max(BLOCK // len(self.cell), 1)
        effects = self.inverse @ self._contrasts(inside[:cells], other[:cells])
        blocks = (
            self._slopes(effects[:, start : start + step])
            for start in range(0, inside.shape[1], step)
        )
        return Slopes(*(np.concatenate(part, axis=-1) for part in zip(*blocks, strict=True)))
