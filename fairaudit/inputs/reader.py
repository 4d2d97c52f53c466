"""The one reader for data, labels and references. It guesses neither encodings nor types."""

import csv
import gzip
import math
import os
import re
import zlib
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import xarray as xr
from python_calamine import CalamineError

from fairaudit.errors import InputError, listed, suggestion
from fairaudit.inputs import headers, limits
from fairaudit.inputs.settings import Reading
from fairaudit.inputs.table import InputTable, normalised

NO_SEPARATOR = "\x1f"  # for one-column files, whose commas belong to the numbers
SEPARATORS = (NO_SEPARATOR, ",", ";", "\t", "|")


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def existing(source: str | os.PathLike[str]) -> Path:
    path = Path(source)
    if not path.exists():
        siblings = [p.name for p in path.parent.iterdir()] if path.parent.is_dir() else []
        nearest = suggestion(path.name, siblings)
        raise InputError(f"There is no file {path}. {nearest if 'mean' in nearest else ''}".strip())
    return path


def read_table(
    source: Any, names: Sequence[str], reading: Reading, role: str, sheet: str | None = None
) -> InputTable:
    """Read a path, DataFrame or Dataset. `names`, the columns hoped for, find the header."""
    if isinstance(source, xr.DataArray):
        source = source.to_dataset(name=source.name or names[0])
    if isinstance(source, xr.Dataset):
        return _from_frame(f"The {role}", _grid_rows(source, names), names, reading)
    if isinstance(source, pd.DataFrame):
        return _from_frame(f"The {role}", source, names, reading)
    if not is_path(source):
        raise InputError(
            f"The {role} must be a path, a DataFrame or a Dataset, not {type(source).__name__}."
        )
    path = existing(source)
    if path.is_dir():
        raise InputError(f"{path} is a folder, but the {role} must be one file here.")
    if path.is_file() and not path.stat().st_size:
        raise InputError(f"{path.name} is empty.")
    read = READERS.get(path.suffix.lower(), _read_text)
    try:
        table = read(path, names, reading, sheet)
    except UnicodeError as error:
        raise InputError(
            f"{path.name} is not {reading.encoding.upper()} text. Name its encoding with "
            "--encoding (often cp1252 or utf-16), or save it as UTF-8."
        ) from error
    except InputError:
        raise
    except (
        OSError,
        ValueError,
        EOFError,
        csv.Error,
        zlib.error,
        pa.ArrowException,
        CalamineError,
    ) as error:
        raise InputError(f"{path} cannot be read: {error}") from error
    if not len(table):
        raise InputError(f"{path.name} has no rows.")
    return table


def _from_frame(
    name: str, frame: pd.DataFrame, names: Sequence[str], reading: Reading
) -> InputTable:
    limits.refuse_above(limits.ROWS, len(frame), "rows", "Use a folder of Parquet files.")
    for level in frame.index.names:
        if level in names and level not in frame.columns:
            frame = frame.assign(**{level: frame.index.get_level_values(level)})
    return InputTable(
        name, frame, [str(column) for column in frame.columns], reading, from_file=False
    )


def _grid_rows(dataset: xr.Dataset, names: Sequence[str]) -> pd.DataFrame:
    wanted = [name for name in dataset.data_vars if headers.matches([name], names)]
    if wanted and all(
        headers.matches([*dataset.variables, *dataset.dims], [name]) for name in names
    ):
        dataset = dataset[wanted]
    limits.refuse_above(limits.GRID_CELLS, math.prod(dataset.sizes.values()), "grid cells")
    return dataset.to_dataframe().reset_index()


def _numbered(
    path: Path, frame: pd.DataFrame, names: Sequence[str], reading: Reading
) -> InputTable:
    table = _from_frame(path.name, frame, names, reading)
    table.frame, table.from_file = table.frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), True
    return table


def _read_netcdf(path: Path, names: Sequence[str], reading: Reading, _: str | None) -> InputTable:
    with xr.open_dataset(path) as dataset:
        return _numbered(path, _grid_rows(dataset, names), names, reading)


def _read_parquet(path: Path, names: Sequence[str], reading: Reading, _: str | None) -> InputTable:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        limits.refuse_above(limits.ROWS, file.metadata.num_rows, "rows", "Use a folder of files.")
        present = file.schema_arrow.names
        complete = all(headers.matches(present, [name]) for name in names)
        columns = [c for c in present if headers.matches([c], names)] if complete else None
        return _numbered(path, file.read(columns).to_pandas(ignore_metadata=True), names, reading)


def _below_header(
    name: str, cells: pd.DataFrame, header: Sequence[object], reading: Reading
) -> InputTable:
    blank = cells.apply(lambda column: column.astype("str").str.strip(" \t\xa0\x1a") == "")
    table = InputTable(
        name, cells[~blank.all(axis=1)], [str(cell).strip() for cell in header], reading
    )
    limits.refuse_above(limits.ROWS, len(table), "rows", "Use a folder of Parquet files.")
    return table


def _read_workbook(
    path: Path, names: Sequence[str], reading: Reading, sheet: str | None
) -> InputTable:
    with pd.ExcelFile(path, engine="calamine") as book:
        titles = [
            t for t in book.sheet_names if sheet is None or normalised(t) == normalised(sheet)
        ]
        if sheet is not None and not titles:
            raise InputError(
                f"{path.name} has no sheet {sheet!r}. {suggestion(sheet, book.sheet_names)}"
            )
        sheets = pd.read_excel(book, titles, header=None, dtype=object, na_filter=False)
    tops = {
        t: s.head(headers.SEARCHED_ROWS).to_numpy().tolist() for t, s in sheets.items() if len(s)
    }
    if not tops:
        raise InputError(f"{path.name} is empty.")
    fit = {title: max(headers.matches(row, names) for row in top) for title, top in tops.items()}
    best = [title for title in fit if fit[title] == max(fit.values())]
    if len(best) > 1:
        raise InputError(
            f"{path.name} has several sheets that could be meant: {listed(best)}. "
            "Choose one with --sheet, --labels-sheet or --reference-sheet."
        )
    cells, top = sheets[best[0]], tops[best[0]]
    at = headers.header_row(top, names)
    header = top[at] if at >= 0 else [""] * cells.shape[1]
    cells = cells.set_axis(cells.index + 1).iloc[at + 1 :]
    table = _below_header(path.name, cells, header, reading)
    headers.settle_totals(table, names)
    return table


def _find_header(lines: list[str], names: Sequence[str]) -> tuple[str, int, list[str]]:
    """The separator and the line that yield the most named columns, and then the most columns."""
    candidates = []
    for separator in SEPARATORS:
        split = (csv.reader([line], delimiter=separator, skipinitialspace=True) for line in lines)
        rows = [next(reader, []) for reader in split]
        named = max(headers.matches(row, names) for row in rows)
        candidates.append((named, separator, rows))
    most = max(named for named, _, _ in candidates)
    choices = []
    for named, separator, rows in candidates:
        if named == most:
            at = headers.header_row(rows, names)
            # A header must be as wide as the row below it, or the separator is not the file's.
            below = next((row for row in rows[at + 1 :] if any(row)), [])
            header = rows[at] if at >= 0 else [""]
            rank = (min(len(header), len(below)), -at)
            choices.append((rank, separator, at, header))
    return max(choices, key=lambda choice: choice[0])[1:]


def _read_text(path: Path, names: Sequence[str], reading: Reading, _: str | None) -> InputTable:
    encoding = "utf-8-sig" if reading.encoding == "utf-8" else reading.encoding
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding=encoding) as file:
        lines = list(islice(file, headers.SEARCHED_ROWS))
        if any("\0" in line for line in lines):
            raise UnicodeError
        if not any(line.strip() for line in lines):
            raise InputError(f"{path.name} is empty.")
        separator, at, header = _find_header(lines, names)
        file.seek(0)
        for _line in range(at):
            file.readline()
        # The header is read as a row too, and a spare column catches cells beyond it.
        first_row, width = max(at, 0) + 1, len(header)
        try:
            cells = pd.read_csv(
                file,
                sep=separator,
                names=range(width + 1),
                dtype="str",
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                nrows=limits.ROWS + 2,
            )
        except pd.errors.ParserError as error:
            if line := re.search(r"fields in line (\d+)", str(error)):
                raise _too_many_cells(path, int(line[1]) + first_row - 1) from None
            raise InputError(f"{path.name} has a quote that never closes ({error}).") from None
    cells = cells.set_axis(pd.RangeIndex(first_row, first_row + len(cells))).iloc[int(at >= 0) :]
    beyond = cells.pop(width).str.strip() != ""
    if beyond.any():
        raise _too_many_cells(path, beyond.idxmax())
    table = _below_header(path.name, cells, header, reading)
    table.separator = separator
    headers.settle_totals(table, names)
    return table


def _too_many_cells(path: Path, row: int) -> InputError:
    return InputError(
        f"{path.name}, row {row} has more cells than the header. "
        "A value that holds the separator, such as 1,5 or 1,200, needs quotes."
    )


READERS: dict[str, Callable[[Path, Sequence[str], Reading, str | None], InputTable]] = {
    **dict.fromkeys([".parquet", ".pq"], _read_parquet),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], _read_workbook),
    **dict.fromkeys([".nc", ".nc4", ".netcdf"], _read_netcdf),
}
