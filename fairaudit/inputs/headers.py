"""Finding the header among title rows, and a totals row among the people."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairaudit.contract import Finding
from fairaudit.errors import InputError, counted
from fairaudit.inputs import numbers
from fairaudit.inputs.table import InputTable, normalised

SEARCHED_ROWS = 100
TOTALS_WORDS = (
    r"(?i)(?:(?:grand|sub)[ -]?)?(?:totals?|totaal|totale|sum|summe|gesamt|average|mean|overall)"
    r"(?: ?[:(].*| (?:all|of|for) .*)?|.+ total"
)

Rows = Sequence[Sequence[object]]


def matches(row: Sequence[object], names: Sequence[str]) -> int:
    return len({normalised(cell) for cell in row} & {normalised(name) for name in names})


def header_row(rows: Rows, names: Sequence[str]) -> int:
    """The first row with most of these names; with none, the last row above the numbers.

    Returns −1 if the numbers start at once, with no header.
    """
    counts = [matches(row, names) for row in rows]
    if any(counts):
        return counts.index(max(counts))
    header = -1
    for position, row in enumerate(rows):
        numeric = numbers.looks_numeric(pd.Series(list(row), dtype=object))
        if numeric.any():
            break
        header = position if len(numeric) else header
    return header


def _sums_the_rest(table: InputTable, columns: list[str]) -> bool:
    """Whether every number in the last row is the sum of the column above it."""
    found = 0
    for column in columns:
        try:
            last = numbers.parse(table.cells(column).tail(1), lambda seen: seen[0]).values[0]
            if np.isnan(last):
                continue
            values = table.numbers(column)
        except (numbers.CellError, InputError):
            continue
        above = values[:-1][np.isfinite(values[:-1])]
        if np.count_nonzero(above) < 4 or abs(values[-1]) <= np.abs(above).max():
            return False
        found += bool(np.isclose(values[-1], above.sum(), rtol=1e-3, atol=0))
    return found > 0


def settle_totals(table: InputTable, names: Sequence[str]) -> None:
    """Stop at a row that looks like totals, unless the user said to drop or keep it."""
    if table.reading.totals == "keep" or not len(table):
        return

    def is_word(cells: pd.Series) -> pd.Series:
        return cells.astype("str").str.strip().str.fullmatch(TOTALS_WORDS)

    # In the first column anywhere, as subtotals are; in any column of the last rows.
    suspect = is_word(table.frame.iloc[:, 0]).to_numpy(dtype=bool, copy=True)
    for position in range(1, table.frame.shape[1]):
        cells = table.frame.iloc[:, position]
        tail = is_word(cells.tail(3)).to_numpy(dtype=bool)
        if tail.any() and is_word(cells).sum() == tail.sum():
            suspect[-len(tail) :] |= tail
    columns = [name for name in names if table.has(name)] or table.headers[:1]
    if not suspect.any() and _sums_the_rest(table, columns):
        suspect[-1] = True
    if not suspect.any():
        return
    if table.reading.totals is None:
        raise InputError(
            f"{table.name}, {table.row(int(suspect.argmax()))} looks like a totals row. "
            "Leave it out with --totals drop, or count it as a person with --totals keep."
        )
    table.frame = table.frame[~suspect]
    message = f"Left out {counted(suspect.sum(), 'totals row')} of {table.name}, as asked."
    table.findings.append(Finding("totals-dropped", message, "note"))
