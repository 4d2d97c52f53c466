"""Our NetCDF files against xarray's: each must read what the other writes."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from fairaudit.results.netcdf import netcdf_bytes, read_tree

ATTRIBUTES = {"text": "größe 年齢", "empty": "", "long": "x" * 100_000, "count": 4, "share": 0.5}
GROUPS = {
    "/": xr.Dataset(attrs=ATTRIBUTES | {"numbers": [1, 2], "names": ["a", "b"]}),
    "numbers": xr.Dataset(
        {
            "floats": (("row", "column"), [[1.5, np.nan], [np.inf, -0.0], [1e-300, 2]]),
            "single": ("row", np.float32([0.7, np.nan, 1])),
            "large": ("row", np.array([2**63 + 1, 0, 1], dtype=np.uint64)),
            "codes": ("row", np.int8([-1, 0, 1]), {"units": "none"}),
            "flags": ("row", [True, False, True]),
            "square": (("column", "other"), np.eye(2)),
            "size": 2.5,
        },
        {"column": [10, 20], "beside": ("row", [3.0, 4, 5]), "alone": 7},
    ),
    "numbers/below": xr.Dataset({"inherits": ("column", [1.0, 2]), "last": ("step", [0])}),
    "texts": xr.Dataset(
        {
            "fixed": ("row", ["", "ä", "年齢"]),
            "objects": ("row", np.array(["a/b", " ", "NA"], dtype=object)),
            "gaps": ("row", np.array(["a", None, "c"], dtype=object)),
            "integers": ("row", np.array([1, 2, 3], dtype=object)),
            "word": "one",
        },
        {"row": ["x", "y", "z"], "unused": ["p"]},
    ),
    "times": xr.Dataset(
        {
            "day": ("row", pd.to_datetime(["2026-03-31", None])),
            "wait": ("row", pd.to_timedelta([1, 2], unit="s")),
        }
    ),
    "empty": xr.Dataset({"nothing": (("row", "column"), np.zeros((0, 2)))}),
    "clash": xr.Dataset({"row": (("row", "column"), np.eye(2))}),
    "deep/er": xr.Dataset(),
}


def by_xarray(path):
    with xr.open_datatree(path, engine="h5netcdf") as tree:
        for node in tree.subtree:
            for variable in node.variables.values():
                variable.load()
        return tree


def contents(tree):
    """The groups and variables in order, with their kinds of value."""
    return [
        (node.path, [(name, array.dtype.kind) for name, array in node.data_vars.items()])
        for node in tree.subtree
    ]


def test_files_hold_what_xarray_would_store_and_either_reader_opens_either():
    tree = xr.DataTree.from_dict(GROUPS)
    tree.to_netcdf("xarray.nc", engine="h5netcdf")
    Path("ours.nc").write_bytes(netcdf_bytes(tree))
    expected = by_xarray("xarray.nc")
    for opened in (by_xarray("ours.nc"), read_tree(Path("ours.nc")), read_tree(Path("xarray.nc"))):
        xr.testing.assert_identical(opened, expected)
        assert contents(opened) == contents(expected)
        xr.testing.assert_identical(opened["numbers"].to_dataset(), GROUPS["numbers"])


def test_a_tree_that_was_read_is_written_again_unchanged():
    Path("first.nc").write_bytes(netcdf_bytes(xr.DataTree.from_dict(GROUPS)))
    first = read_tree(Path("first.nc"))
    Path("second.nc").write_bytes(netcdf_bytes(first))
    xr.testing.assert_identical(read_tree(Path("second.nc")), first)


def test_a_dataset_is_stored_at_the_root():
    Path("cube.nc").write_bytes(netcdf_bytes(GROUPS["numbers"]))
    xr.testing.assert_identical(xr.load_dataset("cube.nc", engine="h5netcdf"), GROUPS["numbers"])


def test_values_that_netcdf_lacks_are_refused_by_name():
    with pytest.raises(ValueError, match="complex128 values of 'wave'"):
        netcdf_bytes(xr.Dataset({"wave": ("row", [1j])}))
