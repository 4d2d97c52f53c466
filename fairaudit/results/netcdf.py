"""NetCDF-4 files, written through memory and read whole.

xarray encodes and decodes the variables, and h5py stores them by the rules of NetCDF-4: each
dimension is an HDF5 dimension scale, attached to the variables that have it. xarray's h5netcdf
engine gives the same content several times more slowly, as it looks up every dimension anew for
each variable. Its netCDF4 engine is quick, but in memory it loses the order of the groups, and
never gives the same bytes twice.
"""

import io
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr
from xarray import conventions
from xarray.backends.common import ensure_dtype_not_object

from fairaudit.contract import Array

BARE_DIMENSION = "This is a netCDF dimension but not a netCDF variable."
NAME_CLASH = "_nc4_non_coord_"  # starts a variable that is named as a dimension, but is none
STRUCTURAL_ATTRIBUTES = frozenset(
    {
        *("CLASS", "NAME", "DIMENSION_LIST", "REFERENCE_LIST"),
        *("_Netcdf4Dimid", "_Netcdf4Coordinates", "_NCProperties"),
    }
)

Scales = dict[h5py.Dataset, str]  # the name of each dimension, by its scale in the file


def _storable(values: Array, name: str) -> Array:
    """Return numbers as they are, and text as HDF5's strings of any length."""
    if values.dtype.kind in "iuf":
        return values
    if values.dtype.kind in "OSUT":
        return values.astype(object).astype(h5py.string_dtype())
    raise ValueError(f"NetCDF cannot store the {values.dtype} values of {name!r}.")


def _write_attributes(target: h5py.HLObject, attributes: Mapping[str, Any]) -> None:
    for name, value in attributes.items():
        is_text = isinstance(value, str)
        target.attrs[name] = str(value) if is_text else _storable(np.atleast_1d(value), name)


def _write_variable(group: h5py.Group, name: str, variable: xr.Variable) -> h5py.Dataset:
    values = _storable(ensure_dtype_not_object(variable, name).values, name)
    array = group.create_dataset(name, data=values, fillvalue=variable.attrs.get("_FillValue"))
    _write_attributes(array, variable.attrs)
    return array


def _write_group(group: h5py.Group, dataset: xr.Dataset, dimension_ids: Iterator[int]) -> None:
    """Write a dataset. `dimension_ids` numbers the dimensions, which is done across the file."""
    variables, attributes = conventions.cf_encoder(
        *conventions.encode_dataset_coordinates(dataset.drop_encoding())
    )
    _write_attributes(group, attributes)
    arrays, scales = {}, {}
    for name, variable in variables.items():
        if variable.dims == (name,):
            scales[name] = _write_variable(group, name, variable)
            scales[name].make_scale(name)
        else:
            stored_name = NAME_CLASH + name if name in dataset.sizes else name
            arrays[name] = _write_variable(group, stored_name, variable)
    for dimension, size in dataset.sizes.items():
        if dimension not in scales:
            scales[dimension] = group.create_dataset(dimension, (size,), ">f4")
            scales[dimension].make_scale(f"{BARE_DIMENSION}{size:10}")
        scales[dimension].attrs["_Netcdf4Dimid"] = np.int32(next(dimension_ids))
    for name, array in arrays.items():
        for axis, dimension in enumerate(variables[name].dims):
            h5py.h5ds.attach_scale(array.id, scales[dimension].id, axis)


def netcdf_bytes(content: xr.Dataset | xr.DataTree) -> bytes:
    """Serialise in memory, because HDF5 does not survive a full disk."""
    tree = content if isinstance(content, xr.DataTree) else xr.DataTree(content)
    memory, dimension_ids = io.BytesIO(), count()
    with h5py.File(memory, "w", track_order=True) as file:
        for node in tree.subtree:
            group = file if node is tree else file.create_group(node.path, track_order=True)
            _write_group(group, node.to_dataset(inherit=False), dimension_ids)
    return memory.getvalue()


def _read_attributes(source: h5py.HLObject) -> dict[str, Any]:
    """Return the attributes, with a single value as a scalar, as NetCDF has them."""
    attributes = {}
    for name in source.attrs:
        if name not in STRUCTURAL_ATTRIBUTES:
            value = source.attrs[name]
            if isinstance(value, h5py.Empty):  # which is how NetCDF stores an empty text
                value = ""
            elif isinstance(value, np.ndarray) and value.size == 1:
                value = value[0]
            elif isinstance(value, np.ndarray) and value.dtype == object:
                value = value.tolist()
            attributes[name] = value.decode() if isinstance(value, bytes) else value
    return attributes


def _dimensions(array: h5py.Dataset, scales: Scales) -> list[str]:
    if array not in scales:
        return [scales[scale] for axis in array.dims for scale in axis.values()]
    if array.ndim == 1:
        return [scales[array]]
    # HDF5 attaches no scale to another, so such a variable lists its dimensions by number.
    by_number = {scale.attrs["_Netcdf4Dimid"]: name for scale, name in scales.items()}
    return [by_number[number] for number in array.attrs["_Netcdf4Coordinates"]]


def _decoded(variables: dict[str, xr.Variable], raw_attributes: dict[str, Any]) -> xr.Dataset:
    decoded, attributes, coordinates = conventions.decode_cf_variables(variables, raw_attributes)
    loaded = {name: variable.load() for name, variable in decoded.items()}
    return xr.Dataset(loaded, attrs=attributes).set_coords(coordinates & loaded.keys())


def _read_group(group: h5py.Group, scales: Scales) -> dict[str, xr.Dataset]:
    """Return the datasets of a group and of those below it, by path.

    `scales` has the dimensions that the groups above define.
    """
    members = dict(group.items())
    arrays = {name: member for name, member in members.items() if isinstance(member, h5py.Dataset)}
    scales = scales | {array: name for name, array in arrays.items() if array.is_scale}
    variables = {}
    for name, array in arrays.items():
        if array in scales and array.attrs["NAME"].startswith(BARE_DIMENSION.encode()):
            continue
        values = np.asarray(array.asstr()[...], dtype=str) if array.dtype == object else array[...]
        variable = xr.Variable(_dimensions(array, scales), values, _read_attributes(array))
        variables[name.removeprefix(NAME_CLASH)] = variable
    datasets = {group.name: _decoded(variables, _read_attributes(group))}
    for member in members.values():
        if isinstance(member, h5py.Group):
            datasets |= _read_group(member, scales)
    return datasets


def read_texts(path: Path, variable: str) -> Array | None:
    """Read one variable of text, such as "case/id", or return None if the file lacks it."""
    with h5py.File(path) as file:
        return file[variable].asstr()[...] if variable in file else None


def read_tree(path: Path) -> xr.DataTree:
    """Read a whole file into memory, and close it."""
    with h5py.File(path) as file:
        return xr.DataTree.from_dict(_read_group(file["/"], {}))
