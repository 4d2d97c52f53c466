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
    """The input of a formula: flat columns, in the order that a case has them.

    Attributes:
        score: The model's score.
        attributes: A column for each attribute.
        features: A column for each feature.
        groups: A column of codes for each group, −1 where the category is unknown.

    Examples:
        >>> from fairaudit.contract import Case, Rows
        >>> Rows.of(Case.of({"age": [25, 40]}, [52, 47])).attributes
        (array([25., 40.]),)
    """

    score: Array
    attributes: tuple[Array, ...] = ()
    features: tuple[Array, ...] = ()
    groups: tuple[Array, ...] = ()

    @classmethod
    def of(cls, case: Case) -> "Rows":
        """Return the columns of a case.

        Args:
            case: The case.
        """
        groups = tuple(group.codes for group in case.groups.values())
        return cls(case.score, tuple(case.attributes.T), tuple(case.features.T), groups)

    def at(self, rows: Array | slice) -> "Rows":
        """Return some of the rows.

        Args:
            rows: Positions, a mask or a slice.
        """
        roles = (self.attributes, self.features, self.groups)
        return Rows(self.score[rows], *(tuple(column[rows] for column in role) for role in roles))


def lookup(table: Array, index: Array) -> Array:
    """Return `table[index]`, in a form that export can follow.

    Args:
        table: A flat array of fitted values.
        index: An integer position for each row.

    Examples:
        >>> from fairaudit.contract import lookup
        >>> lookup(np.array([0.5, 2.0]), np.array([1, 0, 1])).tolist()
        [2.0, 0.5, 2.0]
    """
    if isinstance(index, np.ndarray):
        return table.take(index)
    return np.take_along_axis(table, index, 0)


Formula = Callable[[Rows], Array]
RefinerFormula = Callable[[Rows, Array, Array], Array]


@runtime_checkable
class HasFormula(Protocol):
    """An estimator or a baseline that can be exported."""

    def formula(self) -> Formula:
        """Return a function that computes what `estimate` does."""


@runtime_checkable
class RefinerHasFormula(Protocol):
    """A refiner that can be exported."""

    def formula(self, layout: Layout, state: State) -> RefinerFormula:
        """Return a function of (rows, estimate, start) that computes what the module does."""
