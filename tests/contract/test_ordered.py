"""Sorted runs, merged on disk, answer as the sorted array of all people does."""

import numpy as np
import pytest

from fairaudit.contract import ordered
from fairaudit.contract.ordered import Ordered, run_of
from fairaudit.contract.sample import cell_of


@pytest.mark.parametrize("decimals", [0, 2, 9])
def test_merged_runs_are_the_sorted_people(decimals, rng, monkeypatch):
    monkeypatch.setattr(ordered, "BLOCK", 100)
    values, people = rng.normal(size=900).round(decimals), rng.integers(1, 5, size=900)
    weight = rng.integers(1, 4, size=900)
    values[:300:7] = values[600:] = np.nan
    parts = zip(
        *(np.split(c, [10, 10, 400, 600]) for c in (values, people, people * weight)), strict=True
    )
    merged = Ordered.merged(run_of(*part) for part in parts)
    known = np.isfinite(values)
    everyone, by_weight = (
        np.sort(np.repeat(values[known], n[known])) for n in (people, people * weight)
    )
    np.testing.assert_array_equal(merged[np.arange(len(merged))], everyone)
    marks = np.r_[-np.inf, everyone[::9], rng.normal(size=50), np.inf]
    for side in ("left", "right"):
        expected = [column.searchsorted(marks, side) for column in (everyone, by_weight)]
        np.testing.assert_array_equal(merged.below(marks, side), expected)
    levels = [0.1, 0.25, 0.5, 0.9]
    quantiles = np.quantile(by_weight, levels, method="averaged_inverted_cdf")
    np.testing.assert_allclose(merged.quantiles(levels), quantiles)


@pytest.mark.parametrize("decimals", [0, 9])
@pytest.mark.parametrize("edges", [3, 40, 400])
def test_a_value_s_cell_is_the_one_that_a_search_finds(decimals, edges, rng):
    values = rng.lognormal(3, 1, 20_000).round(decimals)
    points = np.sort(rng.choice(values, edges))
    values[:4] = np.nan, np.inf, -1e90, np.nextafter(points[1], 0)
    np.testing.assert_array_equal(cell_of(values, points), points.searchsorted(values, "right"))
