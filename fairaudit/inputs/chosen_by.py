"""Each label's chance of being drawn, from the columns that alone decided who got one.

The chance is the labelled share of the people who are alike in those columns. Categories are
crossed. Numbers are split, as in a classification tree, wherever that share surely changes.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import xlogy

from fairaudit.contract import Array, Categorical

LEAST_DEVIANCE = 15  # the deviance that a split must explain, since the best of many is taken
FEWEST_ROWS = 20  # on either side of a split
LEAST_EXPECTED = 7  # labels that a set of people can expect, so that having none is no accident


def _twice_log_likelihood(labels: Array, rows: Array) -> Array:
    """Return twice the maximised binomial log-likelihood of so many labels among so many rows."""
    return np.asarray(2 * (xlogy(labels, labels / rows) + xlogy(rows - labels, 1 - labels / rows)))


def _best_split(values: Array, labelled: Array) -> tuple[float, float]:
    """Return the deviance that the best split explains, and the last value below it."""
    order = np.argsort(values)
    values, below, rows = values[order], np.cumsum(labelled[order]), np.arange(1, len(values) + 1)
    candidates = np.flatnonzero(values[:-1] < values[1:])
    candidates = candidates[
        np.minimum(rows[candidates], len(values) - rows[candidates]) >= FEWEST_ROWS
    ]
    if not len(candidates):
        return 0, np.nan
    gain = _twice_log_likelihood(below[candidates], rows[candidates]) + _twice_log_likelihood(
        below[-1] - below[candidates], len(values) - rows[candidates]
    )
    return float(gain.max() - _twice_log_likelihood(below[-1], rows[-1])), float(
        values[candidates[gain.argmax()]]
    )


def _leaves(rows: Array, numbers: Sequence[Array], labelled: Array) -> Iterator[Array]:
    """Yield the rows of each leaf of a classification tree for being labelled."""
    waiting = [rows]
    while waiting:
        rows = waiting.pop()
        splits = [
            (*_best_split(column[rows], labelled[rows]), index)
            for index, column in enumerate(numbers)
        ]
        gain, threshold, index = max(splits, default=(0, 0, 0))
        if gain > LEAST_DEVIANCE:
            waiting += [
                rows[side]
                for side in (numbers[index][rows] <= threshold, numbers[index][rows] > threshold)
            ]
        else:
            yield rows


def inclusion_chances(
    columns: Sequence[Array | Categorical], labelled: Array
) -> tuple[Array, float]:
    """Return every row's inclusion probability, and the share of the people who had no chance."""
    cell, numbers = np.zeros(len(labelled), dtype=int), []
    for column in columns:
        if isinstance(column, Categorical):
            cell = np.unique(cell * (len(column.names) + 1) + column.codes, return_inverse=True)[1]
        else:
            numbers.append(np.nan_to_num(column, nan=np.inf))
    chance, unreached = np.zeros(len(labelled)), 0
    for members in Categorical(cell, ("",) * (cell.max() + 1)).members():
        for rows in _leaves(members, numbers, labelled):
            chance[rows] = labelled[rows].mean()
            if not labelled[rows].any() and len(rows) * labelled.mean() >= LEAST_EXPECTED:
                unreached += len(rows)
    return chance, unreached / len(labelled)
