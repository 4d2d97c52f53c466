"""The roles of a case that are more than a column of numbers."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from fairaudit.contract.privacy import FEWEST_PEOPLE, extents, open_ends
from fairaudit.contract.sample import Array, ascending, cell_of, quantile_edges
from fairaudit.contract.wording import span

UNKNOWN = -1
UNKNOWN_NAME = "(unknown)"

# "I do not have a disability" and "not self-employed" are answers.
_TELL = r"(say|answer|respond|disclose|state|specify|provide|report|(self.?)?identify)"
_TOLD = (
    r"(known|given|stated|provided|disclosed|specified|reported|answered|(self.?)?identified"
    r"|available|applicable|recorded|collected|asked)"
)
NO_ANSWER = "(?i)" + "|".join(
    (
        rf"(.* )?(declined?|declines|refused?|refuses)(( to)? {_TELL}.*)?",
        r"(.* )?(prefer(s|red)?|rather|cho(o)?se|choose?s) not\b.*",
        rf"(.* )?(not|don.t) ((wish|want|care) to {_TELL}.*|(to )?{_TELL}|know)",
        rf"(.*\W)?(not |un){_TOLD}(\W.*)?",
        r"no (answer|response|data|information)|withheld|missing|n/a|-\d+|9{2,}",
    )
)


def is_answer(name: str) -> bool:
    """False for a category of people who gave none. Such a one is never a comparator."""
    return not re.fullmatch(NO_ANSWER, name.replace("_", " "))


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
        pairs = zip(*extents(ordered, ends[:-1], ends[1:]), strict=True)
        names = tuple(span(low, high, open_ends(ordered)) for low, high in pairs)
        return cls(np.where(known, cell_of(values, edges), UNKNOWN), names)

    @classmethod
    def cut(cls, values: Array, points: Sequence[float]) -> Categorical:
        """Numbers cut at rising points. A value on a point belongs above it."""
        spelt = [span(point, point) for point in points]
        middle = (f"{low} to under {high}" for low, high in pairwise(spelt))
        names = (f"under {spelt[0]}", *middle, f"{spelt[-1]} and over")
        return cls(np.where(np.isnan(values), UNKNOWN, cell_of(values, np.array(points))), names)

    @property
    def counts(self) -> Array:
        return np.bincount(self.codes + 1, minlength=len(self.names) + 1)[1:]

    def with_unknown(self) -> Categorical:
        """Rows of unknown category as a category of their own."""
        if (self.codes >= 0).all():
            return self
        names = tuple(dict.fromkeys([*self.names, UNKNOWN_NAME]))
        return Categorical(np.where(self.codes < 0, names.index(UNKNOWN_NAME), self.codes), names)

    def answered(self) -> Categorical:
        """With those who gave no answer among the unknown."""
        return self.recoded(tuple(filter(is_answer, self.names)))

    def pools(self) -> dict[str, str]:
        """Each category's name once the tiny ones are pooled, with the next smallest if need be.

        Hiding a tiny category would not do, since it is everyone less all the others.
        """
        counts = self.counts
        order = [at for at in np.argsort(counts, kind="stable") if counts[at]]
        tiny = sum(counts[at] < FEWEST_PEOPLE for at in order)
        pool = order[: tiny + (0 < counts[order[:tiny]].sum() < FEWEST_PEOPLE)][::-1]
        names = [self.names[at] for at in pool]
        if len(names) > 3:
            names = [*names[: len(pool) - tiny], f"{tiny} small categories"]
        present = (at for at in range(len(counts)) if counts[at])
        return {
            self.names[at]: " or ".join(names) if at in pool else self.names[at] for at in present
        }

    def pooled(self) -> Categorical:
        pools = self.pools()
        named = Categorical(self.codes, tuple(pools.get(name, "") for name in self.names))
        return named.recoded(tuple(dict.fromkeys(pools.values())))

    def members(self) -> list[Array]:
        """The positions of each category's rows, in ascending order."""
        order = np.argsort(
            self.codes.astype(np.int16 if len(self.names) < 2**15 else int), kind="stable"
        )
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
    round: Array | None = None  # of planned labelling, from 1 up

    @classmethod
    def of(cls, fair: ArrayLike) -> Labels:
        """From one value per row, NaN where there is no label."""
        values = np.asarray(fair, dtype=float)
        rows = np.flatnonzero(np.isfinite(values))
        return cls(rows, values[rows])
