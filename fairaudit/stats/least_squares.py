"""Weighted least squares with fixed effects, jackknife errors, and Gelbach's (2016) decomposition.

The rows come in pieces, and are read twice: for X′WX, and then for the errors. Those are HC3, or
CR3 for clusters. Leverages come from the span of the columns, so a factor that is nested in
another, or that repeats it, changes nothing.

A fitted value, a residual and a row's part in a coefficient are all combinations of the design
matrix's columns. Each is held as the vector of that combination, which serves for any piece.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from fairaudit.stats.basics import Array
from fairaudit.stats.design_matrix import (
    ClusterGrams,
    ColumnLayout,
    DesignMatrix,
    FixedEffect,
    RegressionRows,
    Term,
)
from fairaudit.stats.estimate import ABSENT, Estimate
from fairaudit.stats.means import MOST_UNITS
from fairaudit.stats.normal_equations import COLLINEAR, NormalEquations

LEAST_ROOM = 1e-2  # of one less a leverage, by which an influence value is divided
EXACT_FIT = 1e-8  # a leverage that is so near to one differs from it by rounding alone
IN_CACHE = 2**18  # loadings that are worked on at once
MOST_PRODUCTS = 2_000_000  # in the clusters' X′WX together. Beyond them, clusters are bundled

# Yields a function's result for each piece of a table. There is at least one piece.
EachPiece = Callable[[Callable[[RegressionRows], Any]], Iterable[Any]]


def _room(leverage: Array) -> Array:
    """Return what the jackknife divides an influence value by.

    Someone who is fitted exactly, as when alone in a level, has no residual to enlarge.
    """
    return np.where(leverage > 1 - EXACT_FIT, 1, np.maximum(1 - leverage, LEAST_ROOM))


@dataclass(frozen=True)
class Gaps:
    """Each contrast without and with the controls, and the part that each control explains."""

    raw: list[Estimate]
    adjusted: list[Estimate]
    explained: list[dict[str, Estimate]]


class _ControlPart(NamedTuple):
    """The part of each raw gap that one control explains: the gap in that control's fitted values.

    A row's influence on it has two products. Its raw loading meets what the terms leave
    `unexplained` of those values, and its `pull` on the control's coefficients meets its residual.
    """

    value: Array
    raw_loadings: Array
    unexplained: Array
    pull: Array


@dataclass(frozen=True)
class _ErrorSums:
    """What the errors of some contrasts need. A loading is a person's part in a contrast."""

    variances: Array  # of the contrasts, and then of each control's part
    information: Array  # its sum over the independent units, and the sum of its squares
    loading_squares: Array | float = 0
    residual_squares: float = 0
    largest_loading: Array | float = 0
    largest_residual: float = 0

    def __add__(self, other: _ErrorSums) -> _ErrorSums:
        return _ErrorSums(
            self.variances + other.variances,
            self.information + other.information,
            self.loading_squares + other.loading_squares,
            self.residual_squares + other.residual_squares,
            np.maximum(self.largest_loading, other.largest_loading),
            max(self.largest_residual, other.largest_residual),
        )


@dataclass(frozen=True)
class _Contrasts:
    """Contrasts of one model's coefficients. `loadings` has the shape (column, contrast)."""

    equations: NormalEquations
    loadings: Array
    estimable: Array
    coefficients: Array
    parts: Sequence[_ControlPart] = ()

    @classmethod
    def of(cls, equations: NormalEquations, contrasts: Array, moments: Array) -> _Contrasts:
        loadings, coefficients = equations.solve(contrasts), equations.solve(moments)
        return cls(equations, loadings, equations.estimable(contrasts), coefficients)

    @property
    def residual(self) -> Array:
        """The outcome less its fitted value."""
        return np.append(-self.coefficients[:-1], 1)

    def part_of(self, raw: _Contrasts, control: Array) -> _ControlPart:
        """Return what these columns explain of the raw gaps, whatever the controls' order."""
        raw_gaps = control[:, None] * (self.equations.gram @ raw.loadings)
        unexplained = raw.equations.residual(control * self.coefficients)
        pull = self.equations.solve(raw_gaps)
        return _ControlPart(self.coefficients @ raw_gaps, raw.loadings, unexplained, pull)

    def _no_sums(self) -> _ErrorSums:
        contrasts = len(self.estimable)
        return _ErrorSums(np.zeros((1 + len(self.parts), contrasts)), np.zeros((2, contrasts)))

    def of_rows(self, design: DesignMatrix) -> _ErrorSums:
        """Return the sums of those who stand alone, for HC3, and everyone's sums for the guards."""
        matrix, weight, count = design.matrix, design.weight, design.count
        alone, weighted = count * (design.cluster < 0), design.scaled(weight)
        leverage = weight * self.equations.explained(matrix) if alone.any() else alone
        enlarged = alone / _room(leverage) ** 2
        residuals = matrix @ self.residual
        factors = np.array([enlarged * residuals**2, alone / weight, count])
        sums, step = self._no_sums(), IN_CACHE // len(self.estimable) + 1
        for start in range(0, len(weight), step):
            rows = slice(start, start + step)
            block, squares = weighted[rows], residuals[rows] ** 2
            loading_squares = np.square(block @ self.loadings)
            variance, information, total = factors[:, rows] @ loading_squares
            variances, largest = [variance], np.sqrt(loading_squares.max(axis=0))
            for part in self.parts:
                unexplained = block @ part.unexplained / weight[rows]
                influence = (block @ part.raw_loadings) * unexplained[:, None]
                influence += (block @ part.pull) * residuals[rows, None]
                variances.append(enlarged[rows] @ influence**2)
            sums += _ErrorSums(
                np.array(variances),
                np.array([information, (alone[rows] / weight[rows] ** 2) @ loading_squares**2]),
                total,
                count[rows] @ squares,
                largest,
                np.sqrt(squares.max()),
            )
        return sums

    def of_clusters(self, grams: ClusterGrams) -> _ErrorSums:
        """Return the clusters' sums, for CR3. A leverage is taken along the contrast's loadings."""
        by_residual = grams.times(self.residual)
        influence = [by_residual @ self.loadings] + [
            grams.times(part.unexplained) @ part.raw_loadings + by_residual @ part.pull
            for part in self.parts
        ]
        information, leverage = np.zeros((2, *influence[0].shape))
        whole = (self.loadings * (self.equations.gram @ self.loadings)).sum(axis=0)
        for contrast in np.flatnonzero(self.estimable):
            moments = grams.times(self.loadings[:, contrast])
            share = information[:, contrast] = moments @ self.loadings[:, contrast]
            informs = share > COLLINEAR * whole[contrast]
            leverage[informs, contrast] = (
                self.equations.explained(moments)[informs] / share[informs]
            )
        variances = ((influence / _room(leverage)) ** 2).sum(axis=1)
        return _ErrorSums(variances, np.array([information, information**2]).sum(axis=1))

    @np.errstate(invalid="ignore", divide="ignore")
    def estimates(self, sums: _ErrorSums, moments: Array, people: float) -> list[list[Estimate]]:
        """Return the contrasts, with the guards that a status needs, and then each part."""
        df = np.fmax(sums.information[0] ** 2 / sums.information[1] - 1, 1)  # by Kish's rule

        def listed(values: Array, variances: Array) -> list[Estimate]:
            numbers = np.column_stack([values, np.sqrt(variances), df]).tolist()
            return [
                Estimate(*row) if estimable else ABSENT
                for row, estimable in zip(numbers, self.estimable, strict=True)
            ]

        pooled = np.sqrt(sums.loading_squares * sums.residual_squares / people)
        guards = np.column_stack([pooled, sums.largest_loading * sums.largest_residual]).tolist()
        contrasts = listed(moments @ self.loadings, sums.variances[0])
        guarded = [
            replace(contrast, pooled=pooled, unseen=unseen)
            for contrast, (pooled, unseen) in zip(contrasts, guards, strict=True)
        ]
        return [guarded, *map(listed, (part.value for part in self.parts), sums.variances[1:])]


class Regression:
    """The regression of an outcome on some terms and controls, over all the pieces of a table.

    Args:
        each_piece: What runs a function on the rows of every piece.
        clusters: How many codes of clusters there are. If their sums would be too many to hold,
            they are dealt by code into bundles, which are as independent as they are.

    Examples:
        >>> from fairaudit.stats.design_matrix import RegressionRows
        >>> from fairaudit.stats.least_squares import Regression
        >>> x = np.arange(10.0)
        >>> pieces = [RegressionRows(3 * x + shift, [x], {}, np.ones(10)) for shift in (-1, 1)]
        >>> regression = Regression(lambda function: map(function, pieces))
        >>> regression.people, round(regression.gaps(np.eye(1)).raw[0].value, 6)
        (20.0, 3.0)
    """

    def __init__(self, each_piece: EachPiece, clusters: int = 0) -> None:
        self.each_piece = each_piece
        for layout in each_piece(ColumnLayout.of):
            self.layout: ColumnLayout = layout
            if layout.from_rows:
                break
        self.gram, self._sums = self._summed(
            lambda design: [design.gram(), design.count @ design.matrix]
        )
        self.people = float(self._sums[0])
        self._mass, self._moments = self.gram[[0, -1]].toarray()
        self.bundles = clusters
        if self.people * len(self.layout.widths) ** 2 > MOST_PRODUCTS:
            self.bundles = min(clusters, max(MOST_PRODUCTS // self.layout.products, MOST_UNITS))

    def _summed(self, function: Callable[[DesignMatrix], list[Any]]) -> list[Any]:
        by_piece = self.each_piece(lambda rows: function(self.layout.design(rows)))
        return reduce(lambda sums, more: list(map(operator.add, sums, more)), by_piece)

    def term_totals(self) -> Array:
        """Return the sum of each of the terms' columns over the people, and its weighted sum."""
        sums = np.array([self._sums, self._mass])
        sums += sums[:, :1] * self.layout.centres[self.layout.owner]
        return sums[:, self.layout.terms]

    def _equations(self, with_controls: bool, absorb_controls: bool = False) -> NormalEquations:
        """Return one model's equations. The factor with the most levels is absorbed.

        With `absorb_controls` that is a control if any is a factor, so that it is the finer of two
        nested controls that explains a gap.
        """
        layout, owner, squares = self.layout, self.layout.owner, self.gram.diagonal()
        position = np.arange(len(layout.widths))
        is_control = (position > 0) & (position <= len(layout.controls))
        used = (with_controls | ~is_control) & (position < position[-1])
        levels = np.bincount(owner, squares > 0) * layout.is_factor * used
        if absorb_controls and levels[is_control].max(initial=0) > 1:
            levels *= is_control
        spread = squares - ~layout.is_factor[owner] * self._mass**2 / (self._mass[0] or 1)
        length = np.sqrt(np.where(spread > COLLINEAR * squares, spread, 0))
        return NormalEquations(self.gram, length, used[owner], owner == levels.argmax())

    def residuals(self) -> Callable[[RegressionRows], Array]:
        """Return the function that gives any rows' residuals, or NaN for those left out."""
        residual = np.append(-self._equations(True).solve(self._moments)[:-1], 1)

        def of_rows(rows: RegressionRows) -> Array:
            residuals = np.full(len(rows.outcome), np.nan)
            residuals[rows.complete] = self.layout.design(rows).matrix @ residual
            return residuals

        return of_rows

    def _estimates(self, models: list[_Contrasts]) -> list[list[Estimate]]:
        """Read the pieces again, and return each model's contrasts and its controls' parts."""

        def sums_of(design: DesignMatrix) -> list[Any]:
            of_clusters = [design.cluster_grams(self.bundles)] if self.bundles else []
            return [*(model.of_rows(design) for model in models), *of_clusters]

        sums = self._summed(sums_of)
        if self.bundles:
            grams = ClusterGrams(sums.pop())
            sums = list(map(operator.add, sums, (model.of_clusters(grams) for model in models)))
        return [
            estimates
            for model, its_sums in zip(models, sums, strict=True)
            for estimates in model.estimates(its_sums, self._moments, self.people)
        ]

    def gaps(self, contrasts: Array, decompose: bool = True) -> Gaps:
        """Return the raw and the adjusted gaps, with Gelbach's decomposition of their difference.

        Args:
            contrasts: Shape (contrast, column), of the coefficients of the terms' columns.
            decompose: Whether more is wanted than the adjusted gaps. If not, the rest is absent.
        """
        names, absent = self.layout.controls, [ABSENT] * len(contrasts)
        gaps = Gaps(absent, absent, [dict.fromkeys(names, ABSENT) for _ in contrasts])
        if not (self.people and contrasts.any()):
            return gaps
        wanted = np.zeros((len(self._moments), len(contrasts)))
        wanted[self.layout.terms] = contrasts.T
        full = _Contrasts.of(self._equations(True, decompose), wanted, self._moments)
        if not (names and decompose):
            (adjusted,) = self._estimates([full])
            return replace(gaps, raw=adjusted if decompose else absent, adjusted=adjusted)
        base = _Contrasts.of(self._equations(False), wanted, self._moments)
        parts = [full.part_of(base, self.layout.owner == 1 + n) for n in range(len(names))]
        raw, adjusted, *explained = self._estimates([base, replace(full, parts=parts)])
        by_contrast = zip(*explained, strict=True)
        return Gaps(raw, adjusted, [dict(zip(names, row, strict=True)) for row in by_contrast])


def gaps_of(
    outcome: Array,
    terms: Array,
    controls: Mapping[str, Array],
    weight: Array,
    cluster: Array | None,
) -> Gaps:
    """Return the coefficients of `terms`, of shape (row, term), for rows that are in memory.

    Controls that are integers are fixed effects. A `cluster` of −1 stands alone.
    """

    def term(column: Array) -> Term:
        if column.dtype.kind != "i":
            return column
        levels, codes = np.unique(column, return_inverse=True)
        return FixedEffect(codes, len(levels))

    columns = {name: term(column) for name, column in controls.items()}
    rows = RegressionRows(outcome, list(terms.T), columns, weight, cluster)
    clusters = 0 if cluster is None else int(cluster.max()) + 1
    return Regression(lambda function: [function(rows)], clusters).gaps(np.eye(terms.shape[1]))
