"""The margins of a table of counts: a category whose people are those of all the others."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairaudit.contract import Array
from fairaudit.inputs import numbers
from fairaudit.inputs.table import InputTable

CAPTION = r"(?i)(grand |sub.?)?totals?|all|overall|sum"
LEAST_SPAN = 1 / 3  # of the others, whom a margin must count: a cell or two may match by chance
MOST_TRIED = 10  # categories of a column, the largest


def _sums_up(counts: Array, marked: Array, cells: pd.DataFrame, named: bool) -> bool:
    """Whether the `marked` rows count what the other rows do, in each cell that they name.

    One that is `named` as a total may count more, since small cells are often withheld.
    """
    shared = [at for at, column in cells.items() if column[marked].isin(column[~marked]).all()]
    cell = cells.groupby(shared).ngroup().to_numpy() if shared else np.zeros(len(cells), dtype=int)
    ours, theirs = (np.bincount(cell, np.nan_to_num(counts) * side) for side in (marked, ~marked))
    filled = ours > 0
    if named:
        return bool(filled.any() and (ours >= theirs)[filled].all())
    return bool((ours == theirs)[filled].all() and ours.sum() > LEAST_SPAN * theirs.sum())


def _margin(texts: pd.DataFrame, used: list[int], counts: Array) -> Array:
    """The rows of the first category that sums up the others of its column."""
    for at, column in texts.items():
        sizes = pd.Series(counts).groupby(column.to_numpy()).sum()
        cells = texts[[other for other in used if other != at]]
        for name in map(str, sizes.nlargest(MOST_TRIED).index):
            marked, named = (column == name).to_numpy(), bool(re.fullmatch(CAPTION, name))
            # Two categories may well be equally large, and a number is no caption.
            possible = len(sizes) > (1 if named else 2) and not re.fullmatch(numbers.PLAIN, name)
            if possible and _sums_up(counts, marked, cells, named):
                return np.asarray(marked)
    return np.zeros(len(texts), dtype=bool)


def margin_rows(table: InputTable, count: str, names: Sequence[str]) -> Array:
    """True for the margins along any column, since one that is unused doubles the counts too."""
    counts, counted = table.numbers(count), table.position(count)
    texts = table.frame.astype("str").fillna("").set_axis(range(len(table.headers)), axis=1)
    texts = texts.drop(columns=counted).apply(lambda column: column.str.strip())
    used = sorted({at for name in names for at in table.positions(name)} - {counted})
    kept = np.arange(len(table))
    while (found := _margin(texts.iloc[kept], used, counts[kept])).any():
        kept = kept[~found]
    return ~np.isin(np.arange(len(table)), kept)
