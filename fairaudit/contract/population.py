"""Everyone in a table, placed in their windows once for all comparisons."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fairaudit.contract.case import Array, Case
from fairaudit.contract.census import Census, PerRow, for_rows
from fairaudit.contract.families import Families, covered_width
from fairaudit.contract.kinds import SINGLE, WIDE, Kind, all_kinds
from fairaudit.contract.ordered import Ordered
from fairaudit.contract.privacy import extents, open_ends
from fairaudit.contract.windows import Family, Where
from fairaudit.contract.wording import Ends, span

WIDE_SHARE = 0.2  # of the population
FEW_LEFT = 0.1  # of a level of the score: a window that leaves fewer has nobody to be set against


def tiers_of(tiers: Array, shares: Array) -> Array:
    """Return the windows' tiers of the error rate, from those of their kinds."""
    return np.where((tiers == SINGLE) & (shares >= WIDE_SHARE), WIDE, tiers)


@dataclass(frozen=True)
class Population:
    """Everyone in a case's table, placed in the windows of every family.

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
    def ordered(self) -> dict[str, Ordered]:
        return self.maker.ordered

    def only(self, families: list[Family]) -> Population:
        """Return the same people with only these families."""
        other = replace(self, given=families)
        vars(other).update(maker=self.maker)
        return other

    def __len__(self) -> int:
        return len(self.case.census)

    def rescored(self, case: Case) -> Population:
        """Return these people as a case with another score. Windows by its level are cut anew."""
        level = Families(case, self.labels).level_axis()
        families = [
            replace(family, axes=(family.axes[0], level)) if family.kind.by_level else family
            for family in self.families
        ]
        return replace(self, case=case, given=families)

    @cached_property
    def cells(self) -> list[Array]:
        """For each family, the cell of each row that the case holds."""
        return [family.cells(self.case) for family in self.families]

    def _sums(self, rows: Case, columns: Sequence[Array]) -> Array:
        """Return these rows' total of each column in each window, and then in all."""
        placed = (f.cells(rows) for f in self.families) if rows.piece else self.cells
        columns = [rows.counted(column) for column in columns]
        sums = [
            np.array([family.sums(cells, column) for column in columns])
            for family, cells in zip(self.families, placed, strict=True)
        ]
        return np.hstack([*sums, [[column.sum()] for column in columns]])

    def _census(self, values: PerRow) -> Census:
        assert callable(values) or not self.case.rest, "An array would leave out the rest."
        return self.case.census

    def sums(self, values: PerRow) -> Array:
        """Return each window's total of one value per person."""
        sums = self._census(values).summed(lambda rows: self._sums(rows, [for_rows(values, rows)]))
        return np.asarray(sums[0, :-1])

    @cached_property
    def _totals(self) -> Array:
        return np.hstack([np.zeros((2, 0)), *(f.totals(self.case) for f in self.families)])

    @property
    def rows(self) -> Array:
        """The number of people in each window."""
        return np.asarray(self._totals[0])

    @property
    def weights(self) -> Array:
        return np.asarray(self._totals[1])

    @cached_property
    def shares(self) -> Array:
        return np.asarray(self.weights / self.case.census.weight)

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

    def tame_weight(self, rows: Case) -> Array:
        """Return the rows' weights, with zero for an absurd score."""
        tame = self.case.census.tame(rows)
        return rows.weight if isinstance(tame, slice) else rows.weight * tame

    def _means(self, values: PerRow, mass: PerRow | None) -> Array:
        """Return the mean in each window and then in all, weighted by `mass` or `tame_weight`."""
        census = self._census(values)
        is_known = mass is None and np.isinf(census.fences).all()

        def sums_of(rows: Case) -> Array:
            weight = for_rows(self.tame_weight if mass is None else mass, rows)
            return self._sums(
                rows, [weight * for_rows(values, rows), *([] if is_known else [weight])]
            )

        total, *summed = census.summed(sums_of)
        weight = np.append(self.weights, census.weight) if is_known else summed[0]
        return np.asarray(total / np.where(weight, weight, np.nan))

    def means(self, values: PerRow) -> Array:
        """Return the weighted mean in each window of one value per row, without absurd scores."""
        return self._means(values, None)[:-1]

    def excesses(self, values: PerRow, mass: PerRow | None = None) -> Array:
        """Return each window's mean less everyone's, and then everyone's. `mass` weights them."""
        means = self._means(values, mass)
        return np.append(means[:-1] - means[-1], means[-1])

    @cached_property
    def open_ends(self) -> dict[str, Ends]:
        return {name: open_ends(values) for name, values in self.ordered.items()}

    def extents(self, family: Family, windows: list[int] | slice = slice(None)) -> dict[str, Array]:
        """Return the two ends of the windows, of shape (window, 2), along each axis of ranges."""
        by_column = {}
        for axis, boxes in zip(family.axes, family.boxes[windows].swapaxes(0, 1), strict=True):
            if not axis.names:
                ordered = self.ordered[axis.column]
                starts = np.concatenate([[0], ordered.searchsorted(axis.edges), [len(ordered)]])
                first, past = starts[boxes].T
                ends = extents(ordered, first, past, self.open_ends[axis.column])
                by_column[axis.column] = np.column_stack(ends)
        return by_column

    def names(self, family: Family) -> list[str]:
        """Return each of a family's windows in words, without the columns' names."""
        ranges, columns = self.extents(family), []
        for axis, boxes in zip(family.axes, family.boxes.swapaxes(0, 1), strict=True):
            if axis.names:
                columns.append([axis.names[first] for first, _ in boxes])
            else:
                ends = self.open_ends[axis.column]
                columns.append(
                    [span(low, high, ends) for low, high in ranges[axis.column].tolist()]
                )
        return list(map(" × ".join, zip(*columns, strict=True)))

    @cached_property
    def places(self) -> list[tuple[str, str]]:
        """For each window, its column or pair of columns, and its name."""
        return [(family.title, name) for family in self.families for name in self.names(family)]

    def family_of(self, windows: list[int]) -> tuple[Family, list[int]]:
        """Return the family of these windows, and their positions in it."""
        family, part = next((f, part) for f, part in self.spans() if windows[0] < part.stop)
        return family, [window - part.start for window in windows]

    def where(self, windows: list[int]) -> Where:
        """Return the place of a window, or of neighbouring ones of one family together."""
        family, positions = self.family_of(windows)
        ranges, where = self.extents(family, positions), Where()
        for axis, boxes in zip(family.axes, family.boxes[positions].swapaxes(0, 1), strict=True):
            if axis.names:
                ends = dict.fromkeys(axis.names[cell] for cell in (boxes.min(), boxes.max() - 1))
                where[axis.column or family.title] = " to ".join(ends)
            else:
                where[axis.column] = ranges[axis.column].min(), ranges[axis.column].max()
        return where

    def holds(self, windows: list[int], rows: Case) -> Array:
        """Return, for each of these rows, 1 if it is in any of these windows of one family."""
        family, positions = self.family_of(windows)
        return family.holds(family.cells(rows), positions)

    def share_in(self, windows: list[int]) -> float:
        """Return the share of the people who are in any of these windows of one family."""
        family, positions = self.family_of(windows)
        inside = family.membership[:, positions].max(axis=1)
        return float(family.in_cells(self.case)[0] @ inside / len(self))
