"""Which labels are kept of too many: a random sample, and all those that a sample could miss.

The latter are what survey statisticians call certainty units. They are the labels of small
categories and strata, and the most extreme ones. Each label then counts by its chance to be kept.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np

from fairaudit.contract import Array
from fairaudit.inputs import limits
from fairaudit.inputs.draw import Draw, scattered, spread
from fairaudit.inputs.settings import ColumnSettings
from fairaudit.inputs.table import InputTable

# These are shares of the sample's size.
FEWEST_SAMPLED = 0.001  # labels that a category must expect, or else it is small
MOST_SMALL = 0.1  # labels of small categories that are kept, in each column
TAIL = 0.01  # labels that are kept at each extreme

Spelling = tuple[str, str]  # a column, and a category as it is spelt
Tail = tuple[Array, Array]  # the highest values from the top down, and the people with each


def sampled_places(labels: int, settings: ColumnSettings) -> Array:
    """Return the sample's places among so many labelled people.

    An even spread is the more exact. But it never takes two neighbours, who may share a stratum.
    """
    return (scattered if settings.strata else spread)(labels, limits.LABELS, settings.seed)


def _sizes(table: InputTable, label: Array, settings: ColumnSettings) -> Array:
    """Return four values per row, which are high where its label or its gap weighs most."""
    weight = table.numbers(settings.weight) if settings.weight else 1
    sizes = weight * np.array([label, table.numbers(settings.score) - label])
    return np.asarray(np.nan_to_num(np.vstack([sizes, -sizes]), copy=False, nan=-np.inf))


def _tail(values: Array, people: Array) -> Tail:
    """Return the highest values, down to the first person who is beyond the `TAIL`."""
    most = int(TAIL * limits.LABELS)
    rows = np.flatnonzero(people)
    rows = rows[np.argpartition(-values[rows], most)[: most + 1]] if len(rows) > most else rows
    rows = rows[np.argsort(-values[rows])]
    rows = rows[: np.searchsorted(people[rows].cumsum(), most, "right") + 1]
    return values[rows], people[rows]


@dataclass(frozen=True)
class LabelProfile:
    """The labelled people with each spelling, and the extremes. Those of a table's parts add up."""

    spellings: Counter[Spelling]
    tails: list[Tail]

    @classmethod
    def of(
        cls, table: InputTable, label: Array, counts: Array | int, settings: ColumnSettings
    ) -> LabelProfile:
        """Describe a table. `label` is each row's, or NaN, and `counts` are its people."""
        people, spellings = counts * np.isfinite(label), Counter[Spelling]()
        for column in filter(None, (*settings.groups, settings.strata)):
            spelt = table.spelt(column)
            for name, size in zip(spelt.names, np.bincount(spelt.codes, people), strict=True):
                spellings[column, name] += int(size)
        return cls(spellings, [_tail(size, people) for size in _sizes(table, label, settings)])

    def __add__(self, other: LabelProfile) -> LabelProfile:
        pairs = zip(self.tails, other.tails, strict=True)
        tails = [_tail(*map(np.append, mine, theirs)) for mine, theirs in pairs]
        return LabelProfile(self.spellings + other.spellings, tails)

    def _small(self, column: str, labels: int) -> frozenset[str]:
        """Return the small categories. If those have too many labels, only the smaller count."""
        sizes = {name: size for (of, name), size in (+self.spellings).items() if of == column}
        ordered = np.sort(list(sizes.values()))
        too_large = ordered[ordered.cumsum() > MOST_SMALL * limits.LABELS]
        bound = too_large.min(initial=np.ceil(FEWEST_SAMPLED * labels))
        return frozenset(name for name, size in sizes.items() if size < bound)

    def certain(self, labels: int) -> Certain:
        """Return what is kept for certain of the table's `labels`."""
        small = {column: self._small(column, labels) for column in {c for c, _ in self.spellings}}
        return Certain(small, np.array([values[-1] for values, _ in self.tails]))


@dataclass(frozen=True)
class Certain:
    """The `small` categories by column, and the `bounds` beyond which a label is extreme."""

    small: dict[str, frozenset[str]]
    bounds: Array

    def rows(self, table: InputTable, label: Array, settings: ColumnSettings) -> Array:
        """Return a mask of the rows whose `label` is kept for certain."""
        certain = (_sizes(table, label, settings) > self.bounds[:, None]).any(axis=0)
        for column, small in self.small.items():
            if small:
                spelt = table.spelt(column)
                certain |= np.array([name in small for name in spelt.names], bool)[spelt.codes]
        return np.asarray(certain & np.isfinite(label))


def kept_rows(
    data: InputTable, label: Array, settings: ColumnSettings, draw: Draw | None
) -> tuple[Array, Array]:
    """Return the rows that keep their `label`, and those of them that do so for certain."""
    if draw:
        return draw.labelled, draw.certain
    rows, profile = np.flatnonzero(np.isfinite(label)), LabelProfile.of(data, label, 1, settings)
    certain = profile.certain(len(rows)).rows(data, label, settings)
    kept = certain.copy()
    kept[rows[sampled_places(len(rows), settings)]] = True
    return kept, certain
