"""The windows of a group that is known only as each person's chances, by two estimators."""

from collections.abc import Iterator
from dataclasses import fields
from functools import cached_property

import numpy as np

from fairaudit.contract.case import Array, Case
from fairaudit.contract.splits import Split
from fairaudit.stats.means import (
    Estimates,
    Sample,
    by_chances,
    chance_blend,
    chance_loadings,
    overall,
)


class ChanceSplit(Split):
    """Categories that are known only as chances. `cell` has the shape (row, category).

    Every measure is that of the regression on the chances. It is right or overstates a disparity.
    """

    @property
    def second_estimator(self) -> Split | None:
        return WeightedSplit(*(getattr(self, field.name) for field in fields(self)))

    @cached_property
    def blend(self) -> Array:
        """The matrix that turns the regression's means into those weighted by the chances."""

        def shared(rows: Case) -> Array:
            chances = self.cells(rows) @ self.membership
            return np.asarray((chances.T * rows.counted(rows.weight)) @ chances)

        return chance_blend(self.case.census.summed(shared))

    def _by_cell(self, cell: Array, values: Array | None) -> Array:
        return np.asarray(cell.sum(axis=0) if values is None else values @ cell)

    def spread(self, values: Array, outside: float) -> Array:
        return np.where(self.cell.any(axis=1), self.inside() @ values, outside)

    def inside(self) -> Array:
        return np.asarray(self.cell @ self.membership)

    @property
    def outside(self) -> int:
        return round(self.case.census.total(lambda rows: self.cells(rows).sum(axis=1) == 0))

    def plain_means(self, total: Array, mass: Array) -> Array:
        return np.asarray(total @ chance_loadings(self.inside(), mass, self.case.stratum))

    def _means(self, sample: Sample, cell: Array) -> Estimates:
        return by_chances(sample, cell @ self.membership)

    def _excesses(self, sample: Sample, cell: Array) -> Estimates:
        return self._means(sample, cell).minus_unguarded(overall(sample)[[0] * len(self)])

    def _differences(self, sample: Sample, cell: Array, top: int | None) -> Estimates:
        if top is not None:
            level = self._means(sample, cell)
            return level.minus_unguarded(level[[top] * len(self)])
        outside = 1 - sample.mass @ cell @ self.membership / sample.mass.sum()
        return self._excesses(sample, cell).scaled(1 / np.where(outside > 0, outside, np.nan))

    def members(self, has_value: Array) -> Iterator[tuple[Array, Array]]:
        """Yield every row, with a weight that is negative where it takes other categories out."""
        rows, weight, _ = self._observed(has_value)
        for loading in chance_loadings(self.inside()[rows], weight, None).T:
            identified = np.isfinite(loading)
            yield rows[identified], (weight * loading)[identified]

    def _regressors(self, rows: Array) -> tuple[Array, Array]:
        chances = self.inside()[rows]
        unknown = (1 - chances.sum(axis=1)).round(9)
        return np.column_stack([chances, unknown]), np.eye(len(self) + 1, len(self))


class WeightedSplit(ChanceSplit):
    """The same categories with everyone weighted by their chance, which understates a disparity."""

    @property
    def second_estimator(self) -> None:
        return None

    def _means(self, sample: Sample, cell: Array) -> Estimates:
        return super()._means(sample, cell).blended(self.blend)

    def members(self, has_value: Array) -> Iterator[tuple[Array, Array]]:
        rows, weight, _ = self._observed(has_value)
        return ((rows, weight * chance) for chance in self.inside()[rows].T)

    def _blended(self, contrasts: Array) -> Array:
        blended = contrasts[:, :-1] @ self.blend.T
        return np.column_stack([blended, contrasts[:, -1]])
