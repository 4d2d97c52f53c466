"""A group crossed with another group, or with an attribute."""

from collections.abc import Iterator
from itertools import combinations, product

from fairaudit.contract.families import (
    Families,
    halving_ranges,
    single_cells,
)
from fairaudit.contract.kinds import PAIRED, Kind
from fairaudit.contract.windows import Family

CELLS = 16  # along an attribute: halves, quarters and eighths
MOST_CELLS = 2000  # This bounds the time and the memory for groups with many categories.


def _families(maker: Families) -> Iterator[Family]:
    ranges = halving_ranges(CELLS, CELLS // 2)
    for name, group in product(maker.ordered, maker.groups):
        axes = maker.axis(name, CELLS), maker.largest(group, MOST_CELLS // CELLS)
        yield maker.boxed(CROSSED, axes, ranges, single_cells(axes[1]))
    for pair in combinations(maker.groups, 2):
        smaller = min(pair[0].size, pair[1].size, int(MOST_CELLS**0.5))
        first, second = (maker.largest(axis, MOST_CELLS // smaller) for axis in pair)
        yield maker.boxed(CROSSED, (first, second), single_cells(first), single_cells(second))


CROSSED = Kind(
    "crossed",
    _families,
    order=10,
    tier=PAIRED,
    needs_labels=True,
    aimed_at=True,
    tracked=False,
    analyses_adapt=True,
)
