"""Rates in windows, and their ratios to a comparator's: exact for small counts, and by strata."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import betaincinv, ndtr, ndtri, stdtrit

from fairaudit.stats.basics import ALPHA, Array, finite

MOST_EXACT_SPREAD = 1000  # of a count: beyond it, Fisher's test is its normal limit
FARTHEST = 40  # standard deviations, beyond which a chance is too small for a float


def totals_by(
    unit: Array, cell: Array, membership: sparse.csr_array, values: Array
) -> sparse.csr_array:
    """Return the sums of one value per row, of shape (unit, window)."""
    shape = (unit.max() + 1, membership.shape[0])
    return sparse.csr_array((values, (unit, cell)), shape) @ membership


def fisher(hits: int, size: int, other_hits: int, other_size: int) -> float:
    """Return the two-sided p-value of Fisher's exact test of two rates.

    Only the tables whose chances can add to the sum are listed, so the cost is bounded.
    """
    total, people = hits + other_hits, size + other_size
    if not 0 < total < people:
        return 1.0
    expected = size * total / people
    spread = (expected * other_size / people * (people - total) / (people - 1)) ** 0.5
    distance = abs(hits - expected)
    if spread > MOST_EXACT_SPREAD:
        return float(2 * ndtr(-distance / spread))
    if distance > FARTHEST * (spread + 15):
        return 0.0
    # On the long side of a skewed law, equally likely tables lie up to twice as far out.
    reach = 2 * distance + 10 * spread + 50
    first = max(total - other_size, 0, int(expected - reach))
    k = np.arange(first, min(size, total, int(expected + reach)), dtype=float)
    steps = np.log((size - k) * (total - k) / ((k + 1) * (other_size - total + k + 1)))
    logs = np.append(0, steps.cumsum())
    chance = np.exp(logs - logs.max())
    return float(chance[chance <= chance[hits - first] * (1 + 1e-7)].sum() / chance.sum())


@dataclass(frozen=True)
class Ratios:
    """Each window's rate over the `comparator`'s, with confidence limits.

    The upper limits hold together, since any of them could give a false fail. A false pass needs
    the one worst pair to mislead, so the lower ones need not. `deviations` is the difference in
    standard errors, and `shortfall` is how many more hits the window would have at the two's common
    rate.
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
    """Each window's rate, and its effective number of rows, which without weights is its count."""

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
        squares: Array | None = None,
    ) -> Rates:
        """Return the weighted rate of the 0/1 outcome `happens` in each window.

        `membership` has the shape (cell, window). `unit` has each row's cluster, or −1 if its
        people stand alone. A row may be several alike people, with the sum of their weights and
        that of the weights' `squares`.
        """

        def sums(values: Array) -> Array:
            return np.asarray(np.bincount(cell, values, membership.shape[0]) @ membership)

        squares = weight**2 if squares is None else squares
        total = sums(weight)
        rate = np.minimum(sums(weight * happens) / total, 1)
        size = total**2 / sums(squares)
        if unit is None:
            return cls(rate, size)
        # As many independent rows would scatter as the clusters do. If all agree, each is one row.
        alone = unit < 0
        mass, cluster_hits = (
            totals_by(unit + 1, cell, membership, w * ~alone) for w in (weight, weight * happens)
        )
        zeroth, first, second = (
            sums(squares * alone * happens**power) for power in (0.0, 1.0, 2.0)
        )
        clusters = total**2 / ((mass**2).sum(axis=0) + zeroth)
        scatter = ((cluster_hits - mass * finite(rate)) ** 2).sum(axis=0)
        scatter = (scatter + (second - 2 * rate * first + rate**2 * zeroth).clip(0)) / total**2
        effective = rate * (1 - rate) / scatter * (clusters - 1) / clusters
        # Few clusters leave that scatter ill known, which Korn and Graubard (1998) allow for.
        df_factor = (ndtri(ALPHA / 2) / stdtrit(np.maximum(clusters - 1, 1), ALPHA / 2)) ** 2
        return cls(rate, np.fmax(np.minimum(effective, size) * df_factor, clusters))

    def limits(self, alpha: float = ALPHA / 2) -> tuple[Array, Array]:
        """Return the Clopper-Pearson limits, each wrong with a chance of at most `alpha`."""
        hits, misses = self.rate * self.size, (1 - self.rate) * self.size
        lower = np.where(hits == 0, 0, betaincinv(hits, misses + 1, alpha))
        return lower, np.where(misses == 0, 1, betaincinv(hits + 1, misses, 1 - alpha))

    def _upper_ratios(self, alpha: float, above: Array | slice, below: Array | slice) -> Array:
        """Return upper limits of ratios of rates, by Zou and Donner's MOVER."""
        lower, upper = self.limits(alpha)
        rate, most = self.rate[above, None], upper[above, None]
        other, least = self.rate[below], lower[below]
        recovered = rate / other * np.exp(np.hypot(np.log(most / rate), np.log(other / least)))
        return np.asarray(np.where((rate > 0) & (other > 0), recovered, most / least))

    @np.errstate(invalid="ignore", divide="ignore")
    def ratios(self, candidates: Array, pairs: int, rows: Array) -> Ratios:
        """Return the ratios to the highest of the `candidates`, with Fisher's exact test.

        The limits allow for which candidate truly is the highest. `pairs` is the number of
        comparisons in all, and `rows` has each window's count of people.
        """
        rate, size = self.rate, self.size
        top = int(candidates[rate[candidates].argmax()])
        itself = np.arange(len(rate))[:, None] == candidates
        upper = self._upper_ratios(ALPHA / max(2 * pairs, 1), slice(None), candidates)
        lower = 1 / self._upper_ratios(ALPHA, candidates, slice(None)).T
        value = rate / (rate[top] or np.nan)
        lower, upper = (np.where(itself, 1, v).min(axis=1) + 0 * value for v in (lower, upper))
        counts = np.rint(finite(np.array([rate * size, size]))).astype(int).T.tolist()
        common = (rate * size + rate[top] * size[top]) / (size + size[top])
        error = np.sqrt(common * (1 - common) * (1 / size + 1 / size[top]))
        p_value = np.array([fisher(*window_counts, *counts[top]) for window_counts in counts])
        shortfall = (rate[top] - rate) * rows * rows[top] / (rows + rows[top])
        return Ratios(
            top, value, lower, upper, p_value, finite((rate - rate[top]) / error), shortfall
        )


@dataclass(frozen=True)
class Stratified:
    """The hits and the size of each stratum in each window. Empty ones are not listed."""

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
        """Tabulate the 0/1 outcome `happens`. `membership` has the shape (cell, window)."""
        # One complex sum keeps the sizes (real) and the hits (imaginary) in one sparse pattern.
        totals = totals_by(stratum, cell, membership, weight * (1 + 1j * happens)).tocoo()
        totals.eliminate_zeros()
        return cls(totals.row, totals.col, totals.data.imag, totals.data.real, membership.shape[1])

    def _sum(self, values: Array) -> Array:
        return np.bincount(self.window, finite(values), self.windows)

    def _counts_in_stratum(self, window: int) -> tuple[Array, Array]:
        """Return, for each entry, the hits and the size of `window` in the same stratum."""
        in_window, strata = self.window == window, self.stratum.max() + 1
        hits, size = (
            np.bincount(self.stratum[in_window], v[in_window], strata)
            for v in (self.hits, self.size)
        )
        return hits[self.stratum], size[self.stratum]

    @np.errstate(invalid="ignore", divide="ignore")
    def against(self, window: int) -> tuple[Array, Array, Array]:
        """Return the two sums of the Mantel-Haenszel risk ratio, and the Greenland-Robins term.

        The variance of the ratio's logarithm is that term over the product of the two sums.
        """
        (b, m), a, n = self._counts_in_stratum(window), self.hits, self.size
        term = (n * m * (a + b) - a * b * (n + m)) / (n + m) ** 2
        return self._sum(a * m / (n + m)), self._sum(b * n / (n + m)), self._sum(term)

    @np.errstate(invalid="ignore", divide="ignore")
    def highest(self, candidates: Array) -> int:
        """Return the candidate with the highest ratio of observed to expected hits."""
        common = np.bincount(self.stratum, self.hits) / np.bincount(self.stratum, self.size)
        standardised = self._sum(self.hits) / self._sum(self.size * common[self.stratum])
        return int(candidates[finite(standardised)[candidates].argmax()])

    @np.errstate(invalid="ignore", divide="ignore")
    def ratios(self, candidates: Array, pairs: int, effect: Array) -> Ratios:
        """Return Mantel-Haenszel ratios as `Rates.ratios`, with the Cochran-Mantel-Haenszel test.

        The weights must average one. `effect` is each window's design effect.
        """
        top, lowers, uppers = self.highest(candidates), [], []
        z_lower, z_upper = -ndtri(ALPHA), -ndtri(ALPHA / max(2 * pairs, 1))
        for other in candidates:
            numerator, denominator, term = self.against(other)
            # Half a hit stands in for the variance that a table without misses does not show.
            error = np.sqrt(
                np.maximum(term, 0.5) / (numerator * denominator) * np.fmax(effect, effect[other])
            )
            error[other] = 0
            shared = self._sum(self._counts_in_stratum(other)[1]) > 0
            without_hits = np.where(shared, 0, np.nan)
            lowers.append(
                np.where(
                    numerator > 0, numerator / denominator * np.exp(-z_lower * error), without_hits
                )
            )
            uppers.append(
                np.where(numerator > 0, numerator * np.exp(z_upper * error), z_upper**2)
                / denominator
            )
        (b, m), a, n = self._counts_in_stratum(top), self.hits, self.size
        shortfall = self._sum((n * b - a * m) / (n + m))
        variance = self._sum(n * m * (a + b) * (n + m - a - b) / ((n + m) ** 2 * (n + m - 1)))
        deviations = finite(-shortfall / np.sqrt(variance * np.fmax(effect, effect[top])))
        numerator, denominator, _ = self.against(top)
        value = numerator / np.where(denominator > 0, denominator, np.nan)
        lower, upper = (np.fmin.reduce(limits) + 0 * value for limits in (lowers, uppers))
        return Ratios(
            top, value, lower, upper, 2 * ndtr(-np.abs(deviations)), deviations, shortfall
        )
