"""Each label's chance of being drawn, from the columns that alone decided who got one.

The chance is the labelled share of the people who are alike in those columns. Categories are
crossed. Numbers are divided, as in a classification tree, wherever that share surely changes.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import xlogy

from fairaudit.contract import Array, Categorical

SURELY = 15  # the deviance that a divide must explain, since the best of many is taken
FEWEST_ROWS = 20  # on either side of a divide
SURELY_DRAWN = 7  # labels that a set of people can expect, so that having none is no accident


def _fit(labels: Array, rows: Array) -> Array:
    """Twice the log-likelihood of so many labels among so many rows, at their own rate."""
    return np.asarray(2 * (xlogy(labels, labels / rows) + xlogy(rows - labels, 1 - labels / rows)))


def _best_divide(values: Array, labelled: Array) -> tuple[float, float]:
    """What it explains, and the last value below it."""
    order = np.argsort(values)
    values, below, rows = values[order], np.cumsum(labelled[order]), np.arange(1, len(values) + 1)
    at = np.flatnonzero(values[:-1] < values[1:])
    at = at[np.minimum(rows[at], len(values) - rows[at]) >= FEWEST_ROWS]
    if not len(at):
        return 0, np.nan
    gain = _fit(below[at], rows[at]) + _fit(below[-1] - below[at], len(values) - rows[at])
    return float(gain.max() - _fit(below[-1], rows[-1])), float(values[at[gain.argmax()]])


def _alike(rows: Array, numbers: Sequence[Array], labelled: Array) -> Iterator[Array]:
    waiting = [rows]
    while waiting:
        rows = waiting.pop()
        divides = [
            (*_best_divide(column[rows], labelled[rows]), at) for at, column in enumerate(numbers)
        ]
        gain, last, at = max(divides, default=(0, 0, 0))
        if gain > SURELY:
            waiting += [
                rows[side] for side in (numbers[at][rows] <= last, numbers[at][rows] > last)
            ]
        else:
            yield rows


def inclusion_chances(
    columns: Sequence[Array | Categorical], labelled: Array
) -> tuple[Array, float]:
    """Every row's chance, and the share of the people who had none."""
    cell, numbers = np.zeros(len(labelled), dtype=int), []
    for column in columns:
        if isinstance(column, Categorical):
            cell = np.unique(cell * (len(column.names) + 1) + column.codes, return_inverse=True)[1]
        else:
            numbers.append(np.nan_to_num(column, nan=np.inf))
    chance, unreached = np.zeros(len(labelled)), 0
    for members in Categorical(cell, ("",) * (cell.max() + 1)).members():
        for rows in _alike(members, numbers, labelled):
            chance[rows] = labelled[rows].mean()
            if not labelled[rows].any() and len(rows) * labelled.mean() >= SURELY_DRAWN:
                unreached += len(rows)
    return chance, unreached / len(labelled)
