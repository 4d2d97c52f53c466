"""The roles of a case that are more than a column of numbers."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fairaudit.contract.sample import Array, ascending, cell_of, quantile_edges
from fairaudit.contract.wording import span

UNKNOWN = -1


def category_order(name: str) -> tuple[float, str]:
    """Numbered categories come first, as numbers, and the others by their text."""
    return (float(name) if re.fullmatch(r"[+-]?\d+(\.\d+)?", name) else np.inf), name


@dataclass(frozen=True, eq=False)
class Categorical:
    """Each row's position in `names`, or −1 where its category is unknown."""

    codes: Array
    names: tuple[str, ...]

    @classmethod
    def of(cls, values: ArrayLike | Categorical) -> Categorical:
        """From one category per row. None and NaN are unknown."""
        if isinstance(values, Categorical):
            return values
        import pandas as pd

        codes, found = pd.factorize(np.asarray(values, dtype=object))
        names = tuple(map(str, found))
        return cls(codes, names).recoded(tuple(sorted(set(names), key=category_order)))

    @classmethod
    def ranges(cls, values: Array, count: int, weight: Array | None = None) -> Categorical:
        """Numbers cut into `count` ranges of equal weight, or fewer where they tie."""
        known = np.isfinite(values)
        ordered = ascending(values[known])
        if weight is not None:
            weight = weight[known][np.argsort(values[known])]
        edges = np.unique(quantile_edges(ordered, count, weight))
        edges = edges[edges > ordered[0]]
        ends = np.concatenate([[0], np.searchsorted(ordered, edges), [len(ordered)]])
        names = tuple(map(span, ordered[ends[:-1]], ordered[ends[1:] - 1]))
        return cls(np.where(known, cell_of(values, edges), UNKNOWN), names)

    def members(self) -> list[Array]:
        """The positions of each category's rows, in ascending order."""
        order = np.argsort(self.codes.astype(np.int16), kind="stable")
        ends = np.bincount(self.codes + 1, minlength=len(self.names) + 1).cumsum()
        return np.split(order, ends[:-1])[1:]

    def recoded(self, names: tuple[str, ...]) -> Categorical:
        """The same rows under other names. A category that is not among them becomes unknown."""
        position = {name: at for at, name in enumerate(names)}
        lookup = np.array([*(position.get(name, UNKNOWN) for name in self.names), UNKNOWN])
        return Categorical(lookup[self.codes], names)


@dataclass(frozen=True, eq=False)
class Labels:
    """A long table with one entry per label. Several raters may label one `row` of the case.

    Only the ratios between inclusion probabilities matter. Labels of one cluster err together.
    """

    row: Array
    value: Array
    rater: Categorical | None = None
    inclusion_probability: Array | None = None
    cluster: Array | None = None

    @classmethod
    def of(cls, fair: ArrayLike) -> Labels:
        """From one value per row, NaN where there is no label."""
        values = np.asarray(fair, dtype=float)
        rows = np.flatnonzero(np.isfinite(values))
        return cls(rows, values[rows])
