"""A table stored as a folder of Parquet files, read one piece at a time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from fairaudit.errors import InputError
from fairaudit.inputs import headers
from fairaudit.inputs.reader import is_path
from fairaudit.inputs.settings import Reading
from fairaudit.inputs.table import InputTable

PIECE_ROWS = 1_000_000  # a piece is whole row groups, so one larger group makes a larger piece


def is_partitioned(source: Any) -> bool:
    return is_path(source) and Path(source).is_dir()


def parquet_files(folder: Path) -> list[Path]:
    """In natural order, part-9 before part-10, without what writers mark as hidden."""

    def natural(path: Path) -> list[Any]:
        return [int(t) if t.isdecimal() else t for t in re.split(r"(\d+)", path.as_posix())]

    files = [
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in (".parquet", ".pq")
        and path.is_file()
        and not any(part[0] in "._" for part in path.relative_to(folder).parts)
    ]
    if not files:
        raise InputError(f"{folder} is a folder with no Parquet files.")
    return sorted(files, key=natural)


@dataclass(frozen=True)
class Piece:
    folder: Path
    name: Path
    row_groups: tuple[int, ...]
    first_row: int  # within its file
    rows: int

    def read(
        self, names: Sequence[str], reading: Reading, optional: Sequence[str] = ()
    ) -> InputTable:
        try:
            with parquet.ParquetFile(self.folder / self.name) as file:
                present = file.schema_arrow.names
                wanted = [
                    column for column in present if headers.matches([column], [*names, *optional])
                ]
                frame = file.read_row_groups(self.row_groups, wanted).to_pandas(
                    ignore_metadata=True
                )
        except (OSError, pa.ArrowException) as error:
            raise InputError(f"{self.folder / self.name} cannot be read: {error}") from error
        frame = frame.set_axis(pd.RangeIndex(self.first_row, self.first_row + len(frame)))
        for key, equals, value in (part.partition("=") for part in self.name.parent.parts):
            if equals and key not in present:  # a folder such as year=2024 is a column too
                frame[key] = "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        # Unread columns are named last, so that a misspelt name still gets the nearest ones.
        unread = [column for column in present if column not in wanted]
        table = InputTable(self.name.as_posix(), frame, [*frame.columns, *unread], reading)
        table.require(names)
        table.headers = list(frame.columns)
        return table


def pieces_of(folder: Path) -> list[Piece]:
    pieces = []
    for path in parquet_files(folder):
        try:
            metadata = parquet.read_metadata(path)
        except (OSError, pa.ArrowException) as error:
            raise InputError(f"{path} cannot be read: {error}") from error
        groups: list[int] = []
        first, rows = 1, 0
        for group in range(metadata.num_row_groups):
            groups.append(group)
            rows += metadata.row_group(group).num_rows
            if rows and (rows >= PIECE_ROWS or group == metadata.num_row_groups - 1):
                name = path.relative_to(folder)
                pieces.append(Piece(folder.resolve(), name, tuple(groups), first, rows))
                groups, first, rows = [], first + rows, 0
    if not pieces:
        raise InputError(f"{folder} has no rows.")
    return pieces
