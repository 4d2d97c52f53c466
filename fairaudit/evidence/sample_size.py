"""How many labels would probably settle an inconclusive verdict, by simulating larger audits.

The true bias is drawn around the present estimate, shrunk by the share of it that noise explains.
Each window keeps its present spread of gaps, and the labels keep their present clustering.
"""

from dataclasses import dataclass

import numpy as np

from fairaudit.contract import Array
from fairaudit.contract.windows import Family
from fairaudit.evidence.bias import Bias, contrast_factors
from fairaudit.stats import ALPHA, FEWEST_UNITS
from fairaudit.stats.bands import gaffke_margin
from fairaudit.stats.means import Estimates

POWERS = (0.8, 0.5)  # of settling it: the first that any number of labels reaches
NOISE_MARGIN = 1.5  # overlapping windows move together, so noise often looks larger than it is
TRIALS = 300
TYPICAL_CRITICAL = 3.5  # once every window has a band
GROWTH = 1.15  # from one size that is tried to the next
TRUSTED_SPREAD = 30  # labels that a window needs before its own spread is believed
NEAR = 0.25  # of the tolerance
NEAR_SHARE = 0.4  # of the trials: with the largest bias that near so often, labels cannot settle it


@dataclass(frozen=True)
class Needed:
    """The `total` number of labels that would probably settle the verdict.

    It is None if labels for every row would not. `too_near` says that the largest bias seems too
    near the tolerance.
    """

    total: int | None = None
    too_near: bool = False


def _noise(family: Family, rows: Array, rng: np.random.Generator) -> Array:
    """Draw standard normal errors, shape (trial, window), correlated as the windows overlap.

    `rows` has the people in each cell.
    """
    sums = (rng.standard_normal((TRIALS, len(rows))) * np.sqrt(rows)) @ family.membership
    return np.asarray(sums / np.sqrt(np.maximum(rows @ family.membership, 1)))


def _typical_errors(estimates: Estimates, share: Array) -> Array:
    """Return each window's standard error if it held just its share of the present labels."""
    inside = estimates.count[:-1] / estimates.count[-1]
    pooled = np.nan_to_num(estimates.pooled[:-1] ** 2 * inside, nan=np.inf)
    overall = max(estimates.error[-1], estimates.pooled[-1]) ** 2 * (1 - share)
    local = np.maximum(
        np.nan_to_num(estimates.error[:-1] ** 2 * inside), np.minimum(pooled, overall)
    )
    return np.asarray(
        np.sqrt(np.where(estimates.count[:-1] >= TRUSTED_SPREAD, local, overall) / share)
    )


def labels_needed(
    bias: Bias, tolerance: float, rows: int, seed: int, alpha: float = ALPHA
) -> Needed:
    """Simulate ever larger audits, and return the first size that probably settles the verdict."""
    population, estimates = bias.population, bias.estimates
    if bias.barring("pass") or not bias.labels[-1] or np.isnan(estimates.error[-1]):
        return Needed()
    rng, labels, scale = np.random.default_rng(seed), bias.labels[-1], population.case.scale
    judged = bias.is_covered & (population.rows < len(population))
    share = np.where(judged, population.shares, 0.5)
    error = _typical_errors(estimates, share)
    truth, noise = np.zeros((2, TRIALS, len(share)))
    for family, span in population.spans():
        if not judged[span].any() or family.kind.estimated:
            continue
        cells = family.in_cells(population.case)[0]
        observed = np.nan_to_num(estimates.value[span]) * judged[span]
        signal_share = 0.0
        if observed.any():
            signal_share = max(
                1 - NOISE_MARGIN * np.mean(error[span] ** 2) / np.mean(observed**2), 0
            )
        uncertainty = np.sqrt(signal_share) * error[span] * _noise(family, cells, rng)
        truth[:, span] = signal_share * observed + uncertainty
        noise[:, span] = _noise(family, cells, rng)
    factors = contrast_factors(population)[:-1]
    critical = bias.critical + max(
        TYPICAL_CRITICAL - bias.critical[: len(share)][judged].max(initial=0), 0
    )
    of_windows, of_contrasts = critical[: len(share)], critical[len(share) + 1 :]
    units_per_label = min((estimates.df[-1] + 1) / labels, 1)
    farthest = estimates.unseen[:, -1].max() * (units_per_label * labels + 1)
    total = labels
    power: dict[int, float] = {}
    while total < rows and max(power.values(), default=0) < POWERS[0]:
        total = min(total * GROWTH, rows)
        units = np.maximum(total * units_per_label * np.minimum(share, 1 - share), 1)
        shrunk = error * np.sqrt(labels / total)
        simulated = truth + shrunk * noise
        student = of_windows + (of_windows**3 + of_windows) / (4 * units)
        banded = np.where(units >= 2 * FEWEST_UNITS, 1, np.inf)  # a window can count on its band
        nearest_limit = np.sign(simulated) * np.maximum(
            np.abs(simulated) - student * shrunk * banded, 0
        )
        contrast_bound = np.abs(simulated @ factors) - of_contrasts * np.sqrt(
            shrunk**2 / (1 - share) @ factors**2
        )
        fails = (np.abs(scale.bias(nearest_limit))[:, judged] > tolerance).any(axis=1)
        fails |= (scale.least_bias(contrast_bound) > tolerance).any(axis=1)
        pull = farthest * (1 - share) / (units + 1)
        reach = np.abs(simulated) + gaffke_margin(shrunk, pull, alpha=alpha) * banded
        passes = (scale.bias(np.minimum(reach, 1e300))[:, judged] <= tolerance).all(axis=1)
        power[total] = float(np.mean(fails | passes))
    largest = np.abs(scale.bias(truth[:, judged])).max(axis=1, initial=0)
    too_near = bool(np.mean(np.abs(largest - tolerance) < NEAR * tolerance) > NEAR_SHARE)
    enough = [total for wanted in POWERS for total in power if power[total] >= wanted]
    if not enough:
        return Needed(None, too_near)
    step = 10 ** max(len(str(int(enough[0]))) - 2, 0)
    return Needed(int(min(np.ceil(enough[0] / step) * step, rows)), too_near)
