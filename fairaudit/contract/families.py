"""The tools with which each kind of window in kinds/ makes its families.

Windows depend on who is in the population and on how many labels there are, but never on what the
labels say.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product

import numpy as np

from fairaudit.contract.case import Array, Case
from fairaudit.contract.kinds import Kind
from fairaudit.contract.ordered import Ordered
from fairaudit.contract.roles import Categorical
from fairaudit.contract.windows import LEVEL, Axis, Family
from fairaudit.stats import FEWEST_UNITS

THIRDS = ("lowest third", "middle third", "highest third")
LEAST_FILL, MOST_FILL = 0.75, 2.0  # of its nominal share: a thinner window grows, within the latter
FEWEST_EXPECTED = 2 * FEWEST_UNITS  # labels in a further window, so that it seldom lacks a band
# This bounds the time and the memory for many groups with many categories.
MOST_WINDOWS = 200


def covered_width(smallest_share: float) -> float:
    """Return the widest of the usual ranges that is no wider than a pass promises to cover."""
    widths = (0.5, 0.25, *(0.1 / 2**halvings for halvings in range(5)))
    return next(width for width in widths if width <= smallest_share)


def group_axis(name: str, group: Categorical) -> Axis:
    """Return an axis with a cell for each category and for the unknown. Tiny ones are pooled."""
    pools = group.with_unknown().pools()
    cells = {pool: cell for cell, pool in enumerate(dict.fromkeys(pools.values()))}
    return Axis(
        name,
        names=tuple(cells),
        members={category: cells[pool] for category, pool in pools.items()},
    )


def _grown(box: Array, shares: Array, nominal: float) -> Array:
    """Widen a box that ties or correlation left thinly populated."""

    def share(box: Array) -> float:
        return float(shares[tuple(slice(*span) for span in box)].sum())

    if share(box) >= LEAST_FILL * nominal:
        return box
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


def halving_ranges(cells: int, widest: int) -> list[tuple[int, int]]:
    """Return ranges of cells whose widths halve down to two, each sliding by half its width."""
    widths = (widest >> halved for halved in range(widest.bit_length() - 1))
    return [
        (start, start + width)
        for width in widths
        for start in range(0, cells - width + 1, width // 2)
    ]


def single_cells(axis: Axis) -> list[tuple[int, int]]:
    """Return each cell of an axis as a range."""
    return [(cell, cell + 1) for cell in range(axis.size)]


@dataclass(frozen=True)
class Families:
    """The maker of a case's families of windows.

    `labels` is how many observations the windows will be judged by.
    """

    case: Case
    labels: float

    @cached_property
    def ordered(self) -> dict[str, Ordered]:
        """Each attribute's known values, sorted."""
        return {name: self.case.census.attribute(name) for name in self.case.attribute_names}

    @cached_property
    def groups(self) -> list[Axis]:
        """An axis for each group."""
        tallies = self.case.census.groups
        return [group_axis(name, tally) for name, tally in tallies.items() if tally.names]

    def axis(self, name: str, cells: int) -> Axis:
        """Return an attribute cut into so many cells of equal weight."""
        edges = partial(self.ordered[name].edges, cells)
        return Axis(name, self.case.census.kept(("edges", name, cells), edges))

    def _shares(self, axes: tuple[Axis, ...]) -> Array:
        """Return the share of the people in each cell of a grid."""
        grid = Family(Kind("grid"), axes, np.zeros(0))
        weight = grid.in_cells(self.case)[1]
        return np.asarray(weight.reshape(grid.shape) / weight.sum())

    def sliding(self, kind: Kind, axes: tuple[Axis, ...], widths: dict[str, int]) -> Family:
        """Return boxes of these named widths, in cells, at every position."""
        cells = axes[0].size
        shares = self._shares(axes)[(slice(-1),) * len(axes)]
        known = shares.sum() or 1
        boxes, places, names = [], [], []
        for name, width in widths.items():
            for first in product(range(cells - width + 1), repeat=len(axes)):
                box = np.array([[start, start + width] for start in first])
                places.append(box.mean(axis=1) / cells)
                nominal = (width / cells) ** len(axes) if shares.any() else 0
                boxes.append(_grown(box, shares / known, nominal))
                names.append(name)
        return Family(kind, axes, np.array(boxes), np.array(places), tuple(names))

    @property
    def planned_labels(self) -> float:
        """The labels, or as many as it would take to have windows as narrow as a pass promises."""
        width = covered_width(self.case.design.smallest_share)
        return max(self.labels, 1.001 * FEWEST_EXPECTED / width) if width < 0.1 else self.labels

    def boxed(
        self,
        kind: Kind,
        axes: tuple[Axis, ...],
        *sides: list[tuple[int, int]],
        below_share: float | None = None,
    ) -> Family:
        """Return the largest boxes that can expect enough labels, each set of people once.

        `sides` has the ranges of cells along each axis. With `below_share`, all those that hold
        less than this share of the people are returned instead.
        """
        family = Family(kind, axes, np.array(list(product(*sides))))
        below = self._shares(axes)
        for axis in range(below.ndim):
            below = np.insert(below.cumsum(axis), 0, 0, axis)
        corners = np.array(
            [
                (-1) ** (len(axes) - sum(sides))
                * below[tuple(family.boxes[:, axis, side] for axis, side in enumerate(sides))]
                for sides in product((0, 1), repeat=len(axes))
            ]
        )
        share = corners.sum(axis=0)
        # Ties leave empty cells, and boxes that differ only by those have the same corners.
        distinct = np.sort(np.unique(corners.round(12), return_index=True, axis=1)[1])
        chosen = distinct[share[distinct] * self.planned_labels >= FEWEST_EXPECTED - 1]
        if below_share is not None:
            chosen = chosen[share[chosen] < below_share]
        else:
            chosen = np.sort(chosen[np.argsort(-share[chosen], kind="stable")[:MOST_WINDOWS]])
        return replace(family, boxes=family.boxes[chosen])

    def largest(self, axis: Axis, most: int) -> Axis:
        """Return the axis with only the `most` categories that hold the most people."""
        if axis.size <= most or axis.members is None:
            return axis
        shares = self._shares((axis,))[:-1]
        largest = np.sort(np.argsort(-shares, kind="stable")[:most])
        new_cell = {old: new for new, old in enumerate(largest)}
        members = {name: new_cell[cell] for name, cell in axis.members.items() if cell in new_cell}
        return Axis(
            axis.column, names=tuple(axis.names[cell] for cell in new_cell), members=members
        )

    def level_axis(self) -> Axis:
        """Return the axis of the score's thirds."""
        return Axis(LEVEL, self.case.census.scores.edges(len(THIRDS)), THIRDS)
