"""Windows of the population: boxes over a grid of cells, along one axis or two."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fairaudit.contract.breakdown import Partition
from fairaudit.contract.case import Array, Case
from fairaudit.contract.kinds import Kind
from fairaudit.contract.roles import UNKNOWN_NAME
from fairaudit.contract.sample import cell_of

Where = dict[str, str | tuple[float, float]]  # by column: a category, or a range

LEVEL = "score level"
CURVE_CELLS = 40  # so that a window slides by a fortieth of the rows
CURVE_WIDTHS = {"tenth": 4, "quarter": 10}
NOMINAL = {"tenth": 0.1, "quarter": 0.25, "third": 1 / 9}  # the last is of two attributes


@dataclass(frozen=True, eq=False)
class Axis:
    """One column's cells. One more cell, the last, holds the rows that are in none of them.

    Numbers are cut at `edges`, and a value on an edge belongs above it. A group's `members` give
    each category's cell. Cells without `names` are known by their range.
    """

    column: str
    edges: Array = field(default_factory=lambda: np.zeros(0))
    names: tuple[str, ...] = ()
    members: Mapping[str, int] | None = None
    strata: Partition = ()

    @property
    def size(self) -> int:
        if self.members is not None:
            return len(self.names)
        return len(self.strata) or len(self.edges) + 1

    def cells(self, case: Case) -> Array:
        """Return each row's cell."""
        if self.members is not None:
            group = case.groups[self.column]
            places = [self.members.get(name, self.size) for name in (*group.names, UNKNOWN_NAME)]
            return np.array(places, dtype=np.int16).take(group.codes)
        if self.strata:
            cells = np.full(len(case), self.size)
            for cell, stratum in enumerate(self.strata):
                cells[case.within(stratum)] = cell
            return cells
        if self.column == LEVEL:
            return self._placed(case.score)
        kept = case.piece.kept if case.piece else case.census.kept
        return kept(self.key, lambda: self._placed(case.attribute(self.column)))

    def _placed(self, values: Array) -> Array:
        cells = cell_of(values, self.edges).astype(np.min_scalar_type(-self.size - 1))
        cells[np.isnan(values)] = self.size
        cells.flags.writeable = False
        return cells

    @property
    def key(self) -> Hashable:
        """What tells the axis from any that places rows otherwise."""
        members = None if self.members is None else (self.size, *self.members.items())
        return "axis", self.column, self.edges.tobytes(), members, *(s.name for s in self.strata)


@dataclass(frozen=True, eq=False)
class Family:
    """A set of windows of one kind, each a box of cells.

    `boxes` has the shape (window, axis, 2): the first cell, and the one past the last. On a curve
    or a surface, `places` has each window's nominal middle, as a share of the population along each
    axis, and `widths` its name.
    """

    kind: Kind
    axes: tuple[Axis, ...]
    boxes: Array
    places: Array = field(default_factory=lambda: np.zeros((0, 0)))
    widths: tuple[str, ...] = ()
    share: float = np.nan  # of the people, if its ranges were all cut to hold that

    @classmethod
    def listing(cls, kind: Kind, axis: Axis) -> Family:
        """Return a window for each cell. If the last cell has a name, it gets one too."""
        first = np.arange(len(axis.names) or axis.size)
        return cls(kind, (axis,), np.stack([first, first + 1], axis=1)[:, None])

    @classmethod
    def union(cls, kind: Kind, families: Sequence[Family]) -> Family:
        """Return the ranges of several families along one attribute, over all their cells."""
        edges = np.unique(np.concatenate([family.axes[0].edges for family in families]))
        boxes = [
            np.r_[0, np.searchsorted(edges, family.axes[0].edges) + 1, len(edges) + 1][family.boxes]
            for family in families
        ]
        return cls(kind, (Axis(families[0].title, edges),), np.concatenate(boxes))

    def __len__(self) -> int:
        return len(self.boxes)

    @property
    def columns(self) -> tuple[str, ...]:
        strata = self.axes[0].strata
        return tuple(strata[0].where) if strata else tuple(axis.column for axis in self.axes)

    @property
    def title(self) -> str:
        return " × ".join(self.columns)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.size + 1 for axis in self.axes)

    @property
    def nominal(self) -> Array:
        """The share of the people that each window was cut to hold, or NaN if it is as it comes."""
        return np.array(
            [NOMINAL.get(width, np.nan) for width in self.widths] or [self.share] * len(self)
        )

    def cells(self, case: Case) -> Array:
        """Return each row's cell, as a flat index over the axes."""
        cells = self.axes[0].cells(case).astype(np.int16 if np.prod(self.shape) < 2**15 else int)
        for axis in self.axes[1:]:
            cells *= axis.size + 1
            cells += axis.cells(case)
        return cells

    def in_cells(self, case: Case) -> Array:
        """Return everyone's number and weight in each cell, of shape (2, cell)."""
        census, (first, *others), size = case.census, self.axes, int(np.prod(self.shape))

        def of_rows(rows: Case) -> Array:
            cells = self.cells(rows)
            people = np.bincount(cells, rows.count, size)
            if not rows.weighted:
                return np.array([people, people], dtype=float)
            return np.array([people, np.bincount(cells, rows.counted(rows.weight), size)])

        if not others and first.members is None and first.column in case.attribute_names:
            # The sorted values already tell how many lie between two edges.
            below = census.attribute(first.column).below([-np.inf, *first.edges, np.inf])
            totals = np.diff(below, append=np.array([[len(census)], [census.weight]]))
            return np.where(totals[0] > 0, totals, 0)
        by_level = any(axis.column == LEVEL for axis in self.axes)
        key = tuple(axis.key for axis in self.axes)
        return census.kept(key, lambda: census.summed(of_rows), of_score=by_level)

    def totals(self, case: Case) -> Array:
        """Return everyone's number and weight in each window, of shape (2, window)."""
        return np.asarray(self.in_cells(case) @ self.membership)

    @cached_property
    def membership(self) -> Array:
        """Shape (cell, window): 1 where the window holds the cell."""
        index = np.indices(self.shape).reshape(len(self.shape), -1).T[:, None]
        inside = (index >= self.boxes[..., 0]) & (index < self.boxes[..., 1])
        return np.asarray(inside.all(axis=2), dtype=float)

    def sums(self, cells: Array, values: Array | None = None) -> Array:
        """Return each window's total of one value per row, or its count of rows."""
        return np.asarray(np.bincount(cells, values, len(self.membership)) @ self.membership)

    def holds(self, cells: Array, windows: list[int]) -> Array:
        """Return, for each row, 1 if it is in any of these windows."""
        return np.asarray(self.membership[:, windows].max(axis=1)[cells])

    def middles(self) -> Array:
        """Return the attribute's value at each window's nominal middle, of shape (window, axis)."""
        return np.column_stack(
            [
                np.interp(place * axis.size, np.arange(1, axis.size), axis.edges)
                for place, axis in zip(self.places.T, self.axes, strict=True)
            ]
        )

    def ends(self) -> list[tuple[list[int], list[int]]]:
        """Return pairs of windows at the low and the high end of an attribute, to be contrasted."""
        if self.kind.curve:
            tenth, quarter = CURVE_WIDTHS.values()
            quarters = CURVE_CELLS - tenth + 1  # where they start among the windows
            parts = [(0, tenth, 1), (0, tenth, 3), (quarters, quarter, 1), (quarters, quarter, 2)]
            return [
                (
                    [first + width * k for k in range(count)],
                    [first + CURVE_CELLS - width * (k + 1) for k in range(count)],
                )
                for first, width, count in parts
            ]
        strata = self.axes[0].strata
        if len(self.columns) > 1 or not strata or isinstance(strata[0].where[self.title], str):
            return []
        bands = len(strata)
        counts = {1, max(bands // 3, 1), bands // 2}
        return [(list(range(count)), list(range(bands - count, bands))) for count in sorted(counts)]


class ChanceFamily(Family):
    """The categories of a group that is known only as chances. A row counts by its chance."""

    def cells(self, case: Case) -> Array:
        """Return each row's chance of each window, of shape (row, window)."""
        return np.asarray(np.nan_to_num(np.column_stack(list(case.chances[self.title].values()))))

    def in_cells(self, case: Case) -> Array:
        def of_rows(rows: Case) -> Array:
            columns = [rows.counted(np.ones(len(rows))), rows.counted(rows.weight)]
            return np.asarray(np.array(columns) @ self.cells(rows))

        return case.census.kept(("chances", self.title), lambda: case.census.summed(of_rows))

    def shared(self, case: Case) -> Array:
        """Return everyone's weighted sums of the products of two categories' chances."""

        def of_rows(rows: Case) -> Array:
            chances = self.cells(rows)
            return np.asarray((chances.T * rows.counted(rows.weight)) @ chances)

        return case.census.kept(("shared", self.title), lambda: case.census.summed(of_rows))

    @cached_property
    def membership(self) -> Array:
        return np.eye(len(self))

    def sums(self, cells: Array, values: Array | None = None) -> Array:
        return np.asarray(cells.sum(axis=0) if values is None else values @ cells)

    def holds(self, cells: Array, windows: list[int]) -> Array:
        return np.asarray(cells[:, windows].sum(axis=1))
