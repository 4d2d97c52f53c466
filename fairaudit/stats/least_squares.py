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


class Controls:
    """The projection onto a constant and the controls. Integers are fixed effects.

    The factor with the most levels is absorbed, so it costs no more than its rows. What it leaves
    of the other columns is made orthonormal by a pivoted Cholesky factorisation.
    """

    def __init__(self, controls: Mapping[str, Array], weight: Array) -> None:
        columns = [np.zeros(len(weight), dtype=int), *controls.values()]
        blocks = [
            summing(codes := np.unique(column, return_inverse=True)[1], codes.max() + 1).T
            if column.dtype.kind == "i"
            else sparse.csr_array(_centred(column[:, None], weight))
            for column in columns
        ]
        order = np.argsort([-block.shape[1] for block in blocks], kind="stable")
        design = sparse.hstack([blocks[at] for at in order], format="csr")
        length = np.sqrt(weight @ design**2)
        self.design, self.weight = (design / np.where(length > 0, length, np.inf)).tocsr(), weight
        self.owner = np.repeat(order - 1, [blocks[at].shape[1] for at in order])
        gram, self.absorbed = (
            ((self.design.T * weight) @ self.design).tocsr(),
            blocks[order[0]].shape[1],
        )
        shared = gram[: self.absorbed, self.absorbed :]
        left = gram[self.absorbed :, self.absorbed :] - shared.T @ shared
        kept, self.whitening = np.flatnonzero(left.diagonal() > COLLINEAR), np.zeros((0, 0))
        if len(kept):
            factor, pivots, rank, _ = lapack.dpstrf(left[kept][:, kept].toarray(), COLLINEAR)
            kept = kept[pivots[:rank] - 1]
            self.whitening = solve_triangular(factor[:rank, :rank], np.eye(rank))
        # This takes the design's columns to what the absorbed factor leaves of the kept ones.
        self.rest = sparse.vstack([-shared, sparse.eye_array(left.shape[0])], format="csc")[:, kept]

    def solve(self, moments: Array) -> Array:
        """The coefficients that have these moments, of shape (column, outcome)."""
        slopes = self.rest @ (self.whitening @ (self.whitening.T @ (self.rest.T @ moments)))
        slopes[: self.absorbed] += moments[: self.absorbed]
        return np.asarray(slopes)

    def slopes(self, outcomes: Array) -> Array:
        return self.solve(self.design.T @ (self.weight[:, None] * outcomes))

    def explained(self, moments: sparse.csr_array) -> Array:
        """For each row of moments, the sum of squares that the controls explain."""
        rest, step = (moments @ self.rest).tocsr(), BLOCK // max(len(self.whitening), 1)
        whitened = (rest[at : at + step] @ self.whitening for at in range(0, rest.shape[0], step))
        squares = np.concatenate([(block**2).sum(axis=1) for block in whitened])
        return np.asarray((moments[:, : self.absorbed] ** 2).sum(axis=1) + squares)


class Regression:
    """Of any outcome on the `first` columns and the controls, by Frisch, Waugh and Lovell.

    `slopes` maps an outcome to the coefficients, and `solver` to their `contrasts`, which have the
    shape (contrast, column). By default they are the coefficients themselves.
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
    def estimate(self, at: int, value: float, influence: Array) -> Estimate:
        """Each unit's influence is enlarged by its leverage along the contrast's own weights."""
        if not self.identified[at]:
            return Estimate(np.nan, np.nan)
        information = self.solver[at] ** 2 / self.controls.weight
        if self.unit is None:
            leverage = self.leverage
        else:
            moments = summing(self.unit, self.unit.max() + 1) * self.solver[at]
            influence, information = (np.bincount(self.unit, v) for v in (influence, information))
            first = moments @ self.columns
            explained = self.controls.explained((moments @ self.controls.design).tocsr())
            leverage = finite(
                (explained + ((first @ self.inverse) * first).sum(axis=1)) / information
            )
        error = np.linalg.norm(influence / np.maximum(1 - leverage, 1e-2))
        return Estimate(value, float(error), max(float(kish(information)) - 1, 1))

    def coefficients(self, outcome: Array) -> list[Estimate]:
        """With what a status needs to know, should the rows that decide it be few."""
        residuals = self.residuals(outcome)
        spread, farthest = np.sqrt(np.mean(residuals**2)), np.abs(residuals).max()
        return [
            replace(
                self.estimate(at, pull @ outcome, pull * residuals),
                pooled=float(np.linalg.norm(pull)) * spread,
                unseen=np.abs(pull).max() * farthest,
            )
            for at, pull in enumerate(self.solver)
        ]


@dataclass(frozen=True)
class Gaps:
    """For the first columns: the coefficient alone, with the controls, and the difference."""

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
    """A control explains the gap in its own fitted part, whatever the controls' order."""
    base = Regression(first, Controls({}, weight), unit, contrasts)
    outcome, terms = _centred(outcome, weight), range(len(base.solver))
    raw = base.coefficients(outcome)
    explained: list[dict[str, Estimate]] = [{} for _ in terms]
    if not controls:
        return Gaps(raw, raw, explained)
    others = Controls(controls, weight)
    full = Regression(first, others, unit, contrasts)
    left = full.residuals(outcome)
    effects = others.slopes((outcome - base.columns @ (full.slopes @ outcome))[:, None])[:, 0]
    for number, name in enumerate(controls):
        held = others.owner == number
        fitted = _centred(others.design @ (effects * held), weight)
        part, unexplained = base.solver @ fitted, base.residuals(fitted)
        # The part moves with the control's coefficients, and those with every residual.
        moments = held[:, None] * (others.design.T @ base.solver.T)
        pull = weight * (others.design @ others.solve(moments)).T
        pull -= (pull @ base.columns) @ full.slopes
        for at in terms:
            influence = base.solver[at] * unexplained + pull[at] * left
            explained[at][name] = full.estimate(at, part[at], influence)
    return Gaps(raw, full.coefficients(outcome), explained)
