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


def _cell_codes(marked: Array, cells: pd.DataFrame) -> Array:
    """Return each row's cell, by the columns in which the `marked` rows name what others do."""
    shared = [
        position for position, column in cells.items() if column[marked].isin(column[~marked]).all()
    ]
    return cells.groupby(shared).ngroup().to_numpy() if shared else np.zeros(len(cells), dtype=int)


def _sums_all(counts: Array, marked: Array, cells: pd.DataFrame, named: bool) -> bool:
    """Return whether the `marked` rows count what the other rows do, in each cell that they name.

    One that is `named` as a total may count more, since small cells are often withheld.
    """
    cell = _cell_codes(marked, cells)
    marked_sums, other_sums = (
        np.bincount(cell, np.nan_to_num(counts) * side) for side in (marked, ~marked)
    )
    filled = marked_sums > 0
    if named:
        return bool(filled.any() and (marked_sums >= other_sums)[filled].all())
    return bool(
        (marked_sums == other_sums)[filled].all()
        and marked_sums.sum() > LEAST_SPAN * other_sums.sum()
    )


def _sums_some(
    counts: Array, column: pd.Series, name: str, others: list[str], cells: pd.DataFrame
) -> bool:
    """Return whether a category counts what some of the `others` do together, in every cell."""
    cell = _cell_codes((column == name).to_numpy(), cells)
    target, *parts = (np.bincount(cell, counts * (column == value)) for value in (name, *others))
    subset_sums = np.zeros((1, len(target)))
    for part in parts:
        extended = subset_sums + part
        subset_sums = np.vstack([subset_sums, extended[(extended <= target).all(axis=1)]])
    return bool(target.any() and (subset_sums == target).all(axis=1).any())


def _first_margin(
    column: pd.Series, cells: pd.DataFrame, counts: Array, settled: bool
) -> tuple[str, bool] | None:
    """Return the first category that sums up others, and whether it sums up all of them.

    A column is `settled` once its total is found, which shows that the rest count nobody twice.
    """
    sizes = pd.Series(counts).groupby(column.to_numpy()).sum()
    largest = [str(name) for name in sizes.nlargest(MOST_TRIED).index]
    totals = [name for name in largest if re.fullmatch(CAPTION, name)]
    # Two categories may well be equally large, and a number is no caption.
    words = [name for name in largest if len(sizes) > 2 and not re.fullmatch(numbers.PLAIN, name)]
    for name in largest:
        possible = len(sizes) > 1 if name in totals else name in words and not settled
        if possible and _sums_all(counts, (column == name).to_numpy(), cells, name in totals):
            return name, True
    # A total that the others exceed shows that there is a subtotal, whatever that is called.
    parts = [name for name in words if re.search(PART_CAPTION, name) and name not in totals]
    for name in [*parts, *(name for name in words if totals and name not in totals)]:
        others = [
            other
            for other in largest
            if other != name and (name in parts or sizes[other] < sizes[name])
        ]
        if _sums_some(counts, column, name, others, cells):
            return name, False
    return (largest[0], False) if len(sizes) > 2 and largest[0] in totals else None


def margin_rows(table: InputTable, count: str, names: Sequence[str]) -> tuple[Array, list[str]]:
    """Return True for the rows that are margins, and their categories in words.

    Every column is searched, since a margin along an unused one doubles the counts too.
    """
    counts, count_position = np.nan_to_num(table.numbers(count)), table.position(count)
    texts = table.frame.astype("str").fillna("").set_axis(range(len(table.headers)), axis=1)
    texts = texts.drop(columns=count_position).apply(lambda column: column.str.strip())
    used = sorted(
        {position for name in names for position in table.positions(name)} - {count_position}
    )
    remaining, settled, captions = np.ones(len(table), dtype=bool), set[int](), list[str]()
    while True:
        for position in map(int, texts.columns):
            cells = texts[remaining][[other for other in used if other != position]]
            if margin := _first_margin(
                texts[position][remaining], cells, counts[remaining], position in settled
            ):
                break
        else:
            return ~remaining, captions
        name, is_total = margin
        remaining &= (texts[position] != name).to_numpy()
        if is_total:
            settled.add(position)
        captions.append(f"{table.headers[position]} {name!r}")
