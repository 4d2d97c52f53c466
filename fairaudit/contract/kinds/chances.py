"""The categories of a group that is known only as each person's chances."""

from collections.abc import Iterator

from fairaudit.contract.families import (
    Families,
)
from fairaudit.contract.kinds import Kind
from fairaudit.contract.windows import Axis, ChanceFamily, Family


def _families(maker: Families) -> Iterator[Family]:
    for name, chances in maker.case.chances.items():
        yield ChanceFamily.listing(CHANCES, Axis(name, names=tuple(chances), members={}))


CHANCES = Kind(
    "chances",
    _families,
    order=6,
    always_covered=True,
    categorical=True,
    listed=True,
    tracked=False,
    estimated=True,
)
