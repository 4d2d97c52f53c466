"""Quantile tools that several baselines share."""

import numpy as np

from fairaudit.contract import Array


def cell_edges(inputs: Array, bins: int) -> Array:
    """Inner quantile edges of each column, with shape (column, bins − 1)."""
    return np.asarray(np.quantile(inputs, np.arange(1, bins) / bins, axis=0, method="lower").T)


def cell_of(inputs: Array, edges: Array) -> Array:
    """Each row's flat cell in the grid that `edges` spans."""
    bins = [np.searchsorted(inner, column) for inner, column in zip(edges, inputs.T, strict=True)]
    return np.asarray(np.ravel_multi_index(bins, [edges.shape[1] + 1] * len(edges)))


def levels(count: int) -> Array:
    return (np.arange(count) + 0.5) / count


def quantiles(values: Array, count: int, weights: Array | None = None) -> Array:
    if weights is not None:
        return np.quantile(values, levels(count), weights=weights, method="inverted_cdf")
    ordered = np.sort(values, kind="stable")  # one pass over a case's scores, which come sorted
    return np.take(ordered, (levels(count) * len(values)).astype(int))


def transported(values: Array, source: Array, target: Array) -> Array:
    """Map matching quantiles onto each other. Tied source quantiles share their targets' mean."""
    distinct, tie = np.unique(source, return_inverse=True)
    mapped: Array = np.interp(values, distinct, np.bincount(tie, target) / np.bincount(tie))
    return mapped
