"""A table stored as a folder of Parquet files, read one piece at a time."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from fairaudit.contract import Array
from fairaudit.errors import InputError
from fairaudit.inputs import headers, limits
from fairaudit.inputs.columnar import arrow_frame
from fairaudit.inputs.reader import is_path
from fairaudit.inputs.settings import FileSettings
from fairaudit.inputs.table import InputTable

PIECE_ROWS = 1_000_000  # a piece is whole row groups, so one larger group makes a larger piece


COMPANIONS = (".md", ".txt", ".json", ".crc", ".log", ".yaml", ".yml", ".toml")  # hold no rows
# Such a table keeps files that it has since removed, which only its own reader can tell apart.
VERSIONED = {"_delta_log": "Delta", "metadata/*.metadata.json": "Iceberg", ".hoodie": "Hudi"}


def is_partitioned(source: Any) -> bool:
    return is_path(source) and Path(source).is_dir()


def _walked(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    """Yield every file, also through linked folders, but not round a loop of links."""
    for path in folder.iterdir():
        if not path.is_dir():
            yield path
        elif path.resolve() not in (within := above | {folder.resolve()}):
            yield from _walked(path, within)


def parquet_files(folder: Path) -> list[Path]:
    """Return the data files in natural order, part-9 before part-10, without hidden ones."""

    def natural(path: Path) -> list[Any]:
        return [
            int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", path.as_posix())
        ]

    for marker, kind in VERSIONED.items():
        above = (parent.glob(marker) for parent in folder.resolve().parents)
        if any(folder.rglob(marker)) or any(map(any, above)):
            raise InputError(
                f"{folder} is in or holds a {kind} table, whose folder also keeps rows that were "
                f"removed. Export it with a {kind} reader as plain Parquet, or pass the table in "
                "Python."
            )
    files = [
        path
        for path in _walked(folder, frozenset())
        if path.suffix.lower() not in COMPANIONS
        and path.is_file()
        and not any(part[0] in "._" for part in path.relative_to(folder).parts)
    ]
    if not files:
        raise InputError(f"{folder} is a folder with no Parquet files.")
    return sorted(files, key=natural)


@dataclass(frozen=True)
class RowGroups:
    """Consecutive row groups of one Parquet file, whose `name` is relative to the `folder`."""

    folder: Path
    name: Path
    row_groups: tuple[int, ...]
    first_row: int  # within its file
    rows: int

    def __repr__(self) -> str:
        return f"{self.name} from row {self.first_row:,}"

    def read(
        self, names: Sequence[str], reading: FileSettings, optional: Sequence[str] = ()
    ) -> InputTable:
        """Read the named columns, and those of the `optional` ones that exist."""
        try:
            with parquet.ParquetFile(self.folder / self.name) as file:
                present = file.schema_arrow.names
                wanted = [
                    column for column in present if headers.matches([column], [*names, *optional])
                ]
                arrow_table = file.read_row_groups(self.row_groups, wanted)
                frame = arrow_frame(arrow_table, file.schema_arrow, self.first_row - 1)
        except (OSError, pa.ArrowException) as error:
            raise InputError(f"{self.folder / self.name} cannot be read: {error}") from error
        frame = frame.set_axis(pd.RangeIndex(self.first_row, self.first_row + len(frame)))
        for key, equals, value in (part.partition("=") for part in self.name.parent.parts):
            if equals and unquote(key) not in present:  # a folder such as year=2024 is a column too
                frame[unquote(key)] = (
                    "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
                )
        columns = list(frame.columns)
        table = InputTable(self.name.as_posix(), frame, columns, reading, names, unread=present)
        table.require(names)
        return table


def pieces_of(folder: Path) -> list[RowGroups]:
    """Divide the folder's rows into pieces, from the files' metadata alone."""
    pieces = []
    for path in parquet_files(folder):
        try:
            metadata = parquet.read_metadata(path)
        except (OSError, pa.ArrowException) as error:
            raise InputError(f"{path} cannot be read as Parquet: {error}") from error
        groups: list[int] = []
        first, rows = 1, 0
        for group in range(metadata.num_row_groups):
            groups.append(group)
            rows += metadata.row_group(group).num_rows
            if rows and (rows >= PIECE_ROWS or group == metadata.num_row_groups - 1):
                name = path.relative_to(folder)
                pieces.append(RowGroups(folder.resolve(), name, tuple(groups), first, rows))
                groups, first, rows = [], first + rows, 0
    if not pieces:
        raise InputError(f"{folder} has no rows.")
    return pieces


def named_cells(table: InputTable, names: Sequence[str]) -> pd.DataFrame:
    """Return these columns of a piece, under its own headers."""
    return pd.DataFrame({table.headers[table.position(name)]: table.cells(name) for name in names})


def placed(table: InputTable, names: Sequence[str], rows: Array | slice) -> pd.DataFrame:
    """Return some of a piece's cells, with row names that tell which file they come from."""
    frame = named_cells(table, names).iloc[rows]
    return frame.set_axis(frame.index.astype("str") + f" of {table.name}")


def stacked(
    name: str, parts: Sequence[pd.DataFrame], reading: FileSettings, names: Sequence[str]
) -> InputTable:
    """Join parts under the first one's headers, which the others may spell in another way."""
    frame = pd.concat([part.set_axis(parts[0].columns, axis=1) for part in parts])
    return InputTable(name, frame, list(frame.columns), reading, names)


def read_whole(
    source: str | Path, names: Sequence[str], reading: FileSettings, every_column: bool = False
) -> InputTable:
    """Read every row of a folder at once, with those of the named columns that it has, or all."""
    pieces = pieces_of(folder := Path(source))
    limits.refuse_above(limits.ROWS, sum(piece.rows for piece in pieces), f"rows in {folder.name}")
    # A column that any file has is required of all, so that the message names the one without it.
    empty = [replace(piece, row_groups=()).read([], reading, names) for piece in pieces]
    first, present = empty[0], [name for name in names if any(t.has(name) for t in empty)]
    if every_column:
        present = pieces[0].read([], reading, first.unread).headers
    parts = [placed(piece.read(present, reading), present, slice(None)) for piece in pieces]
    return stacked(folder.name, parts, reading, names)
