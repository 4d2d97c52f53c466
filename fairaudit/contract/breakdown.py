"""A reference broken down by attribute or group, which says who gets which fair scores."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fairaudit.contract.sample import Array

if TYPE_CHECKING:
    from fairaudit.contract.case import Case

Range = tuple[float | None, float | None]  # from the first, up to but without the second


@dataclass(frozen=True)
class Stratum:
    """The fair scores of one band or category, or of one cell of a cross-table.

    `std` is None if only the mean is known, and `size` is None if that is taken as exact.
    `quantiles` are equally likely values, if the distribution's shape is known.
    """

    name: str
    where: dict[str, str | Range]
    mean: float
    std: float | None = None
    size: float | None = None
    quantiles: tuple[float, ...] = ()

    def holds(self, case: Case) -> Array:
        inside = np.ones(len(case), dtype=bool)
        for column, place in self.where.items():
            if isinstance(place, str):
                inside &= case.groups[column].recoded((place,)).codes == 0
            else:
                values, (low, high) = case.attributes[:, case.attribute_names.index(column)], place
                inside &= (values >= (-np.inf if low is None else low)) & (
                    values < (np.inf if high is None else high)
                )
        return inside


Partition = tuple[Stratum, ...]  # strata of the same columns, which share nobody


@dataclass(frozen=True, eq=False)
class Breakdown:
    """`people` is the reference's own case, with its fair scores as the score, if it has one."""

    partitions: tuple[Partition, ...]
    people: Case | None = None
