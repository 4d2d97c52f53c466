"""Whole distributions side by side, and the test of whether two differ."""

import numpy as np
import xarray as xr
from scipy.special import kolmogorov

from fairaudit.contract import Array, WeightedSample
from fairaudit.frozen import Frozen

BINS = 40
TAILS = (0.005, 0.995)  # the bins span these quantiles, rounded outward
COMPARED_ROWS = 100_000  # more would not move a test that matters


class Difference(Frozen):
    w1: float
    ks: float
    p_value: float


def difference(first: WeightedSample, second: WeightedSample) -> Difference:
    """W1, and the Kolmogorov-Smirnov statistic with its p-value at the samples' effective sizes."""
    points = np.union1d(first.values, second.values)
    apart = np.abs(first.cumulative(points) - second.cumulative(points))
    noise = np.sqrt(1 / first.size + 1 / second.size)
    p_value = kolmogorov(apart.max() / noise) if noise else float(apart.max() < 1e-9)
    return Difference(w1=apart[:-1] @ np.diff(points), ks=apart.max(), p_value=p_value)


def thinned(values: Array, weight: Array | None = None) -> WeightedSample:
    every = slice(None, None, max(len(values) // COMPARED_ROWS, 1))
    even = weight is None or weight[0] == weight.min() == weight.max()
    return WeightedSample.of(values[every], None if even or weight is None else weight[every])


def histograms(
    series: dict[str, Array], weight: Array, reference: WeightedSample | None
) -> xr.Dataset:
    """Each series' share per bin, and the shares `below` and `above` all bins."""
    columns = {name: (values, weight / weight.sum()) for name, values in series.items()}
    if reference is not None:
        columns["reference"] = reference.values, reference.weights
    ends = np.array([thinned(*column).quantile(TAILS) for column in columns.values()])
    step = 10 ** np.floor(np.log10(np.ptp(ends) / BINS or 1))
    low, high = np.floor(ends.min() / step) * step, (np.floor(ends.max() / step) + 1) * step
    return xr.Dataset(
        {
            "share": (
                ("series", "bin"),
                [np.histogram(v, BINS, (low, high), weights=w)[0] for v, w in columns.values()],
            ),
            "below": ("series", [w[v < low].sum() for v, w in columns.values()]),
            "above": ("series", [w[v > high].sum() for v, w in columns.values()]),
            "edges": ("edge", np.linspace(low, high, BINS + 1)),
        },
        coords={"series": np.array(list(columns), dtype=object)},
    )
