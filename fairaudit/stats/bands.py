"""From estimates to limits: a band for all windows at once, and limits that hold one by one.

*To show a difference.* A multiplier bootstrap of the smallest weighted p-value (Westfall and
Young, 1993) gives the tail probability that each window may spend. A small window can miss the
tail of skewed values and look calm. So its limit is the widest of three: Student's t on its own
spread, the spread pooled over its family, and the spread of the windows that overlap it, with a
Cornish-Fisher term on the side where the tail lies.

*To rule one out.* That claim is false only if the one truly worst window's limit is, so it needs
no allowance for the number of windows (an intersection-union test). The limit is Gaffke's (2005):
a Dirichlet bootstrap with one more observation, as far out as is plausible.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from fairaudit.cores import side_by_side
from fairaudit.stats.basics import ALPHA, Array, finite
from fairaudit.stats.means import MOST_UNITS, Estimates

DRAWS = 3000  # which place a 5% quantile to about 0.4%
ROUGH_TAIL = 25  # draws beyond the quantile, which place it to a fifth of α
BLOCK = 500  # windows whose draws are held at once


def contrasts(estimates: Estimates, factors: Array, shares: Array) -> Estimates:
    """Return linear combinations of the excesses of windows that share no rows.

    `factors` has the shape (window, contrast), and `shares` has each window's share of the people.
    """
    involved = np.flatnonzero(factors.any(axis=1))
    estimates, factors, shares = estimates[involved], factors[involved], shares[involved]
    used = factors != 0
    bounded = ~(np.isnan(estimates.error) @ used)
    # Each window's error includes that of everyone's mean, which cancels in a contrast.
    inflation = 1 / np.sqrt(np.maximum(1 - shares, 1e-9))

    def summed(errors: Array) -> Array:
        return np.asarray(np.sqrt(np.nan_to_num(errors * inflation) ** 2 @ factors**2))

    influence, nearby = estimates.influence @ factors, summed(estimates.nearby)
    variances = np.nan_to_num(estimates.error)[:, None] ** 2 * factors**2
    with np.errstate(invalid="ignore", divide="ignore"):
        df = variances.sum(axis=0) ** 2 / (finite(1 / estimates.df) @ variances**2)
        skew = finite(estimates.skew * (estimates.nearby * inflation) ** 3) @ factors**3 / nearby**3
        # The noisier end decides a contrast, and may be more skewed than the pooled values.
        observed_skew = finite((influence**3).sum(axis=0) / (influence**2).sum(axis=0) ** 1.5)
    unseen = np.nan_to_num(estimates.unseen.max(axis=0))[:, None] * np.abs(factors)
    return Estimates(
        value=np.where(bounded, np.nan_to_num(estimates.value) @ factors, np.nan),
        count=estimates.count @ used,
        solid=bounded & (estimates.solid @ (factors > 0)) & (estimates.solid @ (factors < 0)),
        error=np.where(bounded, np.sqrt((influence**2).sum(axis=0)), np.nan),
        pooled=summed(estimates.pooled),
        nearby=nearby,
        df=np.nan_to_num(df, nan=1),
        skew=np.where(np.abs(observed_skew) > np.abs(finite(skew)), observed_skew, finite(skew)),
        unseen=np.tile(unseen.max(axis=0, initial=0), (2, 1)),
        influence=influence * bounded,
    )


def critical_values(
    estimates: Estimates,
    tier: Array,
    shares: Array,
    rng: np.random.Generator,
    alpha: float,
    rough: bool = False,
) -> Array:
    """Return each window's critical value, such that all hold together with chance 1 − α.

    They bound the standardised errors, were those normal. Each window is in one `tier`. The tiers
    divide α in proportion to their `shares`, and the windows of a tier divide its part evenly.
    `rough` values take fewer draws, and are for a choice that nobody is shown.
    """
    varying = estimates.solid & estimates.influence.any(axis=0)
    if not varying.any():
        return np.full(len(tier), -ndtri(alpha / 2))
    weight = shares / np.maximum(np.bincount(tier[varying], minlength=len(shares)), 1)
    # Bonferroni's level is always safe, and a small α is beyond what the draws can resolve.
    level = alpha / weight[tier[varying]].sum()
    if alpha * DRAWS >= 20:
        draws = min(round(ROUGH_TAIL / alpha), DRAWS) if rough else DRAWS
        smallest = _smallest_p(estimates, varying, weight, tier, rng, draws)
        level = max(np.quantile(smallest, alpha), level)
    # Rounded, so that single precision cannot make the score's unit matter.
    return np.asarray(np.round(-ndtri(np.minimum(level * weight[tier], alpha) / 2), 2))


@lru_cache(maxsize=2)
def _normals(units: int) -> Array:
    """Return standard normals of shape (unit, draw). They take longer to draw than to use."""
    return np.random.default_rng(0).standard_normal((units, DRAWS), dtype=np.float32)


def _smallest_p(
    estimates: Estimates,
    varying: Array,
    weight: Array,
    tier: Array,
    rng: np.random.Generator,
    draws: int,
) -> Array:
    """Return, for each draw of the bootstrap, the smallest p-value over its tier's weight."""
    # Shuffled and with random signs, the same normal numbers serve every seed as fresh ones.
    units = len(estimates.influence)
    multipliers = _normals(-(-units // MOST_UNITS) * MOST_UNITS)[:, :draws]
    multipliers = multipliers[rng.permutation(len(multipliers))[:units]]
    multipliers *= rng.choice(np.array([-1, 1], np.float32), (units, 1))

    def smallest_among(windows: Array) -> Array:
        influence = estimates.influence.take(windows, axis=1)
        influence /= np.sqrt(np.einsum("ij,ij->j", influence, influence))
        errors = influence.T.astype(np.float32) @ multipliers
        largest = np.abs(errors, out=errors).max(axis=0).astype(float)
        return np.asarray(2 * ndtr(-largest) / weight[tier[windows[0]]])

    by_tier = (np.flatnonzero(varying & (tier == number)) for number in np.unique(tier[varying]))
    blocks = [
        block for windows in by_tier for block in np.array_split(windows, len(windows) // BLOCK + 1)
    ]
    return np.asarray(np.min(side_by_side(smallest_among, blocks), axis=0))


def simultaneous(estimates: Estimates, critical: Array) -> Array:
    """Return the simultaneous lower and upper limits, of shape (2, window)."""
    student = -stdtrit(np.maximum(estimates.df, 1), ndtr(-critical))
    width = np.maximum(student * estimates.error, critical * estimates.pooled)
    skew_term = estimates.skew * (2 * critical**2 + 1) / 6
    below, above = (
        np.maximum(width, (critical + np.maximum(side * skew_term, 0)) * estimates.nearby)
        for side in (-1, 1)
    )
    return np.array([estimates.value - below, estimates.value + above])


def gaffke_margin(
    error: Array, pull: Array, third: Array | float = 0, alpha: float = ALPHA
) -> Array:
    """Return the 1 − α quantile of Σ aᵢ·(Eᵢ − 1) + pull·E₀ for unit exponentials E.

    `error`² is Σaᵢ², and `third` is Σaᵢ³. It is Wilson and Hilferty's gamma quantile with those
    three moments, so that for counts of rare events it is Poisson's exact limit.
    """
    spread, z = np.hypot(error, pull), -ndtri(alpha)
    with np.errstate(invalid="ignore", divide="ignore"):
        skew = np.clip(np.nan_to_num(2 * (third + pull**3) / spread**3), 1e-6, 2)
    return np.asarray(pull + spread * 2 / skew * ((1 + skew * z / 6 - skew**2 / 36) ** 3 - 1))


def one_sided(estimates: Estimates, alpha: float = ALPHA) -> Array:
    """Return Gaffke's limits, of shape (2, window). Each alone holds with chance 1 − α."""
    influence, error = estimates.influence, np.maximum(estimates.error, estimates.nearby)
    third = np.einsum("ij,ij,ij->j", influence, influence, influence)
    margins = (
        side * gaffke_margin(error, pull, side * third, alpha)
        for side, pull in zip((-1, 1), estimates.unseen, strict=True)
    )
    return np.array([estimates.value + margin for margin in margins])


@dataclass(frozen=True)
class Band:
    """Estimates with two pairs of confidence limits, one entry per window.

    `lower` and `upper` hold for all windows at once. `least` and `most` are one-sided limits that
    hold one by one.
    """

    value: Array
    lower: Array
    upper: Array
    least: Array
    most: Array

    @classmethod
    def of(
        cls, estimates: Estimates, critical: Array, alpha: float = ALPHA, null: float = 0
    ) -> Band:
        """Return the band of these estimates, given their `critical_values`.

        Too few observations can bound a difference from the `null`, but never show one.
        """
        lower, upper = simultaneous(estimates, critical)
        least, most = one_sided(estimates, alpha)
        lower, upper = np.minimum(lower, least), np.maximum(upper, most)
        lower, upper = np.where(
            estimates.solid, (lower, upper), (np.minimum(lower, null), np.maximum(upper, null))
        )
        return cls(estimates.value, lower, upper, least, most)

    def spanning(self, second: Band, windows: slice) -> Band:
        """Return the band with the limits of `windows` widened to hold a second estimator's."""
        band = Band(*map(np.array, vars(self).values()))
        for name, wider in (
            ("lower", np.minimum),
            ("least", np.minimum),
            ("upper", np.maximum),
            ("most", np.maximum),
        ):
            getattr(band, name)[windows] = wider(
                getattr(self, name)[windows], getattr(second, name)
            )
        return band

    def agreed(self, other: Band) -> Band:
        """Return what two bands agree on: the smaller value if they have one sign, else zero.

        That is the median of the two and zero, which rises with each, so limits carry over. Bands
        that surely differ in sign would leave no width, so the result keeps that of the narrower.
        """
        unknown = (0.0, -np.inf, np.inf, -np.inf, np.inf)  # where the other view has nothing
        pairs = zip(vars(self).values(), vars(other).values(), unknown, strict=True)
        value, lower, upper, least, most = (
            np.median([first, np.where(np.isnan(second), fallback, second), 0 * first], axis=0)
            for first, second, fallback in pairs
        )
        below = np.fmin(self.value - self.lower, other.value - other.lower)
        above = np.fmin(self.upper - self.value, other.upper - other.value)
        return Band(
            value, np.minimum(lower, value - below), np.maximum(upper, value + above), least, most
        )
