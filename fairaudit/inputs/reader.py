"""The one reader for data, labels and references. It guesses neither encodings nor types."""

import csv
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError

from fairaudit.errors import InputError, suggestion
from fairaudit.inputs import columnar, text, workbook
from fairaudit.inputs.settings import FileSettings
from fairaudit.inputs.table import InputTable

READERS: dict[str, Callable[[Path, Sequence[str], FileSettings], InputTable]] = {
    **dict.fromkeys([".parquet", ".pq"], columnar.read_parquet),
    **dict.fromkeys([".feather", ".arrow", ".ipc"], columnar.read_feather),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], workbook.read_workbook),
    **dict.fromkeys([".nc", ".nc4", ".netcdf"], columnar.read_netcdf),
    **dict.fromkeys([".sas7bdat", ".xpt"], columnar.read_sas),
    ".dta": columnar.read_stata,
}
PARQUET_BY_CODEC = r"(?i)\.parquet\.(gzip|gz|snappy|zstd|brotli)$"
NOT_READ = {
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "JSON"),
    **dict.fromkeys([".sav", ".zsav", ".por"], "SPSS"),
    **dict.fromkeys([".rds", ".rdata", ".rda"], "R"),
    **dict.fromkeys([".pkl", ".pickle", ".joblib"], "pickle"),
    **dict.fromkeys([".db", ".sqlite", ".sqlite3", ".duckdb", ".mdb", ".accdb"], "database"),
    **dict.fromkeys([".npy", ".npz"], "NumPy"),
    **dict.fromkeys([".h5", ".hdf5"], "HDF5"),
    **dict.fromkeys([".tar", ".tgz", ".7z", ".rar", ".zst", ".lz4", ".z"], "archive"),
    **{
        f".{name.lower()}": name
        for name in ("PDF", "DOCX", "XML", "HTML", "ORC", "Avro", "Numbers")
    },
}
FORMATS = "CSV or TSV (also compressed), Excel, Parquet, Feather, Stata, SAS and NetCDF"
UNREADABLE = (
    *(OSError, ValueError, EOFError, csv.Error, zlib.error, lzma.LZMAError, zipfile.BadZipFile),
    *(pa.ArrowException, CalamineError),
)


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def existing(source: str | os.PathLike[str]) -> Path:
    """Return the path, or raise an error that suggests a file with a similar name."""
    path = Path(source)
    if not path.exists():
        siblings = (
            [sibling.name for sibling in path.parent.iterdir()] if path.parent.is_dir() else []
        )
        nearest = suggestion(path.name, siblings)
        raise InputError(f"There is no file {path}. {nearest if 'mean' in nearest else ''}".strip())
    return path


class EmptyError(InputError):
    """A file with no rows."""


def _undecodable(path: Path, encoding: str, role: str) -> InputError:
    """Return the error for a file that is not text in this encoding."""
    if not {suffix.lower() for suffix in path.suffixes} & set(text.SUFFIXES):
        return InputError(
            f"{path.name} is in a format that fairaudit does not read, as far as its name tells. "
            f"It reads {FORMATS}. If it is text, give its encoding."
        )
    flag = "--encoding" if role == "data" else f"--{role.split()[0]}-encoding"
    return InputError(
        f"{path.name} is not {encoding.upper()} text. Name its encoding with {flag} (often utf-8, "
        "cp1252 or utf-16). If it is a workbook or another format, give it that format's suffix."
    )


def _read_file(path: Path, names: Sequence[str], reading: FileSettings, role: str) -> InputTable:
    if path.is_dir():
        raise InputError(f"{path} is a folder, but the {role} must be one file here.")
    inner = path.with_suffix("") if path.suffix.lower() in text.OPENERS else path
    if kind := NOT_READ.get(inner.suffix.lower()):
        raise InputError(
            f"{path.name} is in a format that fairaudit does not read ({kind}). It reads {FORMATS}."
        )
    if path.is_file() and not path.stat().st_size:
        raise EmptyError(f"{path.name} is empty.")
    # Parquet is often named for the codec inside it, as pandas' own example is.
    suffix = ".parquet" if re.search(PARQUET_BY_CODEC, path.name) else path.suffix.lower()
    try:
        table = READERS.get(suffix, text.read_text)(path, names, reading)
    except UnicodeError as error:
        raise _undecodable(path, reading.encoding, role) from error
    except InputError:
        raise
    except MemoryError:
        raise InputError(
            f"{path.name} does not fit in memory. Use a folder of Parquet files."
        ) from None
    except UNREADABLE as error:
        hint = " Is it in the format that its suffix names?" if suffix in READERS else ""
        raise InputError(f"{path} cannot be read: {str(error).rstrip('.')}.{hint}") from error
    if not len(table):
        if names and any(table.headers) and not any(map(table.has, names)):
            raise InputError(
                f"{path.name} cannot be read as a table: it has no rows, and no column that was "
                "named."
            )
        raise EmptyError(f"{path.name} {'has no rows' if any(table.headers) else 'is empty'}.")
    return table


def read_table(
    source: Any, names: Sequence[str], reading: FileSettings, role: str = "data"
) -> InputTable:
    """Read a path or a table in memory. `names`, the columns hoped for, find the header."""
    if isinstance(source, InputTable):
        return source
    if is_path(source):
        return _read_file(existing(source), names, reading, role)
    return columnar.from_memory(f"The {role}", source, names, reading)
