"""Rates of an outcome in a split's windows, and their ratios to a comparator's."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from fairaudit.contract.case import Array
from fairaudit.contract.splits import Split
from fairaudit.stats import ALPHA
from fairaudit.stats.counts import Rates, Ratios, Stratified
from fairaudit.stats.means import Estimates, by_chances, chance_blend

MOST_CANDIDATES = 50  # for the highest rate; any others are among the lowest


class RateRatios(NamedTuple):
    """`rate` has the shape (3, window): the rates, and their lower and upper limits.

    `beside` are the ratios by the other method: pooled over strata, or weighted by the chances.
    """

    rate: Array
    ratios: Ratios
    beside: Ratios | None = None


def pairs_among(split: Split, candidates: Array) -> int:
    """How many pairs of a window and a comparator could be the one that looks worst."""
    return (len(split) - len(candidates)) * len(candidates) + sum(range(len(candidates)))


def rates_of(split: Split, happens: Array, weight: Array) -> Rates:
    """Exact rates. A row of weight zero does not count."""
    units = split.case.units if split.case.clustered else None
    return Rates.of(split.cell, split.membership, happens, weight, units)


def _of_means(means: Estimates, top: int, candidates: Array, pairs: int, rows: Array) -> Ratios:
    df, every = np.fmax(np.minimum(means.df, means.df[top]), 1), np.ones(len(rows), int)
    sure, most = -stdtrit(df, ALPHA), -stdtrit(df, ALPHA / max(2 * pairs, 1))
    each = [means.over(means[other * every]) for other in candidates]
    lower = np.min([ratio.value - sure * ratio.error for ratio in each], axis=0).clip(0)
    upper = np.min([ratio.value + most * ratio.error for ratio in each], axis=0).clip(0)
    apart = means.less_alike(means[top * every])
    deviations = apart.value / np.where(apart.error > 0, apart.error, np.inf)
    shortfall = -apart.value * rows * rows[top] / (rows + rows[top])
    value, p_value = means.over(means[top * every]).value.clip(0), 2 * ndtr(-np.abs(deviations))
    return Ratios(top, value, lower, upper, p_value, deviations, shortfall)


def rate_ratios(split: Split, happens: Array, candidates: Array, pairs: int) -> RateRatios:
    """To the highest of the `candidates`. `pairs` counts those of all splits that are tested."""
    case = split.case
    if split.kind.estimated:
        rates = by_chances(split.sample(happens * 1.0)[1], split.inside())
        views = rates, rates.blended(chance_blend(split.inside(), case.weight))
        top = int(candidates[np.nan_to_num(rates.value[candidates]).argmax()])
        limits = np.array(
            [v.value + np.outer([0, 1, -1], ndtri(ALPHA / 2) * v.error) for v in views]
        )
        rate = np.array([rates.value, limits[:, 1].min(axis=0), limits[:, 2].max(axis=0)])
        slope, weighted = (_of_means(view, top, candidates, pairs, split.rows) for view in views)
        lower, upper = (
            np.minimum(slope.lower, weighted.lower),
            np.maximum(slope.upper, weighted.upper),
        )
        return RateRatios(rate.clip(0, 1), replace(slope, lower=lower, upper=upper), weighted)
    weight = case.weight / case.weight.mean()
    exact = rates_of(split, happens, weight)
    candidates = np.sort(candidates[np.argsort(-exact.rate[candidates])[:MOST_CANDIDATES]])
    rate, pooled = (
        np.array([exact.rate, *exact.limits()]),
        exact.ratios(candidates, pairs, split.rows),
    )
    if case.strata is None:
        return RateRatios(rate, pooled)
    tables = Stratified.of(case.strata.codes, split.cell, split.membership, happens, weight)
    return RateRatios(
        rate, tables.ratios(candidates, pairs, split.sums(weight) / exact.size), pooled
    )


def plain_ratios(split: Split, happens: Array, candidates: Array, weight: Array) -> Array:
    """The ratios alone, at other weights: for a search or a jackknife."""
    strata = split.case.strata
    if strata is None or split.kind.estimated:
        rate = split.plain_means(weight * happens, weight).clip(0, 1)
        return np.asarray(rate / (np.nan_to_num(rate[candidates]).max() or np.nan))
    tables = Stratified.of(strata.codes, split.cell, split.membership, happens, weight)
    return np.asarray(np.divide(*tables.against(tables.highest(candidates))[:2]))
