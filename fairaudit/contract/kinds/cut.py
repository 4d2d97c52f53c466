"""The ranges of an attribute that a law names."""

from collections.abc import Iterator

import numpy as np

from fairaudit.contract.families import (
    Families,
)
from fairaudit.contract.kinds import Kind
from fairaudit.contract.windows import Axis, Family


def _families(maker: Families) -> Iterator[Family]:
    for name, points in maker.case.cuts.items():
        yield Family.listing(
            CUT, Axis(name, np.array(points), maker.case.census.categories[name].names)
        )


CUT = Kind(
    "cut",
    _families,
    order=5,
    always_covered=True,
    categorical=True,
    listed=True,
    aimed_at=True,
    analyses_adapt=True,
)
