"""Bias curves, surfaces and group gaps, laid out on labelled attribute grids."""

from typing import Any

import numpy as np
import xarray as xr

from fairaudit.contract import Array
from fairaudit.evidence.bias import Bias
from fairaudit.evidence.population import Population
from fairaudit.evidence.windows import CURVE_WIDTHS, Family

STAGES = ("before", "after")
AXES = ("x", "y")


def _grid(family: Family) -> tuple[dict[str, Array], tuple[Array, ...]]:
    """The grid's coordinates, and each window's index along every dimension."""
    if family.kind == "group":
        return {"category": np.array(family.names, dtype=object)}, (np.arange(len(family.names)),)
    coordinates, index = {}, []
    if family.kind == "attribute":
        coordinates["width"] = np.array(list(CURVE_WIDTHS), dtype=object)
        index.append(np.array([list(CURVE_WIDTHS).index(name) for name in family.names]))
    for axis, places, middles in zip(AXES, family.places.T, family.middles().T, strict=False):
        _, first, inverse = np.unique(places, return_index=True, return_inverse=True)
        coordinates[axis] = middles[first]
        index.append(inverse)
    return coordinates, tuple(index)


def _family_dataset(family: Family, variables: dict[str, Array]) -> xr.Dataset:
    coordinates, index = _grid(family)
    dataset = xr.Dataset(coords={"stage": np.array(STAGES, dtype=object), **coordinates})
    dataset.coords["column"] = np.array(family.columns, dtype=object)
    for name, values in variables.items():
        grid = np.full([*values.shape[:-1], *map(len, coordinates.values())], np.nan)
        at: tuple[Any, ...] = (..., *index)
        grid[at] = values
        dataset[name] = [*["stage"] * (values.ndim - 1), *coordinates], grid
    return dataset.assign_attrs(kind=family.kind)


def bias_datasets(
    population: Population, before: Bias | None, after: Bias | None, change: Array | None
) -> list[xr.Dataset]:
    """One dataset per family. `change` is the correction's effect on each row."""
    missing = np.full(len(population.rows) + 1, np.nan)
    variables = {
        name: np.stack([getattr(stage, field, missing) for stage in (before, after)])
        for name, field in {"bias": "value", "lower": "lower", "upper": "upper"}.items()
    }
    variables["rows"] = population.rows
    variables["labels"] = 0 * population.rows if before is None else before.estimates.labels
    variables["change"] = missing if change is None else population.means(change)
    datasets = []
    for family, span in population.spans():
        own = {name: values[..., span] for name, values in variables.items()}
        if family.kind != "group":
            for axis, ends in zip(AXES, population.extents(family).swapaxes(0, 1), strict=False):
                own |= {f"{axis}_from": ends[:, 0], f"{axis}_to": ends[:, 1]}
        datasets.append(_family_dataset(family, own))
    return datasets
