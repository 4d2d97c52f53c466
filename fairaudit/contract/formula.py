"""A fitted component as plain numpy, which is how it runs without torch and is exported."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from fairaudit.contract.case import Case, State
from fairaudit.contract.protocols import Layout
from fairaudit.contract.sample import Array


@dataclass(frozen=True)
class Rows:
    """Flat columns, in the order that a case has them. `groups` are codes, −1 where unknown."""

    score: Array
    attributes: tuple[Array, ...] = ()
    features: tuple[Array, ...] = ()
    groups: tuple[Array, ...] = ()

    @classmethod
    def of(cls, case: Case) -> "Rows":
        groups = tuple(group.codes for group in case.groups.values())
        return cls(case.score, tuple(case.attributes.T), tuple(case.features.T), groups)

    def at(self, rows: Array | slice) -> "Rows":
        roles = (self.attributes, self.features, self.groups)
        return Rows(self.score[rows], *(tuple(column[rows] for column in role) for role in roles))


def lookup(table: Array, index: Array) -> Array:
    """`table[index]`, in a form that export can follow."""
    if isinstance(index, np.ndarray):
        return table.take(index)
    return np.take_along_axis(table, index, 0)


Formula = Callable[[Rows], Array]
RefinerFormula = Callable[[Rows, Array, Array], Array]


@runtime_checkable
class HasFormula(Protocol):
    """An estimator or a baseline that can be exported."""

    def formula(self) -> Formula:
        """What `estimate` computes."""


@runtime_checkable
class RefinerHasFormula(Protocol):
    def formula(self, layout: Layout, state: State) -> RefinerFormula:
        """What the module with this state computes from a batch's (rows, estimate, start)."""
