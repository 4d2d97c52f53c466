"""The tables we write. In a CSV, users' text can never run as a spreadsheet formula."""

import csv
import io
from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv
from pyarrow import parquet

from fairaudit import atomic
from fairaudit.errors import InputError
from fairaudit.inputs.numbers import PLAIN
from fairaudit.inputs.reader import is_path
from fairaudit.inputs.table import FORMULA_START, normalised


def beside(inputs: Mapping[str, Any], outputs: pd.DataFrame) -> pd.DataFrame:
    """Join the user's columns and the outputs. An input with an output's name gains "_input"."""
    columns: dict[str, object] = {}
    for name, values in inputs.items():
        while normalised(name) in map(normalised, [*columns, *outputs.columns]):
            name += "_input"
        columns[name] = getattr(values, "array", values)
    return pd.concat(
        [pd.DataFrame(columns, index=range(len(outputs))), outputs.reset_index(drop=True)], axis=1
    )


def _escape_formulas(texts: pd.Series) -> pd.Series:
    """Put an apostrophe before any text that a spreadsheet would run as a formula."""
    if not (risky := texts.str.match(FORMULA_START)).any():
        return texts
    return texts.mask(risky & ~texts.str.fullmatch(PLAIN), "'" + texts)


def _write_csv(stream: pa.NativeFile, frames: Iterable[pd.DataFrame], separator: str) -> None:
    options = arrow_csv.WriteOptions(include_header=False, delimiter=separator)
    for number, frame in enumerate(frames):
        if number == 0:
            header = io.StringIO()
            names = _escape_formulas(pd.Series(frame.columns, dtype="str"))
            csv.writer(header, delimiter=separator, lineterminator="\n").writerow(names)
            stream.write(header.getvalue().encode())
        texts = {
            n: _escape_formulas(c.astype("str")) for n, c in frame.items() if c.dtype.kind == "O"
        }
        table = pa.table({name: texts.get(name, frame[name]) for name in frame.columns})
        arrow_csv.write_csv(table, stream, options)


def csv_bytes(frame: pd.DataFrame) -> bytes:
    stream = pa.BufferOutputStream()
    _write_csv(stream, [frame], ",")
    return bytes(stream.getvalue())


def _write_parquet(path: Path, frames: Iterable[pd.DataFrame]) -> None:
    tables = (pa.Table.from_pandas(frame, preserve_index=False) for frame in frames)
    first = next(tables)
    with parquet.ParquetWriter(path, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def require_output(path: Path, force: bool, inputs: Iterable[Any]) -> None:
    """Refuse, before any work, a file that cannot be written or that is one of the inputs."""
    if not path.name.lower().endswith((".csv", ".csv.gz", ".tsv", ".parquet")):
        raise InputError(f"{path.name} should end in .csv, .csv.gz, .tsv or .parquet.")
    require_apart(path, inputs)
    atomic.require_file(path, force)


def require_apart(path: Path, inputs: Iterable[Any]) -> None:
    """Refuse a path that is one of the inputs, or lies inside one."""
    for source in inputs:
        if isinstance(source, list):
            require_apart(path, source)
        elif is_path(source) and path.resolve().is_relative_to(Path(source).resolve()):
            raise InputError(f"Writing {path} would change the input {source}. Name another place.")


def write_table(path: Path, frames: Iterable[pd.DataFrame], private: bool = True) -> None:
    """Write one or more frames with the same columns, in the format that the name asks for."""
    path = atomic.private(path) if private else path
    if path.suffix.lower() == ".parquet":
        _write_parquet(path, frames)
    else:
        with pa.output_stream(str(path), compression="detect") as stream:
            _write_csv(stream, frames, "\t" if path.suffix.lower() == ".tsv" else ",")
