"""The rows that stand for everyone, placed in their windows once for all the evidence."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairaudit.contract import Array, Case
from fairaudit.contract.robust import is_wild
from fairaudit.evidence.windows import Family, group_family, sliding_families


@dataclass(frozen=True)
class Population:
    """`case` is sorted by score. `fixed` are attribute windows that an earlier period chose."""

    case: Case
    fixed: list[Family] | None = None

    @cached_property
    def columns(self) -> dict[str, Array]:
        return dict(zip(self.case.attribute_names, self.case.attributes.T, strict=True))

    @cached_property
    def ordered(self) -> dict[str, Array]:
        return {name: np.sort(values) for name, values in self.columns.items()}

    @cached_property
    def tame(self) -> slice:
        """The rows without an absurd score, which would swamp any mean or distance."""
        rows = np.flatnonzero(~is_wild(self.case.score))
        return slice(rows[0], rows[-1] + 1)

    @cached_property
    def families(self) -> list[Family]:
        groups = [group_family(name, g) for name, g in self.case.groups.items() if g.names]
        return (self.fixed or sliding_families(self.columns, self.ordered)) + groups

    @cached_property
    def cells(self) -> list[Array]:
        return [f.cells(self.case).astype(np.int16) for f in self.families]

    @cached_property
    def cell_rows(self) -> list[Array]:
        pairs = zip(self.families, self.cells, strict=True)
        return [np.bincount(cells, minlength=np.prod(family.shape)) for family, cells in pairs]

    @cached_property
    def rows(self) -> Array:
        """How many rows each window holds, over all families in order."""
        pairs = zip(self.families, self.cell_rows, strict=True)
        return np.concatenate([counts @ family.membership() for family, counts in pairs])

    def spans(self) -> list[tuple[Family, slice]]:
        """Each family, and where its windows lie in an array over all windows."""
        ends = np.cumsum([len(family.names) for family in self.families])
        pairs = zip(self.families, ends, strict=True)
        return [(family, slice(end - len(family.names), end)) for family, end in pairs]

    def means(self, values: Array) -> Array:
        """The mean in each window of one value per row."""
        means = []
        for family, cells in zip(self.families, self.cells, strict=True):
            membership, cells = family.membership(), cells[self.tame]
            total = np.bincount(cells, values[self.tame], len(membership)) @ membership
            count = np.bincount(cells, minlength=len(membership)) @ membership
            means.append(total / np.where(count, count, np.nan))
        return np.concatenate(means)

    def extents(self, family: Family) -> Array:
        """Shape (window, axis, 2): the lowest and highest attribute value in each window."""
        extents = np.empty(family.boxes.shape)
        for axis, (name, edges) in enumerate(zip(family.columns, family.edges, strict=True)):
            ordered = self.ordered[name]
            starts = np.concatenate([[0], np.searchsorted(ordered, edges), [len(ordered)]])
            at = starts[family.boxes[:, axis]] - np.array([0, 1])
            extents[:, axis] = ordered[np.clip(at, 0, len(ordered) - 1)]
        return extents
