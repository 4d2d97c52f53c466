"""Spreadsheets, read as they look: a merged cell's value stands in every row that it spans."""

import html
import re
import zipfile
from collections.abc import Sequence
from functools import reduce
from pathlib import Path

import pandas as pd
from python_calamine import CalamineWorkbook

from fairaudit.errors import InputError, listed, suggestion
from fairaudit.inputs import headers, limits
from fairaudit.inputs.settings import FileSettings
from fairaudit.inputs.table import InputTable, normalised

# calamine holds a sheet as a full rectangle, and shows a formula only by its cached value. So the
# XML of an .xlsx file is searched first, for a cell far from the rest and for uncomputed formulas.
FILLED = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)><(?:\w+:)?(?:v|is|f)\b')
FORMULA = re.compile(
    rb'<c ([^>]*\br="([A-Z]+)(\d+)"[^>]*)><f(?:[^>]*/>|[^>]*>[^<]*</f>)(?:<v>([^<]*))?'
)
SPARSE_AREA = 5_000_000  # cells: about 160 MB in calamine
SPARSE_RATIO = 20  # of the rectangle to its filled cells


def _column_number(letters: bytes) -> int:
    """Return the number of a column such as AB, counting from one."""
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)


def _sheet_xml(path: Path, title: str) -> bytes:
    """Return the XML of one sheet of an .xlsx file."""

    def attributes(member: str, element: str) -> list[dict[str, str]]:
        tags = re.findall(rf"<(?:\w+:)?{element} [^>]*>", archive.read(member).decode())
        return [dict(re.findall(r'(\w+)="([^"]*)"', tag)) for tag in tags]

    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            limits.refuse_above(
                limits.SHEET_BYTES, member.file_size, f"bytes in a part of {path.name}"
            )
        sheets = {
            html.unescape(sheet["name"]): sheet["id"]
            for sheet in attributes("xl/workbook.xml", "sheet")
        }
        links = {
            link["Id"]: link["Target"]
            for link in attributes("xl/_rels/workbook.xml.rels", "Relationship")
        }
        target = links[sheets[title]]
        return archive.read(target[1:] if target.startswith("/") else f"xl/{target}")


def _uncomputed(path: Path, title: str) -> dict[int, int]:
    """Return, by column, the first row whose formula was never computed. Refuse a stray cell."""
    if path.suffix.lower() not in (".xlsx", ".xlsm"):
        return {}
    xml = _sheet_xml(path, title)
    if cells := FILLED.findall(xml):
        width, height = max(map(_column_number, {column for column, _ in cells})), int(cells[-1][1])
        if width * height > max(SPARSE_AREA, SPARSE_RATIO * len(cells)):
            stray = max(cells, key=lambda cell: _column_number(cell[0]) * int(cell[1]))
            raise InputError(
                f"{path.name}, sheet {title!r} has a stray cell at {b''.join(stray).decode()}, far "
                "from its table. Delete that cell's row."
            )
    formulas = FORMULA.findall(xml)
    placeholders = {value for *_, value in formulas} == {b"0"}  # as some libraries write them
    return {
        _column_number(column) - 1: int(row)
        for tag, column, row, value in reversed(formulas)
        if placeholders or not (value or b't="str"' in tag)
    }


def _cells(book: CalamineWorkbook, title: str) -> list[list[object]]:
    """Return a sheet's rows, with a merged cell's value in every row that it spans."""
    sheet = book.get_sheet_by_name(title)
    rows: list[list[object]] = [list(row) for row in sheet.to_python(skip_empty_area=False)]
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def read_workbook(path: Path, names: Sequence[str], reading: FileSettings) -> InputTable:
    """Read the sheet that was chosen, or else the one with most of the named columns."""
    with CalamineWorkbook.from_path(path) as book:
        wanted = reading.sheet
        titles = [
            title
            for title in book.sheet_names
            if wanted is None or normalised(title) == normalised(wanted)
        ]
        if wanted is not None and not titles:
            raise InputError(
                f"{path.name} has no sheet {wanted!r}. {suggestion(wanted, book.sheet_names)}"
            )
        uncomputed = {title: _uncomputed(path, title) for title in titles}
        sheets = {title: rows for title in titles if (rows := _cells(book, title))}
    header_rows = {
        title: headers.header_row(rows[: headers.SEARCHED_ROWS], names)
        for title, rows in sheets.items()
    }
    most_named = max((named for _, named in header_rows.values()), default=0)
    best = [title for title, (_, named) in header_rows.items() if named == most_named]
    if not best:
        return InputTable(path.name, pd.DataFrame(), [], reading, names)
    if len(best) > 1:
        raise InputError(
            f"{path.name} has several sheets that could be meant: {listed(best)}. "
            "Choose one with --sheet, --labels-sheet or --reference-sheet."
        )
    rows, (header_at, _) = sheets[best[0]], header_rows[best[0]]
    header = (
        [str(cell).strip().removesuffix(".0") for cell in rows[header_at]]
        if header_at >= 0
        else [""] * len(rows[0])
    )
    filled = {
        number: row
        for number, row in enumerate(rows[header_at + 1 :], header_at + 2)
        if any(cell.strip(headers.BLANK) if isinstance(cell, str) else True for cell in row)
    }
    frame = pd.DataFrame(list(filled.values()), list(filled), range(len(header)), dtype=object)
    table = InputTable(path.name, frame, header, reading, names, typed=False)
    headers.settle_other_rows(table)
    table.uncomputed = {
        column: row for column, row in uncomputed[best[0]].items() if header_at + 1 < row
    }
    return table
