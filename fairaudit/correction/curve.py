"""A piecewise-linear function that stays level beyond its knots."""

from dataclasses import dataclass

import numpy as np

from fairaudit.contract import Array


@dataclass(frozen=True, eq=False)
class Curve:
    """`table` has the rising knots in its first row, and their heights in its second."""

    table: Array

    @classmethod
    def through(cls, knots: Array, heights: Array) -> "Curve":
        """Knots that coincide share the mean of their heights."""
        distinct, tie = np.unique(knots, return_inverse=True)
        return cls(np.array([distinct, np.bincount(tie, heights) / np.bincount(tie)]))

    def __call__(self, values: Array) -> Array:
        heights: Array = np.interp(values, *self.table)
        return heights
