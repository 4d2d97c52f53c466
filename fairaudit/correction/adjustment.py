"""A correction that keeps the score's slope: a shift, and a curve in each of some other columns."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from itertools import pairwise, product
from operator import mul

import numpy as np

from fairaudit.contract import Array, Case, Rows, Scale, State
from fairaudit.contract.formula import Formula
from fairaudit.correction.feed import Dummies
from fairaudit.correction.model import prefixed, under

ATTRIBUTE, FEATURE, GROUP = range(3)  # a column's role, as it is stored
PREFIX = "adjustment."


@dataclass(frozen=True, eq=False)
class ColumnBasis:
    """The regressors of the column at `position` among those of its `role`.

    `table` has a number's knots, or a group's `Dummies`.
    """

    role: int
    position: int
    table: Array

    def regressors(self, rows: Rows) -> list[Array]:
        values = (rows.attributes, rows.features, rows.groups)[self.role][self.position]
        if self.role == GROUP:
            return Dummies(self.table).columns(values)
        steps = pairwise(self.table.tolist())
        return [np.clip((values - low) / (high - low), 0.0, 1.0) - 0.5 for low, high in steps]


Term = tuple[ColumnBasis, ...]  # one column, or two that are crossed


def regressors(terms: tuple[Term, ...], rows: Rows) -> list[Array]:
    """Return the terms' columns, with every product of two bases that are crossed."""
    return [
        reduce(mul, factors)
        for term in terms
        for factors in product(*(basis.regressors(rows) for basis in term))
    ]


@dataclass(frozen=True, eq=False)
class AdjustedModel:
    """link(corrected) = link(score) + coefficients · (1, the terms' regressors)."""

    scale: Scale
    terms: tuple[Term, ...]
    coefficients: Array

    def formula(self) -> Formula:
        shift, *slopes = self.coefficients.tolist()

        def corrected(rows: Rows) -> Array:
            linked = self.scale.link(rows.score) + shift
            for slope, regressor in zip(slopes, regressors(self.terms, rows), strict=True):
                linked = linked + slope * regressor
            return self.scale.inverse(linked)

        return corrected

    def estimate(self, case: Case, reestimate: bool = False) -> Array:
        return self.formula()(Rows.of(case))

    def state(self) -> State:
        bases = [(number, basis) for number, term in enumerate(self.terms) for basis in term]
        layout = [(number, basis.role, basis.position) for number, basis in bases]
        arrays = {
            "coefficients": self.coefficients,
            "layout": np.array(layout, dtype=np.int64).reshape(-1, 3),
            **{f"table.{index}": basis.table for index, (_, basis) in enumerate(bases)},
        }
        return prefixed(PREFIX, arrays)

    @classmethod
    def restored(cls, state: State, scale: Scale) -> AdjustedModel:
        arrays, terms = under(PREFIX, state), dict[int, Term]()
        for index, (number, role, position) in enumerate(arrays["layout"].tolist()):
            terms[number] = (
                *terms.get(number, ()),
                ColumnBasis(role, position, arrays[f"table.{index}"]),
            )
        return cls(scale, tuple(terms.values()), arrays["coefficients"])
