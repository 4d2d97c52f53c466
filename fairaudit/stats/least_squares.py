"""Weighted least squares with HC3 errors, fixed effects, and Gelbach's (2016) decomposition."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from fairaudit.stats.basics import Array
from fairaudit.stats.estimate import Estimate

COLLINEAR = 1e-10  # of the largest eigenvalue of the columns' correlations
MOST_DENSE = 300  # columns. More are solved by iteration, in time that grows with the rows
BLOCK = 20_000  # rows whose leverages are found at once


def _centred(columns: Array, weight: Array) -> Array:
    centred = columns - weight @ columns / weight.sum()
    return np.asarray(centred * (np.ptp(columns, axis=0) > 0))


class Controls:
    """The projection onto a constant and the controls. Integers are fixed effects."""

    def __init__(self, controls: Mapping[str, Array], weight: Array) -> None:
        rows = np.arange(len(weight))
        blocks = [
            sparse.csr_array((np.ones(len(rows)), (rows, np.unique(v, return_inverse=True)[1])))
            if v.dtype.kind == "i"
            else sparse.csr_array(_centred(v[:, None], weight))
            for v in (0 * rows, *controls.values())
        ]
        design = sparse.hstack(blocks, format="csr")
        length = np.sqrt(weight @ design**2)
        self.design = (design / np.where(length > 0, length, np.inf)).tocsr()
        self.owner = np.repeat(np.arange(len(blocks)) - 1, [block.shape[1] for block in blocks])
        self.weight, self.gram = weight, ((self.design.T * weight) @ self.design).tocsr()
        self.inverse = None
        if len(length) <= MOST_DENSE:
            self.inverse = np.linalg.pinv(self.gram.toarray(), COLLINEAR, hermitian=True)

    def solve(self, moments: Array) -> Array:
        """The coefficients that have these moments, of shape (column, outcome)."""
        if self.inverse is not None:
            return np.asarray(self.inverse @ moments)
        from scipy.sparse.linalg import minres

        return np.column_stack(
            [minres(self.gram, own, rtol=1e-11, maxiter=1000)[0] for own in moments.T]
        )

    def slopes(self, outcomes: Array) -> Array:
        return self.solve(self.design.T @ (self.weight[:, None] * outcomes))

    def leverage(self) -> Array:
        """With many columns, it is the sum of each control's own, which is exact for just one."""
        if self.inverse is None:
            return np.asarray(self.weight * (self.design[:, 1:] ** 2).sum(axis=1))
        blocks = (self.design[at : at + BLOCK] for at in range(0, len(self.weight), BLOCK))
        return np.asarray(
            self.weight * np.concatenate([(b * (b @ self.inverse)).sum(axis=1) for b in blocks])
        )


@dataclass(frozen=True)
class _Fit:
    """`solver` maps an outcome to the coefficients. One that is not `identified` is arbitrary."""

    columns: Array
    solver: Array
    identified: Array
    inflation: Array  # of each residual, by HC3, which also serves small clusters well
    unit: Array | None

    @classmethod
    def of(cls, first: Array, controls: Controls, unit: Array | None) -> _Fit:
        """The fit to what the controls leave of the first columns (Frisch, Waugh, Lovell)."""
        weight, whole = controls.weight, _centred(first, controls.weight)
        columns = whole - controls.design @ controls.slopes(whole)
        length = np.sqrt(weight @ columns**2)
        length = np.where(length > 1e-5 * np.sqrt(weight @ whole**2), length, np.inf)
        scaled = columns / length
        gram = (scaled.T * weight) @ scaled
        inverse = np.linalg.pinv(gram, COLLINEAR, hermitian=True)
        solver = (inverse @ scaled.T) * weight / length[:, None]
        leverage = np.einsum("ij,ji->i", columns, solver) + controls.leverage()
        inflation = 1 / np.maximum(1 - leverage, 1e-2)
        return cls(columns, solver, np.diag(inverse @ gram) > 1 - 1e-6, inflation, unit)

    def estimate(self, at: int, value: float, influence: Array) -> Estimate:
        if not self.identified[at]:
            return Estimate(np.nan, np.nan)
        if self.unit is not None:
            return Estimate.of(value, influence, self.unit)
        return Estimate(value, np.sqrt(influence @ influence))

    def coefficient(self, at: int, value: float, residuals: Array) -> Estimate:
        """With what a status needs to know, should the rows that decide it be few."""
        pull = np.abs(self.solver[at])
        return replace(
            self.estimate(at, value, self.solver[at] * residuals * self.inflation),
            pooled=np.sqrt(pull @ pull * np.mean(residuals**2)),
            unseen=pull.max() * np.abs(residuals).max(),
        )


@dataclass(frozen=True)
class Gaps:
    """For the first columns: the coefficient alone, with the controls, and the difference."""

    raw: list[Estimate]
    adjusted: list[Estimate]
    explained: list[dict[str, Estimate]]


def gaps_of(
    outcome: Array, first: Array, controls: Mapping[str, Array], weight: Array, unit: Array | None
) -> Gaps:
    """A control explains the gap in its own fitted part, whatever the controls' order."""
    outcome, terms = _centred(outcome, weight), range(first.shape[1])
    base = _Fit.of(first, Controls({}, weight), unit)
    alone = base.solver @ outcome
    raw = [base.coefficient(at, alone[at], outcome - base.columns @ alone) for at in terms]
    explained: list[dict[str, Estimate]] = [{} for _ in terms]
    if not controls:
        return Gaps(raw, raw, explained)
    others = Controls(controls, weight)
    full = _Fit.of(first, others, unit)
    slopes = full.solver @ outcome
    rest = outcome - base.columns @ slopes
    effects = others.slopes(rest[:, None])[:, 0]
    left = rest - others.design @ effects
    for number, name in enumerate(controls):
        own = others.owner == number
        fitted = _centred(others.design @ (effects * own), weight)
        part = base.solver @ fitted
        unexplained = (fitted - base.columns @ part) * base.inflation
        # The part moves with the control's coefficients, and those with every residual.
        pull = (
            weight
            * (others.design @ others.solve(own[:, None] * (others.design.T @ base.solver.T))).T
        )
        pull -= (pull @ base.columns) @ full.solver
        for at in terms:
            influence = base.solver[at] * unexplained + pull[at] * left * full.inflation
            explained[at][name] = full.estimate(at, part[at], influence)
    return Gaps(raw, [full.coefficient(at, slopes[at], left) for at in terms], explained)
