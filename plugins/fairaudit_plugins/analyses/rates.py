"""Rates by category and their ratios to the highest, with limits."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from fairaudit.contract import Array
from fairaudit_plugins.analyses.inference import ALPHA


@dataclass(frozen=True)
class Rates:
    """`size` is each category's effective number of rows, which is its count without weights."""

    rate: Array
    size: Array

    @classmethod
    def of(
        cls, codes: Array, categories: int, happens: Array, weight: Array, unit: Array | None
    ) -> "Rates":
        """`unit` has each row's cluster, if there are any."""
        total, squares, hits = (
            np.bincount(codes + 1, w, categories + 1)[1:]
            for w in (weight, weight**2, weight * happens)
        )
        with np.errstate(invalid="ignore"):
            rate, size = np.minimum(hits / total, 1), total**2 / squares
        if unit is None:
            return cls(rate, size)
        cells, cell = np.unique(unit * (categories + 1) + codes + 1, return_inverse=True)

        def squared(values: Array) -> Array:
            by_cluster = np.bincount(cell, values) ** 2
            return np.bincount(cells % (categories + 1), by_cluster, categories + 1)[1:]

        # As many independent rows would scatter as the clusters do. If all agree, each is one row.
        with np.errstate(invalid="ignore", divide="ignore"):
            clusters = total**2 / squared(weight)
            scatter = squared(weight * (happens - np.append(0, rate)[codes + 1])) / total**2
            alike = rate * (1 - rate) / scatter * (clusters - 1) / clusters
        return cls(rate, np.fmax(np.minimum(alike, size), clusters))

    def limits(self, alpha: float = ALPHA / 2) -> tuple[Array, Array]:
        """Clopper and Pearson's, each of which fails with a chance of at most `alpha`."""
        hits, misses = self.rate * self.size, (1 - self.rate) * self.size
        lower = np.where(hits == 0, 0, betaincinv(hits, misses + 1, alpha))
        return lower, np.where(misses == 0, 1, betaincinv(hits + 1, misses, 1 - alpha))

    def ratios(self, comparators: Array) -> Array:
        return np.asarray(self.rate / (self.rate[comparators].max(initial=0) or np.nan))

    def _upper_ratios(self, alpha: float, above: Array | slice, below: Array | slice) -> Array:
        """Upper limits of one rate over another, by Zou and Donner's recovery of variances."""
        lower, upper = self.limits(alpha)
        rate, most, other, least = (
            self.rate[above, None],
            upper[above, None],
            self.rate[below],
            lower[below],
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            recovered = rate / other * np.exp(np.hypot(np.log(most / rate), np.log(other / least)))
            return np.asarray(np.where((rate > 0) & (other > 0), recovered, most / least))

    def ratio_limits(self, comparators: Array, pairs: int) -> tuple[Array, Array]:
        """Of each rate over the highest comparator's, whichever that truly is.

        The upper limits hold together over `pairs` comparisons, since any of them could give a
        false fail. A false pass needs the one worst pair to mislead, so the lower ones need not.
        """
        itself = np.arange(len(self.rate))[:, None] == comparators
        upper = self._upper_ratios(ALPHA / max(pairs, 1), slice(None), comparators)
        lower = 1 / self._upper_ratios(ALPHA, comparators, slice(None)).T
        lowest, highest = (
            np.where(itself, 1, limit).min(axis=1, initial=np.inf) for limit in (lower, upper)
        )
        return lowest, highest
