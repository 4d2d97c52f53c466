"""The roles of a case that are more than a column of numbers."""

from __future__ import annotations

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from fairaudit.contract.ordered import Ordered
from fairaudit.contract.privacy import FEWEST_PEOPLE
from fairaudit.contract.sample import Array, cell_of
from fairaudit.contract.wording import span

UNKNOWN = -1
UNKNOWN_NAME = "(unknown)"
SMALL_CATEGORIES = "small categories"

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
    """Return False for a category of people who gave no answer. It is never a comparator."""
    return not re.fullmatch(NO_ANSWER, name.replace("_", " "))


def pool_members(name: str, categories: Container[str]) -> list[str]:
    """Return the categories in a name that `Categorical.pools` gave, or just the name itself.

    The word that joins a pool may also be part of a category, as in "Hispanic or Latino".
    """
    parts, members = name.split(" or "), []
    while parts:
        lengths = (n for n in range(len(parts), 1, -1) if " or ".join(parts[:n]) in categories)
        longest = next(lengths, 1)
        members.append(" or ".join(parts[:longest]))
        parts = parts[longest:]
    return members


def is_pool(name: str, categories: Container[str]) -> bool:
    """Return whether a name is one that `Categorical.pools` gave to several categories."""
    return name not in categories and (" or " in name or name.endswith(SMALL_CATEGORIES))


def category_order(name: str) -> tuple[float, str]:
    """Return a sort key: numbered categories first, as numbers, and the others by their text."""
    return (float(name) if re.fullmatch(r"[+-]?\d+(\.\d+)?", name) else np.inf), name


@dataclass(frozen=True, eq=False)
class Categorical:
    """A column of categories, as integer codes and their names.

    Attributes:
        codes: Each row's position in `names`, or −1 where its category is unknown.
        names: The categories.
        people: How many people each row stands for, if not one.

    Examples:
        >>> from fairaudit.contract import Categorical
        >>> sex = Categorical.of(["M", "F", None, "M"])
        >>> sex.names, sex.codes.tolist(), sex.counts.tolist()
        (('F', 'M'), [1, 0, -1, 1], [1, 2])
    """

    codes: Array
    names: tuple[str, ...]
    people: Array | None = None

    @classmethod
    def of(cls, values: ArrayLike | Categorical) -> Categorical:
        """Code a column, with its categories in order.

        Args:
            values: One category per row. None and NaN are unknown.
        """
        if isinstance(values, Categorical):
            return values
        import pandas as pd

        codes, distinct = pd.factorize(np.asarray(values, dtype=object))
        names = tuple(map(str, distinct))
        return cls(codes, names).recoded(tuple(sorted(set(names), key=category_order)))

    @classmethod
    def ranges(
        cls, values: Array, count: int, weight: Array | None = None, tails: bool = False
    ) -> Categorical:
        """Cut numbers into ranges of equal weight.

        Args:
            values: One per row, NaN where it is unknown.
            count: How many ranges. There are fewer where values tie.
            weight: Each row's weight. By default they are equal.
            tails: Whether the five lowest and the five highest values get ranges of their own.
        """
        return cls.between(values, *Ordered.of(values, weight=weight).ranges(count, tails))

    @classmethod
    def between(cls, values: Array, edges: Array, names: tuple[str, ...]) -> Categorical:
        """Place numbers in ranges that have been named.

        Args:
            values: One per row, NaN where it is unknown.
            edges: Rising points. A value on a point belongs above it.
            names: One more than the edges.
        """
        return cls(np.where(np.isfinite(values), cell_of(values, edges), UNKNOWN), names)

    @classmethod
    def cut(cls, values: Array, points: Sequence[float]) -> Categorical:
        """Cut numbers at fixed points.

        Args:
            values: One per row, NaN where it is unknown.
            points: Rising points. A value on a point belongs above it.

        Examples:
            >>> from fairaudit.contract import Categorical
            >>> Categorical.cut(np.array([25.0, 40.0, 61.0]), [40]).names
            ('under 40', '40 and over')
        """
        spelt = [span(point, point) for point in points]
        middle = (f"{low} to under {high}" for low, high in pairwise(spelt))
        names = (f"under {spelt[0]}", *middle, f"{spelt[-1]} and over")
        return cls.between(values, np.array(points), names)

    @property
    def counts(self) -> Array:
        """The number of people in each category."""
        return np.bincount(self.codes + 1, self.people, len(self.names) + 1)[1:].astype(int)

    @property
    def unknown(self) -> int:
        """The number of people whose category is unknown."""
        unknown = self.codes < 0
        return int(unknown.sum() if self.people is None else self.people[unknown].sum())

    def with_unknown(self) -> Categorical:
        """Return the column with the rows of unknown category as one more category."""
        if not self.unknown:
            return self
        names = tuple(dict.fromkeys([*self.names, UNKNOWN_NAME]))
        codes = np.where(self.codes < 0, names.index(UNKNOWN_NAME), self.codes)
        return Categorical(codes, names, self.people)

    def answered(self) -> Categorical:
        """Return the column with those who gave no answer among the unknown."""
        return self.recoded(tuple(filter(is_answer, self.names)))

    def pools(self) -> dict[str, str]:
        """Return each category's name once the tiny ones are pooled.

        The next smallest joins the pool if that would still hold under five people. Hiding a tiny
        category would not do, since it is everyone less all the others.
        """
        counts = self.counts
        order = [code for code in np.argsort(counts, kind="stable") if counts[code]]
        tiny = sum(counts[code] < FEWEST_PEOPLE for code in order)
        still_tiny = 0 < counts[order[:tiny]].sum() < FEWEST_PEOPLE
        pool = order[: tiny + 1 if still_tiny else tiny][::-1]
        names = [self.names[code] for code in pool]
        if len(names) > 3:
            names = [*names[: len(pool) - tiny], f"{tiny} {SMALL_CATEGORIES}"]
        present = (code for code in range(len(counts)) if counts[code])
        return {
            self.names[code]: " or ".join(names) if code in pool else self.names[code]
            for code in present
        }

    def pooled(self) -> Categorical:
        """Return the column with its tiny categories merged, as `pools` names them."""
        pools = self.pools()
        named = replace(self, names=tuple(pools.get(name, "") for name in self.names))
        return named.recoded(tuple(dict.fromkeys(pools.values())))

    def members(self) -> list[Array]:
        """Return the positions of each category's rows, in ascending order."""
        narrow = self.codes.astype(np.int16 if len(self.names) < 2**15 else int)  # sorts faster
        order = np.argsort(narrow, kind="stable")
        ends = np.bincount(self.codes + 1, minlength=len(self.names) + 1).cumsum()
        return np.split(order, ends[:-1])[1:]

    def recoded(self, names: tuple[str, ...]) -> Categorical:
        """Return the same rows, coded by another list of categories.

        Args:
            names: The categories. One that is not among them becomes unknown.
        """
        position = {name: code for code, name in enumerate(names)}
        lookup = np.array([*(position.get(name, UNKNOWN) for name in self.names), UNKNOWN])
        return Categorical(lookup[self.codes], names, self.people)


@dataclass(frozen=True, eq=False)
class Labels:
    """A long table with one entry per label. Several raters may label one row of the case.

    Attributes:
        row: The position in the case of each label's row.
        value: The label.
        rater: Who gave it.
        inclusion_probability: The row's chance of being labelled. Only their ratios matter.
        cluster: Its cluster. Labels of one cluster err together.
        round: The round of planned labelling that it came in, from 1 up.

    Examples:
        >>> from fairaudit.contract import Labels
        >>> labels = Labels.of([50, np.nan, 55])
        >>> labels.row.tolist(), labels.value.tolist()
        ([0, 2], [50.0, 55.0])
    """

    row: Array
    value: Array
    rater: Categorical | None = None
    inclusion_probability: Array | None = None
    cluster: Array | None = None
    round: Array | None = None

    @classmethod
    def of(cls, fair: ArrayLike) -> Labels:
        """Return the long table of one column of labels.

        Args:
            fair: One value per row, NaN where there is no label.
        """
        values = np.asarray(fair, dtype=float)
        rows = np.flatnonzero(np.isfinite(values))
        return cls(rows, values[rows])
