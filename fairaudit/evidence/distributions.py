"""Whole distributions side by side, and the test of whether two differ."""

import numpy as np
import xarray as xr
from scipy.special import kolmogorov

from fairaudit.contract import Array, WeightedSample

BINS = 40


def difference(first: WeightedSample, second: WeightedSample) -> dict[str, float]:
    """W1, and the Kolmogorov-Smirnov statistic with its p-value at the samples' effective sizes."""
    points = np.union1d(first.values, second.values)
    apart = np.abs(first.cumulative(points) - second.cumulative(points))
    noise = np.sqrt(1 / first.size + 1 / second.size)
    p_value = kolmogorov(apart.max() / noise) if noise else float(apart.max() < 1e-9)
    return {"w1": apart[:-1] @ np.diff(points), "ks": apart.max(), "p_value": p_value}


def histograms(series: dict[str, Array], reference: WeightedSample | None) -> xr.Dataset:
    """Each series' share per bin. The outer bins also hold the last half percent of each tail."""
    tails = [0.005, 0.995]
    ends = [np.quantile(values, tails) for values in series.values()]
    ends += [] if reference is None else [reference.quantile(tails)]
    edges = np.histogram_bin_edges(np.ravel(ends), BINS)
    low, high = edges[[0, -1]]
    shares = {
        n: np.histogram(v.clip(low, high), BINS, (low, high))[0] / len(v) for n, v in series.items()
    }
    if reference is not None:
        values = reference.values.clip(low, high)
        shares["reference"] = np.histogram(values, edges, weights=reference.weights)[0]
    return xr.Dataset(
        {"share": (("series", "bin"), list(shares.values())), "edges": ("edge", edges)},
        coords={"series": np.array(list(shares), dtype=object)},
    )
