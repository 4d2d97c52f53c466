"""Sliding tenths and quarters of an attribute, which are drawn as its curve."""

from collections.abc import Iterator

from fairaudit.contract.families import (
    Families,
)
from fairaudit.contract.kinds import Kind
from fairaudit.contract.windows import CURVE_CELLS, CURVE_WIDTHS, Family


def curve(maker: Families, name: str) -> Family:
    return maker.sliding(ATTRIBUTE, (maker.axis(name, CURVE_CELLS),), CURVE_WIDTHS)


def _families(maker: Families) -> Iterator[Family]:
    return (curve(maker, name) for name in maker.ordered)


ATTRIBUTE = Kind(
    "attribute",
    _families,
    order=0,
    overlaps=True,
    marginal=True,
    drawn=True,
    aimed_at=True,
    analyses_adapt=True,
)
