"""The means of categories that are known only as each person's chances.

They are those of the regression on the chances, with any strata as fixed effects. That is right or
overstates a disparity. `chances` has the shape (observation, category).
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import pinvh

from fairaudit.stats.basics import Array, finite
from fairaudit.stats.fixed_effects import summing
from fairaudit.stats.means import Estimates, Sample
from fairaudit.stats.totals import Summable


def _with_unknown(chances: Array) -> Array:
    return np.column_stack([chances, 1 - chances.sum(axis=1)])


@dataclass(frozen=True)
class Observed:
    """Some people's values and chances. Each observation stands for `count` of them.

    `unit` is −1 where they stand alone.
    """

    total: Array
    mass: Array
    chances: Array
    stratum: Array
    unit: Array
    count: Array


@dataclass(frozen=True)
class ChanceSums(Summable):
    """What the regression needs. The first four are by stratum."""

    people: Array
    mass: Array
    total: Array
    chances: Array
    gram: Array
    cross: Array
    members: Array  # the expected number of people in each category

    @classmethod
    def of(cls, rows: Observed, strata: int) -> ChanceSums:
        columns, by_stratum = _with_unknown(rows.chances), summing(rows.stratum, strata)
        mass, total = rows.count * rows.mass, rows.count * rows.total
        weighted = mass[:, None] * columns
        sums = [by_stratum @ values for values in (rows.count, mass, total, weighted)]
        return cls(*sums, *[weighted.T @ columns, total @ columns, rows.count @ rows.chances])


@dataclass(frozen=True)
class ChanceErrors(Summable):
    """The influence values, the information and the mass of each category, and then of everyone.

    `of_units` has the three by unit. Of the people who stand alone, `gram` has the products of the
    influence values, and `alone` the sums and the sums of squares of the other two.
    """

    of_units: Array
    gram: Array
    alone: Array


def _enlarged(influence: Array, information: Array, whole: Array) -> Array:
    """Return the influence values of units, each enlarged for its leverage."""
    return np.asarray(influence / np.sqrt(np.maximum(1 - finite(information / whole), 1e-2)))


class ChanceRegression:
    """The regression that has these sums. A category is NaN if no stratum varies in its chance."""

    @np.errstate(invalid="ignore", divide="ignore")
    def __init__(self, sums: ChanceSums) -> None:
        self.sums, self.mass = sums, sums.mass.sum()
        self.levels, self.shares = (
            finite(sums.chances / sums.mass[:, None]),
            sums.chances.sum(0) / self.mass,
        )
        gram = (sums.gram - sums.chances.T @ self.levels) / self.mass
        excess = np.eye(len(gram))[:, :-1] - self.shares[:, None]
        self.slopes = pinvh(gram, atol=1e-10) @ excess
        self.identified = np.abs(gram @ self.slopes - excess).max(axis=0) < 1e-6
        self.mean = sums.total.sum() / self.mass
        effects = (sums.cross - sums.total @ self.levels) @ self.slopes / self.mass
        self.effects = np.where(self.identified, effects, 0)
        self.information = np.append(1 + np.diag(self.slopes.T @ gram @ self.slopes), 1) / self.mass
        self.stratum_means = finite(sums.total / sums.mass) - self.levels[:, :-1] @ self.effects
        people, strata = sums.people.sum(), np.count_nonzero(sums.people)
        self.inflation = np.sqrt((people - 1) / max(people - strata, 1))

    def loadings(self, chances: Array, stratum: Array) -> Array:
        """Return what each total counts for in a category's mean."""
        centred = _with_unknown(chances) - self.levels[stratum]
        return np.where(self.identified, (1 + centred @ self.slopes) / self.mass, np.nan)

    def errors(self, rows: Observed, units: int) -> ChanceErrors:
        """Return what these people add to the errors."""
        loading = finite(self.loadings(rows.chances, rows.stratum))
        fitted = rows.chances @ self.effects + self.stratum_means[rows.stratum]
        residual = self.inflation * (rows.total - rows.mass * fitted)
        everyone, mass = np.ones((len(fitted), 1)), rows.mass[:, None]
        of_mean = (rows.total - rows.mass * self.mean) / self.mass
        influence = np.column_stack([loading * residual[:, None], of_mean])
        information = mass * np.hstack([loading, everyone / self.mass]) ** 2
        shared = mass * np.hstack([rows.chances, everyone])
        alone = rows.unit < 0
        by_unit = summing(rows.unit + 1, units + 1)[1:] * rows.count
        of_units = np.array([by_unit @ values for values in (influence, information, shared)])
        count, sizes = rows.count[alone], np.array([information[alone], shared[alone]])
        enlarged = _enlarged(influence[alone], sizes[0], self.information)
        gram = (enlarged.T * count) @ enlarged
        return ChanceErrors(of_units, gram, np.array([count @ sizes, count @ sizes**2]))

    @np.errstate(invalid="ignore", divide="ignore")
    def estimates(self, errors: ChanceErrors) -> Estimates:
        """Return each category's mean, and then everyone's."""
        influence, sizes = errors.of_units[0], errors.of_units[1:]
        influence = _enlarged(influence, sizes[0], self.information)
        if errors.gram.any():  # a few rows with the same products stand for those who are alone
            variances, directions = np.linalg.eigh(errors.gram)
            influence = np.vstack([influence, (directions * np.sqrt(variances.clip(0))).T])
        totals, squares = errors.alone + np.array([sizes.sum(axis=1), (sizes**2).sum(axis=1)])
        units = finite(totals**2 / squares).min(axis=0)
        value = self.mean + np.append(np.where(self.identified, self.effects, np.nan), 0)
        count = np.append(self.sums.members, self.sums.people.sum())
        return replace(Estimates.of_influence(value, influence, units), count=count)


@dataclass(frozen=True)
class ChanceMeans:
    """The categories' means and everyone's, to be compared as `WindowMeans` are."""

    categories: Estimates
    everyone: Estimates
    shares: Array  # of the weight

    def means(self) -> Estimates:
        return self.categories

    def excesses(self) -> Estimates:
        return self.categories.minus_unguarded(self.everyone[[0] * len(self.shares)])

    def differences(self, top: int | None) -> Estimates:
        if top is not None:
            return self.categories.minus_unguarded(self.categories[[top] * len(self.shares)])
        return self.excesses().scaled(1 / np.where(self.shares < 1, 1 - self.shares, np.nan))


def _observed(
    total: Array, mass: Array, chances: Array, stratum: Array | None, unit: Array
) -> Observed:
    stratum = np.zeros(len(mass), dtype=int) if stratum is None else stratum
    return Observed(total, mass, chances, stratum, unit, np.ones(len(mass)))


def chance_loadings(chances: Array, mass: Array, stratum: Array | None) -> Array:
    """Return what each total counts for in a category's mean, of shape (observation, category)."""
    rows = _observed(mass, mass, chances, stratum, mass)
    regression = ChanceRegression(ChanceSums.of(rows, rows.stratum.max(initial=0) + 1))
    return regression.loadings(chances, rows.stratum)


def by_chances(sample: Sample, chances: Array) -> Estimates:
    """Return the categories' means in a sample, with influence values for its units."""
    rows = _observed(sample.total, sample.mass, chances, sample.stratum, sample.unit)
    regression = ChanceRegression(ChanceSums.of(rows, rows.stratum.max() + 1))
    return regression.estimates(regression.errors(rows, sample.units))[:-1]


@np.errstate(invalid="ignore", divide="ignore")
def chance_blend(shared: Array) -> Array:
    """Return the matrix that turns the regression's means into those weighted by the chances.

    Those understate a disparity. Under the conditions of Elzayn and others (2023), the truth lies
    between the two. `shared` has the weighted sums of the products of two categories' chances.
    """
    return finite(shared / shared.sum(axis=0))
