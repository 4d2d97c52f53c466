"""Sliding thirds by thirds of two attributes, which are drawn as a surface."""

from collections.abc import Iterator
from itertools import combinations

from fairaudit.contract.families import (
    Families,
)
from fairaudit.contract.kinds import PAIRED, Kind
from fairaudit.contract.windows import Family

CELLS, WIDTH = 9, 3


def _families(maker: Families) -> Iterator[Family]:
    for axes in combinations([maker.axis(name, CELLS) for name in maker.ordered], 2):
        yield maker.sliding(PAIR, axes, {"third": WIDTH})


PAIR = Kind(
    "pair",
    _families,
    order=1,
    tier=PAIRED,
    overlaps=True,
    drawn=True,
    aimed_at=True,
    analyses_adapt=True,
)
