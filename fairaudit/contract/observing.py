"""Everyone's values, summed by cell, stratum and cluster, as a sample for the kernel."""

from dataclasses import replace

import numpy as np

from fairaudit.contract.case import Array, Case
from fairaudit.contract.census import Census
from fairaudit.contract.pieces import RowFunction
from fairaudit.stats.chances import ChanceMeans, ChanceRegression, ChanceSums, Observed
from fairaudit.stats.condensing import condensed, moments
from fairaudit.stats.means import MOST_UNITS, Sample
from fairaudit.stats.totals import Totals


def _units(census: Census) -> tuple[int, RowFunction]:
    """Return the number of clusters or of bundles of them, and what gives a row's, or else −1."""
    bundle = census.bundles(MOST_UNITS)
    return min(census.clusters, MOST_UNITS), lambda rows: bundle[census.cluster_of(rows)]


def _weights(case: Case) -> RowFunction:
    """Return what gives the rows' weights. If all have labels, they stand for others too."""
    if case.labelled.sum() == len(case.census):
        return lambda rows: rows.label_weight
    return lambda rows: rows.weight


def observations(
    case: Case, values: RowFunction, cells: RowFunction, size: int
) -> tuple[Sample, Array] | None:
    """Return a few observations that stand for everyone, and their cells among `size`.

    It is None if nobody has a value.
    """
    census, held = case.census, values(case)
    (bundles, bundle_of), weight_of = _units(census), _weights(case)
    # Taking a typical value out keeps the sums of squares exact.
    centre = float(np.median(held[np.isfinite(held)])) if np.isfinite(held).any() else 0

    def known_of(rows: Case) -> tuple[Array, Array, Array, Array | int]:
        """Return which rows have a value, and their values, their weights and their strata."""
        numbers = values(rows) if rows.piece else held
        known = np.isfinite(numbers)
        stratum = 0 if rows.stratum is None else rows.stratum[known]
        return known, numbers[known] - centre, weight_of(rows)[known], stratum

    def sums_of(rows: Case) -> Totals:
        known, numbers, weight, stratum = known_of(rows)
        terms = moments(weight * numbers, weight)
        if rows.count is not None:
            terms = [term * rows.count[known] for term in terms]
        unit = bundle_of(rows)[known] + 1 if bundles else 0
        shape = bundles + 1, census.strata, size
        return Totals.of([unit, stratum, cells(rows)[known]], shape, terms)

    if not len((totals := census.summed(sums_of)).keys):
        return None
    sample, cell = condensed(totals, centre, census.clusters)
    levels = sample.means_within(0 * cell if sample.stratum is None else sample.stratum) - centre

    def extremes_of(rows: Case) -> Array:
        """Return how far the values reach below and above the mean, and from their stratum's."""
        _, numbers, weight, stratum = known_of(rows)
        apart = np.abs(numbers - levels[stratum]) * np.minimum(weight / sample.mean_mass, 1)
        excess = numbers - (sample.mean - centre)
        return np.array([side.max(initial=0) for side in (-excess, excess, apart)])

    *ends, apart = np.max(list(census.each(extremes_of)), axis=0)
    return replace(sample, farthest=tuple(np.minimum(ends, apart * sample.inflation))), cell


def means_by_chances(case: Case, values: RowFunction, chances: RowFunction) -> ChanceMeans | None:
    """Return the means of categories that are known as chances, or None if nobody has a value."""
    census, (units, unit_of), weight_of = case.census, _units(case.census), _weights(case)

    def observed(rows: Case) -> Observed:
        known = np.isfinite(numbers := values(rows))
        stratum = np.zeros(len(rows), dtype=int) if rows.stratum is None else rows.stratum
        count, weight = rows.counted(np.ones(len(rows))), weight_of(rows)
        columns = weight * numbers, weight, chances(rows), stratum, unit_of(rows), count
        return Observed(*(column[known] for column in columns))

    sums = census.summed(lambda rows: ChanceSums.of(observed(rows), census.strata))
    if not sums.mass.any():
        return None
    regression = ChanceRegression(sums)
    errors = census.summed(lambda rows: regression.errors(observed(rows), units))
    estimates = regression.estimates(errors)
    return ChanceMeans(estimates[:-1], estimates[-1:], regression.shares[:-1])
