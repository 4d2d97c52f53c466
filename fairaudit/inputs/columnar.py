"""Tables whose columns come with names and types: frames, grids and the binary formats."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import xarray as xr
from pyarrow import feather, parquet

from fairaudit.errors import InputError
from fairaudit.inputs import headers, limits
from fairaudit.inputs.settings import FileSettings
from fairaudit.inputs.table import InputTable

# Without these, one null turns a column into floats, and ids above 2^53 merge.
NULLABLE = {
    pa.int64(): pd.Int64Dtype(),
    pa.uint64(): pd.UInt64Dtype(),
    pa.bool_(): pd.BooleanDtype(),
}


def is_table(source: object) -> bool:
    """Return whether it has named columns, as pandas, polars and Arrow tables and dicts do."""
    return isinstance(source, Mapping) or hasattr(source, "columns")


def arrow_frame(table: pa.Table, schema: pa.Schema, first_row: int = 0) -> pd.DataFrame:
    """Return an Arrow table as a frame, with a named index as a column.

    `schema` is the whole file's, since pandas keeps a consecutive index only in its metadata.
    """
    frame = table.to_pandas(ignore_metadata=True, types_mapper=NULLABLE.get)
    for index in (schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict) and index["name"] and index["name"] not in schema.names:
            frame[index["name"]] = index["start"] + index["step"] * (
                first_row + np.arange(len(frame))
            )
    return frame


def _from_frame(
    name: str, frame: pd.DataFrame, names: Sequence[str], reading: FileSettings
) -> InputTable:
    limits.refuse_rows(len(frame))
    for level in filter(None, frame.index.names):
        if headers.matches([level], names) and level not in frame.columns:
            frame = frame.assign(**{level: frame.index.get_level_values(level)})
    return InputTable(name, frame, list(map(str, frame.columns)), reading, names, from_file=False)


def _grid_rows(dataset: xr.Dataset, names: Sequence[str]) -> pd.DataFrame:
    """Return a gridded dataset with a row for each cell."""
    wanted = [name for name in dataset.data_vars if headers.matches([name], names)]
    present = [*dataset.variables, *dataset.dims]
    if wanted and all(headers.matches(present, [name]) for name in names):
        dataset = dataset[wanted]
    limits.refuse_above(limits.GRID_CELLS, math.prod(dataset.sizes.values()), "grid cells")
    return dataset.to_dataframe().reset_index()


def from_memory(name: str, source: Any, names: Sequence[str], reading: FileSettings) -> InputTable:
    """Read a frame, an Arrow table, an xarray object, a dict or a list of dicts."""
    if isinstance(source, xr.DataArray):
        source = source.to_dataset(name=source.name or names[0])
    if isinstance(source, xr.Dataset):
        source = _grid_rows(source, names)
    elif isinstance(source, list) and source and all(isinstance(row, dict) for row in source):
        source = pd.DataFrame(source)
    elif isinstance(source, Mapping):
        try:
            source = pd.DataFrame(source if any(map(np.ndim, source.values())) else [source])
        except ValueError as error:
            raise InputError(f"{name} is a dict that makes no table: {error}") from None
    elif hasattr(source, "__arrow_c_stream__") and not isinstance(source, pd.DataFrame | pd.Series):
        table = pa.table(source)
        source = arrow_frame(table, table.schema)
    if not isinstance(source, pd.DataFrame):
        raise InputError(
            f"{name} must be a path, a pandas, polars or Arrow table, a dict or a Dataset, "
            f"not {type(source).__name__}."
        )
    return _from_frame(name, source, names, reading)


def _numbered(
    path: Path, frame: pd.DataFrame, names: Sequence[str], reading: FileSettings
) -> InputTable:
    """Return a file's frame as a table whose rows are numbered from one."""
    limits.refuse_rows(len(frame))
    frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
    return InputTable(path.name, frame, list(map(str, frame.columns)), reading, names)


def read_netcdf(path: Path, names: Sequence[str], reading: FileSettings) -> InputTable:
    with xr.open_dataset(path) as dataset:
        return _numbered(path, _grid_rows(dataset, names), names, reading)


def read_parquet(path: Path, names: Sequence[str], reading: FileSettings) -> InputTable:
    """Read the named columns, or all of them if one is missing, so that errors can list them."""
    with parquet.ParquetFile(path) as file:
        limits.refuse_rows(file.metadata.num_rows)
        present = file.schema_arrow.names
        complete = all(headers.matches(present, [name]) for name in names)
        columns = (
            [column for column in present if headers.matches([column], names)]
            if complete and not reading.every_column
            else None
        )
        return _numbered(path, arrow_frame(file.read(columns), file.schema_arrow), names, reading)


def read_feather(path: Path, names: Sequence[str], reading: FileSettings) -> InputTable:
    table = feather.read_table(path)
    return _numbered(path, arrow_frame(table, table.schema), names, reading)


def read_stata(path: Path, names: Sequence[str], reading: FileSettings) -> InputTable:
    """Read a Stata file.

    A variable keeps its numbers if only some of them have labels, such as 99 "refused".
    """
    frame, unlabelled = pd.read_stata(path), pd.read_stata(path, convert_categoricals=False)
    for name, column in frame.select_dtypes("category").items():
        if not all(isinstance(category, str) for category in column.cat.categories):
            frame[name] = unlabelled[name]
    return _numbered(path, frame, names, reading)


def read_sas(path: Path, names: Sequence[str], reading: FileSettings) -> InputTable:
    frame = pd.read_sas(path, encoding=reading.encoding)
    # pandas reads the transport format's zero as the smallest number that it can hold.
    return _numbered(path, frame.replace(16.0**-65, 0.0), names, reading)
