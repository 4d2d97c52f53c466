"""Categories, or an attribute's thirds, crossed with the score's thirds."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from fairaudit.contract.families import (
    MOST_WINDOWS,
    Families,
    single_cells,
)
from fairaudit.contract.kinds import BY_LEVEL, Kind
from fairaudit.contract.windows import Family


def _families(maker: Families) -> Iterator[Family]:
    level = maker.level_axis()
    columns = [maker.axis(name, level.size) for name in maker.ordered]
    columns += [maker.largest(group, MOST_WINDOWS // level.size) for group in maker.groups]
    for axis in columns:
        boxes = product(single_cells(axis), single_cells(level))
        yield Family(SCORE_LEVEL, (axis, level), np.array(list(boxes)))


SCORE_LEVEL = Kind(
    "level", _families, order=11, tier=BY_LEVEL, needs_labels=True, tracked=False, by_level=True
)
