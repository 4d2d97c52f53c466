"""From estimates to limits: a band for all windows at once, and a ceiling on the largest bias.

*To fail.* A multiplier bootstrap of the largest standardised error, over the windows and the
contrasts between an attribute's ends, gives the tail probability that each may spend. A small
window can miss the tail of skewed gaps and look calm, so its limit is the widest of three:
Student's t on its own spread, the spread pooled over its family, and the spread of the windows
that overlap it, with a Cornish-Fisher term on the side where the tail lies.

*To pass.* The truth is beyond the tolerance or it is not, so a pass has an α of its own. It needs
no allowance for the number of windows, since it is false only if the one truly worst window's
limit is. That limit is Gaffke's: a Dirichlet bootstrap with one more label, at the farthest gap.
"""

from __future__ import annotations

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from fairaudit.contract import Array
from fairaudit.evidence.estimates import Estimates, finite

ALPHA = 0.05
WIDE_SHARE = 0.2  # of the population
WIDE_BONUS = 0.4  # off a wide window's critical value, or the many narrow ones use up the 5%
CONTRAST_BONUS = 0.9  # likewise; it leaves the few contrasts about half of α
DRAWS = 3000


def contrasts(estimates: Estimates, factors: Array, shares: Array) -> Estimates:
    """Sums of windows that share no rows. `factors` has the shape (window, contrast)."""
    used = factors != 0
    bounded = ~(np.isnan(estimates.error) @ used)
    # A window's own error includes that of everyone's mean, which cancels in a contrast.
    apart = 1 / np.sqrt(np.maximum(1 - shares, 1e-9))

    def summed(errors: Array) -> Array:
        return np.asarray(np.sqrt(np.nan_to_num(errors * apart) ** 2 @ factors**2))

    influence, nearby = estimates.influence @ factors, summed(estimates.nearby)
    own = np.nan_to_num(estimates.error)[:, None] ** 2 * factors**2
    with np.errstate(invalid="ignore", divide="ignore"):
        freedom = own.sum(axis=0) ** 2 / (np.nan_to_num(1 / estimates.freedom) @ own**2)
        skew = (
            np.nan_to_num(estimates.skew * (estimates.nearby * apart) ** 3) @ factors**3 / nearby**3
        )
        # The noisier end decides a contrast, and its own gaps may be more skewed than the pooled.
        seen = finite((influence**3).sum(axis=0) / (influence**2).sum(axis=0) ** 1.5)
    return Estimates(
        excess=np.where(bounded, np.nan_to_num(estimates.excess) @ factors, np.nan),
        labels=estimates.labels @ used,
        solid=bounded & ((estimates.solid @ (factors > 0)) & (estimates.solid @ (factors < 0))),
        error=np.where(bounded, np.sqrt((influence**2).sum(axis=0)), np.nan),
        floor=summed(estimates.floor),
        nearby=nearby,
        freedom=np.nan_to_num(freedom, nan=1),
        skew=np.where(np.abs(seen) > np.abs(finite(skew)), seen, finite(skew)),
        unseen=np.max(
            np.nan_to_num(estimates.unseen.max(axis=0))[:, None] * np.abs(factors), axis=0
        )
        * np.ones((2, 1)),
        influence=influence * bounded,
    )


def critical_values(
    estimates: Estimates, bonus: Array, rng: np.random.Generator, alpha: float
) -> Array:
    """Per window, a bound that all standardised errors keep with chance 1 − α, were they normal."""
    lengths = np.sqrt((estimates.influence**2).sum(axis=0))
    varying = estimates.solid & (lengths > 0)
    if not varying.any():
        return np.full(len(bonus), -ndtri(alpha / 2))
    directions = (estimates.influence[:, varying] / lengths[varying]).astype(np.float32)
    multipliers = rng.standard_normal((DRAWS, len(directions)), dtype=np.float32)
    largest = (np.abs(multipliers @ directions) + bonus[varying].astype(np.float32)).max(axis=1)
    # Rounded, so that single precision cannot make the score's unit matter.
    return np.asarray(round(float(np.quantile(largest, 1 - alpha)), 2) - bonus)


def simultaneous(estimates: Estimates, critical: Array) -> Array:
    """Shape (2, window): the lower and the upper limits."""
    student = -stdtrit(np.maximum(estimates.freedom, 1), ndtr(-critical))
    width = np.maximum(student * estimates.error, critical * estimates.floor)
    lean = estimates.skew * (2 * critical**2 + 1) / 6
    below, above = (
        np.maximum(width, (critical + np.maximum(side * lean, 0)) * estimates.nearby)
        for side in (-1, 1)
    )
    return np.array([estimates.excess - below, estimates.excess + above])


def reach(error: Array, pull: Array, third: Array | float = 0, alpha: float = ALPHA) -> Array:
    """The 1 − α quantile of Σ aᵢ·(Eᵢ − 1) + pull·E₀ for unit exponentials E.

    `error`² is Σaᵢ², and `third` is Σaᵢ³. It is Wilson and Hilferty's gamma quantile with those
    three moments, so that for counts of rare events it is Poisson's exact limit.
    """
    spread, z = np.hypot(error, pull), -ndtri(alpha)
    with np.errstate(invalid="ignore", divide="ignore"):
        skew = np.clip(np.nan_to_num(2 * (third + pull**3) / spread**3), 1e-6, 2)
    return np.asarray(pull + spread * 2 / skew * ((1 + skew * z / 6 - skew**2 / 36) ** 3 - 1))


def one_sided(estimates: Estimates) -> Array:
    """Shape (2, window): limits that each hold with chance 1 − α on their own."""
    error, third = (
        np.maximum(estimates.error, estimates.nearby),
        (estimates.influence**3).sum(axis=0),
    )
    pulls = zip((-1, 1), estimates.unseen, strict=True)
    return np.array(
        [estimates.excess + side * reach(error, pull, side * third) for side, pull in pulls]
    )
