"""Which values each person is given, within a budget of rows for the model to score."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairaudit.contract import Array, Case, Categorical
from fairaudit.contract.privacy import FEWEST_PEOPLE, FEWEST_SHOWN
from fairaudit_plugins.analyses.paired.dependence import codes_of, is_discrete
from fairaudit_plugins.analyses.paired.stand_ins import Search
from fairaudit_plugins.analyses.paired.swaps import Swap

FEWEST_RANGES, MOST_RANGES = 10, 100  # An attribute is tried at so many values.
MOST_DRAWS = 50  # A person is given at most so many signals of one category.
AMPLE_PEOPLE = 500  # A budget goes to more values only once it allows for so many people.
FEWEST_OF_CATEGORY = 30  # A sample seeks to hold so many of each category.
NEIGHBOURS = 5  # The donor is the most typical of so many rows around a median.
SIGNAL_RANGES = 4  # An attribute that has signals and no cuts is compared in quarters.


@dataclass(frozen=True)
class Cells:
    """The values that everyone is given, one for each cell of a column.

    A cell lies in one of the `categories`, and for an attribute in one of its fine `ranges` too.
    """

    donors: Array
    weights: Array  # The weight of the people whose own value is in each cell.
    categories: Categorical
    ranges: Categorical | None = None

    @property
    def calls(self) -> int:
        """How many rows the model scores for one person."""
        return len(self.donors)


@dataclass(frozen=True)
class Pools:
    """The signals that people may be given, by category.

    `frequency` has the shape (stratum, category, signal). A stratum is the other groups that the
    signals reveal, so that a woman is given women's names when her race is changed.
    """

    names: tuple[str, ...]
    stratum: Array
    frequency: Array
    donors: Array  # A row that has each signal, of the shape (category, signal).
    draws: int

    @property
    def calls(self) -> int:
        """The most rows that the model scores for one person."""
        return int(np.minimum((self.frequency > 0).sum(axis=2).max(axis=0), self.draws).sum())

    def drawn(self, category: int, people: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return each person's signals and their shares, of the shape (person, draw).

        A person gets all of a small pool, and a systematic sample of a large one.
        """
        signals = np.zeros((len(people), self.draws), dtype=int)
        shares = np.zeros(signals.shape)
        for stratum, frequency in enumerate(self.frequency[:, category]):
            rows, pool = np.flatnonzero(self.stratum[people] == stratum), np.flatnonzero(frequency)
            chances = frequency[pool] / frequency.sum()
            if len(pool) <= self.draws:
                signals[rows, : len(pool)], shares[rows, : len(pool)] = pool, chances
                continue
            starts = (rng.permutation(len(rows)) + rng.random()) / max(len(rows), 1)
            points = (starts[:, None] + np.arange(self.draws)) / self.draws
            signals[rows] = pool[np.searchsorted(chances.cumsum()[:-1], points)]
            shares[rows] = 1 / self.draws
        return signals, shares


def _typical(inputs: pd.DataFrame, rows: Array) -> int:
    """Return a row with the commonest spelling of these inputs."""
    rows = rows[:: len(rows) // 1000 + 1]
    if not len(inputs.columns):
        return int(rows[0])
    codes = codes_of(inputs.iloc[rows].astype(str).fillna("").sum(axis=1))
    return int(rows[np.argmax(codes == np.bincount(codes).argmax())])


def _category_cells(case: Case, inputs: pd.DataFrame, column: str) -> Cells:
    if column in case.chances:  # The surest member of each category stands for it.
        names, chances = _membership(case, column)
        categories = Categorical(np.arange(len(names)), names)
        return Cells(chances.argmax(axis=0), case.weight @ chances, categories)
    group = case.groups[column].with_unknown()
    filled, members = np.flatnonzero(group.counts), group.members()
    donors = np.array([_typical(inputs, members[code]) for code in filled])
    return Cells(donors, group.counts[filled], Categorical(filled, group.names))


def _attribute_cells(case: Case, inputs: pd.DataFrame, column: str, count: int) -> Cells:
    """Each cell is stood for by its median value. Blanks are a cell, if five people have one."""
    values = case.attribute(column)
    ranges = Categorical.ranges(values, count, tails=True)
    blank = np.isnan(values)
    cuts = (
        case.categories[column]
        if column in case.cuts
        else Categorical(np.where(blank, -1, 0), ("",))
    )
    _, first, cell = np.unique(
        (cuts.codes + 1) * (len(ranges.names) + 1) + ranges.codes,
        return_index=True,
        return_inverse=True,
    )
    donors, weights = first.copy(), np.bincount(cell, case.weight)
    for index, rows in enumerate(Categorical(cell, ("",) * len(first)).members()):
        if not blank[rows[0]]:
            by_value = rows[np.argsort(values[rows], kind="stable")]
            from_middle = np.abs(np.arange(len(rows)) - len(rows) // 2)
            rows = by_value[np.argsort(from_middle, kind="stable")]
            donors[index] = _typical(inputs, rows[:NEIGHBOURS])
    tried = ~blank[donors] | (blank.sum() >= FEWEST_PEOPLE)
    donors, weights = donors[tried], np.maximum(weights[tried], 1e-12)
    return Cells(
        donors,
        weights,
        Categorical(cuts.codes[donors], cuts.names).with_unknown(),
        Categorical(ranges.codes[donors], ranges.names),
    )


def _membership(case: Case, column: str) -> tuple[tuple[str, ...], Array]:
    """Return the categories, and each row's chance of being in each."""
    if column in case.chances:
        chances = case.chances[column]
        return tuple(chances), np.nan_to_num(np.column_stack(list(chances.values())))
    group = case.categories.get(column) or case.slices(column, SIGNAL_RANGES)
    group = group.with_unknown()
    return group.names, group.codes[:, None] == np.arange(len(group.names))


def _pools(case: Case, swap: Swap, calls: int) -> Pools:
    assert swap.signal is not None
    has_signal, signal = swap.signal >= 0, np.maximum(swap.signal, 0)
    searches = (Search(case, name) for name in case.groups if name != swap.column)
    others = [
        case.groups[search.column].codes
        for search in searches
        if search.is_revealed_by(signal[search.rows])
    ]
    stratum = np.unique([0 * signal, *others], axis=1, return_inverse=True)[1].ravel()
    names, membership = _membership(case, swap.column)
    filled = np.flatnonzero((case.weight * has_signal) @ membership)
    frequency = np.zeros((stratum.max() + 1, len(filled), signal.max() + 1))
    donors = np.zeros(frequency.shape[1:], dtype=int)
    for index, category in enumerate(filled):
        weight = case.weight * has_signal * membership[:, category]
        np.add.at(frequency[:, index], (stratum, signal), weight)
        surest_last = np.argsort(has_signal * membership[:, category], kind="stable")
        donors[index, signal[surest_last]] = surest_last
    empty = ~frequency.any(axis=2, keepdims=True)
    frequency = np.where(empty, frequency.sum(axis=0), frequency)
    largest = (frequency > 0).sum(axis=2).max(initial=1)
    draws = int(np.clip(calls // max(len(filled), 1), 1, min(largest, MOST_DRAWS)))
    return Pools(tuple(names[index] for index in filled), stratum, frequency, donors, draws)


def design_of(case: Case, inputs: pd.DataFrame, swap: Swap, budget: int) -> Cells | Pools:
    """Choose as many values as the budget allows for an ample number of people."""
    calls = budget // min(len(case), AMPLE_PEOPLE)
    if swap.signals:
        return _pools(case, swap, calls)
    if swap.column not in case.attribute_names:
        return _category_cells(case, inputs[swap.moved], swap.column)
    most = min(MOST_RANGES, np.isfinite(case.attribute(swap.column)).sum() // FEWEST_SHOWN)
    count = max(min(max(calls - 2, FEWEST_RANGES), most), 2)  # Each tail adds a range.
    flags = [name for name in swap.moved if is_discrete(codes_of(inputs[name]))]
    return _attribute_cells(case, inputs[flags], swap.column, count)


def sampled(case: Case, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return `count` people and their weights, with small categories drawn more often.

    This is priority sampling (Duffield, Lund and Thorup, 2007), whose weights are unbiased.
    """
    by_score = np.argsort(case.score, kind="stable")  # The draws then ignore the rows' order.
    if count >= len(case):
        return by_score, case.weight[by_score]
    wanted = np.full(len(case), count / len(case))
    for group in (group.with_unknown() for group in case.categories.values()):
        fewest = min(FEWEST_OF_CATEGORY, count / (2 * len(group.names)))
        wanted = np.maximum(wanted, fewest / group.counts[group.codes])
    priority = wanted[by_score] / (1 - rng.random(len(case)))
    order = np.argsort(-priority)
    people = by_score[np.sort(order[:count])]
    return people, case.weight[people] / np.minimum(wanted[people] / priority[order[count]], 1)
