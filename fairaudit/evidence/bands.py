"""Each window's bias, with bands that hold for all windows at once.

A multiplier bootstrap of the largest standardised error gives the tail probability that each
window may spend. Three guards then keep that rate with few, skewed or uneven gaps: Student's t
on the window's own spread; a floor at the spread pooled over its family, since a small window
can miss the tail and look calm; and a Cornish-Fisher term on the side where the tail lies.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from scipy import sparse
from scipy.special import ndtr, stdtrit

from fairaudit.contract import Array, Case
from fairaudit.evidence.windows import Family
from fairaudit.inputs.labels import label_units, label_weights

ALPHA = 0.05
FEWEST_LABELS = 5  # independent labels that a window needs, inside and outside, to get a band
DRAWS = 4000
MAX_UNITS = 600  # more labels or clusters than this are summed into random bundles first


@dataclass(frozen=True)
class Estimates:
    """One entry per window. The last window is the offset: everyone, against zero."""

    bias: Array
    labels: Array  # how many fall in the window
    error: Array  # standard error from the window's own gaps; NaN with too few labels
    floor: Array  # standard error at the family's pooled spread
    freedom: Array
    skew: Array  # of the estimate
    influence: Array  # shape (unit, window); its columns correlate as the estimates do

    def minus(self, other: Estimates) -> Estimates:
        """The change since an independent sample of the same windows."""
        error = np.hypot(self.error, other.error)
        with np.errstate(invalid="ignore", divide="ignore"):
            parts = self.error**4 / self.freedom + other.error**4 / other.freedom
            freedom = np.fmax(error**4 / parts, np.minimum(self.freedom, other.freedom))
            skew = (self.skew * self.error**3 - other.skew * other.error**3) / error**3
        return Estimates(
            bias=self.bias - other.bias,
            labels=np.minimum(self.labels, other.labels),
            error=error,
            floor=np.hypot(self.floor, other.floor),
            freedom=freedom,
            skew=np.nan_to_num(skew),
            influence=np.vstack([self.influence, -other.influence]),
        )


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
    pooling = np.where(enough, effective, 0)
    pooled = np.nansum(pooling * spread * effective / (effective - 1)) / pooling.sum()
    pooled_skew = np.nansum(pooling * third) / np.nansum(pooling * spread**1.5)
    return Estimates(
        bias=bias,
        labels=labels,
        error=np.where(enough, np.sqrt((influence**2).sum(axis=0)), np.nan),
        floor=np.sqrt(pooled * scale),
        freedom=units - 1,
        skew=np.nan_to_num(pooled_skew / np.sqrt(units)),
        influence=np.where(enough, influence, 0),
    )


def estimate(
    labelled: Case,
    gap: Array,
    families: Sequence[Family],
    categories: dict[str, list[str]],
    rng: np.random.Generator,
) -> Estimates:
    """The bias in every window of every family, in order, and then the offset."""
    weight, unit = label_weights(labelled), label_units(labelled)
    if unit.max() >= MAX_UNITS:
        unit = (rng.permutation(unit.max() + 1) % MAX_UNITS)[unit]
    layouts = [
        (family.cells(labelled, categories), family.membership(), False) for family in families
    ]
    layouts.append((np.zeros(len(gap), dtype=int), np.ones((1, 1)), True))
    with np.errstate(invalid="ignore", divide="ignore"):
        parts = [_family_estimates(gap, weight, unit, *layout) for layout in layouts]
    return Estimates(*(np.hstack([getattr(p, f.name) for p in parts]) for f in fields(Estimates)))


def critical_value(estimates: Estimates, rng: np.random.Generator, alpha: float = ALPHA) -> float:
    """The 1 − α quantile of the largest standardised error, were the estimates normal."""
    varying = estimates.error > 0
    if not varying.any():
        return 2.0
    directions = (estimates.influence[:, varying] / estimates.error[varying]).astype(np.float32)
    multipliers = rng.standard_normal((DRAWS, len(directions)), dtype=np.float32)
    # Rounded, so that single precision cannot make the score's unit matter.
    return round(float(np.quantile(np.abs(multipliers @ directions).max(axis=1), 1 - alpha)), 2)


def band(estimates: Estimates, critical: float) -> tuple[Array, Array]:
    """Lower and upper limits, NaN where a window has too few labels."""
    student = -stdtrit(np.maximum(estimates.freedom, 1), ndtr(-critical))
    lean = estimates.skew * (2 * critical**2 + 1) / 6
    limits = []
    for side in (-1, 1):
        extra = np.maximum(side * lean, 0)
        width = np.maximum((student + extra) * estimates.error, critical * estimates.floor)
        limits.append(estimates.bias + side * width)
    return limits[0], limits[1]
