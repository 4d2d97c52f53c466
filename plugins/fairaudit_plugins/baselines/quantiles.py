"""Quantile tools that several baselines share. What they return is no one person's value."""

import numpy as np

from fairaudit.contract import Array, WeightedSample
from fairaudit.contract.privacy import FEWEST_SHOWN
from fairaudit.contract.sample import cell_of as cell_along
from fairaudit.contract.sample import quantile_edges


def cell_edges(inputs: Array, bins: int) -> Array:
    """Inner edges near each column's quantiles, with shape (column, bins − 1)."""
    # Mirrored, since a value on an edge belongs to the cell below it.
    return np.array([-quantile_edges(np.sort(-column), bins)[::-1] for column in inputs.T])


def cell_of(inputs: Array, edges: Array) -> Array:
    """Each row's flat cell in the grid that `edges` spans."""
    # Mirrored, as the edges are.
    bins = [
        len(inner) - cell_along(-column, -inner[::-1])
        for inner, column in zip(edges, inputs.T, strict=True)
    ]
    return np.asarray(np.ravel_multi_index(bins, [edges.shape[1] + 1] * len(edges)))


def levels(count: int) -> Array:
    return (np.arange(count) + 0.5) / count


def quantiles(sample: WeightedSample, count: int) -> Array:
    """At `count` even levels, on a line through the means of runs of ten or more people."""
    runs = int(np.clip(sample.size / FEWEST_SHOWN, 2, count))
    ends, shares = np.linspace(0, 1, runs + 1), np.append(0, sample.weights.cumsum())
    totals = np.interp(ends, shares, np.append(0, (sample.weights * sample.values).cumsum()))
    # A run within a tie has exactly that value, whatever the rounding of the sums.
    means = np.clip(np.diff(totals) * runs, *sample.quantile([ends[:-1] + 1e-9, ends[1:] - 1e-9]))
    return np.asarray(np.interp(levels(count), levels(runs), means))


def transported(values: Array, source: Array, target: Array) -> Array:
    """Map matching quantiles onto each other. Tied source quantiles share their targets' mean."""
    distinct, tie = np.unique(source, return_inverse=True)
    mapped: Array = np.interp(values, distinct, np.bincount(tie, target) / np.bincount(tie))
    return mapped
