"""Weighted least squares with fixed effects, jackknife errors, and Gelbach's (2016) decomposition.

The errors are HC3, or CR3 for clusters. Leverages come from the span of the controls, so a factor
that is nested in another, or that repeats it, changes nothing.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.linalg import lapack, pinvh, solve_triangular

from fairaudit.stats.basics import Array, finite, kish
from fairaudit.stats.estimate import Estimate
from fairaudit.stats.fixed_effects import BLOCK, summing

COLLINEAR = 1e-10  # of a column's sum of squares: with less left, the others explain it


def _centred(columns: Array, weight: Array) -> Array:
    centred = columns - weight @ columns / weight.sum()
    return np.asarray(centred * (np.ptp(columns, axis=0) > 0))


def _design_block(column: Array, weight: Array) -> sparse.sparray:
    """Return an indicator for each level of a column of integers, or else the centred column."""
    if column.dtype.kind != "i":
        return sparse.csr_array(_centred(column[:, None], weight))
    codes = np.unique(column, return_inverse=True)[1]
    return summing(codes, codes.max() + 1).T


class Controls:
    """The projection onto a constant and the controls. Integers are fixed effects.

    The factor with the most levels is absorbed, so it costs no more than its rows. What it leaves
    of the other columns is made orthonormal by a pivoted Cholesky factorisation.
    """

    def __init__(self, controls: Mapping[str, Array], weight: Array) -> None:
        columns = [np.zeros(len(weight), dtype=int), *controls.values()]
        blocks = [_design_block(column, weight) for column in columns]
        order = np.argsort([-block.shape[1] for block in blocks], kind="stable")
        design = sparse.hstack([blocks[index] for index in order], format="csr")
        length = np.sqrt(weight @ design**2)
        self.design, self.weight = (design / np.where(length > 0, length, np.inf)).tocsr(), weight
        self.owner = np.repeat(order - 1, [blocks[index].shape[1] for index in order])
        gram = ((self.design.T * weight) @ self.design).tocsr()
        self.absorbed = blocks[order[0]].shape[1]
        shared = gram[: self.absorbed, self.absorbed :]
        remainder = gram[self.absorbed :, self.absorbed :] - shared.T @ shared
        basis, self.whitening = np.flatnonzero(remainder.diagonal() > COLLINEAR), np.zeros((0, 0))
        if len(basis):
            factor, pivots, rank, _ = lapack.dpstrf(remainder[basis][:, basis].toarray(), COLLINEAR)
            basis = basis[pivots[:rank] - 1]
            self.whitening = solve_triangular(factor[:rank, :rank], np.eye(rank))
        # This takes the design's columns to what the absorbed factor leaves of the basis.
        self.rest = sparse.vstack([-shared, sparse.eye_array(remainder.shape[0])], format="csc")[
            :, basis
        ]

    def solve(self, moments: Array) -> Array:
        """Return the coefficients that have these moments, of shape (column, outcome)."""
        slopes = self.rest @ (self.whitening @ (self.whitening.T @ (self.rest.T @ moments)))
        slopes[: self.absorbed] += moments[: self.absorbed]
        return np.asarray(slopes)

    def slopes(self, outcomes: Array) -> Array:
        """Return the coefficients for outcomes of the shape (row, outcome)."""
        return self.solve(self.design.T @ (self.weight[:, None] * outcomes))

    def explained(self, moments: sparse.csr_array) -> Array:
        """Return, for each row of moments, the sum of squares that the controls explain."""
        rest, step = (moments @ self.rest).tocsr(), BLOCK // max(len(self.whitening), 1)
        whitened = (
            rest[start : start + step] @ self.whitening for start in range(0, rest.shape[0], step)
        )
        squares = np.concatenate([(block**2).sum(axis=1) for block in whitened])
        return np.asarray((moments[:, : self.absorbed] ** 2).sum(axis=1) + squares)


class Regression:
    """The regression of any outcome on the `first` columns and the controls.

    The controls are partialled out, by the Frisch-Waugh-Lovell theorem. `slopes` maps an outcome to
    the coefficients, and `solver` to their `contrasts`, which have the shape (contrast, column). By
    default they are the coefficients themselves.
    """

    def __init__(
        self, first: Array, controls: Controls, unit: Array | None, contrasts: Array | None = None
    ) -> None:
        self.controls, self.unit, weight = controls, unit, controls.weight
        whole = _centred(first, weight)
        self.columns = whole - controls.design @ controls.slopes(whole)
        length = np.sqrt(weight @ whole**2)
        length = np.where(length > 0, length, 1)
        gram = (self.columns.T * weight) @ self.columns / np.outer(length, length)
        inverse = pinvh(gram, atol=COLLINEAR)
        wanted = (np.eye(len(gram)) if contrasts is None else contrasts) / length
        missed = np.abs(wanted @ inverse @ gram - wanted).max(axis=1)
        self.identified = missed < 1e-6 * np.abs(wanted).max(axis=1)
        self.inverse = inverse / np.outer(length, length)
        self.slopes = self.inverse @ self.columns.T * weight
        self.solver = (wanted * length) @ self.slopes
        if unit is None:
            leverage = ((self.columns @ self.inverse) * self.columns).sum(axis=1)
            self.leverage = weight * (leverage + controls.explained(controls.design))

    def residuals(self, outcome: Array) -> Array:
        left = outcome - self.controls.design @ self.controls.slopes(outcome[:, None])[:, 0]
        return np.asarray(left - self.columns @ (self.slopes @ outcome))

    @np.errstate(invalid="ignore", divide="ignore")
    def estimate(self, contrast: int, value: float, influence: Array) -> Estimate:
        """Return one contrast with its HC3 or CR3 error, from each row's influence value.

        Each unit's influence is enlarged by its leverage along the contrast's weights.
        """
        if not self.identified[contrast]:
            return Estimate(np.nan, np.nan)
        information = self.solver[contrast] ** 2 / self.controls.weight
        if self.unit is None:
            leverage = self.leverage
        else:
            moments = summing(self.unit, self.unit.max() + 1) * self.solver[contrast]
            influence, information = (np.bincount(self.unit, v) for v in (influence, information))
            first = moments @ self.columns
            explained = self.controls.explained((moments @ self.controls.design).tocsr())
            leverage = finite(
                (explained + ((first @ self.inverse) * first).sum(axis=1)) / information
            )
        error = np.linalg.norm(influence / np.maximum(1 - leverage, 1e-2))
        return Estimate(value, float(error), max(float(kish(information)) - 1, 1))

    def coefficients(self, outcome: Array) -> list[Estimate]:
        """Return each contrast's estimate, with the guards that a status needs if rows are few."""
        residuals = self.residuals(outcome)
        spread, farthest = np.sqrt(np.mean(residuals**2)), np.abs(residuals).max()
        return [
            replace(
                self.estimate(contrast, loading @ outcome, loading * residuals),
                pooled=float(np.linalg.norm(loading)) * spread,
                unseen=np.abs(loading).max() * farthest,
            )
            for contrast, loading in enumerate(self.solver)
        ]


@dataclass(frozen=True)
class Gaps:
    """Each contrast without and with the controls, and the part that each control explains."""

    raw: list[Estimate]
    adjusted: list[Estimate]
    explained: list[dict[str, Estimate]]


def gaps_of(
    outcome: Array,
    first: Array,
    controls: Mapping[str, Array],
    weight: Array,
    unit: Array | None,
    contrasts: Array | None = None,
) -> Gaps:
    """Return the raw and the adjusted gaps, with Gelbach's decomposition of their difference.

    A control explains the gap in its fitted part, whatever the controls' order.
    """
    base = Regression(first, Controls({}, weight), unit, contrasts)
    outcome, terms = _centred(outcome, weight), range(len(base.solver))
    raw = base.coefficients(outcome)
    explained: list[dict[str, Estimate]] = [{} for _ in terms]
    if not controls:
        return Gaps(raw, raw, explained)
    projection = Controls(controls, weight)
    full = Regression(first, projection, unit, contrasts)
    residuals = full.residuals(outcome)
    effects = projection.slopes((outcome - base.columns @ (full.slopes @ outcome))[:, None])[:, 0]
    for number, name in enumerate(controls):
        in_control = projection.owner == number
        fitted = _centred(projection.design @ (effects * in_control), weight)
        part, unexplained = base.solver @ fitted, base.residuals(fitted)
        # The part moves with the control's coefficients, and those with every residual.
        moments = in_control[:, None] * (projection.design.T @ base.solver.T)
        pull = weight * (projection.design @ projection.solve(moments)).T
        pull -= (pull @ base.columns) @ full.slopes
        for term in terms:
            influence = base.solver[term] * unexplained + pull[term] * residuals
            explained[term][name] = full.estimate(term, part[term], influence)
    return Gaps(raw, full.coefficients(outcome), explained)
