"""The bands of a reference that is a published table."""

from collections.abc import Iterator

from fairaudit.contract.breakdown import Partition, as_published
from fairaudit.contract.families import (
    Families,
)
from fairaudit.contract.kinds import SMALL, Kind
from fairaudit.contract.windows import Axis, Family

UNLISTED = "(not in the reference)"


def _tables(maker: Families) -> tuple[Partition, ...]:
    breakdown = maker.case.breakdown
    return breakdown.partitions if breakdown and breakdown.people is None else ()


def _listing(kind: Kind, bands: Partition) -> Family:
    names = (*(band.name for band in bands), UNLISTED)
    return Family.listing(kind, Axis("", names=names, strata=bands))


def _families(maker: Families) -> Iterator[Family]:
    for bands in _tables(maker):
        yield _listing(BANDS, bands)
        thin = as_published(bands)
        if len(thin) > len(bands) and thin[0].where.keys() == bands[0].where.keys():
            yield _listing(THIN_BANDS, thin)


BANDS = Kind(
    "bands", _families, order=3, always_covered=True, drawn=True, tracked=False, from_table=True
)
# A table's original bands, where they were too thin to judge by and were merged.
THIN_BANDS = Kind("thin-bands", tier=SMALL, tracked=False, from_table=True)
