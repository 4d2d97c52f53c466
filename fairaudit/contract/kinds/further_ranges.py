"""The ranges of an attribute that are wider or narrower than those of its curve."""

from collections.abc import Iterator

import numpy as np

from fairaudit.contract.families import (
    FEWEST_EXPECTED,
    Families,
    halving_ranges,
)
from fairaudit.contract.kinds import SMALL, Kind
from fairaudit.contract.windows import Family

NARROWEST = 160  # windows side by side along an attribute


def narrow_ranges(maker: Families, name: str) -> Iterator[Family]:
    """Yield ranges that halve from a tenth, for as long as they can expect enough labels."""
    side_by_side = np.clip(maker.planned_labels / FEWEST_EXPECTED, 10, NARROWEST)
    if halvings := int(np.log2(side_by_side / 10)):
        cells = 20 << halvings
        ranges = halving_ranges(cells, cells // 20)  # The curve already has the wider ones.
        yield maker.boxed(NARROW, (maker.axis(name, cells),), ranges, below_share=0.1)


def halves(maker: Families, name: str) -> Family:
    """Return the lower, the middle and the upper half of an attribute."""
    boxes = np.array([[[0, 2]], [[1, 3]], [[2, 4]]])
    return Family(HALF, (maker.axis(name, 4),), boxes, share=0.5)


def _families(maker: Families) -> Iterator[Family]:
    for name in maker.ordered:
        yield halves(maker, name)
        yield from narrow_ranges(maker, name)


HALF = Kind(
    "half",
    _families,
    order=8,
    tier=SMALL,
    overlaps=True,
    needs_labels=True,
    tracked=False,
    analyses_adapt=True,
)
NARROW = Kind("narrow", tier=SMALL, overlaps=True, aimed_at=True, tracked=False)
