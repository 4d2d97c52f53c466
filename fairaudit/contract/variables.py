"""How a case's columns lie in its dataset, along the dimension `record`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from fairaudit.contract.roles import UNKNOWN, Categorical, Labels
from fairaudit.stats.basics import Array

if TYPE_CHECKING:
    import xarray as xr

Columns = Mapping[str, ArrayLike]
MixedColumns = Mapping[str, ArrayLike | Categorical]
Variables = dict[str, tuple[str | tuple[str, str], Array]]
MANY_ROWS = 20_000  # Among fewer, building a dataset costs more than `take` saves.


def matrix_of(columns: Columns, rows: int, kind: type = float) -> Array:
    values: Array = np.empty(
        (rows, len(columns)), dtype=kind, order="F"
    )  # each column in one piece
    for position, name in enumerate(sorted(columns)):
        values[:, position] = columns[name]
    return values


def taken(dataset: xr.Dataset, rows: Array | slice) -> xr.Dataset:
    """Select rows. Of many, numpy's `take` is quicker than indexing, and keeps columns whole."""
    import xarray as xr

    if isinstance(rows, slice) or len(rows) < MANY_ROWS:
        return dataset.isel(record=rows)
    rows = np.flatnonzero(rows) if np.asarray(rows).dtype == bool else rows
    variables = {
        name: (array.dims, array.data.T.take(rows, axis=-1).T)
        for name, array in dataset.variables.items()
        if name not in dataset.coords
    }
    return xr.Dataset(variables, dataset.drop_vars(variables).isel(record=rows).coords)


def label_variables(labels: Labels, rows: int) -> Variables:
    """Lay the long table along `record`, so that taking rows takes their labels too."""

    def per_row(values: Array, absent: float) -> tuple[str, Array]:
        column = np.full(rows, absent)
        column[labels.row] = values
        return "record", column

    _, person, counts = np.unique(labels.row, return_inverse=True, return_counts=True)
    variables: Variables = {
        "fair": per_row((np.bincount(person, labels.value) / counts)[person], np.nan)
    }
    if labels.inclusion_probability is not None:
        variables["inclusion_probability"] = per_row(labels.inclusion_probability, np.nan)
    if labels.round is not None:
        variables["round"] = per_row(labels.round, 0)
    if labels.cluster is not None:
        variables["cluster"] = per_row(np.unique(labels.cluster, return_inverse=True)[1], UNKNOWN)
    if labels.rater is not None and len(person):
        order = np.lexsort((labels.rater.codes, person))
        slot = np.arange(len(order)) - (counts.cumsum() - counts)[person[order]]
        index = labels.row[order], slot
        ratings = np.full((rows, counts.max()), np.nan)
        raters = np.full(ratings.shape, UNKNOWN, dtype=np.int32)
        ratings[index], raters[index] = labels.value[order], labels.rater.codes[order]
        variables["ratings"] = ("record", "rating"), ratings
        variables["raters"] = ("record", "rating"), raters
    return variables


def control_of(values: ArrayLike | Categorical) -> Array | Categorical:
    if isinstance(values, Categorical) or np.asarray(values).dtype.kind not in "biuf":
        return Categorical.of(values)
    return np.asarray(values, dtype=float)
