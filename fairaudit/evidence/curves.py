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
    if not family.slides:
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
    grids = {}
    for name, values in variables.items():
        grid = np.full([*values.shape[:-1], *map(len, coordinates.values())], np.nan)
        at: tuple[Any, ...] = (..., *index)
        grid[at] = values
        grids[name] = [*["stage"] * (values.ndim - 1), *coordinates], grid
    labels = {"stage": STAGES, "column": family.columns}
    coordinates |= {name: np.array(values, dtype=object) for name, values in labels.items()}
    return xr.Dataset(grids, coordinates, {"kind": family.kind})


def bias_datasets(
    population: Population, before: Bias | None, after: Bias | None, corrected: Array | None
) -> list[xr.Dataset]:
    """One dataset per family.

    `gap` is how far a window's mean `score` is from its own mean `fair` score.
    """
    missing, scale = np.full(len(population.rows), np.nan), population.case.scale
    means = [
        population.means(population.case.score),
        missing if corrected is None else population.means(corrected),
    ]

    def staged(field: str) -> Array:
        return np.stack(
            [missing if one is None else getattr(one, field)[:-1] for one in (before, after)]
        )

    gap = np.stack(
        [missing if b is None else scale.actual(b.value[:-1], b.value[-1]) for b in (before, after)]
    )
    variables = {
        "bias": staged("value"),
        "lower": staged("lower"),
        "upper": staged("upper"),
        "gap": gap,
        "score": np.stack(means),
        "fair": scale.fair_mean(means[0], gap[0]),
        "rows": population.rows,
        "labels": 0 * population.rows if before is None else before.labels,
        "change": means[1] - means[0],
    }
    datasets = []
    for family, span in population.spans():
        own = {name: values[..., span] for name, values in variables.items()}
        if family.slides:
            for axis, ends in zip(AXES, population.extents(family).swapaxes(0, 1), strict=False):
                own |= {f"{axis}_from": ends[:, 0], f"{axis}_to": ends[:, 1]}
        datasets.append(_family_dataset(family, own))
    return datasets
