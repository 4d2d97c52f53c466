"""Telling people from a file's other rows: titles and the header, units and notes."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairaudit.contract import Array, Finding
from fairaudit.contract.wording import counted, joined, several
from fairaudit.inputs import numbers, totals
from fairaudit.inputs.questions import ask
from fairaudit.inputs.table import InputTable, normalised

SEARCHED_ROWS = 100
TYPICAL_ROWS = 200  # show what a column normally holds
BLANK = " \t\xa0\x1a"

Rows = Sequence[Sequence[object]]


def matches(row: Sequence[object], names: Sequence[str]) -> int:
    """Return how many of the names are among the row's cells."""
    cells = {f"{cell:g}" if isinstance(cell, float) else str(cell) for cell in row}
    return len(set(map(normalised, cells)) & set(map(normalised, names)))


def header_row(rows: Rows, names: Sequence[str]) -> tuple[int, int]:
    """Return the position of the first row with most of these names, and how many it has.

    With none, it is the last row above the numbers, or −1 if the numbers start at once. With no
    numbers either, it is the first.
    """
    best, most = -1, 0
    for position, row in enumerate(rows):
        if (count := matches(row, names)) > most:
            best, most = position, count
            if most == len(set(names)):
                break
    if most:
        return best, most
    cells = pd.Series([cell for row in rows for cell in row], dtype=object)
    row_of_cell = np.repeat(np.arange(len(rows)), [len(row) for row in rows])
    numeric = numbers.looks_numeric(cells)  # which leaves out the missing cells
    filled_rows = row_of_cell[numeric.index]
    if not numeric.any():
        return int(min(filled_rows, default=-1)), 0
    numbers_start = row_of_cell[numeric.idxmax()]
    return int(max(filled_rows[filled_rows < numbers_start], default=-1)), 0


def _texts(cells: pd.Series) -> pd.Series:
    return cells.astype("str").str.strip()


def _has_units_row(table: InputTable) -> bool:
    """Return whether the first row has no number, in columns where the rows below it have."""
    first, below = table.frame.iloc[0], table.frame.iloc[1:TYPICAL_ROWS]
    if numbers.looks_numeric(first).any():
        return False
    numeric = np.array([numbers.looks_numeric(cells).mean() > 0.9 for _, cells in below.items()])
    units, others = _texts(first)[numeric], _texts(first)[~numeric]
    worded = len(numbers.looks_numeric(units)) or re.fullmatch("[-–—]+", "".join(units))
    # Beside one column of numbers, a word may as well be a person's mistyped value.
    return bool(worded and (numeric.sum() > 1 or (numeric.any() and (others == "").all())))


def _drop(table: InputTable, rows: Array, finding: Finding) -> None:
    table.keep(~rows)
    table.findings.append(finding)


def settle_other_rows(table: InputTable) -> None:
    """Leave out units and notes, and stop at totals unless the user said to drop or keep them."""
    if len(table) > 1 and _has_units_row(table):
        message = f"{table.name}, {table.row(0)} was taken for the columns' units, and left out."
        _drop(table, np.arange(len(table)) == 0, Finding("units-row", message, "note"))
    if not len(table):
        return
    tail = table.frame.tail(totals.FOOT_ROWS)
    alone = (tail.iloc[:, 1:].map(lambda cell: not str(cell).strip())).all(axis=1)
    worded = ~numbers.looks_numeric(tail.iloc[:, 0]).reindex(tail.index, fill_value=True)
    # Words alone in a row are a note, unless rows of just a name are usual here.
    notes = np.logical_and.accumulate((alone & worded).to_numpy()[::-1])[::-1]
    phrases = _texts(tail.iloc[:, 0])[notes].str.contains(r"\s|:")
    if phrases.any() and not notes.all() and tail.shape[1] > 1 and not (alone & ~notes).any():
        message = f"Left out {counted(notes.sum(), 'line')} of notes at the foot of {table.called}."
        _drop(
            table,
            table.frame.index.isin(tail.index[notes]),
            Finding("notes-dropped", message, "note"),
        )
    if table.reading.totals != "keep":
        settle_totals(table, totals.summary_rows(table))


def settle_totals(table: InputTable, is_total: Array, captions: Sequence[str] = ()) -> None:
    """Leave out the rows that sum up others if the user has said so, and otherwise ask."""
    if not is_total.any():
        return
    rows = [table.row(int(position)) for position in np.flatnonzero(is_total)]
    which = joined(captions) if captions else several(rows)
    if table.reading.totals is None:
        ask(
            f"{table.name}, {table.row(int(is_total.argmax()))} looks like a totals row: its "
            f"numbers sum up other rows. Leave out {which} with --totals drop, or count such rows "
            "as people with --totals keep."
        )
    message = (
        f"Left out {counted(is_total.sum(), 'totals row')} of {table.called}, as asked: {which}."
    )
    _drop(table, is_total, Finding("totals-dropped", message, "note"))
