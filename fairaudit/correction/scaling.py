"""Standardised units, in which a refiner is fitted."""

from dataclasses import dataclass

import numpy as np

from fairaudit.contract import Array, Rows
from fairaudit.contract.robust import tame

# Standardised values are rounded to this, so that the same table in another unit gives the same
# bits, and an optimiser has no rounding error to amplify.
RESOLUTION = 2.0**-26


@dataclass(frozen=True)
class Scaling:
    """The centre and spread of the linked score, then of each attribute, then of each feature."""

    centre: Array
    spread: Array

    @classmethod
    def of(cls, rows: Rows) -> "Scaling":
        columns = [tame(column) for column in (rows.score, *rows.attributes, *rows.features)]
        return cls(*np.array([[c.mean(), c.std() if np.ptp(c) else 1] for c in columns]).T)

    @property
    def unit(self) -> float:
        """One standardised unit, on the link's axis."""
        return float(self.spread[0])

    def standardised(self, values: Array, column: int = 0) -> Array:
        exact = (values - self.centre[column]) / (self.spread[column] * RESOLUTION)
        rounded: Array = np.rint(exact) * RESOLUTION
        return rounded

    def restored(self, values: Array) -> Array:
        linked: Array = self.centre[0] + self.unit * values
        return linked

    def rows(self, rows: Rows) -> Rows:
        columns = (rows.score, *rows.attributes, *rows.features)
        score, *others = (self.standardised(values, index) for index, values in enumerate(columns))
        count = len(rows.attributes)
        return Rows(score, tuple(others[:count]), tuple(others[count:]))
