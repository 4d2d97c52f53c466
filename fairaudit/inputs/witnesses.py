"""The rows of a large table that a sample could miss, and that the checks on its columns must see.

They have each column's most extreme numbers, where a code for a missing value would lie, every
spelling of a category, and some ids that recur.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fairaudit.contract import Array
from fairaudit.contract.robust import FEWEST_HEAPED
from fairaudit.inputs.columns import ColumnReader
from fairaudit.inputs.dates import attribute_values
from fairaudit.inputs.payroll import Payroll
from fairaudit.inputs.settings import Settings
from fairaudit.inputs.table import InputTable

EXTREMES = 2 * FEWEST_HEAPED  # rows at each end of a column


@dataclass(frozen=True)
class Witnesses:
    """Some rows of one part of a table.

    `first_rows` has, by column and spelling, the first row with it. `spellings` has its people.
    """

    rows: Array
    first_rows: dict[str, dict[str, int]]
    spellings: dict[str, Counter[str]]

    def needed(self, seen: dict[str, Counter[str]]) -> Array:
        """Return the rows that add to what earlier parts have shown, and count this part's in."""
        rows = [self.rows]
        for column, first_rows in self.first_rows.items():
            earlier = seen.setdefault(column, Counter())
            rows.append(np.array([first_rows[new] for new in first_rows.keys() - earlier], int))
            earlier.update(self.spellings[column])
        return np.unique(np.concatenate(rows))

    @property
    def possible(self) -> Array:
        """Every row that may be needed."""
        return self.needed({})


def _extreme_rows(values: Array) -> Array:
    known = np.flatnonzero(np.isfinite(values))
    if len(known) <= 2 * EXTREMES:
        return known
    order = np.argpartition(values[known], [EXTREMES, -EXTREMES])
    return np.asarray(known[np.append(order[:EXTREMES], order[-EXTREMES:])])


def id_numbers(table: InputTable, column: str) -> Array:
    """Return a number for each row's id, or NaN if it is blank. Two ids very seldom share one."""
    if (cells := table.cells(column)).dtype.kind in "iu":
        return np.asarray(cells.to_numpy(dtype=float, na_value=np.nan))
    keys = table.keys(column).to_numpy(dtype=object)
    hashes = pd.util.hash_array(keys, categorize=False) >> np.uint64(11)  # which a float holds
    return np.where(keys == "", np.nan, hashes.astype(float))


def witnesses_of(
    table: InputTable,
    counts: Array | None,
    settings: Settings,
    extras: Sequence[str],
    recurring: Array,
) -> Witnesses:
    """Find the witnesses of one part, among its rows that hold anybody.

    `recurring` has the `id_numbers` of some ids that the whole table has more than once.
    """
    filled = np.arange(len(table))
    if counts is not None:
        filled = np.flatnonzero(counts)
        table, counts = replace(table, frame=table.frame.iloc[filled]), counts[filled]
    either = [*settings.controls, *settings.features, *filter(table.has, extras)]
    numeric = [*filter(None, [settings.score, settings.weight, settings.challenger])]
    numeric += settings.instruments
    numeric += filter(ColumnReader(table, settings).is_numeric, either)
    numeric += settings.chance_columns
    rows = [_extreme_rows(table.numbers(name)) for name in numeric]
    rows += [_extreme_rows(attribute_values(table, name)) for name in settings.attributes]
    if payroll := Payroll.of(table, settings):  # A slip in the hours shows in the hourly pay.
        for hours in map(table.numbers, payroll.hours):
            worked = np.where(hours > 0, hours, np.nan)
            rows += map(_extreme_rows, (worked, table.numbers(settings.score) / worked))
    if settings.id and len(recurring):
        ids = id_numbers(table, settings.id)
        rows += [np.flatnonzero(ids == number)[:2] for number in recurring]
    first_rows, spellings = {}, {}
    coded = [*settings.groups, settings.strata, *(name for name in either if name not in numeric)]
    for name in filter(None, coded):
        spelt, spellings[name] = table.spelt(name), Counter[str]()
        first = np.empty(len(spelt.names), dtype=int)
        first[spelt.codes[::-1]] = filled[::-1]
        first_rows[name] = dict(zip(spelt.names, first.tolist(), strict=True))
        for spelling, people in zip(spelt.names, np.bincount(spelt.codes, counts), strict=True):
            spellings[name][spelling] += int(people)
    return Witnesses(filled[np.unique(np.concatenate(rows))], first_rows, spellings)
