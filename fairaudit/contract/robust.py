"""Telling a few absurd values from a real tail."""

import numpy as np

from fairaudit.contract.ordered import Ordered
from fairaudit.contract.sample import Array

FENCE = 100  # times the distance between the 5th and the 95th percentile
LEAP = 10  # a real tail thins out by degrees: no value is this many times as far out as the last
FEW, FEW_SHARE = 3, 0.002  # more distinct values than both of these are people, however far out

MANY_VALUES = 20  # a column with fewer distinct ones may be a scale that rightly has a far end
SPACED, OUTERMOST = 50_000, 1000  # ranks of a large column that are looked at, and at each end
FEWEST_HEAPED = 3  # rows with one value


def is_wild(values: Array) -> Array:
    """Return True for values so far out, so isolated and so few that they are likelier a fault."""
    if not len(values):
        return np.zeros(0, dtype=bool)
    sample = values[:: max(len(values) // 50_000, 1)]  # which places the fences well enough
    low = np.quantile(sample, 0.05, method="higher")
    high = np.quantile(sample, 0.95, method="lower")
    if high <= low:  # nearly constant: only the distinct values show the scale
        distinct = np.unique(values)
        if not 3 < len(distinct) < len(values):
            return np.zeros(len(values), dtype=bool)
        return np.isin(values, distinct[is_wild(distinct)])
    middle, reach = (low + high) / 2, (FENCE + 0.5) * (high - low)
    if not max(values.max() - middle, middle - values.min()) > reach:
        return np.zeros(len(values), dtype=bool)
    distance = np.abs(values - middle)
    beyond = distance > reach
    steps = np.append(distance[~beyond].max(), np.unique(distance[beyond]))
    leaps = np.flatnonzero(steps[1:] > LEAP * steps[:-1])
    leaps = leaps[len(steps) - 1 - leaps <= max(FEW, FEW_SHARE * len(values))]
    return np.asarray(distance > (steps[leaps[0]] if len(leaps) else np.inf))


def wild_fences(ordered: Ordered) -> tuple[float, float]:
    """Return the wild values that lie nearest below and above the others, or else infinities."""
    values = ordered.spaced(SPACED)[0]
    if len(ordered) > SPACED:
        outermost = np.arange(OUTERMOST)
        values = np.sort(np.concatenate([values, ordered[outermost], ordered[-1 - outermost]]))
    wild, middle = values[is_wild(values)], np.median(values)
    return wild[wild < middle].max(initial=-np.inf), wild[wild > middle].min(initial=np.inf)


def heaps(values: Array) -> list[float]:
    """Return the values that several rows share far out, where next to nobody else is."""
    distinct = np.unique(values[:: max(len(values) // 50_000, 1)])
    if len(distinct) <= MANY_VALUES:
        return []
    low, high = np.quantile(distinct, [0.05, 0.95])
    heaped: list[float] = []
    for beyond in (values < 2 * low - high, values > 2 * high - low):
        outside, counts = np.unique(values[beyond], return_counts=True)
        shared = counts >= FEWEST_HEAPED
        if shared.sum() <= FEW:
            heaped += outside[shared & (counts > counts[~shared].sum())].tolist()
    return heaped


def tame(values: Array) -> Array:
    """Return the values without the wild ones."""
    wild = is_wild(values)
    return np.asarray(values[~wild]) if wild.any() else values
