"""A reference distribution as components see it, and the exact W1 distance to it."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from fairaudit.contract.ordered import Ordered
from fairaudit.errors import InputError
from fairaudit.stats.basics import Array as Array

BUCKETS, MANY_EDGES = 8192, 24  # With so many edges, values are first placed in even buckets.


@dataclass(frozen=True, eq=False)
class WeightedSample:
    """A distribution as distinct values with weights, so that no pairing with people survives.

    Attributes:
        values: The distinct values, in ascending order.
        weights: Their weights, which sum to one.
        size: The effective number of observations behind them. It is infinite for a distribution
            that is known rather than sampled.

    Examples:
        >>> from fairaudit.contract import WeightedSample
        >>> reference = WeightedSample.of([3, 1, 3, 5])
        >>> reference.values.tolist(), reference.weights.tolist(), reference.mean
        ([1.0, 3.0, 5.0], [0.25, 0.5, 0.25], 3.0)
    """

    values: Array
    weights: Array
    size: float
    _plans: dict[int, tuple[Array, Array, Array]] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        self.values.flags.writeable = self.weights.flags.writeable = False

    @classmethod
    def of(cls, values: ArrayLike, weights: ArrayLike | None = None) -> WeightedSample:
        """Return the empirical distribution of a sample.

        Args:
            values: Finite numbers, in any order.
            weights: One for each value, and none negative. By default they are equal.
        """
        values = np.asarray(values, dtype=float).ravel()
        if not len(values) or not np.isfinite(values).all():
            raise InputError("A reference needs at least one value, and only finite ones.")
        if weights is None:
            distinct, counts = np.unique(values, return_counts=True)
            return cls(distinct, counts / len(values), float(len(values)))
        weights = np.asarray(weights, dtype=float).ravel()
        if weights.shape != values.shape:
            raise InputError(f"The reference has {len(values)} values but {len(weights)} weights.")
        if not np.isfinite(weights).all() or weights.min() < 0 or weights.sum() == 0:
            raise InputError("Reference weights must be finite, not negative, and not all zero.")
        # Unequal weights break ties, so that their sums do not depend on the rows' order.
        order = np.lexsort((weights, values)) if np.ptp(weights) else np.argsort(values)
        order = order[weights[order] > 0]
        values, weights = values[order], weights[order]
        distinct, first = np.unique(values, return_index=True)
        total = weights.sum()
        size = float(total**2 / (weights**2).sum())
        return cls(distinct, np.add.reduceat(weights, first) / total, size)

    @property
    def mean(self) -> float:
        """The distribution's mean."""
        return float(self.weights @ self.values)

    @property
    def std(self) -> float:
        """The distribution's standard deviation."""
        return float(np.sqrt(self.weights @ (self.values - self.mean) ** 2))

    def quantile(self, levels: ArrayLike) -> Array:
        """Return the inverse of the distribution function.

        Args:
            levels: Probabilities between 0 and 1.
        """
        index = np.searchsorted(np.cumsum(self.weights), np.asarray(levels) - 1e-12)
        return np.asarray(self.values[np.minimum(index, len(self.values) - 1)])

    def transport(self, count: int) -> tuple[Array, Array, Array]:
        """Return the optimal transport plan from sorted, equally weighted values.

        Args:
            count: How many values there are.

        Returns:
            Three arrays (rank, target, mass). The value at each `rank` sends `mass` to `target`.
        """
        if count not in self._plans:
            edges = np.append(np.arange(count + 1) / count, np.cumsum(self.weights)[:-1])
            edges.sort(kind="stable")  # which merges two sorted runs in one pass
            mass = np.diff(edges)
            real = mass > 1e-11  # edges that differ only by rounding are one edge
            middle = (edges[:-1] + mass / 2)[real]
            rank = np.minimum((middle * count).astype(np.intp), count - 1)
            self._plans[count] = rank, self.quantile(middle), mass[real] / mass[real].sum()
        return self._plans[count]

    def cumulative(self, points: Array) -> Array:
        """Return the distribution function: the share at or below each point.

        Args:
            points: Where to evaluate it.
        """
        index = np.searchsorted(self.values, points, side="right")
        return np.asarray(np.append(0, np.cumsum(self.weights))[index])

    def w1(self, sample: ArrayLike, weights: ArrayLike | None = None) -> float:
        """Return the exact Wasserstein distance W1 = ∫|Q_sample(t) − Q_reference(t)| dt.

        Args:
            sample: The values to compare with this distribution.
            weights: Their weights. By default they are equal.

        Examples:
            >>> from fairaudit.contract import WeightedSample
            >>> WeightedSample.of([1, 3]).w1([2, 4])
            1.0
        """
        if weights is not None:
            other = WeightedSample.of(sample, weights)
            points = np.union1d(self.values, other.values)
            apart = np.abs(self.cumulative(points) - other.cumulative(points))
            return float(apart[:-1] @ np.diff(points))
        ordered = ascending(np.asarray(sample, dtype=float).ravel())
        rank, target, mass = self.transport(len(ordered))
        return float(mass @ np.abs(ordered[rank] - target))


def ascending(values: Array) -> Array:
    """Return the values sorted. A case's scores already are, and checking costs far less."""
    return values if (values[:-1] <= values[1:]).all() else np.sort(values)


def quantile_edges(ordered: Array, cells: int, weights: Array | None = None) -> Array:
    """Return round boundaries near each quantile of sorted values. Ties stay in one cell."""
    return Ordered.of(ordered, weight=weights).edges(cells)


def _counted_edges(values: Array, edges: Array) -> Array:
    if len(values) < 100 * len(edges) or len(edges) > np.iinfo(np.uint8).max:
        return np.searchsorted(edges, values, side="right")
    # On many rows and few edges, comparing beats a search whose branches cannot be predicted.
    values, cell = np.ascontiguousarray(values), np.full(len(values), len(edges), dtype=np.uint8)
    for edge in edges:
        cell -= (values < edge).view(np.uint8)
    return cell.astype(np.intp)


def cell_of(values: Array, edges: Array) -> Array:
    """Return how many of the sorted edges lie at or below each value."""
    if len(values) < BUCKETS or len(edges) < MANY_EDGES or not 0 < edges[-1] - edges[0] < np.inf:
        return _counted_edges(values, edges)

    def bucket_of(numbers: Array) -> Array:
        position = numbers - edges[0]
        position *= BUCKETS / (edges[-1] - edges[0])
        np.fmin(np.maximum(position, 0, out=position), BUCKETS, out=position)
        return np.asarray(position, dtype=np.intp)

    # Most values fall in a bucket that holds no edge, and that alone tells their cell.
    with_edge = bucket_of(edges.astype(float))
    cells = with_edge.searchsorted(np.arange(BUCKETS + 1))
    cells[with_edge] = -1
    cell = cells.take(bucket_of(np.asarray(values, dtype=float)))
    unsure = np.flatnonzero(cell < 0)
    cell[unsure] = _counted_edges(values[unsure], edges)
    return cell
