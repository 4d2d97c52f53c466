"""The rows that stand for everyone, placed in their windows once for all the evidence."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fairaudit.contract import Array, Case, is_wild
from fairaudit.evidence.summary import Where
from fairaudit.evidence.windows import Family, band_family, group_family, sliding_families


@dataclass(frozen=True)
class Population:
    """`fixed` are windows that were chosen elsewhere: along attributes, or of every kind."""

    case: Case
    fixed: list[Family] | None = None

    def with_score(self, score: Array) -> Population:
        """The same people with another score, without placing them again."""
        other = replace(self, case=self.case.with_score(score))
        vars(other).update({name: getattr(self, name) for name in ("families", "cells", "ordered")})
        return other

    @cached_property
    def ordered(self) -> dict[str, Array]:
        columns = zip(self.case.attribute_names, self.case.attributes.T, strict=True)
        return {name: np.sort(values) for name, values in columns}

    @cached_property
    def tame(self) -> Array | slice:
        """The rows without an absurd score, which would swamp any mean or distance."""
        wild = is_wild(self.case.score)
        return ~wild if wild.any() else slice(None)

    @cached_property
    def families(self) -> list[Family]:
        case, breakdown = self.case, self.case.breakdown
        if self.fixed and any(f.kind not in ("attribute", "pair") for f in self.fixed):
            return self.fixed
        groups = [group_family(name, group) for name, group in case.groups.items() if group.names]
        tables = breakdown.partitions if breakdown and breakdown.people is None else ()
        return (
            (self.fixed or sliding_families(case, self.ordered))
            + groups
            + list(map(band_family, tables))
        )

    @cached_property
    def cells(self) -> list[Array]:
        return [family.cells(self.case).astype(np.int16) for family in self.families]

    def sums(self, values: Array | None = None) -> Array:
        """Each window's total of one value per row, over all families in order."""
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

    @property
    def shares(self) -> Array:
        return np.asarray(self.weights / self.case.weight.sum())

    def spans(self) -> list[tuple[Family, slice]]:
        """Each family, and where its windows lie in an array over all windows."""
        ends = np.cumsum([len(family.names) for family in self.families], dtype=int)
        pairs = zip(self.families, ends, strict=True)
        return [(family, slice(end - len(family.names), end)) for family, end in pairs]

    def titled(self) -> dict[str, Array]:
        """The windows along each attribute, pair or group, which may be of two families."""
        found: dict[str, list[int]] = {}
        for family, span in self.spans():
            found.setdefault(family.title, []).extend(range(span.start, span.stop))
        return {title: np.array(windows) for title, windows in found.items()}

    def means(self, values: Array) -> Array:
        """The weighted mean in each window of one value per row."""
        weight, total = self.case.weight, self.weights
        if not isinstance(self.tame, slice):
            weight = weight * self.tame
            total = self.sums(weight)
        return np.asarray(self.sums(weight * values) / np.where(total, total, np.nan))

    def extents(self, family: Family) -> Array:
        """Shape (window, axis, 2): the lowest and highest value in each sliding window."""
        extents = np.empty(family.boxes.shape)
        for axis, (name, edges) in enumerate(zip(family.columns, family.edges, strict=True)):
            ordered = self.ordered[name]
            starts = np.concatenate([[0], np.searchsorted(ordered, edges), [len(ordered)]])
            at = starts[family.boxes[:, axis]] - np.array([0, 1])
            extents[:, axis] = ordered[np.clip(at, 0, len(ordered) - 1)]
        return extents

    def family_of(self, window: int) -> tuple[Family, int]:
        return next((f, window - span.start) for f, span in self.spans() if window < span.stop)

    def where(self, windows: list[int]) -> Where:
        """The place of a window, or of neighbouring ones of one family together."""
        family, first = self.family_of(windows[0])
        own = [first + window - windows[0] for window in windows]
        if not family.slides:
            ends = dict.fromkeys(family.names[at] for at in (min(own), max(own)))
            return {family.title: " to ".join(ends)}
        extents = self.extents(family)[own]
        ranges = zip(extents[..., 0].min(axis=0), extents[..., 1].max(axis=0), strict=True)
        return dict(zip(family.columns, ranges, strict=True))

    def share_of(self, windows: list[int]) -> float:
        """Of the rows, in any of these windows of one family."""
        family, first = self.family_of(windows[0])
        own = [first + window - windows[0] for window in windows]
        cells = next(c for f, c in zip(self.families, self.cells, strict=True) if f is family)
        return float(family.membership[:, own].max(axis=1)[cells].mean())
