"""An attribute's tenths, as the analyses that describe the score lay them out."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from fairaudit.contract import Array, Case, Categorical
from fairaudit.contract.wording import FEWEST_SHOWN

TENTHS = 10


@dataclass(frozen=True)
class Tenths:
    slices: Categorical
    members: list[Array]
    marks: Array  # each tenth's lowest, middle and highest value

    @classmethod
    def of(cls, case: Case, attribute: str) -> "Tenths":
        slices = case.slices(attribute, TENTHS)
        members = slices.members()
        values = case.attributes[:, case.attribute_names.index(attribute)]
        marks = [np.quantile(values[rows], (0, 0.5, 1), method="higher") for rows in members]
        return cls(slices, members, np.array(marks))

    @property
    def can_be_shown(self) -> bool:
        return min(map(len, self.members)) >= FEWEST_SHOWN

    def dataset(self) -> xr.Dataset:
        lowest, middle, highest = self.marks.T
        columns = {"x_from": lowest, "x_to": highest, "rows": list(map(len, self.members))}
        return xr.Dataset({name: ("x", values) for name, values in columns.items()}, {"x": middle})
