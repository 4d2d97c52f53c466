"""The choice of a population's windows.

They depend on who is in it and on how many labels there are, but never on what the labels say.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, product

import numpy as np

from fairaudit.contract import kinds
from fairaudit.contract.breakdown import Partition, as_published
from fairaudit.contract.case import Array, Case
from fairaudit.contract.roles import UNKNOWN_NAME, Categorical
from fairaudit.contract.sample import ascending, quantile_edges
from fairaudit.contract.windows import CURVE_CELLS, CURVE_WIDTHS, LEVEL, Axis, ChanceFamily, Family
from fairaudit.stats import FEWEST_UNITS

UNLISTED = "(not in the reference)"
THIRDS = ("lowest third", "middle third", "highest third")
PAIR_CELLS, PAIR_WIDTH = 9, 3
LEAST_FILL, MOST_FILL = 0.75, 2.0  # of its nominal share: a thinner window grows, within the latter
FEWEST_EXPECTED = 2 * FEWEST_UNITS  # labels in a further window, so that it seldom lacks a band
NARROWEST = 160  # windows side by side along an attribute
CROSSED_CELLS = 16  # along an attribute that is crossed with a group: halves, quarters and eighths
# These three bound the time and the memory for many groups with many categories.
MOST_CELLS, MOST_WINDOWS, SAMPLED_ROWS = 2000, 200, 50_000


def vouched_width(smallest_share: float) -> float:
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


def _of_bands(kind: kinds.Kind, bands: Partition) -> Family:
    names = (*(band.name for band in bands), UNLISTED)
    return Family.listing(kind, Axis("", names=names, strata=bands))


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


def _halving(cells: int, widest: int) -> list[tuple[int, int]]:
    """Return ranges of cells whose widths halve down to two, each sliding by half its width."""
    widths = (widest >> halved for halved in range(widest.bit_length() - 1))
    return [
        (start, start + width)
        for width in widths
        for start in range(0, cells - width + 1, width // 2)
    ]


def _single_cells(axis: Axis) -> list[tuple[int, int]]:
    return [(cell, cell + 1) for cell in range(axis.size)]


@dataclass(frozen=True)
class Families:
    """The maker of a case's families of windows.

    `labels` is how many observations the windows will be judged by.
    """

    case: Case
    labels: float

    @cached_property
    def ordered(self) -> dict[str, Array]:
        """Each attribute's known values, sorted."""
        columns = {name: np.sort(self.case.attribute(name)) for name in self.case.attribute_names}
        return {name: v[: np.searchsorted(v, np.inf)] for name, v in columns.items()}

    @cached_property
    def _weights(self) -> dict[str, Array]:
        """The weights of the values in `ordered`, if the case has any."""
        case = self.case
        if not case.weighted:
            return {}
        return {
            name: case.weight[np.argsort(case.attribute(name))][: len(known)]
            for name, known in self.ordered.items()
        }

    @cached_property
    def _sample(self) -> Case:
        return self.case.take(slice(None, None, len(self.case) // SAMPLED_ROWS + 1))

    @cached_property
    def _groups(self) -> list[Axis]:
        return [group_axis(name, group) for name, group in self.case.groups.items() if group.names]

    def _axis(self, name: str, cells: int) -> Axis:
        return Axis(name, quantile_edges(self.ordered[name], cells, self._weights.get(name)))

    def _shares(self, family: Family) -> Array:
        """Return the share of the people in each of a family's cells."""
        shares = np.bincount(family.cells(self._sample), self._sample.weight, np.prod(family.shape))
        return np.asarray(shares.reshape(family.shape) / shares.sum())

    def _sliding(self, kind: kinds.Kind, axes: tuple[Axis, ...], widths: dict[str, int]) -> Family:
        cells, family = axes[0].size, Family(kind, axes, np.zeros(0))
        shares = self._shares(family)[(slice(-1),) * len(axes)]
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

    def curve(self, name: str) -> Family:
        """Return the sliding tenths and quarters of an attribute."""
        return self._sliding(kinds.ATTRIBUTE, (self._axis(name, CURVE_CELLS),), CURVE_WIDTHS)

    def curves_and_surfaces(self) -> list[Family]:
        """Return a curve for each attribute, and a surface for each pair of them."""
        pairs = combinations([self._axis(name, PAIR_CELLS) for name in self.ordered], 2)
        surfaces = [self._sliding(kinds.PAIR, axes, {"third": PAIR_WIDTH}) for axes in pairs]
        return [*map(self.curve, self.ordered), *surfaces]

    def ranges(self, name: str, count: int) -> Family:
        """Return an attribute in `count` ranges of equal weight, or fewer where values tie."""
        axis = Axis(name, np.unique(self._axis(name, count).edges))
        return replace(Family.listing(kinds.PARTS, axis), share=1 / count)

    @property
    def _planned_labels(self) -> float:
        """The labels, or as many as it would take to have windows as narrow as a pass promises."""
        width = vouched_width(self.case.design.smallest_share)
        return max(self.labels, 1.001 * FEWEST_EXPECTED / width) if width < 0.1 else self.labels

    def halves(self, name: str) -> Family:
        """Return the lower, the middle and the upper half of an attribute."""
        boxes = np.array([[[0, 2]], [[1, 3]], [[2, 4]]])
        return Family(kinds.HALF, (self._axis(name, 4),), boxes, share=0.5)

    def narrow(self, name: str) -> Iterator[Family]:
        """Yield ranges that halve from a tenth, for as long as they can expect enough labels."""
        if halvings := int(
            np.log2(np.clip(self._planned_labels / FEWEST_EXPECTED, 10, NARROWEST) / 10)
        ):
            cells = 20 << halvings
            yield self._boxed(
                kinds.NARROW, (self._axis(name, cells),), _halving(cells, cells // 20)
            )

    def chances(self) -> Iterator[Family]:
        """Yield the categories of each group that is known only as chances."""
        for name, chances in self.case.chances.items():
            yield ChanceFamily.listing(kinds.CHANCES, Axis(name, names=tuple(chances), members={}))

    def listings(self) -> Iterator[Family]:
        """Yield the named windows: categories, a reference's bands, cuts and unknown values."""
        case, breakdown = self.case, self.case.breakdown
        yield from (Family.listing(kinds.GROUP, axis) for axis in self._groups)
        tables = breakdown.partitions if breakdown and breakdown.people is None else ()
        for bands in tables:
            yield _of_bands(kinds.BANDS, bands)
            thin = as_published(bands)
            if len(thin) > len(bands) and thin[0].where.keys() == bands[0].where.keys():
                yield _of_bands(kinds.THIN_BANDS, thin)
        for name, points in case.cuts.items():
            yield Family.listing(
                kinds.CUT, Axis(name, np.array(points), case.categories[name].names)
            )
        yield from self.chances()
        for name, known in self.ordered.items():
            if len(case) - len(known) >= FEWEST_UNITS:
                axis = Axis(name, names=("", UNKNOWN_NAME))
                yield Family(kinds.UNKNOWN, (axis,), np.array([[[1, 2]]]))

    def _boxed(
        self, kind: kinds.Kind, axes: tuple[Axis, ...], *sides: list[tuple[int, int]]
    ) -> Family:
        """Return the largest boxes that can expect enough labels, each set of people once."""
        family = Family(kind, axes, np.array(list(product(*sides))))
        below = self._shares(family)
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
        chosen = distinct[share[distinct] * self._planned_labels >= FEWEST_EXPECTED - 1]
        if kind.overlaps:  # the curves already have the wider ranges
            chosen = chosen[share[chosen] < 0.1]
        else:
            chosen = np.sort(chosen[np.argsort(-share[chosen], kind="stable")[:MOST_WINDOWS]])
        return replace(family, boxes=family.boxes[chosen])

    def _largest(self, axis: Axis, most: int) -> Axis:
        """Return the axis with only the `most` categories that hold the most people."""
        if axis.size <= most or axis.members is None:
            return axis
        shares = self._shares(Family.listing(kinds.GROUP, axis))[:-1]
        largest = np.sort(np.argsort(-shares, kind="stable")[:most])
        new_cell = {old: new for new, old in enumerate(largest)}
        members = {name: new_cell[cell] for name, cell in axis.members.items() if cell in new_cell}
        return Axis(
            axis.column, names=tuple(axis.names[cell] for cell in new_cell), members=members
        )

    def further(self) -> Iterator[Family]:
        """Yield halves, narrow ranges, and every group crossed with every other column."""

        for name in self.ordered:
            yield self.halves(name)
            yield from self.narrow(name)
        ranges = _halving(CROSSED_CELLS, CROSSED_CELLS // 2)
        for name, group in product(self.ordered, self._groups):
            axes = (
                self._axis(name, CROSSED_CELLS),
                self._largest(group, MOST_CELLS // CROSSED_CELLS),
            )
            yield self._boxed(kinds.CROSSED, axes, ranges, _single_cells(axes[1]))
        for pair in combinations(self._groups, 2):
            smaller = min(pair[0].size, pair[1].size, int(MOST_CELLS**0.5))
            first, second = (self._largest(axis, MOST_CELLS // smaller) for axis in pair)
            yield self._boxed(
                kinds.CROSSED, (first, second), _single_cells(first), _single_cells(second)
            )

    def level_axis(self, score: Array) -> Axis:
        """Return the axis of the score's thirds."""
        weight = self.case.weight[np.argsort(score)] if self.case.weighted else None
        return Axis(LEVEL, quantile_edges(ascending(score), len(THIRDS), weight), THIRDS)

    def levels(self) -> Iterator[Family]:
        """Yield each column crossed with the score's thirds."""
        level = self.level_axis(self.case.score)
        columns = [self._axis(name, len(THIRDS)) for name in self.ordered]
        for axis in columns + [self._largest(group, MOST_WINDOWS // 3) for group in self._groups]:
            boxes = product(_single_cells(axis), _single_cells(level))
            yield Family(kinds.LEVEL, (axis, level), np.array(list(boxes)))
