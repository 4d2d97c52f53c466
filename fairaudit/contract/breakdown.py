"""A reference broken down by attribute or group, which says who gets which fair scores."""

from __future__ import annotations

from dataclasses import dataclass

Range = tuple[float | None, float | None]  # from the first, up to but without the second


@dataclass(frozen=True)
class Stratum:
    """The fair scores of one band or category, or of one cell of a cross-table.

    `std` is None if only the mean is known, and `size` is None if its `error` is given instead.
    `quantiles` are equally likely values, if the distribution's shape is known.
    One that was merged has the table's rows as its `parts`, and holds only their people.
    """

    name: str
    where: dict[str, str | Range]
    mean: float
    std: float | None = None
    size: float | None = None
    quantiles: tuple[float, ...] = ()
    error: float | None = None
    parts: tuple[Stratum, ...] = ()


Partition = tuple[Stratum, ...]  # strata of the same columns, which share nobody


def as_published(partition: Partition) -> Partition:
    """Return the rows of the published table that these strata were merged from."""
    return tuple(part for stratum in partition for part in stratum.parts or (stratum,))
