"""Whole distributions side by side, and the test of whether two differ."""

from dataclasses import replace

import numpy as np
import xarray as xr
from scipy.special import kolmogorov

from fairaudit.contract import Array, Case, WeightedSample
from fairaudit.contract.pieces import RowFunction
from fairaudit.contract.population import Population
from fairaudit.contract.privacy import FEWEST_PEOPLE, blurred
from fairaudit.frozen import Frozen

BINS = 40
ON_EDGE = 1e-9  # of a bin: a value on an edge belongs above it, whatever rounding does
TAIL = 0.005  # of the rows, which may lie beyond the bins on either side
COMPARED_ROWS = 100_000  # more would not move a test that matters


class Difference(Frozen):
    """The Wasserstein-1 distance, and the Kolmogorov-Smirnov statistic with its p-value."""

    w1: float
    ks: float
    p_value: float


def difference(first: WeightedSample, second: WeightedSample) -> Difference:
    """Compare two distributions. The p-value is asymptotic, at the effective sample sizes."""
    points = np.union1d(first.values, second.values)
    apart = np.abs(first.cumulative(points) - second.cumulative(points))
    noise = np.sqrt(1 / first.size + 1 / second.size)
    p_value = kolmogorov(apart.max() / noise) if noise else float(apart.max() < 1e-9)
    return Difference(w1=apart[:-1] @ np.diff(points), ks=apart.max(), p_value=p_value)


def thinned(values: Array, weight: Array | None = None) -> WeightedSample:
    """Return the weighted distribution of the values, from every k-th if they are very many."""
    stride = slice(None, None, max(len(values) // COMPARED_ROWS, 1))
    even = weight is None or weight[0] == weight.min() == weight.max()
    return WeightedSample.of(values[stride], None if even or weight is None else weight[stride])


def distribution_of(values: Array, case: Case, weight: Array | None = None) -> WeightedSample:
    """Return the distribution of the finite values, at the effective size of the clusters."""
    known = np.isfinite(values)
    weights = np.ones(known.sum()) if weight is None else weight[known]
    mass = np.bincount(case.units[known], weights)
    return replace(WeightedSample.of(values[known], weights), size=mass.sum() ** 2 / (mass @ mass))


def histograms(
    population: Population, series: dict[str, RowFunction], reference: WeightedSample | None
) -> xr.Dataset:
    """Return each series' share per bin, and the shares `below` and `above` all bins."""
    case, rows = population.case, len(population)
    bins, tail = int(np.clip(rows // (4 * FEWEST_PEOPLE), 2, BINS)), max(TAIL, FEWEST_PEOPLE / rows)
    weight = population.tame_weight(case) * case.representative
    samples = [thinned(values(case)[weight > 0], weight[weight > 0]) for values in series.values()]
    ends = np.array([s.quantile([tail, 1 - tail]) for s in filter(None, [*samples, reference])])
    step = 10 ** np.floor(np.log10(np.ptp(ends) / 4 or 1))
    low, high = np.floor(ends.min() / step) * step, (np.floor(ends.max() / step) + 1) * step

    def binned(values: Array, weight: Array) -> Array:
        place = np.floor((values - low) / (high - low) * bins + ON_EDGE).clip(-1, bins) + 1
        return np.bincount(place.astype(int), weight, bins + 2)

    def of_rows(rows: Case) -> Array:
        weight = rows.counted(population.tame_weight(rows))
        return np.array([binned(values(rows), weight) for values in series.values()])

    columns = dict(zip(series, case.census.summed(of_rows), strict=True))
    if reference is not None:
        columns["reference"] = binned(reference.values, reference.weights)
    shares = np.array([totals / totals.sum() for totals in columns.values()])
    shares = blurred(shares, FEWEST_PEOPLE / rows)  # so that no bar is one person
    shares /= shares.sum(axis=1, keepdims=True)
    return xr.Dataset(
        {
            "share": (("series", "bin"), shares[:, 1:-1]),
            "below": ("series", shares[:, 0]),
            "above": ("series", shares[:, -1]),
            "edges": ("edge", np.linspace(low, high, bins + 1)),
        },
        coords={"series": np.array(list(columns), dtype=object)},
    )
