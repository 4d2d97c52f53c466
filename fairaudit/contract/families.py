"""Which windows a population has. They depend on who is in it and on how many labels there are,
but never on what the labels say.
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
    """The widest of the usual ranges that is no wider than a pass promises."""
    return next(
        width for width in (0.5, 0.25, *(0.1 / 2**k for k in range(5))) if width <= smallest_share
    )


def group_axis(name: str, group: Categorical) -> Axis:
    """A cell for each category and for the rows of unknown category, with the tiny ones pooled."""
    pools = group.with_unknown().pools()
    cells = {pool: at for at, pool in enumerate(dict.fromkeys(pools.values()))}
    return Axis(name, names=tuple(cells), members={c: cells[pool] for c, pool in pools.items()})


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
    """Ranges of cells whose widths halve down to two, each sliding by half its width."""
    widths = (widest >> halved for halved in range(widest.bit_length() - 1))
    return [(at, at + w) for w in widths for at in range(0, cells - w + 1, w // 2)]


@dataclass(frozen=True)
class Families:
    """`labels` is how many observations the windows will be judged by."""

    case: Case
    labels: float

    @cached_property
    def ordered(self) -> dict[str, Array]:
        """Each attribute's known values, sorted."""
        columns = {name: np.sort(self.case.attribute(name)) for name in self.case.attribute_names}
        return {name: v[: np.searchsorted(v, np.inf)] for name, v in columns.items()}

    @cached_property
    def _weights(self) -> dict[str, Array]:
        case, named = self.case, self.ordered.items() if self.case.weighted else ()
        return {n: case.weight[np.argsort(case.attribute(n))][: len(v)] for n, v in named}

    @cached_property
    def _sample(self) -> Case:
        return self.case.take(slice(None, None, len(self.case) // SAMPLED_ROWS + 1))

    @cached_property
    def _groups(self) -> list[Axis]:
        return [group_axis(name, group) for name, group in self.case.groups.items() if group.names]

    def _axis(self, name: str, cells: int) -> Axis:
        return Axis(name, quantile_edges(self.ordered[name], cells, self._weights.get(name)))

    def _shares(self, family: Family) -> Array:
        """Of each cell."""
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
                nominal = (width / cells) ** len(axes) * shares.any()
                boxes.append(_grown(box, shares / known, nominal))
                names.append(name)
        return Family(kind, axes, np.array(boxes), np.array(places), tuple(names))

    def curve(self, name: str) -> Family:
        return self._sliding(kinds.ATTRIBUTE, (self._axis(name, CURVE_CELLS),), CURVE_WIDTHS)

    def curves_and_surfaces(self) -> list[Family]:
        pairs = combinations([self._axis(name, PAIR_CELLS) for name in self.ordered], 2)
        surfaces = [self._sliding(kinds.PAIR, axes, {"third": PAIR_WIDTH}) for axes in pairs]
        return [*map(self.curve, self.ordered), *surfaces]

    def ranges(self, name: str, count: int) -> Family:
        """An attribute in ranges of equal weight, or fewer where values tie."""
        axis = Axis(name, np.unique(self._axis(name, count).edges))
        return replace(Family.listing(kinds.PARTS, axis), share=1 / count)

    @property
    def _promised(self) -> float:
        """The labels, or as many as it would take to have windows as narrow as a pass promises."""
        width = vouched_width(self.case.design.smallest_share)
        return max(self.labels, 1.001 * FEWEST_EXPECTED / width) if width < 0.1 else self.labels

    def halves(self, name: str) -> Family:
        boxes = np.array([[[0, 2]], [[1, 3]], [[2, 4]]])
        return Family(kinds.HALF, (self._axis(name, 4),), boxes, share=0.5)

    def narrow(self, name: str) -> Iterator[Family]:
        """Ranges that halve from a tenth, for as long as they can expect enough labels."""
        if halvings := int(np.log2(np.clip(self._promised / FEWEST_EXPECTED, 10, NARROWEST) / 10)):
            cells = 20 << halvings
            yield self._boxed(
                kinds.NARROW, (self._axis(name, cells),), _halving(cells, cells // 20)
            )

    def chances(self) -> Iterator[Family]:
        for name, chances in self.case.chances.items():
            yield ChanceFamily.listing(kinds.CHANCES, Axis(name, names=tuple(chances), members={}))

    def listings(self) -> Iterator[Family]:
        case, breakdown = self.case, self.case.breakdown
        yield from (Family.listing(kinds.GROUP, axis) for axis in self._groups)
        for bands in breakdown.partitions if breakdown and breakdown.people is None else ():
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
        """The largest of these boxes that can expect enough labels, each set of people once."""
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
        own = distinct[share[distinct] * self._promised >= FEWEST_EXPECTED - 1]
        if kind.overlaps:  # the curves already have the wider ranges
            own = own[share[own] < 0.1]
        else:
            own = np.sort(own[np.argsort(-share[own], kind="stable")[:MOST_WINDOWS]])
        return replace(family, boxes=family.boxes[own])

    def _largest(self, axis: Axis, most: int) -> Axis:
        """With only the `most` categories that hold the most people."""
        if axis.size <= most or axis.members is None:
            return axis
        shares = self._shares(Family.listing(kinds.GROUP, axis))[:-1]
        kept = {
            old: new for new, old in enumerate(np.sort(np.argsort(-shares, kind="stable")[:most]))
        }
        members = {name: kept[at] for name, at in axis.members.items() if at in kept}
        return Axis(axis.column, names=tuple(axis.names[at] for at in kept), members=members)

    def further(self) -> Iterator[Family]:
        """Narrow ranges, and every group crossed with every other column."""

        def each(axis: Axis) -> list[tuple[int, int]]:
            return [(at, at + 1) for at in range(axis.size)]

        for name in self.ordered:
            yield self.halves(name)
            yield from self.narrow(name)
        ranges = _halving(CROSSED_CELLS, CROSSED_CELLS // 2)
        for name, group in product(self.ordered, self._groups):
            axes = (
                self._axis(name, CROSSED_CELLS),
                self._largest(group, MOST_CELLS // CROSSED_CELLS),
            )
            yield self._boxed(kinds.CROSSED, axes, ranges, each(axes[1]))
        for pair in combinations(self._groups, 2):
            smaller = min(pair[0].size, pair[1].size, int(MOST_CELLS**0.5))
            first, second = (self._largest(axis, MOST_CELLS // smaller) for axis in pair)
            yield self._boxed(kinds.CROSSED, (first, second), each(first), each(second))

    def level_axis(self, score: Array) -> Axis:
        weight = self.case.weight[np.argsort(score)] if self.case.weighted else None
        return Axis(LEVEL, quantile_edges(ascending(score), len(THIRDS), weight), THIRDS)

    def levels(self) -> Iterator[Family]:
        level = self.level_axis(self.case.score)
        columns = [self._axis(name, len(THIRDS)) for name in self.ordered]
        for axis in columns + [self._largest(group, MOST_WINDOWS // 3) for group in self._groups]:
            boxes = product(*([(at, at + 1) for at in range(one.size)] for one in (axis, level)))
            yield Family(kinds.LEVEL, (axis, level), np.array(list(boxes)))
