"""Delimited text. The separator and the header are those that yield the columns that were named."""

import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fairaudit.contract import Array
from fairaudit.errors import InputError, listed
from fairaudit.inputs import headers, limits
from fairaudit.inputs.numbers import PLAIN
from fairaudit.inputs.settings import FileSettings
from fairaudit.inputs.table import NO_SEPARATOR, InputTable

SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".psv", ".dat")
SEPARATORS = (NO_SEPARATOR, ",", ";", "\t", "|", " ")
OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
BATCH_CELLS = 250_000  # held as Python strings at once
ROW_LIKE = 0.5  # of a full row's separators: trailing blank cells may have been left off
FEW_SHORT = 0.05  # of the rows. More that end early may be a writer's habit
FIRST_COLUMNS = 30  # kept even if unnamed, since labels, references and footers may lie there


def _opened(path: Path) -> IO[bytes]:
    """Open a file that may be compressed, or the one table in a zip archive."""
    if path.suffix.lower() != ".zip":
        stream: IO[bytes] = OPENERS.get(path.suffix.lower(), open)(path, "rb")
        return stream
    with zipfile.ZipFile(path) as archive:
        files = [
            name for name in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX)", name)
        ]
        if len(files) != 1 or Path(files[0]).suffix.lower() not in SUFFIXES:
            raise InputError(
                f"{path.name} should hold one CSV file, not {listed(files) or 'none'}. Unzip it."
            )
        return archive.open(files[0])


def _refuse_if_too_large(path: Path) -> None:
    """Check the rows and line lengths in a first pass, as an archive can unpack to any size."""
    lines, unfinished = 0, 0
    with _opened(path) as stream:
        while block := stream.read(limits.LINE_BYTES):
            ends = block.count(b"\n") or block.count(b"\r")
            first = re.search(rb"[\r\n]|\Z", block)
            if first and unfinished + first.start() > limits.LINE_BYTES:
                raise InputError(
                    f"{path.name} has a line of over {limits.LINE_BYTES:,} bytes, which is the "
                    f"limit. Shorten line {lines + 1:,}, or leave out the column of long texts."
                )
            last = max(block.rfind(b"\n"), block.rfind(b"\r"))
            unfinished = len(block) - last - 1 if ends else unfinished + len(block)
            lines += ends
            if lines > limits.ROWS + headers.SEARCHED_ROWS:
                raise InputError(
                    f"{path.name} has more rows than the limit of {limits.ROWS:,}. Use a "
                    "folder of Parquet files."
                )


def _cells(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line.rstrip("\n")], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:  # a wide line is too long for one cell, so this is not its separator
        return []


def _find_header(lines: list[str], names: Sequence[str]) -> tuple[str, int, list[str]]:
    """Return the separator, and the position and cells of the header.

    They are those that yield the most named columns, and then the most columns.
    """
    choices = []
    # Finding a header by its cells is slow, so separators that the text lacks are not tried.
    for separator in SEPARATORS:
        if separator != NO_SEPARATOR and not any(separator in line for line in lines):
            continue
        rows = [_cells(line, separator) for line in lines]
        position, named = headers.header_row(rows, names)
        # A header must be as wide as the row below it, or the separator is not the file's.
        below = next((row for row in rows[position + 1 :] if any(row)), [])
        header = (rows[position] if position >= 0 else []) or [""]
        if separator != " " or named > 1:  # spaces part words too
            fit = (named, separator != " ", min(len(header), len(below)), -position)
            choices.append((fit, separator, position, header))
    return max(choices, key=lambda choice: choice[0])[1:]


@dataclass
class _Body:
    """The rows below the header, read a batch at a time."""

    name: str
    separator: str
    width: int
    next_row: int

    def too_many_cells(self, row: int) -> InputError:
        return InputError(
            f"{self.name}, row {row} has more cells than the header. "
            "A value that holds the separator, such as 1,5 or 1,200, needs quotes."
        )

    def _open_quote(self, row: int) -> InputError:
        return InputError(
            f"{self.name}, row {row} has a quote that never closes, or closes only in a later row. "
            'Take it out, or write it twice inside a quoted cell: "5ft 11""".'
        )

    def _refuse_swallowed(self, rows: list[list[str]]) -> None:
        """Refuse a cell that spans lines and plainly holds whole rows."""
        for number, row in enumerate(rows, self.next_row):
            for cell in (cell for cell in row if "\n" in cell):
                breaks = len(re.findall("\n+", cell))
                parts = re.split(f"[\n{self.separator}]", cell)
                as_wide = cell.count(self.separator) >= ROW_LIKE * breaks * (self.width - 1)
                if as_wide and any(
                    re.fullmatch(PLAIN, part.replace(",", ".")) for part in parts[1:]
                ):
                    raise self._open_quote(number)

    def batches(self, file: Iterable[str]) -> Iterator[tuple[Array, Array, list[list[str]]]]:
        """Yield batches of row numbers, counts of cells, and cells, without the blank rows."""
        # The blank line at the end comes back as a row unless an open quote swallows it.
        reader = csv.reader(chain(file, ["\n"]), delimiter=self.separator, skipinitialspace=True)
        last: list[str] = []
        while True:
            rows: list[list[str]] = []
            line = reader.line_num
            try:
                rows.extend(islice(reader, BATCH_CELLS // self.width + 1))
            except csv.Error:  # a cell beyond the module's limit
                raise self._open_quote(self.next_row + len(rows)) from None
            if not rows:
                break
            if reader.line_num - line > len(rows):
                self._refuse_swallowed(rows)
            filled = [bool(cells.strip(headers.BLANK)) for cells in map("".join, rows)]
            numbers = self.next_row + np.flatnonzero(filled)
            last, self.next_row = rows[-1], self.next_row + len(rows)
            rows = [row for row, keep in zip(rows, filled, strict=True) if keep]
            counts = np.fromiter(map(len, rows), np.int32, len(rows))
            for index in np.flatnonzero(counts != self.width):
                if "".join(rows[index][self.width :]).strip():
                    raise self.too_many_cells(numbers[index])
                rows[index] += [""] * (self.width - counts[index])
            yield numbers, counts, rows
        if last:
            raise self._open_quote(self.next_row - 1)


def _with_header_joined(
    lines: list[str], names: Sequence[str], header: list[str]
) -> list[str] | None:
    """Return the lines with a quoted cell's joined, if that shows a header with a line break."""
    first = next((position for position, line in enumerate(lines) if line.count('"') % 2), None)
    if first is None:
        return None
    past = first + 1
    while past < len(lines) and "".join(lines[first:past]).count('"') % 2:
        past += 1
    joined = [*lines[:first], "".join(lines[first:past]), *lines[past:]]
    _, position, cells = _find_header(joined, names)
    return (
        joined
        if position == first and headers.matches(cells, names) >= headers.matches(header, names)
        else None
    )


def _has_row_names(lines: list[str], separator: str) -> bool:
    """Return whether each row starts with a name that the header lacks, as R writes tables."""
    header, *rows = (_cells(line, separator) for line in lines[:-1] or ["\n"])
    firsts = {row[0] for row in rows if len(row) == len(header) + 1 and row[-1]}
    # Between commas, one more cell is likelier half of a number.
    quoted = separator != "," or all(line.startswith('"') for line in lines)
    return quoted and 1 < len(firsts) == len(rows)


def _shifted_row(table: InputTable, cell_counts: pd.Series, width: int) -> int | None:
    """Return the number of a row that seems to have lost a cell in its middle, if any does.

    A short row alone does not show that, since some writers leave off blank cells at the end.
    """
    short = (cell_counts < width).to_numpy()
    if not short.any() or short.all() or table.frame.shape[1] < width:
        return int(cell_counts.idxmin()) if 0 < short.mean() <= FEW_SHORT else None
    full = table.frame[~short]
    if short.mean() <= FEW_SHORT or (full.iloc[:, -1].str.strip() == "").any():
        return int(cell_counts.index[short][0])
    for count, rows in table.frame[short].groupby(cell_counts[short]):
        # Such a row's last cell is more like the next column than like the one it is in.
        last = rows.iloc[:, count - 1]
        from_same, from_next = (
            _ks_distance(last, full.iloc[:, position]) for position in (count - 1, count)
        )
        if from_next < from_same / 2 and from_same > 2 / len(last) ** 0.5:
            return int(rows.index[0])
    return None


def _ks_distance(first: pd.Series, second: pd.Series) -> float:
    """Return the Kolmogorov–Smirnov distance between two columns, as numbers or as text."""
    ranks = pd.concat([first, second], ignore_index=True).str.strip()
    values = pd.to_numeric(ranks.str.replace(",", "."), errors="coerce")
    codes = pd.factorize(values if values.notna().mean() > 0.9 else ranks, sort=True)[0] + 1
    shares = [
        np.bincount(column_codes, minlength=codes.max() + 1) / len(column_codes)
        for column_codes in np.split(codes, [len(first)])
    ]
    return float(np.abs(np.cumsum(shares[0] - shares[1])).max())


def read_text(path: Path, names: Sequence[str], reading: FileSettings) -> InputTable:
    """Read a delimited file as text cells, and refuse rows that do not fit the header."""
    _refuse_if_too_large(path)
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))  # a cell may fill its line
    encoding = "utf-8-sig" if reading.encoding == "utf-8" else reading.encoding
    with io.TextIOWrapper(_opened(path), encoding) as file:
        lines = list(islice(file, headers.SEARCHED_ROWS))
        if any("\0" in line for line in lines):
            raise UnicodeError
        separator, header_at, header = _find_header(lines or ["\n"], names)
        if (header_lines := _with_header_joined(lines, names, header)) is not None:
            lines = header_lines
            separator, header_at, header = _find_header(lines, names)
        header = [cell.strip() for cell in header]
        if _has_row_names(lines[header_at:], separator):
            header.insert(0, "")
        positions = [
            i
            for i, cell in enumerate(header)
            if i < FIRST_COLUMNS or reading.every_column or headers.matches([cell], names)
        ]
        body = _Body(path.name, separator, len(header), header_at + 2)
        numbers, counts = [], []
        columns: list[list[pa.Array]] = [[] for _ in positions]
        for row_numbers, cell_counts, rows in body.batches(chain(lines[header_at + 1 :], file)):
            numbers.append(row_numbers)
            counts.append(cell_counts)
            for position, chunks in zip(positions, columns, strict=True):
                chunks.append(pa.array(list(map(itemgetter(position), rows)), pa.large_string()))
    index = pd.Index(np.concatenate(numbers))
    cells = {i: pd.array(pa.chunked_array(chunks), dtype="str") for i, chunks in enumerate(columns)}
    table = InputTable(
        path.name,
        pd.DataFrame(cells, index),
        [header[i] for i in positions],
        reading,
        names,
        typed=False,
    )
    table.separator, table.unread = separator, header
    headers.settle_other_rows(table)
    # Blank cells beyond the header are harmless on every row. On some, the others have shifted.
    row_widths = pd.Series(np.concatenate(counts), index).loc[table.frame.index]
    if len(row_widths) and row_widths.max() > max(len(header), row_widths.min()):
        raise body.too_many_cells(row_widths.idxmax())
    if len(row_widths) and (row := _shifted_row(table, row_widths, len(header))) is not None:
        raise InputError(
            f"{path.name}, row {row} has fewer cells than the header, so its values may be in the "
            "wrong columns. Give it a separator for each blank cell."
        )
    return table
