"""A generalised inverse of X′WX, for designs with a large factor and with collinear columns."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.linalg import lapack, solve_triangular

from fairaudit.stats.basics import Array
from fairaudit.stats.fixed_effects import BLOCK

COLLINEAR = 1e-10  # of a column's sum of squares: with less left, the others explain it
PRECEDENCE = 1e-6  # of a column's length: of two that repeat each other, it keeps the earlier


class NormalEquations:
    """The normal equations of the columns that are `used`. The others get coefficients of zero.

    The indicators of one factor are `absorbed`, so they cost no more than their number. What they
    leave of the other columns is made orthonormal by a pivoted Cholesky factorisation, for which
    each column is divided by its `length`.
    """

    def __init__(self, gram: sparse.csr_array, length: Array, used: Array, absorbed: Array) -> None:
        self.gram, self.length, self.used = gram, length, used
        mass = gram.diagonal()
        self.per_mass = absorbed / np.where(mass > 0, mass, np.inf)
        others = np.flatnonzero(used & ~absorbed & (length > 0))
        scaling = (1 - PRECEDENCE * others / len(length)) / length[others]
        shape = len(length), len(others)
        chosen = sparse.csr_array((scaling, (others, np.arange(len(others)))), shape)
        shared = gram @ chosen
        # This takes the design's columns to what the absorbed factor leaves of the others.
        within = chosen - sparse.diags_array(self.per_mass) @ shared
        remainder = (shared.T @ within).tocsr()
        basis, self.whitening = np.flatnonzero(remainder.diagonal() > COLLINEAR), np.zeros((0, 0))
        if len(basis):
            factor, pivots, rank, _ = lapack.dpstrf(remainder[basis][:, basis].toarray(), COLLINEAR)
            basis = basis[pivots[:rank] - 1]
            self.whitening = solve_triangular(factor[:rank, :rank], np.eye(rank))
        self.within = within[:, basis]

    def solve(self, moments: Array) -> Array:
        """Return the coefficients that have these moments, of shape (column,) or (column, any)."""
        whitened = self.whitening.T @ (self.within.T @ moments)
        return np.asarray(self.within @ (self.whitening @ whitened) + (self.per_mass * moments.T).T)

    def residual(self, combination: Array) -> Array:
        """Return the combination of columns that is this one less its fitted value."""
        return np.asarray(combination - self.solve(self.gram @ combination))

    def estimable(self, contrasts: Array) -> Array:
        """Return which contrasts, of shape (column, contrast), the rows identify."""
        per_length = (self.used / np.where(self.length > 0, self.length, 1))[:, None]
        missed = per_length * np.abs(self.gram @ self.solve(contrasts) - contrasts)
        return np.asarray(missed.max(axis=0) < 1e-6 * (per_length * np.abs(contrasts)).max(axis=0))

    def explained(self, moments: sparse.csr_array) -> Array:
        """Return m′(X′WX)⁻m for each row m. A row of X has that leverage per unit of weight."""
        entries = moments.data**2, moments.indices, moments.indptr
        squares = sparse.csr_array(entries, moments.shape) @ self.per_mass
        step = BLOCK // max(len(self.whitening), 1)
        for start in range(0, len(squares) if len(self.whitening) else 0, step):
            block = moments[start : start + step]
            filled = np.flatnonzero(np.bincount(block.indices))
            whitened = block[:, filled] @ (self.within[filled] @ self.whitening)
            squares[start : start + step] += np.einsum("ij,ij->i", whitened, whitened)
        return np.asarray(squares)
