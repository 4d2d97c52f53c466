"""Rates in windows, and their ratios to a comparator's: exact for small counts, and by strata."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import betaincinv, gammaln, ndtr, ndtri, stdtrit

from fairaudit.stats.basics import ALPHA, Array, finite


def totals_by(
    unit: Array, cell: Array, membership: sparse.csr_array, values: Array
) -> sparse.csr_array:
    """Shape (unit, window): the sums of one value per row."""
    shape = (unit.max() + 1, membership.shape[0])
    return sparse.csr_array((values, (unit, cell)), shape) @ membership


def fisher(hits: int, size: int, other_hits: int, other_size: int) -> float:
    """The two-sided p-value of Fisher's exact test."""
    total = hits + other_hits
    possible = np.arange(max(total - other_size, 0), min(size, total) + 1)
    cells = (possible, size - possible, total - possible, other_size - total + possible)
    logs = -sum(gammaln(cell + 1) for cell in cells)
    chance = np.exp(logs - np.max(logs))
    return float(chance[chance <= chance[hits - possible[0]] * (1 + 1e-7)].sum() / chance.sum())


@dataclass(frozen=True)
class Ratios:
    """Each window's rate over the `comparator`'s.

    The upper limits hold together, since any of them could give a false fail. A false pass needs
    the one worst pair to mislead, so the lower ones need not. `deviations` is the difference in
    standard errors, and `shortfall` is how many more it would have at the two's common rate.
    """

    comparator: int
    value: Array
    lower: Array
    upper: Array
    p_value: Array
    deviations: Array
    shortfall: Array


@dataclass(frozen=True)
class Rates:
    """`size` is each window's effective number of rows, which is its count without weights."""

    rate: Array
    size: Array

    @classmethod
    @np.errstate(invalid="ignore", divide="ignore")
    def of(
        cls,
        cell: Array,
        membership: sparse.csr_array,
        happens: Array,
        weight: Array,
        unit: Array | None,
    ) -> Rates:
        """`membership` has the shape (cell, window). `unit` has each row's cluster, if any."""
        total, squares, hits = (
            np.bincount(cell, w, membership.shape[0]) @ membership
            for w in (weight, weight**2, weight * happens)
        )
        rate, size = np.minimum(hits / total, 1), total**2 / squares
        if unit is None:
            return cls(rate, size)
        # As many independent rows would scatter as the clusters do. If all agree, each is one row.
        mass, own = (totals_by(unit, cell, membership, w) for w in (weight, weight * happens))
        clusters = total**2 / (mass**2).sum(axis=0)
        scatter = ((own - mass * finite(rate)) ** 2).sum(axis=0) / total**2
        alike = rate * (1 - rate) / scatter * (clusters - 1) / clusters
        # Few clusters leave that scatter ill known, which Korn and Graubard (1998) allow for.
        known = (ndtri(ALPHA / 2) / stdtrit(np.maximum(clusters - 1, 1), ALPHA / 2)) ** 2
        return cls(rate, np.fmax(np.minimum(alike, size) * known, clusters))

    def limits(self, alpha: float = ALPHA / 2) -> tuple[Array, Array]:
        """Clopper and Pearson's, each of which fails with a chance of at most `alpha`."""
        hits, misses = self.rate * self.size, (1 - self.rate) * self.size
        lower = np.where(hits == 0, 0, betaincinv(hits, misses + 1, alpha))
        return lower, np.where(misses == 0, 1, betaincinv(hits + 1, misses, 1 - alpha))

    def _upper_ratios(self, alpha: float, above: Array | slice, below: Array | slice) -> Array:
        """Upper limits of one rate over another, by Zou and Donner's recovery of variances."""
        lower, upper = self.limits(alpha)
        rate, most = self.rate[above, None], upper[above, None]
        other, least = self.rate[below], lower[below]
        recovered = rate / other * np.exp(np.hypot(np.log(most / rate), np.log(other / least)))
        return np.asarray(np.where((rate > 0) & (other > 0), recovered, most / least))

    @np.errstate(invalid="ignore", divide="ignore")
    def ratios(self, candidates: Array, pairs: int, rows: Array) -> Ratios:
        """To the highest of the `candidates`, with limits that allow for which that truly is.

        `pairs` is the number of comparisons in all, and `rows` has each window's count of people.
        """
        top, rate, size = int(candidates[self.rate[candidates].argmax()]), self.rate, self.size
        itself = np.arange(len(rate))[:, None] == candidates
        upper = self._upper_ratios(ALPHA / max(2 * pairs, 1), slice(None), candidates)
        lower = 1 / self._upper_ratios(ALPHA, candidates, slice(None)).T
        value = rate / (rate[top] or np.nan)
        lower, upper = (np.where(itself, 1, v).min(axis=1) + 0 * value for v in (lower, upper))
        counts = np.rint(finite(np.array([rate * size, size]))).astype(int).T
        common = (rate * size + rate[top] * size[top]) / (size + size[top])
        error = np.sqrt(common * (1 - common) * (1 / size + 1 / size[top]))
        p_value = np.array([fisher(*own, *counts[top]) for own in counts])
        shortfall = (rate[top] - rate) * rows * rows[top] / (rows + rows[top])
        return Ratios(
            top, value, lower, upper, p_value, finite((rate - rate[top]) / error), shortfall
        )


@dataclass(frozen=True)
class Stratified:
    """A 2 × 2 table for each stratum and window. Only those that hold anyone are listed."""

    stratum: Array
    window: Array
    hits: Array
    size: Array
    windows: int

    @classmethod
    def of(
        cls,
        stratum: Array,
        cell: Array,
        membership: sparse.csr_array,
        happens: Array,
        weight: Array,
    ) -> Stratified:
        both = totals_by(stratum, cell, membership, weight * (1 + 1j * happens)).tocoo()
        both.eliminate_zeros()
        return cls(both.row, both.col, both.data.imag, both.data.real, membership.shape[1])

    def _sum(self, values: Array) -> Array:
        return np.bincount(self.window, finite(values), self.windows)

    def _beside(self, window: int) -> tuple[Array, Array]:
        own, strata = self.window == window, self.stratum.max() + 1
        hits, size = (
            np.bincount(self.stratum[own], v[own], strata) for v in (self.hits, self.size)
        )
        return hits[self.stratum], size[self.stratum]

    @np.errstate(invalid="ignore", divide="ignore")
    def against(self, window: int) -> tuple[Array, Array, Array]:
        """The two sums of Mantel and Haenszel's ratio, and Greenland and Robins's term.

        The variance of the ratio's logarithm is that term over the product of the other two.
        """
        (b, m), a, n = self._beside(window), self.hits, self.size
        term = (n * m * (a + b) - a * b * (n + m)) / (n + m) ** 2
        return self._sum(a * m / (n + m)), self._sum(b * n / (n + m)), self._sum(term)

    @np.errstate(invalid="ignore", divide="ignore")
    def highest(self, candidates: Array) -> int:
        """The window with the most hits for what its strata lead one to expect."""
        common = np.bincount(self.stratum, self.hits) / np.bincount(self.stratum, self.size)
        standardised = self._sum(self.hits) / self._sum(self.size * common[self.stratum])
        return int(candidates[finite(standardised)[candidates].argmax()])

    @np.errstate(invalid="ignore", divide="ignore")
    def ratios(self, candidates: Array, pairs: int, effect: Array) -> Ratios:
        """As `Rates.ratios`, with Cochran, Mantel and Haenszel's test.

        The weights must average one. `effect` is each window's design effect.
        """
        top, lowers, uppers = self.highest(candidates), [], []
        sure, most = -ndtri(ALPHA), -ndtri(ALPHA / max(2 * pairs, 1))
        for other in candidates:
            ours, theirs, term = self.against(other)
            # Half a hit stands in for the variance that a table without misses does not show.
            error = np.sqrt(
                np.maximum(term, 0.5) / (ours * theirs) * np.fmax(effect, effect[other])
            )
            error[other] = 0
            shared = self._sum(self._beside(other)[1]) > 0
            lowers.append(
                np.where(
                    ours > 0, ours / theirs * np.exp(-sure * error), np.where(shared, 0, np.nan)
                )
            )
            uppers.append(np.where(ours > 0, ours * np.exp(most * error), most**2) / theirs)
        (b, m), a, n = self._beside(top), self.hits, self.size
        shortfall = self._sum(n * (a + b) / (n + m) - a)
        variance = self._sum(n * m * (a + b) * (n + m - a - b) / ((n + m) ** 2 * (n + m - 1)))
        deviations = finite(-shortfall / np.sqrt(variance * np.fmax(effect, effect[top])))
        ours, theirs, _ = self.against(top)
        value = ours / np.where(theirs > 0, theirs, np.nan)
        lower, upper = (np.fmin.reduce(limits) + 0 * value for limits in (lowers, uppers))
        return Ratios(
            top, value, lower, upper, 2 * ndtr(-np.abs(deviations)), deviations, shortfall
        )
