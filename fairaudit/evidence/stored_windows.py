"""A family of windows as a record keeps it, so that a later period can use the same ones."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from fairaudit.contract.windows import Axis, Family, Kind
from fairaudit.frozen import Frozen, plain


class StoredFamily(Frozen):
    """`names` are a group's cells, or else the windows' widths."""

    kind: Kind
    columns: tuple[str, ...]
    edges: list[list[float]]
    boxes: list[list[list[int]]]
    places: list[list[float]]
    names: tuple[str, ...]
    members: dict[str, int] | None = None  # by default, each cell has the category of its name

    @classmethod
    def of(cls, family: Family) -> StoredFamily:
        first = family.axes[0]
        return cls(
            kind=family.kind,
            columns=family.columns,
            edges=plain([axis.edges for axis in family.axes]),
            boxes=plain(family.boxes),
            places=plain(family.places),
            names=first.names or family.widths,
            members=plain(first.members),
        )

    def restored(self, names: Mapping[str, str] | None = None) -> Family:
        """`names` has the present name of any column that was renamed."""
        columns = [(names or {}).get(column, column) for column in self.columns]
        if self.kind == "group":
            members = self.members or {name: at for at, name in enumerate(self.names)}
            return Family.listing("group", Axis(columns[0], names=self.names, members=members))
        axes = tuple(map(Axis, columns, map(np.array, self.edges)))
        return Family(self.kind, axes, np.array(self.boxes), np.array(self.places), self.names)
