"""Windows of the population. They are fixed by who is in it, never by the labels."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, product
from typing import Literal

import numpy as np

from fairaudit.contract import Array, Case, Categorical
from fairaudit.contract.breakdown import Partition
from fairaudit.contract.sample import cell_of, quantile_edges
from fairaudit.frozen import Frozen, plain

Kind = Literal["attribute", "pair", "parts", "group", "bands"]

UNKNOWN = "(unknown)"
UNLISTED = "(not in the reference)"
CURVE_CELLS = 40  # so that a window slides by a fortieth of the rows
CURVE_WIDTHS = {"tenth": 4, "quarter": 10}
PAIR_CELLS = 9
PAIR_WIDTH = 3
LEAST_FILL = 0.75  # a window with less of its nominal share than this grows
MOST_FILL = 2.0  # but not beyond this


@dataclass(frozen=True)
class Family:
    """The windows of one attribute, pair, group or table of bands: boxes over a grid of cells.

    `edges` holds each axis's inner cell boundaries; a value on a boundary belongs above it.
    `boxes` has shape (window, axis, 2): the first cell, and the one past the last.
    `places` is each window's nominal middle, as a share of the population along each axis.
    """

    kind: Kind
    columns: tuple[str, ...]
    edges: tuple[Array, ...]
    boxes: Array
    places: Array
    names: tuple[str, ...]  # "tenth", "quarter", "third", a category or a band
    strata: Partition = ()

    @property
    def title(self) -> str:
        return " × ".join(self.columns)

    @property
    def slides(self) -> bool:
        return self.kind in ("attribute", "pair", "parts")

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(edges) + 1 for edges in self.edges)

    def cells(self, case: Case) -> Array:
        """Each row's flat cell. A listing's last cell holds the rows in none of its windows."""
        if self.kind == "group":
            group = case.groups[self.columns[0]]
            named = np.where(group.codes < 0, len(group.names), group.codes)
            codes = Categorical(named, (*group.names, UNKNOWN)).recoded(self.names).codes
            return np.where(codes < 0, len(self.names), codes)
        if self.kind == "bands":
            cells = np.full(len(case), len(self.strata))
            for at, stratum in enumerate(self.strata):
                cells[stratum.holds(case)] = at
            return cells
        values = [case.attributes[:, case.attribute_names.index(name)] for name in self.columns]
        return _flat_cells(self.edges, values)

    @cached_property
    def membership(self) -> Array:
        """Shape (cell, window): 1 where the window holds the cell."""
        index = np.indices(self.shape).reshape(len(self.shape), -1).T[:, None]
        inside = (index >= self.boxes[..., 0]) & (index < self.boxes[..., 1])
        return np.asarray(inside.all(axis=2), dtype=float)

    def sums(self, cells: Array, values: Array | None = None) -> Array:
        """Each window's total of one value per row, or its count of rows."""
        return np.asarray(np.bincount(cells, values, len(self.membership)) @ self.membership)

    def middles(self) -> Array:
        """Shape (window, axis): the attribute's value at each window's nominal middle."""
        axes = zip(self.places.T, self.shape, self.edges, strict=True)
        return np.column_stack([np.interp(at * n, np.arange(1, n), edges) for at, n, edges in axes])

    def ends(self) -> list[tuple[list[int], list[int]]]:
        """Windows at the low and at the high end of an attribute, to be set against each other."""
        if self.kind == "attribute":
            tenth, quarter = CURVE_WIDTHS.values()
            first_quarter = CURVE_CELLS - tenth + 1
            parts = [
                (0, tenth, 1),
                (0, tenth, 3),
                (first_quarter, quarter, 1),
                (first_quarter, quarter, 2),
            ]
            return [
                (
                    [first + width * k for k in range(count)],
                    [first + CURVE_CELLS - width * (k + 1) for k in range(count)],
                )
                for first, width, count in parts
            ]
        bands = len(self.strata)
        if len(self.columns) > 1 or not bands or isinstance(self.strata[0].where[self.title], str):
            return []
        counts = {1, max(bands // 3, 1), bands // 2}
        return [(list(range(count)), list(range(bands - count, bands))) for count in sorted(counts)]


class StoredFamily(Frozen):
    kind: Kind
    columns: tuple[str, ...]
    edges: list[list[float]]
    boxes: list[list[list[int]]]
    places: list[list[float]]
    names: tuple[str, ...]

    @classmethod
    def of(cls, family: Family) -> StoredFamily:
        return cls.model_validate({name: plain(getattr(family, name)) for name in cls.model_fields})

    def restored(self) -> Family:
        edges, boxes, places = (
            tuple(map(np.array, self.edges)),
            np.array(self.boxes),
            np.array(self.places),
        )
        return Family(self.kind, self.columns, edges, boxes, places, self.names)


def _flat_cells(edges: tuple[Array, ...], values: list[Array]) -> Array:
    cells = cell_of(values[0], edges[0])
    for inner, column in zip(edges[1:], values[1:], strict=True):
        cells = cells * (len(inner) + 1) + cell_of(column, inner)
    return cells


def _grown(box: Array, shares: Array, nominal: float) -> Array:
    """Widen a box that ties or correlation left thinly populated."""

    def share(box: Array) -> float:
        return float(shares[tuple(slice(*span) for span in box)].sum())

    outward = np.array([-1, 1])
    steps = [outward, *(side.reshape(box.shape) * outward for side in np.eye(box.size, dtype=int))]
    while share(box) < LEAST_FILL * nominal:
        # On all sides if that fits, or else away from the heap of ties that is in the way.
        wider = [np.clip(box + step, 0, np.array(shares.shape)[:, None]) for step in steps]
        fitting = [w for w in wider if (w != box).any() and share(w) <= MOST_FILL * nominal]
        if not fitting and share(box) > 0:
            break
        box = (fitting or wider)[0]
    return box


def _sliding(kind: Kind, case: Case, edges: dict[str, Array], widths: dict[str, int]) -> Family:
    columns, cells = tuple(edges), len(next(iter(edges.values()))) + 1
    values = [case.attributes[:, case.attribute_names.index(name)] for name in columns]
    flat = _flat_cells(tuple(edges.values()), values)
    shares = np.bincount(flat, case.weight if case.weighted else None, cells ** len(columns))
    shares = shares.reshape([cells] * len(columns)) / shares.sum()
    boxes, places, names = [], [], []
    for name, width in widths.items():
        for first in product(range(cells - width + 1), repeat=len(columns)):
            box = np.array([[start, start + width] for start in first])
            places.append(box.mean(axis=1) / cells)
            boxes.append(_grown(box, shares, (width / cells) ** len(columns)))
            names.append(name)
    return Family(
        kind, columns, tuple(edges.values()), np.array(boxes), np.array(places), tuple(names)
    )


def sliding_families(case: Case, ordered: dict[str, Array]) -> list[Family]:
    """A curve for each attribute, then a surface for each pair. `ordered` has each one sorted."""
    weights = {
        name: case.weight[np.argsort(values)] if case.weighted else None
        for name, values in zip(ordered, case.attributes.T, strict=True)
    }

    def edges(names: tuple[str, ...], cells: int) -> dict[str, Array]:
        return {name: quantile_edges(ordered[name], cells, weights[name]) for name in names}

    curves = [
        _sliding("attribute", case, edges((name,), CURVE_CELLS), CURVE_WIDTHS) for name in ordered
    ]
    surfaces = [
        _sliding("pair", case, edges(pair, PAIR_CELLS), {"third": PAIR_WIDTH})
        for pair in combinations(ordered, 2)
    ]
    return curves + surfaces


def listing(
    kind: Kind, columns: tuple[str, ...], names: tuple[str, ...], strata: Partition = ()
) -> Family:
    first = np.arange(len(names))
    boxes = np.stack([first, first + 1], axis=1)[:, None]
    return Family(kind, columns, (first + 0.5,), boxes, first[:, None] + 0.5, names, strata)


def parts_family(name: str, edges: Array) -> Family:
    """Windows along an attribute that do not overlap."""
    return replace(listing("parts", (name,), ("part",) * (len(edges) + 1)), edges=(edges,))


def group_family(name: str, group: Categorical) -> Family:
    """A window for each category, and one for the rows of unknown category if there are any."""
    unknown = [UNKNOWN] if group.codes.min() < 0 else []
    return listing("group", (name,), tuple(dict.fromkeys([*group.names, *unknown])))


def band_family(partition: Partition) -> Family:
    """A published table's own bands, and a window for the rows that none of them holds."""
    names = (*(stratum.name for stratum in partition), UNLISTED)
    return listing("bands", tuple(partition[0].where), names, partition)
