"""How many labels would probably settle an inconclusive verdict, by simulating larger audits.

The true bias is drawn around the present estimate, shrunk by the share of it that noise explains.
Each window keeps its present spread of gaps, and the labels keep their present clustering.
"""

import numpy as np

from fairaudit.contract import Array
from fairaudit.evidence.bands import FEWEST_LABELS, ceiling_critical
from fairaudit.evidence.bias import Bias
from fairaudit.evidence.windows import Family

CHANCES = (0.8, 0.5)  # of settling it: the first that any number of labels reaches
NOISE_MARGIN = 1.5  # overlapping windows move together, so noise often looks larger than it is
TRIALS = 300
TYPICAL_CRITICAL = 3.3  # once every window has a band
GROWTH = 1.15
TRUSTED_SPREAD = 30  # labels that a window needs before its own spread is believed


def _noise(family: Family, cell_rows: Array, rng: np.random.Generator) -> Array:
    """Standard normal errors, shape (trial, window), that correlate as overlapping windows do."""
    membership = family.membership()
    sums = (rng.standard_normal((TRIALS, len(cell_rows))) * np.sqrt(cell_rows)) @ membership
    return np.asarray(sums / np.sqrt(np.maximum(cell_rows @ membership, 1)))


def _width(critical: Array | float, error: Array, units: Array) -> Array:
    """Nearly Student's, and infinite where a window cannot count on getting a band."""
    widened = (critical + (critical**3 + critical) / (4 * units)) * error
    return np.where(units >= 2 * FEWEST_LABELS, widened, np.inf)


def labels_needed(bias: Bias, tolerance: float, rows: int, seed: int) -> int | None:
    """The total that probably settles it, or None if all `rows` would not."""
    population, estimates = bias.population, bias.estimates
    labels = estimates.labels[-1]
    if np.isnan(estimates.error[-1]):
        return None
    rng = np.random.default_rng(seed)
    share = population.rows / len(population.case)
    judged = (share > 0) & (share < 1)
    share = np.where(judged, share, 0.5)
    pooled = np.nan_to_num(estimates.floor[:-1] ** 2 * estimates.labels[:-1] / labels, nan=np.inf)
    overall = max(estimates.error[-1], estimates.floor[-1]) ** 2 * (1 - share)
    own = np.nan_to_num(estimates.error[:-1] ** 2 * estimates.labels[:-1] / labels)
    trusted = estimates.labels[:-1] >= TRUSTED_SPREAD
    error = np.sqrt(
        np.where(trusted, np.maximum(own, np.minimum(pooled, overall)), overall) / share
    )
    truth, noise = np.zeros((2, TRIALS, len(share)))
    for (family, span), cell_rows in zip(population.spans(), population.cell_rows, strict=True):
        seen = np.nan_to_num(bias.value[span])
        by_noise = NOISE_MARGIN * np.mean(error[span] ** 2)
        real = max(1 - by_noise / np.mean(seen**2), 0) if seen.any() else 0
        truth[:, span] = real * seen + np.sqrt(real) * error[span] * _noise(family, cell_rows, rng)
        noise[:, span] = _noise(family, cell_rows, rng)
    critical = bias.critical[:-1] + max(TYPICAL_CRITICAL - bias.critical.max(), 0)
    units_per_label = (estimates.freedom[-1] + 1) / labels
    total, chances = labels, {}
    while total < rows:
        total = min(total * GROWTH, rows)
        units = np.maximum(total * units_per_label * np.minimum(share, 1 - share), 1)
        shrunk = error * np.sqrt(labels / total)
        to_fail, to_pass = (
            _width(value, shrunk, units)[judged] for value in (critical, ceiling_critical())
        )
        size = np.abs(truth + shrunk * noise)[:, judged]
        fails, passes = size - to_fail > tolerance, size + to_pass < tolerance
        chances[total] = np.mean(fails.any(axis=1) | passes.all(axis=1))
        if chances[total] >= CHANCES[0]:
            break
    enough = [total for wanted in CHANCES for total in chances if chances[total] >= wanted]
    if not enough:
        return None
    step = 10 ** (len(str(int(enough[0]))) - 2)
    return int(min(np.ceil(enough[0] / step) * step, rows))
