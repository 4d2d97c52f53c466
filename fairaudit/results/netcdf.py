"""NetCDF files, written through memory and read whole."""

import sys
from contextlib import nullcontext
from pathlib import Path

import xarray as xr


def netcdf_bytes(content: xr.Dataset | xr.DataTree) -> bytes:
    """Serialise in memory, because HDF5 does not survive a full disk."""
    # Near a Dask client xarray takes a cluster-wide lock, which fails on a file in memory.
    dask = sys.modules.get("dask")
    with dask.config.set(scheduler="synchronous") if dask else nullcontext():
        return bytes(content.to_netcdf(engine="h5netcdf"))


def read_tree(path: Path) -> xr.DataTree:
    """Read a whole file into memory, and close it."""
    with xr.open_datatree(path, engine="h5netcdf") as tree:
        for node in tree.subtree:  # `DataTree.load` would leave the arrays in the file
            for variable in node.variables.values():
                variable.load()
        return tree
