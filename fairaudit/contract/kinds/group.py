"""The categories of a group, with the tiny ones pooled."""

from collections.abc import Iterator

from fairaudit.contract.families import (
    Families,
)
from fairaudit.contract.kinds import Kind
from fairaudit.contract.windows import Family


def _families(maker: Families) -> Iterator[Family]:
    return (Family.listing(GROUP, axis) for axis in maker.groups)


GROUP = Kind(
    "group",
    _families,
    order=2,
    always_covered=True,
    categorical=True,
    marginal=True,
    drawn=True,
    aimed_at=True,
    analyses_adapt=True,
)
