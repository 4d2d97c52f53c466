"""The rows that lack an attribute."""

from collections.abc import Iterator

import numpy as np

from fairaudit.contract.families import (
    Families,
)
from fairaudit.contract.kinds import Kind
from fairaudit.contract.roles import UNKNOWN_NAME
from fairaudit.contract.windows import Axis, Family
from fairaudit.stats import FEWEST_UNITS


def _families(maker: Families) -> Iterator[Family]:
    for name, known in maker.ordered.items():
        if len(maker.case.census) - len(known) >= FEWEST_UNITS:
            yield Family(UNKNOWN, (Axis(name, names=("", UNKNOWN_NAME)),), np.array([[[1, 2]]]))


UNKNOWN = Kind("unknown", _families, order=7, tracked=False, analyses_adapt=True)
