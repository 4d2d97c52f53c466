"""Ranges of an attribute that do not overlap. Analyses and reviews ask for them by number."""

from dataclasses import replace

import numpy as np

from fairaudit.contract.families import (
    Families,
)
from fairaudit.contract.kinds import Kind
from fairaudit.contract.windows import Axis, Family


def ranges(maker: Families, name: str, count: int) -> Family:
    """Return an attribute in `count` ranges of equal weight, or fewer where values tie."""
    axis = Axis(name, np.unique(maker.axis(name, count).edges))
    return replace(Family.listing(PARTS, axis), share=1 / count)


PARTS = Kind("parts", tracked=False)
