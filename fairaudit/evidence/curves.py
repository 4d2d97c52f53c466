"""Bias curves, surfaces and group gaps, laid out on labelled attribute grids."""

from typing import Any

import numpy as np
import xarray as xr

from fairaudit.contract import Array
from fairaudit.contract.pieces import RowFunction
from fairaudit.contract.population import Population
from fairaudit.contract.windows import CURVE_WIDTHS, Family
from fairaudit.evidence.bias import Bias

STAGES = ("before", "after")
AXES = ("x", "y")
EXTENTS = ("x_from", "x_to")


def _grid(family: Family) -> tuple[dict[str, Array], tuple[Array, ...]]:
    """Return the grid's coordinates, and each window's index along every dimension."""
    if not family.widths:
        names = np.array(family.axes[0].names, dtype=object)
        return {"category": names}, (np.arange(len(names)),)
    coordinates, index = {}, []
    if family.kind.curve:
        coordinates["width"] = np.array(list(CURVE_WIDTHS), dtype=object)
        index.append(np.array([list(CURVE_WIDTHS).index(name) for name in family.widths]))
    for axis, places, middles in zip(AXES, family.places.T, family.middles().T, strict=False):
        _, first, inverse = np.unique(places, return_index=True, return_inverse=True)
        coordinates[axis] = middles[first]
        index.append(inverse)
    return coordinates, tuple(index)


def _family_dataset(family: Family, variables: dict[str, Array]) -> xr.Dataset:
    coordinates, index = _grid(family)
    grids = {}
    for name, values in variables.items():
        shape = [*values.shape[:-1], *map(len, coordinates.values())]
        grid = np.full(shape, "", object) if values.dtype == object else np.full(shape, np.nan)
        cells: tuple[Any, ...] = (..., *index)
        grid[cells] = values
        leading = ["stage"] if values.ndim > 1 else []
        grids[name] = [*leading, *coordinates], grid
    labels = {"stage": STAGES, "column": family.columns}
    coordinates |= {name: np.array(values, dtype=object) for name, values in labels.items()}
    return xr.Dataset(grids, coordinates, {"kind": family.kind.name})


def _undrawn_dataset(
    population: Population, parts: list[tuple[Family, dict[str, Array]]]
) -> xr.Dataset:
    """Lay all other windows along one dimension, since there may be a hundred families of them."""
    columns = [
        {name: np.full(len(family), np.nan) for name in EXTENTS}
        | arrays
        | {
            "along": np.full(len(family), family.title, dtype=object),
            "kind": np.full(len(family), family.kind.name, dtype=object),
            "where": np.array(population.names(family), dtype=object),
        }
        for family, arrays in parts
    ]
    joined = {
        name: np.concatenate([arrays[name] for arrays in columns], axis=-1) for name in columns[0]
    }
    variables = {
        name: (("stage", "window")[-values.ndim :], values) for name, values in joined.items()
    }
    return xr.Dataset(variables, {"stage": np.array(STAGES, dtype=object)})


def bias_datasets(
    population: Population,
    before: Bias | None,
    after: Bias | None,
    corrected: RowFunction | None,
    tolerance: float,
) -> dict[str, xr.Dataset]:
    """Return the windows by path in result.nc: a dataset per drawn family, and one for the rest.

    `gap` is how far a window's mean `score` is from its own mean `fair` score.
    """
    missing, scale = np.full(len(population.rows), np.nan), population.case.scale
    means = [
        population.means(lambda rows: rows.score),
        missing if corrected is None else population.means(corrected),
    ]

    def staged(field: str) -> Array:
        return np.stack(
            [missing if bias is None else getattr(bias, field)[:-1] for bias in (before, after)]
        )

    def judged(field: str, absent: str) -> Array:
        texts = np.full((len(STAGES), len(missing)), absent, dtype=object)
        for stage, bias in enumerate((before, after)):
            if bias is not None:
                rows = bias.judgement(tolerance).metrics[: len(missing)]
                texts[stage] = [getattr(row, field) or absent for row in rows]
        return texts

    gap = np.stack([missing if bias is None else bias.gaps for bias in (before, after)])
    variables = {
        "bias": staged("value"),
        "lower": staged("lower"),
        "upper": staged("upper"),
        "status": judged("status", "not-assessed"),
        "doubt": judged("doubt", ""),
        "gap": gap,
        "score": np.stack(means),
        "fair": scale.fair_mean(means[0], gap[0]),
        "rows": population.rows,
        "labels": np.zeros_like(population.rows) if before is None else before.labels[:-1],
        "vouched": 1.0 * (population.is_covered if before is None else before.is_covered),
        "change": means[1] - means[0],
    }
    drawn, others = [], []
    for family, span in population.spans():
        arrays = {name: values[..., span] for name, values in variables.items()}
        for axis, ends in zip(AXES, population.extents(family).values(), strict=False):
            arrays |= {f"{axis}_from": ends[:, 0], f"{axis}_to": ends[:, 1]}
        if family.kind.drawn:
            drawn.append(_family_dataset(family, arrays))
        else:
            others.append((family, arrays))
    further = {"windows": _undrawn_dataset(population, others)} if others else {}
    return {f"bias/{index}": dataset for index, dataset in enumerate(drawn)} | further
