"""How the score itself varies with each attribute. It needs no labels, and is no verdict."""

from typing import Any

import numpy as np
import xarray as xr

from fairaudit.contract import Array
from fairaudit.evidence.population import DECILES, Population
from fairaudit.evidence.windows import quantile_edges

LEVELS = (0.1, 0.25, 0.5, 0.75, 0.9)
PERMUTATIONS = 999


def by_decile(marks: Array) -> xr.Dataset:
    """An empty dataset over an attribute's tenths."""
    lowest, middle, highest = marks.T
    return xr.Dataset({"x_from": ("x", lowest), "x_to": ("x", highest)}, coords={"x": middle})


def maximal_correlation(tables: Array) -> Array:
    """The largest correlation of any function of the row with any function of the column."""
    rows, columns = tables.sum(axis=-1, keepdims=True), tables.sum(axis=-2, keepdims=True)
    expected = rows * columns / rows.sum(axis=-2, keepdims=True)
    residuals = (tables - expected) / np.sqrt(np.maximum(rows * columns, 1))
    return np.asarray(np.linalg.svd(residuals, compute_uv=False)[..., 0])


def permuted_tables(table: Array, rng: np.random.Generator) -> Array:
    """The tables that shuffling the scores would give, drawn cell by cell without shuffling."""
    tables = np.zeros((PERMUTATIONS, *table.shape), dtype=np.int64)
    left = np.tile(table.sum(axis=0), (PERMUTATIONS, 1))
    for row, size in enumerate(table.sum(axis=1)):
        wanted = np.full(PERMUTATIONS, size)
        for column in range(table.shape[1]):
            drawn = rng.hypergeometric(left[:, column], left[:, column + 1 :].sum(axis=1), wanted)
            tables[:, row, column] = drawn
            wanted -= drawn
        left -= tables[:, row]
    return tables


def _distances_to_all(score: Array, members: list[Array]) -> list[float]:
    """Exact W1 = ∫|Q_part − Q_all|, each part's value standing against a run of `score`."""
    centred = score - score[len(score) // 2]
    area = np.concatenate([[0], np.cumsum(centred)])

    def area_to(position: Array) -> Array:
        whole = np.minimum(position.astype(np.intp), len(score) - 1)
        return np.asarray(area[whole] + (position - whole) * centred[whole])

    distances = []
    for rows in members:
        ends = np.linspace(0, len(score), len(rows) + 1)
        crossing, at_ends = np.clip(rows, ends[:-1], ends[1:]), area_to(ends)
        signed_length = 2 * crossing - ends[:-1] - ends[1:]
        total = centred[rows] * signed_length + at_ends[:-1] + at_ends[1:] - 2 * area_to(crossing)
        distances.append(max(float(total.sum()), 0) / len(score))
    return distances


def dependence(population: Population, name: str, seed: int) -> tuple[dict[str, Any], xr.Dataset]:
    score = population.case.score[population.tame]
    decile, marks = population.deciles[name]
    counts = np.bincount(decile)
    members = np.split(np.argsort(decile, kind="stable"), counts.cumsum()[:-1])
    cuts = np.searchsorted(score, quantile_edges(score, DECILES))
    table = np.array([np.diff([0, *np.searchsorted(rows, cuts), len(rows)]) for rows in members])
    observed = float(maximal_correlation(table))
    by_chance = maximal_correlation(permuted_tables(table, np.random.default_rng(seed)))
    distances = _distances_to_all(score, members)
    dataset = by_decile(marks).assign_coords(level=list(LEVELS))
    dataset["rows"] = "x", counts
    dataset["w1"] = "x", distances
    dataset["score"] = ("x", "level"), [np.quantile(score[rows], LEVELS) for rows in members]
    summary = {
        "maximal_correlation": observed,
        "p_value": (1 + np.sum(by_chance >= observed - 1e-12)) / (1 + PERMUTATIONS),
        "conditional_w1": np.average(distances, weights=counts),
    }
    return summary, dataset
