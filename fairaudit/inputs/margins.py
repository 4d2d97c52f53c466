"""The margins of a table of counts: a category whose people are those of all the others."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairaudit.contract import Array
from fairaudit.inputs import numbers
from fairaudit.inputs.table import InputTable

CAPTION = r"(?i)(grand |sub.?)?totals?|all|overall|sum"
PART_CAPTION = r"(?i)\b(sub.?)?totals?\b|^all\b"  # as in "Total minority"
LEAST_SPAN = 1 / 3  # of the others, whom a margin must count: a cell or two may match by chance
MOST_TRIED = 10  # categories of a column, the largest


def _cell(marked: Array, cells: pd.DataFrame) -> Array:
    """Each row's cell, by the columns in which the `marked` rows name what other rows do."""
    shared = [at for at, column in cells.items() if column[marked].isin(column[~marked]).all()]
    return cells.groupby(shared).ngroup().to_numpy() if shared else np.zeros(len(cells), dtype=int)


def _sums_up(counts: Array, marked: Array, cells: pd.DataFrame, named: bool) -> bool:
    """Whether the `marked` rows count what the other rows do, in each cell that they name.

    One that is `named` as a total may count more, since small cells are often withheld.
    """
    cell = _cell(marked, cells)
    ours, theirs = (np.bincount(cell, np.nan_to_num(counts) * side) for side in (marked, ~marked))
    filled = ours > 0
    if named:
        return bool(filled.any() and (ours >= theirs)[filled].all())
    return bool((ours == theirs)[filled].all() and ours.sum() > LEAST_SPAN * theirs.sum())


def _sums_some(
    counts: Array, column: pd.Series, name: str, others: list[str], cells: pd.DataFrame
) -> bool:
    """Whether a category counts what some of the `others` do together, in every cell."""
    cell = _cell((column == name).to_numpy(), cells)
    ours, *theirs = (np.bincount(cell, counts * (column == one)) for one in (name, *others))
    sums = np.zeros((1, len(ours)))
    for one in theirs:
        sums = np.vstack([sums, (sums + one)[(sums + one <= ours).all(axis=1)]])
    return bool(ours.any() and (sums == ours).all(axis=1).any())


def _margin(
    column: pd.Series, cells: pd.DataFrame, counts: Array, settled: bool
) -> tuple[str, bool] | None:
    """The first category that sums up others, and whether it sums up all of them.

    A column is `settled` once its total is found, which shows that the rest count nobody twice.
    """
    sizes = pd.Series(counts).groupby(column.to_numpy()).sum()
    largest = [str(name) for name in sizes.nlargest(MOST_TRIED).index]
    totals = [name for name in largest if re.fullmatch(CAPTION, name)]
    # Two categories may well be equally large, and a number is no caption.
    words = [name for name in largest if len(sizes) > 2 and not re.fullmatch(numbers.PLAIN, name)]
    for name in largest:
        possible = len(sizes) > 1 if name in totals else name in words and not settled
        if possible and _sums_up(counts, (column == name).to_numpy(), cells, name in totals):
            return name, True
    # A total that the others exceed shows that there is a subtotal, whatever that is called.
    parts = [name for name in words if re.search(PART_CAPTION, name) and name not in totals]
    for name in [*parts, *(name for name in words if totals and name not in totals)]:
        others = [
            one for one in largest if one != name and (name in parts or sizes[one] < sizes[name])
        ]
        if _sums_some(counts, column, name, others, cells):
            return name, False
    return (largest[0], False) if len(sizes) > 2 and largest[0] in totals else None


def margin_rows(table: InputTable, count: str, names: Sequence[str]) -> tuple[Array, list[str]]:
    """True for the margins along any column, since one that is unused doubles the counts too.

    With them come their categories, in words.
    """
    counts, counted = np.nan_to_num(table.numbers(count)), table.position(count)
    texts = table.frame.astype("str").fillna("").set_axis(range(len(table.headers)), axis=1)
    texts = texts.drop(columns=counted).apply(lambda column: column.str.strip())
    used = sorted({at for name in names for at in table.positions(name)} - {counted})
    kept, settled, captions = np.ones(len(table), dtype=bool), set[int](), list[str]()
    while True:
        for at in map(int, texts.columns):
            cells = texts[kept][[other for other in used if other != at]]
            if found := _margin(texts[at][kept], cells, counts[kept], at in settled):
                break
        else:
            return ~kept, captions
        name, whole = found
        kept &= (texts[at] != name).to_numpy()
        settled |= {at} if whole else set()
        captions.append(f"{table.headers[at]} {name!r}")
