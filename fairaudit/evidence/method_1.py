"""The bands of method version 1, kept so that `verify --rerun` can recompute its verdicts.

Never change a number here: stored audits rest on it.

A multiplier bootstrap of the largest standardised error gives the tail probability that each
window may spend. A small window can miss the tail of skewed gaps and look calm, so its limit is
the widest of three: Student's t on its own spread, the spread pooled over its family, and the
spread of the windows that overlap it, with a Cornish-Fisher term on the side where the tail lies.

A tenth of α buys a ceiling on the largest bias, at which every band is cut. It needs no allowance
for the number of windows, since it holds whenever the one truly worst window's own limit does.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from scipy import sparse
from scipy.special import ndtr, ndtri, stdtrit

from fairaudit.contract import Array, Case
from fairaudit.evidence.bias import Bias
from fairaudit.evidence.population import Population
from fairaudit.evidence.windows import Family

ALPHA = 0.05
CEILING_SHARE = 0.1  # of α
FEWEST_LABELS = 5  # independent labels that a window needs, inside and outside, to get a band
WIDE_SHARE = 0.2  # of the population
WIDE_BONUS = 0.4  # off a wide window's critical value, or the many narrow ones use up the 5%
ROUNDING = 1e-9  # of the scores' size: no band is narrower
DRAWS = 3000
MAX_UNITS = 600  # more labels or clusters than this are summed into random bundles first


@dataclass(frozen=True)
class Estimates:
    """One entry per window. The last window is the offset: everyone, against zero."""

    bias: Array
    labels: Array  # how many fall in the window
    error: Array  # standard error from the window's own gaps; NaN with too few labels
    floor: Array  # standard error at the family's pooled spread
    nearby: Array  # standard error at the spread of the overlapping windows
    freedom: Array
    skew: Array  # of the estimate, times the window's share in `nearby`
    influence: Array  # shape (unit, window); its columns correlate as the estimates do


def _family_estimates(
    gap: Array, weight: Array, unit: Array, cell: Array, membership: Array, is_offset: bool
) -> Estimates:
    def by_unit(values: Array) -> Array:
        shape = (unit.max() + 1, len(membership))
        return np.asarray(
            sparse.coo_array((values, (unit, cell)), shape=shape).tocsr() @ membership
        )

    def by_window(values: Array) -> Array:
        return np.asarray(np.bincount(cell, values, len(membership)) @ membership)

    offset = float(np.average(gap, weights=weight))
    gap = gap - offset
    mass, total = by_unit(weight), by_unit(weight * gap)
    all_mass, all_total = (
        np.bincount(unit, weight)[:, None],
        np.bincount(unit, weight * gap)[:, None],
    )
    size, other_mass = mass.sum(axis=0), np.maximum(all_mass - mass, 0)
    bias = total.sum(axis=0) / size
    units = size**2 / (mass**2).sum(axis=0)
    inside = (total - mass * bias) / size * np.sqrt(units / (units - 1))
    labels, squares = by_window(np.ones(len(gap))), by_window(weight**2)
    effective = size**2 / squares
    spread = np.maximum(by_window(weight * gap**2) / size - bias**2, 0)
    third = by_window(weight * gap**3) / size - 3 * bias * spread - bias**3
    enough = units > FEWEST_LABELS - 1e-9
    if is_offset:
        influence, bias, scale = inside, bias + offset, 1 / effective
    else:
        # bias = (share outside) × (mean inside − mean outside)
        rest = other_mass.sum(axis=0)
        other_units = rest**2 / (other_mass**2).sum(axis=0)
        outside = (all_total - total + other_mass * bias * size / rest) / rest
        share = rest / weight.sum()
        influence = share * (inside - outside * np.sqrt(other_units / (other_units - 1)))
        scale = share**2 * (1 / effective + ((weight**2).sum() - squares) / rest**2)
        enough &= (other_units > FEWEST_LABELS - 1e-9) & (share > 1e-9)
        variance_inside = share**2 * (inside**2).sum(axis=0) / (influence**2).sum(axis=0)
        units = np.where(variance_inside < 0.5, np.minimum(units, other_units), units)
    error = np.where(enough, np.sqrt((influence**2).sum(axis=0)), np.nan)
    pooling = np.where(enough, effective, 0)
    pooled = np.nansum(pooling * spread * effective / (effective - 1)) / pooling.sum()
    pooled_skew = np.nansum(pooling * third) / np.nansum(pooling * spread**1.5)
    overlaps = membership.T @ membership > 0
    nearby = np.where(enough, pooling * error**2 / scale, 0) @ overlaps / (pooling @ overlaps)
    labels_nearby = np.bincount(cell, minlength=len(membership)) @ (membership @ overlaps > 0)
    # The nearby spread guards against a window that looks calm by chance, so its labels count too.
    all_units = weight.sum() ** 2 / (all_mass**2).sum()
    freedom = np.fmin((units - 1) * labels_nearby / labels, np.maximum(all_units, units) - 1)
    return Estimates(
        bias=bias,
        labels=labels,
        error=error,
        floor=np.sqrt(pooled * scale),
        nearby=np.sqrt(nearby * scale),
        freedom=freedom,
        skew=np.nan_to_num(pooled_skew / np.sqrt(units) * labels / labels_nearby),
        influence=np.where(enough, influence, 0),
    )


def estimate(
    labelled: Case,
    gap: Array,
    families: Sequence[Family],
    rng: np.random.Generator,
) -> Estimates:
    """The bias in every window of every family, in order, and then the offset."""
    weight, unit = labelled.label_weight, labelled.units
    if unit.max() >= MAX_UNITS:
        unit = (rng.permutation(unit.max() + 1) % MAX_UNITS)[unit]
    layouts = [(family.cells(labelled), family.membership, False) for family in families]
    layouts.append((np.zeros(len(gap), dtype=int), np.ones((1, 1)), True))
    with np.errstate(invalid="ignore", divide="ignore"):
        parts = [_family_estimates(gap, weight, unit, *layout) for layout in layouts]
    return Estimates(*(np.hstack([getattr(p, f.name) for p in parts]) for f in fields(Estimates)))


def _critical_values(
    estimates: Estimates, shares: Array, rng: np.random.Generator, alpha: float
) -> Array:
    """Per window, a bound that all standardised errors keep with chance 1 − α, were they normal."""
    bonus, varying = WIDE_BONUS * (shares >= WIDE_SHARE), estimates.error > 0
    if not varying.any():
        return np.full(len(shares), 2.0)
    directions = (estimates.influence[:, varying] / estimates.error[varying]).astype(np.float32)
    multipliers = rng.standard_normal((DRAWS, len(directions)), dtype=np.float32)
    largest = (np.abs(multipliers @ directions) + bonus[varying].astype(np.float32)).max(axis=1)
    # Rounded, so that single precision cannot make the score's unit matter.
    return np.asarray(round(float(np.quantile(largest, 1 - alpha)), 2) - bonus)


def ceiling_critical(alpha: float = ALPHA) -> float:
    return float(-ndtri(CEILING_SHARE * alpha))


def _limits(estimates: Estimates, critical: Array | float) -> Array:
    student = -stdtrit(np.maximum(estimates.freedom, 1), ndtr(-critical))
    width = np.maximum(student * estimates.error, critical * estimates.floor)
    lean = estimates.skew * (2 * critical**2 + 1) / 6
    below, above = (
        np.maximum(width, (critical + np.maximum(side * lean, 0)) * estimates.nearby)
        for side in (-1, 1)
    )
    return np.array([estimates.bias - below, estimates.bias + above])


def band(
    estimates: Estimates, shares: Array, rng: np.random.Generator, alpha: float
) -> tuple[Array, Array, Array]:
    """Lower and upper limits, NaN where a window has too few labels, and the critical values."""
    critical = _critical_values(estimates, shares, rng, (1 - CEILING_SHARE) * alpha)
    limits = _limits(estimates, critical)
    ceiling = np.nanmax(np.abs(_limits(estimates, ceiling_critical(alpha))[:, :-1]), initial=0)
    limits[:, :-1] = limits[:, :-1].clip(-ceiling, ceiling)
    return limits[0], limits[1], critical


def canonical_order(case: Case, rows: Array) -> Array:
    """These rows as the method ordered them, which decides what each random draw falls on."""
    columns = [case.fair, *case.features.T, *case.attributes.T, case.score]
    return np.asarray(rows[np.lexsort([column[rows] for column in columns])])


def bias_of(population: Population, labelled: Case, scores: Array, seed: int) -> Bias:
    rng = np.random.default_rng(seed)
    estimates = estimate(labelled, scores - labelled.fair, population.families, rng)
    lower, upper, _ = band(estimates, np.append(population.shares, 1), rng, ALPHA)
    value = np.where(np.isnan(lower), np.nan, estimates.bias)
    value[-1] = estimates.bias[-1]
    margin = ROUNDING * np.abs(population.case.score[population.tame]).max()
    lower, upper = np.minimum(lower, value - margin), np.maximum(upper, value + margin)
    everyone = np.append(population.rows == len(population.case), False)
    value[everyone] = lower[everyone] = upper[everyone] = 0
    return Bias(population, estimates.labels, value, lower, upper, population.rows > 0)
