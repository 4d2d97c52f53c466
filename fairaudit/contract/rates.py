"""Rates of an outcome in a split's windows, and their ratios to a comparator's."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from fairaudit.contract.case import Array
from fairaudit.contract.census import PerRow
from fairaudit.contract.chance_splits import ChanceSplit
from fairaudit.contract.splits import Split
from fairaudit.stats import ALPHA
from fairaudit.stats.counts import Rates, Ratios, Stratified
from fairaudit.stats.means import Estimates

MOST_CANDIDATES = 50  # for the highest rate; any others are among the lowest


class RateRatios(NamedTuple):
    """The windows' rates, and their ratios to the highest.

    `rate` has the shape (3, window): the rates, and their lower and upper limits. `beside` are the
    ratios by the other method: pooled over strata, or weighted by the chances.
    """

    rate: Array
    ratios: Ratios
    beside: Ratios | None = None


def pairs_among(split: Split, candidates: Array) -> int:
    """Return how many pairs of a window and a comparator could be the one that looks worst."""
    return (len(split) - len(candidates)) * len(candidates) + sum(range(len(candidates)))


def rates_of(split: Split, happens: Array, weight: Array) -> Rates:
    """Return the windows' rates, for exact limits. A row of weight zero does not count."""
    units = split.case.units if split.case.clustered else None
    return Rates.of(split.cell, split.membership, happens, weight, units)


def _ratios_of_means(
    means: Estimates, top: int, candidates: Array, pairs: int, rows: Array
) -> Ratios:
    """Return ratios of estimated rates to the one at `top`, with limits by the delta method."""
    df, ones = np.fmax(np.minimum(means.df, means.df[top]), 1), np.ones(len(rows), int)
    t_lower, t_upper = -stdtrit(df, ALPHA), -stdtrit(df, ALPHA / max(2 * pairs, 1))
    ratios = [means.over(means[other * ones]) for other in candidates]
    lower = np.min([ratio.value - t_lower * ratio.error for ratio in ratios], axis=0).clip(0)
    upper = np.min([ratio.value + t_upper * ratio.error for ratio in ratios], axis=0).clip(0)
    difference = means.minus_unguarded(means[top * ones])
    deviations = difference.value / np.where(difference.error > 0, difference.error, np.inf)
    shortfall = -difference.value * rows * rows[top] / (rows + rows[top])
    value, p_value = means.over(means[top * ones]).value.clip(0), 2 * ndtr(-np.abs(deviations))
    return Ratios(top, value, lower, upper, p_value, deviations, shortfall)


@dataclass(frozen=True)
class ChanceOutcome:
    """An outcome in the windows of a group that is known only as chances.

    `happens` is NaN for those who do not count. `blend` is that of those who do.
    """

    split: Split
    happens: PerRow
    blend: Array

    @cached_property
    def rates(self) -> Estimates:
        """The rates by the regression on the chances."""
        return self.split.joint(self.happens, "mean", "everyone")

    def ratios(self, candidates: Array, pairs: int) -> RateRatios:
        """Return the rates and ratios as `CountedOutcome` does. Limits span both estimators."""
        rates = self.rates
        views = rates, rates.blended(self.blend)
        top = int(candidates[np.nan_to_num(rates.value[candidates]).argmax()])
        limits = np.array(
            [view.value + np.outer([0, 1, -1], ndtri(ALPHA / 2) * view.error) for view in views]
        )
        rate = np.array([rates.value, limits[:, 1].min(axis=0), limits[:, 2].max(axis=0)])
        slope, weighted = (
            _ratios_of_means(view, top, candidates, pairs, self.split.rows) for view in views
        )
        lower = np.minimum(slope.lower, weighted.lower)
        upper = np.maximum(slope.upper, weighted.upper)
        return RateRatios(rate.clip(0, 1), replace(slope, lower=lower, upper=upper), weighted)


@dataclass(frozen=True)
class CountedOutcome:
    """An outcome in a split's windows: its `rates`, and its `tables` if there are strata.

    The tables' weights average one, and `design_effect` is each window's at those weights.
    """

    split: Split
    rates: Rates
    tables: Stratified | None
    design_effect: Array

    def ratios(self, candidates: Array, pairs: int) -> RateRatios:
        """Return the rates, and their ratios to the highest of the `candidates`.

        `pairs` counts the comparisons of all splits that are tested.
        """
        rates = self.rates
        candidates = np.sort(candidates[np.argsort(-rates.rate[candidates])[:MOST_CANDIDATES]])
        rate = np.array([rates.rate, *rates.limits()])
        pooled = rates.ratios(candidates, pairs, self.split.rows)
        if self.tables is None:
            return RateRatios(rate, pooled)
        return RateRatios(rate, self.tables.ratios(candidates, pairs, self.design_effect), pooled)


Outcome = ChanceOutcome | CountedOutcome


def rate_ratios(split: Split, happens: Array, candidates: Array, pairs: int) -> RateRatios:
    """Return the rates and ratios of an outcome among the rows that the case holds."""
    if isinstance(split, ChanceSplit):
        return ChanceOutcome(split, happens * 1.0, split.blend).ratios(candidates, pairs)
    weight, stratum = split.case.weight / split.case.weight.mean(), split.case.stratum
    rates, tables = rates_of(split, happens, weight), None
    if stratum is not None:
        tables = Stratified.of(stratum, split.cell, split.membership, happens, weight)
    outcome = CountedOutcome(split, rates, tables, split.sums(weight) / rates.size)
    return outcome.ratios(candidates, pairs)


def plain_ratios(split: Split, happens: Array, candidates: Array, weight: Array) -> Array:
    """Return the ratios alone, at other weights: for a search or a jackknife.

    A window has none if the comparator has no hits in the strata that the two share.
    """
    strata = split.case.strata
    if strata is None or split.kind.estimated:
        rate = split.plain_means(weight * happens, weight).clip(0, 1)
        return np.asarray(rate / (np.nan_to_num(rate[candidates]).max() or np.nan))
    tables = Stratified.of(strata.codes, split.cell, split.membership, happens, weight)
    numerator, denominator, _ = tables.against(tables.highest(candidates))
    return np.asarray(numerator / np.where(denominator > 0, denominator, np.nan))
