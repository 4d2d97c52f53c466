"""A family of windows as a record keeps it, so that a later period can use the same ones."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from pydantic import field_validator

from fairaudit.contract.kinds import kind_named
from fairaudit.contract.windows import Axis, Family
from fairaudit.frozen import Frozen, plain


class StoredFamily(Frozen):
    """A family of windows as JSON.

    `names` are a group's cells, or else the windows' widths.
    """

    kind: str
    columns: tuple[str, ...]
    edges: list[list[float]]
    boxes: list[list[list[int]]]
    places: list[list[float]]
    names: tuple[str, ...]
    members: dict[str, int] | None = None  # by default, each cell has the category of its name

    @field_validator("kind")
    @classmethod
    def _known(cls, name: str) -> str:
        return kind_named(name).name

    @classmethod
    def of(cls, family: Family) -> StoredFamily:
        first = family.axes[0]
        return cls(
            kind=family.kind.name,
            columns=family.columns,
            edges=plain([axis.edges for axis in family.axes]),
            boxes=plain(family.boxes),
            places=plain(family.places),
            names=first.names or family.widths,
            members=plain(first.members),
        )

    def restored(self, names: Mapping[str, str] | None = None) -> Family:
        """Rebuild the family. `names` has the present name of any column that was renamed."""
        columns = [(names or {}).get(column, column) for column in self.columns]
        kind = kind_named(self.kind)
        if kind.categorical:
            members = self.members or {name: cell for cell, name in enumerate(self.names)}
            return Family.listing(kind, Axis(columns[0], names=self.names, members=members))
        axes = tuple(map(Axis, columns, map(np.array, self.edges)))
        return Family(kind, axes, np.array(self.boxes), np.array(self.places), self.names)
