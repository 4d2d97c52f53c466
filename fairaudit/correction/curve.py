"""A piecewise-linear function that stays level beyond its knots."""

from dataclasses import dataclass

import numpy as np

from fairaudit.contract import Array


@dataclass(frozen=True, eq=False)
class Curve:
    """A linear spline. `table` has the rising knots in row 0, and their heights in row 1."""

    table: Array

    @classmethod
    def through(cls, knots: Array, heights: Array) -> "Curve":
        """Return the curve through these points. Equal knots share their mean height."""
        distinct, tie = np.unique(knots, return_inverse=True)
        return cls(np.array([distinct, np.bincount(tie, heights) / np.bincount(tie)]))

    def __call__(self, values: Array) -> Array:
        heights: Array = np.interp(values, *self.table)
        return heights
