"""The windows of a group that is known only as each person's chances, by two estimators."""

from collections.abc import Iterator
from dataclasses import fields, replace
from functools import cached_property

import numpy as np

from fairaudit.contract.case import Array, Case
from fairaudit.contract.census import PerRow
from fairaudit.contract.observing import means_by_chances
from fairaudit.contract.regressing import Terms
from fairaudit.contract.splits import Split
from fairaudit.stats.chances import ChanceMeans, by_chances, chance_blend, chance_loadings
from fairaudit.stats.means import overall


class ChanceSplit(Split):
    """Categories that are known only as chances. `cell` has the shape (row, category).

    Every measure is that of the regression on the chances. It is right or overstates a disparity.
    """

    @property
    def second_estimator(self) -> Split | None:
        return WeightedSplit(*(getattr(self, field.name) for field in fields(self)))

    def _chances(self, rows: Case) -> Array:
        return np.asarray(self.cells(rows) @ self.membership)

    @cached_property
    def blend(self) -> Array:
        """The matrix that turns the regression's means into those weighted by the chances."""

        def shared(rows: Case) -> Array:
            chances = self._chances(rows)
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

    def _measured(self, values: PerRow) -> ChanceMeans | None:
        if callable(values):
            return means_by_chances(self.case, values, self._chances)
        if not np.isfinite(values).any():
            return None
        rows, sample = self.sample(values)
        chances = self.inside()[rows]
        shares = sample.mass @ chances / sample.mass.sum()
        return ChanceMeans(by_chances(sample, chances), overall(sample), shares)

    def members(self, has_value: Array) -> Iterator[tuple[Array, Array]]:
        """Yield every row, with a weight that is negative where it takes other categories out."""
        rows, weight, _ = self._observed(has_value)
        for loading in chance_loadings(self.inside()[rows], weight, None).T:
            identified = np.isfinite(loading)
            yield rows[identified], (weight * loading)[identified]

    def _terms(self) -> tuple[Terms, Array]:
        def terms(rows: Case) -> list[Array]:
            chances = self.cells(rows) @ self.membership
            return [*chances.T, (1 - chances.sum(axis=1)).round(9)]

        return terms, np.eye(len(self) + 1, len(self))


class WeightedSplit(ChanceSplit):
    """The same categories with everyone weighted by their chance, which understates a disparity."""

    @property
    def second_estimator(self) -> None:
        return None

    def _measured(self, values: PerRow) -> ChanceMeans | None:
        measured = super()._measured(values)
        return measured and replace(measured, categories=measured.categories.blended(self.blend))

    def members(self, has_value: Array) -> Iterator[tuple[Array, Array]]:
        rows, weight, _ = self._observed(has_value)
        return ((rows, weight * chance) for chance in self.inside()[rows].T)

    def _blended(self, contrasts: Array) -> Array:
        blended = contrasts[:, :-1] @ self.blend.T
        return np.column_stack([blended, contrasts[:, -1]])
