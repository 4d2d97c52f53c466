"""Standardised units, in which all fitting is done."""

from dataclasses import dataclass

import numpy as np
import torch

from fairaudit.contract import Array, Batch, Case
from fairaudit.robust import tame

# Standardised values are rounded to this, so that the same table in another unit gives the same
# bits, and an optimiser has no rounding error to amplify.
RESOLUTION = 2.0**-26


def _columns(case: Case) -> list[Array]:
    return [case.score, *case.attributes.T, *case.features.T]


@dataclass(frozen=True)
class Scaling:
    """Per column (the score, the attributes, the features): centre, spread, lowest, highest."""

    table: Array

    @classmethod
    def of(cls, case: Case) -> "Scaling":
        columns = map(tame, _columns(case))
        return cls(
            np.array([[c.mean(), c.std() if np.ptp(c) else 1, c.min(), c.max()] for c in columns])
        )

    @property
    def unit(self) -> float:
        """One standardised unit, in score units."""
        return float(self.table[0, 1])

    def standardised(self, values: Array, columns: int | slice = 0) -> Array:
        centre, spread = self.table[columns, 0], self.table[columns, 1]
        return np.asarray(np.round((values - centre) / spread / RESOLUTION) * RESOLUTION)

    def restored(self, values: Array) -> Array:
        return np.asarray(self.table[0, 0] + self.unit * values)

    def out_of_range(self, case: Case) -> Array:
        outside = np.zeros(len(case), dtype=bool)
        for values, (_, _, low, high) in zip(_columns(case), self.table, strict=True):
            outside |= (values < low) | (values > high)
        return outside

    def batch(self, case: Case, estimate: Array, from_estimate: bool, device: str) -> Batch:
        split = 1 + case.attributes.shape[1]
        arrays = (
            self.standardised(case.attributes, slice(1, split)),
            self.standardised(case.features, slice(split, None)),
            self.standardised(case.score),
            self.standardised(estimate),
            self.standardised(estimate if from_estimate else case.score),
        )
        return Batch(*(torch.from_numpy(array).to(device) for array in arrays))
