"""Each window's mean gap, less everyone's, with all that its band needs to know of its error."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from fairaudit.contract import Array, Case, Scale
from fairaudit.evidence.windows import Family

FEWEST_LABELS = 5  # independent labels that a window needs, inside and outside, to show a bias
FEWEST_SLIDING = 2  # and that a sliding one needs to bound it, as its neighbours lend their spread
MAX_UNITS = 600  # more labels or clusters than this are summed into random bundles first
SLACK = 1e-9  # on counts of units, which are ratios of sums


def finite(values: Array) -> Array:
    """Zero where a ratio had nothing to divide by."""
    return np.where(np.isfinite(values), values, 0)


@dataclass(frozen=True)
class Estimates:
    """One entry per window. The last window is the offset: everyone, against zero.

    `excess` is in the terms of `Scale`. It and the errors are NaN where the labels are too few.
    """

    excess: Array
    labels: Array  # how many fall in the window
    solid: Array  # whether they are enough to show a bias, and not only to bound it
    error: Array  # standard error from the window's own gaps
    floor: Array  # standard error at the family's pooled spread
    nearby: Array  # standard error at the spread of the overlapping windows
    freedom: Array  # of Student's t
    skew: Array  # of the estimate, times the window's share in `nearby`
    unseen: Array  # shape (2, window): how far one unseen label could pull it down, and up
    influence: Array  # shape (unit, window); its columns correlate as the estimates do

    @classmethod
    def joined(cls, parts: Sequence[Estimates]) -> Estimates:
        return cls(
            *(np.concatenate([getattr(p, f.name) for p in parts], axis=-1) for f in fields(cls))
        )

    def scaled(self, factor: Array | float) -> Estimates:
        """Each window times its factor. A window with the factor zero is exactly zero."""
        size, factors = np.abs(factor), np.broadcast_to(factor, self.excess.shape)

        def times(values: Array, by: Array | float) -> Array:
            return np.where(factors == 0, 0, values * by)

        return replace(
            self,
            excess=times(self.excess, factor),
            solid=self.solid | (factors == 0),
            error=times(self.error, size),
            floor=times(self.floor, size),
            nearby=times(self.nearby, size),
            skew=times(self.skew, np.sign(factor)),
            unseen=times(np.where(factors < 0, self.unseen[::-1], self.unseen), size),
            influence=self.influence * factor,
        )

    def plus(self, other: Estimates) -> Estimates:
        """The sum with an independent sample of the same windows."""
        error = np.hypot(self.error, other.error)
        with np.errstate(invalid="ignore", divide="ignore"):
            # Welch and Satterthwaite's.
            parts = sum(np.nan_to_num(one.error**4 / one.freedom) for one in (self, other))
            freedom = np.fmax(
                np.where(parts, error**4 / parts, 0), np.fmin(self.freedom, other.freedom)
            )
            skew = (self.skew * self.error**3 + other.skew * other.error**3) / error**3
        return Estimates(
            excess=self.excess + other.excess,
            labels=self.labels,
            solid=self.solid & other.solid,
            error=error,
            floor=np.hypot(self.floor, other.floor),
            nearby=np.hypot(self.nearby, other.nearby),
            freedom=freedom,
            skew=finite(skew),
            unseen=np.maximum(self.unseen, other.unseen),
            influence=np.vstack([self.influence, other.influence]),
        )

    def minus(self, other: Estimates) -> Estimates:
        return self.plus(other.scaled(-1.0))

    def pooled(self, other: Estimates) -> Estimates:
        """Two independent estimates of the same windows, weighted by their precision."""
        ours, theirs = (
            np.where(one.solid, 1 / np.maximum(one.floor, 1e-150) ** 2, 0) for one in (self, other)
        )
        share = np.where(theirs > 0, ours / np.where(theirs > 0, ours + theirs, 1), 1)
        return self.scaled(share).plus(other.scaled(1 - share))

    def on_scale(self, scale: Scale) -> Estimates:
        """With each window's excess in units of the scale's level, which is itself estimated."""
        level, slope = scale.level(self.excess[-1])
        if not slope:
            return self
        found = self.scaled(
            np.append(np.full(len(self.excess) - 1, 1 / level if level > 0 else np.nan), 1)
        )
        influence = found.influence - slope / (level or 1) * np.outer(
            self.influence[:, -1], found.excess
        )
        influence = np.nan_to_num(np.column_stack([influence[:, :-1], self.influence[:, -1]]))
        return replace(
            found, influence=influence, error=np.sqrt((influence**2).sum(axis=0)) + 0 * found.error
        )


@dataclass(frozen=True)
class Gaps:
    """The labels as the bands see them: a window's mean gap is Σ `total` / Σ `mass`.

    `farthest` is how far below and above the mean an unseen label's gap is taken to lie, and
    `second` is the same for a window that already holds the farthest one.
    """

    case: Case
    total: Array
    mass: Array
    farthest: tuple[float, float] = (0, 0)
    second: tuple[float, float] | None = None

    @classmethod
    def of(cls, labelled: Case) -> Gaps:
        scale, weight = labelled.scale, labelled.label_weight
        return cls(
            labelled,
            weight * scale.gap(labelled.score, labelled.fair),
            weight * scale.mass(labelled.score),
        )

    @property
    def mean(self) -> float:
        return float(self.total.sum() / self.mass.sum())

    @cached_property
    def apart(self) -> Array:
        """Each gap less the mean. A light label counts by its weight."""
        excess = self.total - self.mean * self.mass
        return np.asarray(excess / np.maximum(self.mass, self.mass.mean()))


def _of_family(
    gaps: Gaps, unit: Array, cell: Array, membership: Array, fewest: int, is_offset: bool
) -> Estimates:
    """A ratio estimator in each window, with a cluster-robust error.

    With tᵢ and mᵢ a label's total and mass, a window's mean is b = Σtᵢ / Σmᵢ, and each unit moves
    it by its Σ(tᵢ − b·mᵢ) / Σmᵢ. Its excess is (share outside) × (mean inside − mean outside).
    """

    def by_unit(values: Array) -> Array:
        cells = len(membership)
        sums = np.bincount(unit * cells + cell, values, (unit.max() + 1) * cells)
        return np.asarray(sums.reshape(-1, cells) @ membership)

    def by_window(values: Array) -> Array:
        return np.asarray(np.bincount(cell, values, len(membership)) @ membership)

    m = gaps.mass / gaps.mass.mean()
    t = gaps.total / gaps.mass.mean() - gaps.mean * m
    mass, total = by_unit(m), by_unit(t)
    all_mass, all_total = np.bincount(unit, m)[:, None], np.bincount(unit, t)[:, None]
    size, labels, squares = mass.sum(axis=0), by_window(np.ones(len(t))), by_window(m**2)
    b, effective, units = (
        total.sum(axis=0) / size,
        size**2 / squares,
        size**2 / (mass**2).sum(axis=0),
    )
    inside = (total - mass * b) / size * np.sqrt(units / (units - 1))
    # The second and third moments of a gap about its window's mean.
    spread = np.maximum(by_window(t**2) - 2 * b * by_window(t * m) + b**2 * squares, 0) / squares
    cubes = by_window(m**3)
    third = (
        by_window(t**3) - 3 * b * by_window(t**2 * m) + 3 * b**2 * by_window(t * m**2)
    ) / cubes - b**3
    independent = effective  # the labels, as many as if each erred on its own
    if gaps.case.clustered:
        independent = np.minimum(
            effective, np.maximum(units, effective * (gaps.case.units.max() + 1) / len(t))
        )
    if is_offset:
        influence, excess, per_gap, fewer, pull = (
            inside,
            b + gaps.mean,
            1 / effective,
            units,
            1 / (independent + 1),
        )
        pull_outside = 0 * pull
    else:
        other_mass = np.maximum(all_mass - mass, 0)
        rest = other_mass.sum(axis=0)
        share, other_units = rest / len(m), rest**2 / (other_mass**2).sum(axis=0)
        outside = (all_total - total + other_mass * b * size / rest) / rest
        influence = share * (inside - outside * np.sqrt(other_units / (other_units - 1)))
        rest_effective = rest**2 / ((m**2).sum() - squares)
        excess, per_gap = b, share**2 * (1 / effective + 1 / rest_effective)
        fewer = np.where(share > SLACK, np.minimum(units, other_units), 0)
        pull = share / (np.minimum(independent, rest_effective * independent / effective) + 1)
        pull_outside = share / (rest_effective * independent / effective + 1)
        mostly_inside = share**2 * (inside**2).sum(axis=0) >= 0.5 * (influence**2).sum(axis=0)
        units = np.where(mostly_inside, units, fewer)
    solid, bounded = fewer > FEWEST_LABELS - SLACK, fewer > fewest - SLACK
    error = np.where(bounded, np.sqrt((influence**2).sum(axis=0)), np.nan)
    pooling = np.where(bounded, effective, 0)
    pooled = np.nansum(pooling * spread * effective / (effective - 1)) / pooling.sum()
    pooled_skew = np.nansum(pooling * third) / np.nansum(pooling * spread**1.5)
    overlaps = membership.T @ membership > 0
    nearby = np.where(bounded, pooling * error**2 / per_gap, 0) @ overlaps / (pooling @ overlaps)
    labels_nearby = np.bincount(cell, minlength=len(membership)) @ (membership @ overlaps > 0)
    # The nearby spread guards against a window that looks calm by chance, so its labels count too.
    all_units = len(m) ** 2 / (all_mass**2).sum()
    holds_farthest = membership[cell[np.abs(gaps.apart).argmax()], :, None] > 0
    inside_reach = np.where(holds_farthest, gaps.second or gaps.farthest, gaps.farthest).T
    return Estimates(
        excess=np.where(bounded | is_offset, excess, np.nan),
        labels=labels,
        solid=solid,
        error=error,
        floor=np.sqrt(pooled * per_gap),
        nearby=np.sqrt(nearby * per_gap),
        freedom=np.fmin((units - 1) * labels_nearby / labels, np.maximum(all_units, units) - 1),
        skew=finite(pooled_skew / np.sqrt(units) * labels / labels_nearby),
        # An unseen label outside the window moves everyone's mean, and so its excess the other way.
        unseen=np.maximum(inside_reach * pull, np.outer(gaps.farthest[::-1], pull_outside)),
        influence=np.where(bounded, influence, 0),
    )


def window_estimates(gaps: Gaps, families: Sequence[Family], rng: np.random.Generator) -> Estimates:
    """Every window of every family, in order, and then the offset."""
    unit = gaps.case.units
    if unit.max() >= MAX_UNITS:
        unit = (rng.permutation(unit.max() + 1) % MAX_UNITS)[unit]
    with np.errstate(invalid="ignore", divide="ignore"):
        parts = [
            _of_family(
                gaps,
                unit,
                f.cells(gaps.case),
                f.membership,
                FEWEST_SLIDING if f.slides else FEWEST_LABELS,
                False,
            )
            for f in families
        ]
        everyone = _of_family(gaps, unit, 0 * unit, np.ones((1, 1)), FEWEST_LABELS, True)
    return Estimates.joined([*parts, everyone])
