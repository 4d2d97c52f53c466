"""The rows that stand for everyone, placed in their windows once for all comparisons."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fairaudit.contract.case import Array, Case
from fairaudit.contract.families import Families, covered_width
from fairaudit.contract.kinds import SINGLE, WIDE, Kind, all_kinds
from fairaudit.contract.privacy import extents, open_ends
from fairaudit.contract.robust import is_wild
from fairaudit.contract.windows import Family, Where
from fairaudit.contract.wording import Ends, span

WIDE_SHARE = 0.2  # of the population
FEW_LEFT = 0.1  # of a level of the score: a window that leaves fewer has nobody to be set against


def tiers_of(tiers: Array, shares: Array) -> Array:
    """Return the windows' tiers of the error rate, from those of their kinds."""
    return np.where((tiers == SINGLE) & (shares >= WIDE_SHARE), WIDE, tiers)


@dataclass(frozen=True)
class Population:
    """A case's rows, placed in the windows of every family.

    Arrays over windows run through all families in order. `given` are the families, if they were
    chosen elsewhere.
    """

    case: Case
    given: list[Family] | None = None
    labels: float = 0  # how many observations the windows will be judged by
    curves: list[Family] | None = None  # curves and surfaces that an earlier period fixed

    @cached_property
    def maker(self) -> Families:
        return Families(self.case, self.labels)

    @cached_property
    def families(self) -> list[Family]:
        if self.given is not None:
            return self.given
        families = list(self.curves or ())
        inherited = {family.kind for family in families}
        for kind in all_kinds():
            if kind not in inherited and (self.labels or not kind.needs_labels):
                families += filter(len, kind.families(self.maker))
        return families

    @property
    def ordered(self) -> dict[str, Array]:
        return self.maker.ordered

    def only(self, families: list[Family]) -> Population:
        """Return the same people with only these families."""
        other = replace(self, given=families)
        vars(other).update(maker=self.maker)
        return other

    def with_score(self, score: Array) -> Population:
        """Return the same people with another score. Only windows by its level are placed again."""
        level, case = self.maker.level_axis(score), self.case.with_score(score)
        families = [
            replace(family, axes=(family.axes[0], level)) if family.kind.by_level else family
            for family in self.families
        ]
        other = replace(self, case=case, given=families)
        placed = zip(families, self.cells, strict=True)
        cells = [
            family.cells(case) if family.kind.by_level else old_cells
            for family, old_cells in placed
        ]
        vars(other).update(cells=cells, maker=self.maker)
        return other

    @cached_property
    def tame(self) -> Array | slice:
        """The rows without an absurd score, which would swamp any mean or distance."""
        wild = is_wild(self.case.score)
        return ~wild if wild.any() else slice(None)

    @cached_property
    def cells(self) -> list[Array]:
        """For each family, each row's cell."""
        return [family.cells(self.case) for family in self.families]

    def sums(self, values: Array | None = None) -> Array:
        """Return each window's total of one value per row, or its count of rows."""
        pairs = zip(self.families, self.cells, strict=True)
        return np.concatenate(
            [np.zeros(0), *(family.sums(cells, values) for family, cells in pairs)]
        )

    @cached_property
    def rows(self) -> Array:
        return self.sums()

    @cached_property
    def weights(self) -> Array:
        return self.sums(self.case.weight) if self.case.weighted else self.rows

    @cached_property
    def shares(self) -> Array:
        return np.asarray(self.weights / self.case.weight.sum())

    def trait(self, of_kind: Callable[[Kind], bool | int]) -> Array:
        """Return a trait of each window's kind."""
        traits = [of_kind(family.kind) for family in self.families] or np.zeros(0, bool)
        return np.repeat(traits, list(map(len, self.families)))

    @property
    def tiers(self) -> Array:
        return tiers_of(self.trait(lambda kind: kind.tier), self.shares)

    @property
    def is_covered(self) -> Array:
        """True for the windows that a pass covers."""
        return self.covered_from(self.case.design.smallest_share)

    def covered_from(self, smallest_share: float) -> Array:
        """Return True for every category, and every other window with this share of the people."""
        nominal = np.concatenate([np.zeros(0), *(family.nominal for family in self.families)])
        width = covered_width(smallest_share)
        # Narrow ranges are a little over or under the share that they were cut to hold.
        narrow = self.trait(lambda kind: kind.overlaps) & (width < 0.1)
        large = np.where(
            np.isnan(nominal),
            self.shares >= np.where(narrow, 0.75 * width, smallest_share),
            nominal >= width,
        )
        covered = (self.trait(lambda kind: kind.always_covered) | large) & (self.rows > 0)
        for family, windows in self.spans():
            if family.kind.by_level:  # a window that is nearly its whole level is that level
                shares = self.shares[windows].reshape(-1, family.axes[1].size)
                covered[windows] &= (shares <= (1 - FEW_LEFT) * shares.sum(axis=0)).ravel()
        return np.asarray(covered)

    def spans(self) -> list[tuple[Family, slice]]:
        """Return each family, and where its windows lie in an array over all windows."""
        pairs = zip(self.families, np.cumsum(list(map(len, self.families)), dtype=int), strict=True)
        return [(family, slice(end - len(family), end)) for family, end in pairs]

    @cached_property
    def titled(self) -> dict[str, Array]:
        """The windows along each column or pair of columns, which may be of several families."""
        by_title: dict[str, list[int]] = {}
        for family, part in self.spans():
            by_title.setdefault(family.title, []).extend(range(part.start, part.stop))
        return {title: np.array(windows) for title, windows in by_title.items()}

    def means(self, values: Array) -> Array:
        """Return the weighted mean in each window of one value per row, without absurd scores."""
        weight, total = self.case.weight, self.weights
        if not isinstance(self.tame, slice):
            weight = weight * self.tame
            total = self.sums(weight)
        return np.asarray(self.sums(weight * values) / np.where(total, total, np.nan))

    @cached_property
    def open_ends(self) -> dict[str, Ends]:
        return {name: open_ends(values) for name, values in self.ordered.items()}

    def extents(self, family: Family, windows: list[int] | slice = slice(None)) -> dict[str, Array]:
        """Return the two ends of the windows, of shape (window, 2), along each axis of ranges."""
        by_column = {}
        for axis, boxes in zip(family.axes, family.boxes[windows].swapaxes(0, 1), strict=True):
            if not axis.names:
                ordered = self.ordered[axis.column]
                starts = np.concatenate([[0], np.searchsorted(ordered, axis.edges), [len(ordered)]])
                by_column[axis.column] = np.column_stack(extents(ordered, *starts[boxes].T))
        return by_column

    def names(self, family: Family) -> list[str]:
        """Return each of a family's windows in words, without the columns' names."""
        ranges, columns = self.extents(family), []
        for axis, boxes in zip(family.axes, family.boxes.swapaxes(0, 1), strict=True):
            if axis.names:
                columns.append([axis.names[first] for first, _ in boxes])
            else:
                ends = self.open_ends[axis.column]
                columns.append([span(low, high, ends) for low, high in ranges[axis.column]])
        return list(map(" × ".join, zip(*columns, strict=True)))

    def family_of(self, windows: list[int]) -> tuple[Family, Array, list[int]]:
        """Return the family of these windows, its rows' cells, and their positions in it."""
        spans = self.spans()
        index = next(index for index, (_, part) in enumerate(spans) if windows[0] < part.stop)
        family, part = spans[index]
        return family, self.cells[index], [window - part.start for window in windows]

    def where(self, windows: list[int]) -> Where:
        """Return the place of a window, or of neighbouring ones of one family together."""
        family, _, positions = self.family_of(windows)
        ranges, where = self.extents(family, positions), Where()
        for axis, boxes in zip(family.axes, family.boxes[positions].swapaxes(0, 1), strict=True):
            if axis.names:
                ends = dict.fromkeys(axis.names[cell] for cell in (boxes.min(), boxes.max() - 1))
                where[axis.column or family.title] = " to ".join(ends)
            else:
                where[axis.column] = ranges[axis.column].min(), ranges[axis.column].max()
        return where

    def holds(self, windows: list[int]) -> Array:
        """Return, for each row, 1 if it is in any of these windows of one family."""
        family, cells, positions = self.family_of(windows)
        return family.holds(cells, positions)
