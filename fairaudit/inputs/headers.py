"""Telling people from a file's other rows: titles and the header, units, totals and notes."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairaudit.contract import Array, Finding
from fairaudit.contract.wording import counted
from fairaudit.errors import InputError
from fairaudit.inputs import numbers
from fairaudit.inputs.table import InputTable, normalised

SEARCHED_ROWS = 100
FOOTER_ROWS = 12  # enough for a block of summary statistics and a few notes
TYPICAL_ROWS = 200  # show what a column normally holds
REPEATING = 0.8  # of a column's cells repeat an earlier one, if it holds categories and not names
BLANK = " \t\xa0\x1a"
TOTALS_WORDS = (
    r"(?i)(?:(?:grand|sub)[ -]?)?(?:totals?|totaal|totale|sum|summe|gesamt|average|mean|overall)"
    r"(?: ?[:(].*| (?:all|of|for) .*)?|.+ total"
)
# These could name a person or a category elsewhere, so they count only at the foot.
FOOTER_WORDS = (
    r"(?i)(?:median|mode|avg\.?|m(?:ax|in)(?:imum|\.)?|count|range|variance|"
    r"std\.? ?(?:dev.*|err.*)?"
    r"|st\.? ?dev.*|standard .*|\w+ (?:quartile|percentile)|(?:25|50|75)%|mittelwert|moyenne|media"
    r"|promedio|anzahl|all rows|\w+summe|合計|合计)(?: ?[:(].*)?"
    r"|(?:sources?|notes?|quelle|fuente|generated|exported|printed|prepared|created|copyright)\b.+"
    r"|n ?=.*|[*©†].*|\(?\d+ (?:rows?|records?).*"
)

SHORT_WORDS = r"n|sd|iqr|all|q[13]|p\d\d"  # and these only in the first column
# Among categories, a phrase that nobody else has needs only to hold one of these, or a colon.
CAPTION_WORDS = (
    r"(?i)\b(?:all|every\w+|total|sum|mean|average|avg|median|max|min|m(?:ax|in)imum|highest|lowest)\b"
    r"|: "
)
Rows = Sequence[Sequence[object]]


def matches(row: Sequence[object], names: Sequence[str]) -> int:
    cells = {f"{cell:g}" if isinstance(cell, float) else str(cell) for cell in row}
    return len(set(map(normalised, cells)) & set(map(normalised, names)))


def header_row(rows: Rows, names: Sequence[str]) -> tuple[int, int]:
    """The first row with most of these names, and how many it has.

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
    """Whether the first row has no number, where the rows below it have."""
    first, below = table.frame.iloc[0], table.frame.iloc[1:TYPICAL_ROWS]
    if numbers.looks_numeric(first).any():
        return False
    numeric = np.array([numbers.looks_numeric(c).mean() > 0.9 for _, c in below.items()])
    units, others = _texts(first)[numeric], _texts(first)[~numeric]
    worded = len(numbers.looks_numeric(units)) or re.fullmatch("[-–—]+", "".join(units))
    # Beside one column of numbers, a word may as well be a person's mistyped value.
    return bool(worded and (numeric.sum() > 1 or (numeric.any() and (others == "").all())))


def _strangers(table: InputTable, position: int) -> Array:
    """Which of the last rows have, in a column of categories, a text that no other row has."""
    column = table.frame.iloc[:, position]
    usual, tail = _texts(column.iloc[:-FOOTER_ROWS].head(TYPICAL_ROWS)), column.tail(FOOTER_ROWS)
    if usual.duplicated().sum() <= REPEATING * len(usual):
        return np.zeros(len(tail), dtype=bool)
    return np.asarray(~tail.isin(column.iloc[:-FOOTER_ROWS]) & ~tail.duplicated(keep=False))


def _summarises_the_rest(table: InputTable) -> bool:
    """Whether the last row's numbers are the sums above them, or their means with no name."""
    unnamed, found = not _texts(table.frame.iloc[-1:, 0]).iloc[0], 0
    for column in [name for name in table.wanted if table.has(name)] or table.headers[:1]:
        try:
            last = numbers.parse(table.cells(column).tail(1), lambda seen: seen[0]).values[0]
            if np.isnan(last):
                continue
            values = table.numbers(column)
        except (numbers.CellError, InputError):
            continue
        above = values[:-1][np.isfinite(values[:-1])]
        if np.count_nonzero(above) < 4:
            return False
        if abs(values[-1]) > np.abs(above).max():
            found += bool(np.isclose(values[-1], above.sum(), rtol=1e-3, atol=0))
        elif unnamed and np.isclose(values[-1], above.mean(), rtol=0, atol=0.01 * above.std()):
            found += 1
        else:
            return False
    return found > 0


def _foot(table: InputTable) -> Array:
    """Which of the last rows are captioned as a statistic or a note, with all below them so too."""
    tail, body = table.frame.tail(FOOTER_ROWS), table.frame.iloc[:-FOOTER_ROWS].head(TYPICAL_ROWS)
    odd = np.zeros(len(tail), dtype=bool)
    for position in range(tail.shape[1]):
        cells, usual = _texts(tail.iloc[:, position]), _texts(body.iloc[:, position])
        words = f"{TOTALS_WORDS}|{FOOTER_WORDS.removeprefix('(?i)')}"
        words += f"|{SHORT_WORDS}" * (position == 0)
        captioned = cells.str.fullmatch(words)
        if captioned.any():  # unless people above have such words too, as those of the state SD do
            above = table.frame.iloc[: max(len(table) - FOOTER_ROWS, 1), position]
            captioned &= ~_texts(above).str.fullmatch(words).any()
        if position == 0 and len(usual) and usual.str.fullmatch(r"\S*\d\S*").all():
            # Ids and numbers have a digit and no space, so words in their place are a caption.
            worded = cells.index.isin(numbers.looks_numeric(cells).loc[lambda n: ~n].index)
            captioned |= worded & ~cells.str.fullmatch(r"\S*\d\S*")
        if (hinted := cells.str.contains(CAPTION_WORDS)).any():
            captioned |= hinted & _strangers(table, position)
        odd |= captioned.to_numpy(dtype=bool)
    return np.logical_and.accumulate(odd[::-1])[::-1]


def _drop(table: InputTable, rows: Array, finding: Finding) -> None:
    table.keep(~rows)
    table.findings.append(finding)


def settle_other_rows(table: InputTable) -> None:
    """Leave out units and notes, and stop at totals unless the user said to drop or keep them."""
    if len(table) > 1 and _has_units_row(table):
        message = f"{table.name}, {table.row(0)} was taken for the columns' units, and left out."
        _drop(table, np.arange(len(table)) == 0, Finding("units-row", message, "note"))
    if table.reading.totals == "keep" or not len(table):
        return
    # Subtotals may stand anywhere in the first column.
    suspect = _texts(table.frame.iloc[:, 0]).str.fullmatch(TOTALS_WORDS).to_numpy(bool, copy=True)
    foot, notes = _foot(table), np.zeros(len(table), dtype=bool)
    for at in len(table) - len(foot) + np.flatnonzero(foot & ~suspect[-len(foot) :]):
        suspect[at] = (
            numbers.looks_numeric(table.frame.iloc[at]).any() or table.frame.shape[1] == 1
        )  # or is a mistyped value
        notes[at] = not suspect[at]
    if notes.any():
        message = f"Left out {counted(notes.sum(), 'line')} of notes at the foot of {table.name}."
        _drop(table, notes, Finding("notes-dropped", message, "note"))
        suspect = suspect[~notes]
    if len(table) and not suspect.any() and _summarises_the_rest(table):
        suspect[-1] = True
    if suspect.any() and table.reading.totals is None:
        raise InputError(
            f"{table.name}, {table.row(int(suspect.argmax()))} looks like a totals row or a "
            "footer. Leave it out with --totals drop, or count it as a person with --totals keep."
        )
    if suspect.any():
        message = f"Left out {counted(suspect.sum(), 'totals row')} of {table.name}, as asked."
        _drop(table, suspect, Finding("totals-dropped", message, "note"))
