"""The inputs that carry a declared column, and that its swap leaves as they were."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairaudit.contract import Array, Case
from fairaudit_plugins.analyses.paired.dependence import (
    LEAST_RESTATED,
    codes_of,
    explained,
    indicators,
    is_discrete,
    is_mostly_tied,
    ranks,
    shuffled,
)
from fairaudit_plugins.analyses.paired.swaps import Swap
from fairaudit_plugins.analyses.paired.texts import WORD, is_text, spelt

# A stand-in explains this share of the variance of a category, or of an attribute's ranks. The
# second is higher, since ordinary inputs such as experience follow age closely.
LEAST_OF_CATEGORY, LEAST_OF_ATTRIBUTE = 0.8, 0.98
LEAST_ZERO = 0.1  # Experience is zero for the very youngest, and is no product for that.
MOST_RATIOS = 25  # So many numeric inputs are divided by each other.
MOST_WORDS, FEWEST_WRITERS = 200, 20  # A rarer word is not tried, and may be somebody's own.


class StandIn(NamedTuple):
    """An input that gives a column away. One that `mixes` it with another makes rows impossible."""

    name: str
    mixes: bool = False
    word: str = ""


def _cues(texts: pd.Series) -> Iterator[tuple[str, Array]]:
    """Yield whether each common word is present, and the number that follows a word."""
    words = [WORD.findall(spelt(text).lower()) for text in texts]
    numbers = defaultdict[str, Array](lambda: np.zeros(len(words)))
    for row, text in enumerate(words):
        for word, following in pairwise(text):
            if following.isdecimal():
                numbers[word][row] = float(following)
    present = list(map(set, words))
    counts = Counter(word for text in present for word in sorted(text))
    for word, count in counts.most_common(MOST_WORDS):
        if count >= FEWEST_WRITERS:
            yield word, np.array([word in text for text in present], dtype=int)
            if word in numbers:
                yield word, numbers[word]


@dataclass(frozen=True)
class Search:
    """The search for one column's stand-ins, among the rows that have a value of it."""

    case: Case
    column: str

    def _codes(self, column: str) -> Array:
        if column in self.case.groups:
            return self.case.groups[column].codes.astype(int)
        values = self.case.attribute(column)
        return np.where(np.isnan(values), -1, codes_of(pd.Series(values)))

    @cached_property
    def rows(self) -> Array:
        return shuffled(np.flatnonzero(self._codes(self.column) >= 0))

    @cached_property
    def codes(self) -> Array:
        return np.asarray(self._codes(self.column)[self.rows])

    @cached_property
    def _target(self) -> Array:
        return (indicators if self.column in self.case.groups else ranks)(self.codes)

    def is_revealed_by(self, codes: Array) -> bool:
        """Tell whether these values, one for each of `rows`, nearly fix the column."""
        least = LEAST_OF_CATEGORY if self.column in self.case.groups else LEAST_OF_ATTRIBUTE
        return explained(self._target, codes, best_column=True) >= least

    @cached_property
    def _pairs(self) -> list[tuple[Array, Array]]:
        """Each other declared column's codes, alone and crossed with this one's."""
        groups, pairs = self.case.groups, []
        for name in (*groups, *self.case.attribute_names):
            if name != self.column and (name in groups or self.column in groups):
                other = self._codes(name)[self.rows] + 1
                major, minor = (other, self.codes) if name in groups else (self.codes, other)
                pairs.append((other, major * (minor.max() + 1) + minor))
        return pairs

    def _is_zero_for_some(self, column: pd.Series) -> bool:
        """Tell whether it is zero for a good part of the people, whom the column picks out."""
        is_zero = np.asarray(column.isin([0]))
        return bool(
            is_zero.mean() >= LEAST_ZERO
            and explained(indicators(is_zero), self.codes) >= LEAST_RESTATED
        )

    def _is_mixture(self, column: pd.Series) -> bool:
        """Tell whether it is a flag of this column and another, or a product with a category."""
        codes = codes_of(column)
        if not is_discrete(codes):
            return self.column in self.case.groups and self._is_zero_for_some(column)
        flags = indicators(codes)
        return any(
            explained(flags, other) < LEAST_RESTATED <= explained(flags, crossed)
            for other, crossed in self._pairs
        )

    def _is_ratio(self, name: str, numbers: pd.DataFrame) -> bool:
        """Tell whether it is another input times or over the column, as income per year of age is.

        Of two such inputs, the one that correlates more with the column is the derived one.
        """

        def strength(values: pd.Series) -> float:
            return float(
                np.abs(np.corrcoef(ranks(values.fillna(0)).T, self._target.T)[0, 1:]).max()
            )

        return any(
            self.is_revealed_by(codes_of(numbers[name] / base))
            and strength(numbers[name]) > strength(base)
            for other, base in numbers.items()
            if other != name
        )

    def stand_ins(
        self, inputs: pd.DataFrame, swap: Swap, spared: Sequence[str]
    ) -> Iterator[StandIn]:
        """Yield the inputs that still carry the column after the swap, but for the `spared`."""
        if len(np.unique(self.codes)) < 2:
            return
        donor = self.rows[0] if swap.signal is None else swap.signal.argmax()
        rows = swap.rows(inputs, self.rows, np.full(len(self.rows), donor))
        rows = rows.drop(columns=[*swap.moved, *spared], errors="ignore")
        amounts = [n for n, c in rows.items() if _is_number(c) and not is_discrete(codes_of(c))]
        numbers = rows[amounts[:MOST_RATIOS]].astype(float)
        for name, column in rows.items():
            if self._is_mixture(column):
                yield StandIn(name, mixes=True)
            elif self.is_revealed_by(codes_of(column)) or self._is_zero_for_some(column):
                yield StandIn(name)
            elif name in numbers and self._is_ratio(name, numbers):
                yield StandIn(name, mixes=True)
            elif is_text(column) and not is_mostly_tied(codes_of(column)):
                words = (word for word, values in _cues(column) if self.is_revealed_by(values))
                if word := next(words, ""):
                    yield StandIn(name, word=word)


def _is_number(column: pd.Series) -> bool:
    return bool(pd.api.types.is_numeric_dtype(column))
