"""Means in overlapping windows, with the influence values that their bands are made from.

With tᵢ and mᵢ an observation's total and mass, a window's mean is the ratio b = Σtᵢ / Σmᵢ. Each
independent unit moves it by its Σ(tᵢ − b·mᵢ) / Σmᵢ, which is that unit's influence value.

A family of windows is given as `cell`, each observation's cell, and `membership`, of shape
(cell, window), which is 1 where the window holds the cell.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from fairaudit.stats.basics import FEWEST_UNITS, Array, finite
from fairaudit.stats.fixed_effects import Counts, Strata

MOST_UNITS = 600  # more are summed into random bundles, which leaves the variance as it is
ROUGH_UNITS = 200  # as many, for a choice that nobody is shown
SLACK = 1e-9  # on counts of units, which are ratios of sums


@dataclass(frozen=True)
class Estimates:
    """An estimate for each window, with its standard errors and its influence values.

    `value` and the errors are NaN where the observations are too few.
    """

    value: Array
    count: Array  # of the observations in the window
    solid: Array  # whether they are enough to show a difference, and not only to bound one
    error: Array  # the standard error, from the window's observations alone
    pooled: Array  # the same at the spread of its whole family
    nearby: Array  # and at the spread of the windows that overlap it
    df: Array  # degrees of freedom of Student's t
    skew: Array  # of the estimate, times the window's share in `nearby`
    unseen: Array  # shape (2, window): how far one unseen observation could pull it down, and up
    influence: Array  # shape (unit, window); its columns correlate as the estimates do

    @classmethod
    def joined(cls, parts: Sequence[Estimates]) -> Estimates:
        """Return the windows of all the parts, in order. They must have the same units."""
        columns = ([getattr(part, f.name) for part in parts] for f in fields(cls))
        return cls(*(np.concatenate(column, axis=-1) for column in columns))

    @classmethod
    def of_influence(cls, value: Array, influence: Array, count: Array) -> Estimates:
        """Return estimates whose errors need no guard beyond their degrees of freedom."""
        solid, zeros = (count > FEWEST_UNITS - SLACK) & np.isfinite(value), np.zeros(len(value))
        influence = np.where(solid, influence, 0)
        value, error = np.where(solid, [value, np.sqrt((influence**2).sum(axis=0))], np.nan)
        unseen = np.zeros((2, len(value)))
        return cls(value, count, solid, error, error, error, count - 1, zeros, unseen, influence)

    @classmethod
    def absent(cls, windows: int, units: int) -> Estimates:
        """Return estimates for windows that hold no observations."""
        return cls.of_influence(np.zeros(windows), np.zeros((units, windows)), np.zeros(windows))

    def __getitem__(self, windows: Array | slice | list[int]) -> Estimates:
        return Estimates(*(getattr(self, f.name)[..., windows] for f in fields(self)))

    def scaled(self, factor: Array | float) -> Estimates:
        """Return each window times its factor. One with the factor zero is exactly zero."""
        size, factors = np.abs(factor), np.broadcast_to(factor, self.value.shape)

        def times(values: Array, by: Array | float) -> Array:
            return np.where(factors == 0, 0, values * by)

        return replace(
            self,
            value=times(self.value, factor),
            solid=self.solid | (factors == 0),
            error=times(self.error, size),
            pooled=times(self.pooled, size),
            nearby=times(self.nearby, size),
            skew=times(self.skew, np.sign(factor)),
            unseen=times(np.where(factors < 0, self.unseen[::-1], self.unseen), size),
            influence=finite(self.influence * factor),
        )

    def plus(self, other: Estimates, same_units: bool = False) -> Estimates:
        """Return the sum with an independent sample's estimates, or with some of the same units.

        The degrees of freedom are Welch and Satterthwaite's.
        """
        error = np.hypot(self.error, other.error)
        with np.errstate(invalid="ignore", divide="ignore"):
            parts = sum(np.nan_to_num(term.error**4 / term.df) for term in (self, other))
            welch = np.fmax(np.where(parts, error**4 / parts, 0), np.fmin(self.df, other.df))
            skew = (self.skew * self.error**3 + other.skew * other.error**3) / error**3
        influence = np.vstack([self.influence, other.influence])
        if same_units:
            influence = self.influence + other.influence
            error = np.sqrt((influence**2).sum(axis=0)) + 0 * error
        return Estimates(
            value=self.value + other.value,
            count=self.count,
            solid=self.solid & other.solid,
            error=error,
            pooled=np.hypot(self.pooled, other.pooled),
            nearby=np.hypot(self.nearby, other.nearby),
            df=welch,
            skew=finite(skew),
            unseen=np.maximum(self.unseen, other.unseen),
            influence=influence,
        )

    def minus(self, other: Estimates, same_units: bool = False) -> Estimates:
        return self.plus(other.scaled(-1.0), same_units)

    def blended(self, factors: Array) -> Estimates:
        """Return linear combinations of the estimates, by `factors` of shape (window, window)."""
        influence, known = self.influence @ factors, ~(np.isnan(self.value) @ (factors != 0))
        value, error = np.where(
            known, [finite(self.value) @ factors, np.linalg.norm(influence, axis=0)], np.nan
        )
        return replace(
            self, value=value, error=error, pooled=error, nearby=error, influence=influence
        )

    def minus_unguarded(self, other: Estimates) -> Estimates:
        """Return the difference from estimates of the same units, with unguarded errors."""
        difference = self.minus(other, same_units=True)
        return replace(difference, pooled=difference.error, nearby=difference.error)

    def over(self, other: Estimates) -> Estimates:
        """Return the ratio to other estimates from the same units, by the delta method."""
        with np.errstate(invalid="ignore", divide="ignore"):
            ratio = np.where(other.value > 0, self.value / other.value, np.nan)
            linearised = self.plus(other.scaled(-ratio), same_units=True)
            return replace(
                linearised.scaled(1 / other.value + 0 * ratio), value=ratio + 0 * linearised.error
            )

    def combined(self, other: Estimates) -> Estimates:
        """Return the precision-weighted mean of two independent estimates of the same windows."""
        precision, other_precision = (
            np.where(part.solid, 1 / np.maximum(part.pooled, 1e-150) ** 2, 0)
            for part in (self, other)
        )
        share = np.where(
            other_precision > 0,
            precision / np.where(other_precision > 0, precision + other_precision, 1),
            1,
        )
        return self.scaled(share).plus(other.scaled(1 - share))

    def in_units_of(self, level: float, slope: float, mean: Estimates) -> Estimates:
        """Return the estimates over a `level` that moves with the overall `mean` by `slope`."""
        if not slope:
            return self
        divided = self.scaled(1 / level if level > 0 else np.nan)
        moved = slope / (level or 1) * np.outer(mean.influence, divided.value)
        influence = np.nan_to_num(divided.influence - moved)
        error = np.sqrt((influence**2).sum(axis=0)) + 0 * divided.error
        return replace(divided, influence=influence, error=error)


@dataclass(frozen=True)
class Sample:
    """Observations, each in one of a number of `units` that err independently.

    `farthest` is how far below and above the mean an unseen observation is taken to lie, and
    `second` is the same for a window that already holds the farthest one. With a `stratum` for
    each observation, windows are compared only within strata. With `counts`, an observation stands
    for several people, and its total and its mass are those of one.
    """

    total: Array
    mass: Array
    unit: Array
    units: int
    independence: float = 1  # clusters per observation
    farthest: tuple[float, float] = (0, 0)
    second: tuple[float, float] | None = None
    stratum: Array | None = None
    counts: Counts | None = None

    @classmethod
    def of(
        cls,
        total: Array,
        mass: Array,
        cluster: Array,
        rng: np.random.Generator,
        stratum: Array | None = None,
        rough: bool = False,
    ) -> Sample:
        """Return the sample. `cluster` numbers the independent units from zero up."""
        most = ROUGH_UNITS if rough else MOST_UNITS
        clusters = cluster.max() + 1
        unit = cluster
        if clusters > most:
            unit = (rng.permutation(clusters) % most)[cluster]
        units = min(clusters, most)
        return cls(total, mass, unit, units, clusters / len(total), stratum=stratum)

    def __getitem__(self, rows: Array) -> Sample:
        taken = {name: getattr(self, name)[rows] for name in ("total", "mass", "unit")}
        return replace(self, **taken, stratum=None if self.stratum is None else self.stratum[rows])

    def counted(self, values: Array) -> Array:
        """Return each observation's total over its people."""
        return values if self.counts is None else values * self.counts.people

    def reaching(self, values: Array) -> Array:
        """Return what each observation adds to its unit, as far as errors are concerned."""
        return values if self.counts is None else values * self.counts.reach

    @cached_property
    def people(self) -> float:
        return len(self.total) if self.counts is None else float(self.counts.people.sum())

    @cached_property
    def mean_mass(self) -> float:
        return float(self.counted(self.mass).sum() / self.people)

    @cached_property
    def mean(self) -> float:
        return float(self.counted(self.total).sum() / self.counted(self.mass).sum())

    @cached_property
    def apart(self) -> Array:
        """Each observation less the mean of its stratum. A light one counts by its weight."""
        excess = self.residual.total - self.mean * self.mass
        return np.asarray(excess / np.maximum(self.mass, self.mean_mass))

    @cached_property
    def powers(self) -> dict[str, Array]:
        """Products of t and m, where m averages one, and t sums to zero."""
        m = self.mass / self.mean_mass
        t = self.total / self.mean_mass - self.mean * m
        tt, mm = t * t, m * m
        if (m == 1).all():  # Then several are one array, which is summed once.
            cubes = {"ttt": tt * t, "ttm": tt, "tmm": t, "mmm": m}
            return {"t": t, "m": m, "tt": tt, "tm": t, "mm": m, **cubes}
        cubes = {"ttt": tt * t, "ttm": tt * m, "tmm": t * mm, "mmm": mm * m}
        return {"t": t, "m": m, "tt": tt, "tm": t * m, "mm": mm, **cubes}

    @cached_property
    def in_units(self) -> dict[str, Array]:
        """The powers t and m by unit."""
        return {k: np.bincount(self.unit, self.reaching(self.powers[k]), self.units) for k in "mt"}

    def means_within(self, stratum: Array) -> Array:
        """Return the mean of each stratum."""
        mass, total = (np.bincount(stratum, self.counted(v)) for v in (self.mass, self.total))
        return np.asarray(total / np.where(mass, mass, 1))

    def within(self, stratum: Array) -> Sample:
        """Return the sample with the differences between the strata's means taken out."""
        excess = self.means_within(stratum)[stratum] - self.mean
        return replace(self, total=self.total - excess * self.mass)

    @property
    def inflation(self) -> float:
        """The factor that gives residuals within strata their spread, allowing for the means."""
        if self.stratum is None:
            return 1
        spare = max(self.people - int(np.count_nonzero(np.bincount(self.stratum))), 1)
        return float(np.sqrt((self.people - 1) / spare))

    @cached_property
    def residual(self) -> Sample:
        """The sample with the spread that is left within strata."""
        if self.stratum is None:
            return self
        level = self.mean * self.mass
        left = (self.within(self.stratum).total - level) * self.inflation
        return replace(self, total=level + left, stratum=None)


class _Windows:
    """A sample's sums in each window of one family."""

    def __init__(self, sample: Sample, cell: Array, membership: Array) -> None:
        self.sample, self.cell, self.membership = sample, cell, membership
        cells, powers, cell = len(membership), sample.powers, cell.astype(np.intp, copy=False)
        both, size = sample.unit * cells + cell, sample.units * cells
        self.mass, self.total = (
            np.bincount(both, sample.reaching(powers[key]), size).reshape(-1, cells) @ membership
            for key in "mt"
        )
        self.in_cell = np.bincount(cell, sample.counts and sample.counts.people, cells)
        distinct = {id(products): products for products in powers.values()}
        sums = {
            name: np.bincount(cell, sample.counted(products), cells) @ membership
            for name, products in distinct.items()
        }
        self.sums = {key: sums[id(products)] for key, products in powers.items()}
        self.count, self.size = self.in_cell @ membership, self.sums["m"]
        self.mean = self.sums["t"] / self.size
        self.effective = self.size**2 / self.sums["mm"]  # Kish's number of observations
        self.units = self.size**2 / (self.mass**2).sum(axis=0)
        self.independent = np.minimum(
            self.effective, np.maximum(self.units, self.effective * sample.independence)
        )
        residual = self.total - self.mass * self.mean
        self.influence = residual / self.size * np.sqrt(self.units / (self.units - 1))

    def _moments(self) -> tuple[Array, Array]:
        """Return the second and third moments of an observation about its window's mean."""
        s, b = self.sums, self.mean
        second = np.maximum(s["tt"] - 2 * b * s["tm"] + b**2 * s["mm"], 0) / s["mm"]
        return second, (s["ttt"] - 3 * b * s["ttm"] + 3 * b**2 * s["tmm"]) / s["mmm"] - b**3

    def guarded(self, estimates: Estimates, per_observation: Array) -> Estimates:
        """Add the pooled and nearby errors, which stand in where a window looks calm by chance.

        `per_observation` is the estimate's variance over that of one observation.
        """
        second, third = self._moments()
        effective, membership = self.effective, self.membership
        weight = np.where(np.isnan(estimates.error), 0, effective)
        pooled = np.nansum(weight * second * effective / (effective - 1)) / weight.sum()
        skew = np.nansum(weight * third) / np.nansum(weight * second**1.5)
        single = membership.astype(np.float32)  # which counts cells exactly, and twice as fast
        overlaps = np.minimum(single.T @ single, 1)
        spreads = finite(weight * estimates.error**2 / per_observation)
        nearby = np.divide(*np.array([spreads, weight]) @ overlaps)
        # The nearby spread comes from more observations, which add degrees of freedom.
        share_of_nearby = self.count / (self.in_cell @ (single @ overlaps > 0))
        all_units = self.sample.people**2 / (self.sample.in_units["m"] ** 2).sum()
        most_df = np.maximum(all_units, estimates.df + 1) - 1
        return replace(
            estimates,
            pooled=np.sqrt(pooled * per_observation),
            nearby=np.sqrt(nearby * per_observation),
            df=np.fmin(estimates.df / share_of_nearby, most_df),
            skew=finite(skew / np.sqrt(estimates.df + 1) * share_of_nearby),
        )

    def estimates(
        self, value: Array, influence: Array, units: Array, fewest: float, pull: Array
    ) -> Estimates:
        """Return the estimates, which are NaN in a window with under `fewest` units.

        `pull` is the weight that one more observation in the window would have.
        """
        bounded, sample = units > fewest - SLACK, self.sample
        error = np.where(bounded, np.sqrt((influence**2).sum(axis=0)), np.nan)
        holds_farthest = self.membership[self.cell[np.abs(sample.apart).argmax()], :, None] > 0
        farthest = np.where(holds_farthest, sample.second or sample.farthest, sample.farthest).T
        return Estimates(
            value=np.where(bounded, value, np.nan),
            count=self.count,
            solid=units > FEWEST_UNITS - SLACK,
            error=error,
            pooled=error,
            nearby=error,
            df=units - 1,
            skew=0 * self.count,
            unseen=farthest * pull,
            influence=np.where(bounded, influence, 0),
        )


@np.errstate(invalid="ignore", divide="ignore")
def means(
    sample: Sample, cell: Array, membership: Array, fewest: float = FEWEST_UNITS
) -> Estimates:
    """Return each window's mean. One with under `fewest` independent units gets none."""
    windows = _Windows(sample, cell, membership)
    pull = 1 / (windows.independent + 1)
    estimates = windows.estimates(
        windows.mean + sample.mean, windows.influence, windows.units, fewest, pull
    )
    return windows.guarded(estimates, 1 / windows.effective)


def overall(sample: Sample) -> Estimates:
    """Return everyone's mean, as one window. It has a value even if it has no error."""
    return replace(means(sample, 0 * sample.unit, np.ones((1, 1))), value=np.array([sample.mean]))


@np.errstate(invalid="ignore", divide="ignore")
def excesses(
    sample: Sample, cell: Array, membership: Array, fewest: float = FEWEST_UNITS
) -> Estimates:
    """Return each window's mean less everyone's: share outside × (mean inside − mean outside)."""
    if sample.stratum is not None:
        mass = np.bincount(cell, sample.counted(sample.mass), len(membership))
        estimates = differences(sample, cell, membership, 1 - membership, fewest)
        outside = mass @ (1 - membership) / mass.sum()
        return estimates.scaled(np.where(outside > SLACK, outside, np.nan))
    windows, powers = _Windows(sample, cell, membership), sample.powers
    all_mass, all_total = (sample.in_units[key][:, None] for key in "mt")
    other_mass, rest = all_mass - windows.mass, np.maximum(sample.people - windows.size, 0)
    share, other_units = rest / sample.people, rest**2 / (other_mass**2).sum(axis=0)
    other_effective = rest**2 / (sample.counted(powers["mm"]).sum() - windows.sums["mm"])
    outside = (all_total - windows.total + other_mass * windows.mean * windows.size / rest) / rest
    influence = share * (windows.influence - outside * np.sqrt(other_units / (other_units - 1)))
    units = np.where(share > SLACK, np.minimum(windows.units, other_units), 0)
    other_independent = other_effective * windows.independent / windows.effective
    pull = share / (np.minimum(windows.independent, other_independent) + 1)
    estimates = windows.estimates(windows.mean, influence, units, fewest, pull)
    mostly_inside = share**2 * (windows.influence**2).sum(axis=0) >= (influence**2).sum(axis=0) / 2
    # An unseen observation outside moves everyone's mean, and so the excess the other way.
    from_outside = np.outer(sample.farthest[::-1], share / (other_independent + 1))
    estimates = replace(
        estimates,
        df=np.where(mostly_inside, windows.units, units) - 1,
        unseen=np.maximum(estimates.unseen, from_outside),
    )
    return windows.guarded(estimates, share**2 * (1 / windows.effective + 1 / other_effective))


@np.errstate(invalid="ignore", divide="ignore")
def differences(
    sample: Sample, cell: Array, inside: Array, other: Array, fewest: float = FEWEST_UNITS
) -> Estimates:
    """Return each window's mean less that of the `other` cells, which it does not share."""
    if sample.stratum is None:
        inside_means, other_means = (means(sample, cell, side, fewest) for side in (inside, other))
        return inside_means.minus(other_means, same_units=True)
    strata = Strata(
        sample.total, sample.mass, cell, sample.stratum, sample.unit, sample.units, sample.counts
    )
    value, influence, units, variance = strata.differences(inside, other)
    independent = np.minimum(1 / variance, np.maximum(units, sample.independence / variance))
    windows = _Windows(sample.residual, cell, inside)
    estimates = windows.estimates(value, influence, units, fewest, 1 / (independent + 1))
    return windows.guarded(estimates, variance)


@dataclass(frozen=True)
class WindowMeans:
    """A sample in one family's windows. `inside` has the shape (cell, window)."""

    sample: Sample
    cell: Array
    inside: Array

    def excesses(self) -> Estimates:
        return excesses(self.sample, self.cell, self.inside)

    def means(self) -> Estimates:
        """Return each window's mean. With strata, it is everyone's plus the excess within them."""
        if self.sample.stratum is None:
            return means(self.sample, self.cell, self.inside)
        level = overall(self.sample)[[0] * self.inside.shape[1]]
        return self.excesses().plus(replace(level, pooled=0 * level.pooled), same_units=True)

    def differences(self, top: int | None) -> Estimates:
        """Return the differences from the window at `top`, or else from all who are outside."""
        inside = self.inside
        other = 1 - inside if top is None else inside[:, [top] * inside.shape[1]]
        return differences(self.sample, self.cell, inside, other)
