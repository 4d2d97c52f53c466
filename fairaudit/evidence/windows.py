"""Windows of the population. They are fixed by who is in it, never by the labels."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations, product
from typing import Literal

import numpy as np

from fairaudit.contract import Array, Case, Categorical
from fairaudit.contract.sample import cell_of, quantile_edges
from fairaudit.frozen import Frozen, plain

Kind = Literal["attribute", "pair", "group"]

UNKNOWN = "(unknown)"
CURVE_CELLS = 40
CURVE_WIDTHS = {"tenth": 4, "quarter": 10}
PAIR_CELLS = 9
PAIR_WIDTH = 3
LEAST_FILL = 0.75  # a window with less of its nominal share than this grows
MOST_FILL = 2.0  # but not beyond this


@dataclass(frozen=True)
class Family:
    """The windows of one attribute, pair or group: boxes over a grid of cells.

    `edges` holds each axis's inner cell boundaries; a value on a boundary belongs above it.
    `boxes` has shape (window, axis, 2): the first cell, and the one past the last.
    `places` is each window's nominal middle, as a share of the population along each axis.
    """

    kind: Kind
    columns: tuple[str, ...]
    edges: tuple[Array, ...]
    boxes: Array
    places: Array
    names: tuple[str, ...]  # "tenth", "quarter", "third", or a group's category

    @property
    def title(self) -> str:
        return " × ".join(self.columns)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(edges) + 1 for edges in self.edges)

    def cells(self, case: Case) -> Array:
        """Each row's flat cell. A group's last cell holds the rows in none of its windows."""
        if self.kind == "group":
            group = case.groups[self.columns[0]]
            named = np.where(group.codes < 0, len(group.names), group.codes)
            codes = Categorical(named, (*group.names, UNKNOWN)).recoded(self.names).codes
            return np.where(codes < 0, len(self.names), codes)
        values = [case.attributes[:, case.attribute_names.index(name)] for name in self.columns]
        return _flat_cells(self.edges, values)

    def membership(self) -> Array:
        """Shape (cell, window): 1 where the window holds the cell."""
        index = np.indices(self.shape).reshape(len(self.shape), -1).T[:, None]
        inside = (index >= self.boxes[..., 0]) & (index < self.boxes[..., 1])
        return np.asarray(inside.all(axis=2), dtype=float)

    def middles(self) -> Array:
        """Shape (window, axis): the attribute's value at each window's nominal middle."""
        axes = zip(self.places.T, self.shape, self.edges, strict=True)
        return np.column_stack([np.interp(at * n, np.arange(1, n), edges) for at, n, edges in axes])


class StoredFamily(Frozen):
    kind: Kind
    columns: tuple[str, ...]
    edges: list[list[float]]
    boxes: list[list[list[int]]]
    places: list[list[float]]
    names: tuple[str, ...]

    @classmethod
    def of(cls, family: Family) -> StoredFamily:
        return cls.model_validate(plain(vars(family)))

    def restored(self) -> Family:
        edges, boxes, places = (
            tuple(map(np.array, self.edges)),
            np.array(self.boxes),
            np.array(self.places),
        )
        return Family(self.kind, self.columns, edges, boxes, places, self.names)


def _flat_cells(edges: tuple[Array, ...], values: list[Array]) -> Array:
    index = [cell_of(v, e) for e, v in zip(edges, values, strict=True)]
    return np.asarray(np.ravel_multi_index(index, [len(e) + 1 for e in edges]))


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


def _sliding(
    kind: Kind, columns: dict[str, tuple[Array, Array]], cells: int, widths: dict[str, int]
) -> Family:
    edges = tuple(quantile_edges(ordered, cells) for _, ordered in columns.values())
    flat = _flat_cells(edges, [values for values, _ in columns.values()])
    shares = np.bincount(flat, minlength=cells ** len(edges)).reshape([cells] * len(edges)) / len(
        flat
    )
    boxes, places, names = [], [], []
    for name, width in widths.items():
        for first in product(range(cells - width + 1), repeat=len(edges)):
            box = np.array([[start, start + width] for start in first])
            places.append(box.mean(axis=1) / cells)
            boxes.append(_grown(box, shares, (width / cells) ** len(edges)))
            names.append(name)
    return Family(kind, tuple(columns), edges, np.array(boxes), np.array(places), tuple(names))


def group_family(name: str, group: Categorical) -> Family:
    """A window for each category, and one for the rows of unknown category if there are any."""
    categories = tuple(dict.fromkeys([*group.names, *[UNKNOWN] * int(group.codes.min() < 0)]))
    first = np.arange(len(categories))
    boxes = np.stack([first, first + 1], axis=1)[:, None]
    return Family("group", (name,), (first + 0.5,), boxes, first[:, None] + 0.5, tuple(categories))


def sliding_families(values: dict[str, Array], ordered: dict[str, Array]) -> list[Family]:
    """A curve for each attribute, then a surface for each pair."""
    columns = {name: (values[name], ordered[name]) for name in values}
    curves = [_sliding("attribute", {n: columns[n]}, CURVE_CELLS, CURVE_WIDTHS) for n in columns]
    surfaces = [
        _sliding("pair", {name: columns[name] for name in pair}, PAIR_CELLS, {"third": PAIR_WIDTH})
        for pair in combinations(columns, 2)
    ]
    return curves + surfaces
