"""Everyone's values, summed by cell, stratum and cluster, as a sample for the kernel."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fairaudit.contract.case import Array, Case
from fairaudit.contract.census import Census
from fairaudit.contract.pieces import RowFunction
from fairaudit.stats.chances import ChanceMeans, ChanceRegression, ChanceSums, Observed
from fairaudit.stats.condensing import condensed, moments
from fairaudit.stats.means import MOST_UNITS, Sample
from fairaudit.stats.totals import Totals

TYPICAL_ROWS = 1000
Placing = tuple[RowFunction, int]  # what gives each row's cell, and how many cells there are


def _units(census: Census) -> tuple[int, RowFunction]:
    """Return the number of clusters or of bundles of them, and what gives a row's, or else −1."""
    bundle = census.bundles(MOST_UNITS)
    return min(census.clusters, MOST_UNITS), lambda rows: bundle[census.cluster_of(rows)]


def _weights(case: Case) -> RowFunction:
    """Return what gives the rows' weights. If all have labels, they stand for others too."""
    if case.labelled.sum() == len(case.census):
        return lambda rows: rows.label_weight
    return lambda rows: rows.weight


def _known(values: Array) -> Array | slice:
    """Return which values are finite. If all are, it selects them without a copy."""
    known = np.isfinite(values)
    return slice(None) if known.all() else known


def _ones(rows: Case) -> Array:
    return np.broadcast_to(1.0, len(rows))


def condensed_in(
    case: Case, values: RowFunction, placings: Sequence[Placing], mass: RowFunction = _ones
) -> list[tuple[Sample, Array]]:
    """Return, for each placing, a few observations that stand for everyone, and their cells.

    A mean is the weighted sum of the `values` over that of the `mass`. All are summed in one pass.
    The list is empty if nobody has a value.
    """
    census, held, strata = case.census, values(case), case.census.strata
    (bundles, bundle_of), weight_of = _units(census), _weights(case)
    # Taking a typical value out keeps the sums of squares exact.
    typical = np.flatnonzero(np.isfinite(held) & (mass(case) > 0))
    typical = typical[:: len(typical) // TYPICAL_ROWS + 1]
    centre = float(np.median(held[typical] / mass(case)[typical])) if len(typical) else 0

    def sums_of(rows: Case) -> Array:
        numbers = values(rows) if rows.piece else held
        known = _known(numbers)
        weight, masses = weight_of(rows)[known], mass(rows)[known]
        terms = moments(weight * (numbers[known] - centre * masses), weight * masses)
        if rows.count is not None:
            terms = [term * rows.count[known] for term in terms]
        unit = bundle_of(rows)[known] + 1 if bundles else 0
        stratum = 0 if rows.stratum is None else rows.stratum[known]
        return np.array(
            [
                Totals.of([unit, stratum, cells(rows)[known]], (bundles + 1, strata, size), terms)
                for cells, size in placings
            ]
        )

    by_placing = census.summed(sums_of)
    return [condensed(totals, centre, census.clusters) for totals in by_placing if len(totals.keys)]


def observations(
    case: Case, values: RowFunction, cells: RowFunction, size: int
) -> tuple[Sample, Array] | None:
    """Return `condensed_in` for one placing, with how far the values reach.

    It is None if nobody has a value.
    """
    census, held, weight_of = case.census, values(case), _weights(case)

    def values_of(rows: Case) -> Array:
        return values(rows) if rows.piece else held

    if not (samples := condensed_in(case, values_of, [(cells, size)])):
        return None
    ((sample, cell),) = samples
    levels = sample.means_within(0 * cell if sample.stratum is None else sample.stratum)

    def extremes_of(rows: Case) -> Array:
        """Return how far the values reach below and above the mean, and from their stratum's."""
        known = _known(numbers := values_of(rows))
        numbers, weight = numbers[known], weight_of(rows)[known]
        stratum = 0 if rows.stratum is None else rows.stratum[known]
        apart = np.abs(numbers - levels[stratum]) * np.minimum(weight / sample.mean_mass, 1)
        excess = numbers - sample.mean
        return np.array([side.max(initial=0) for side in (-excess, excess, apart)])

    *ends, apart = np.max(list(census.each(extremes_of)), axis=0)
    return replace(sample, farthest=tuple(np.minimum(ends, apart * sample.inflation))), cell


def means_by_chances(
    case: Case, values: RowFunction, chances: RowFunction, mass: RowFunction = _ones
) -> ChanceMeans | None:
    """Return the means of categories that are known as chances, or None if nobody has a value."""
    census, (units, unit_of), weight_of = case.census, _units(case.census), _weights(case)

    def observed(rows: Case) -> Observed:
        known = np.isfinite(numbers := values(rows))
        stratum = np.zeros(len(rows), dtype=int) if rows.stratum is None else rows.stratum
        count, weight = rows.counted(np.ones(len(rows))), weight_of(rows)
        columns = (
            weight * numbers,
            weight * mass(rows),
            chances(rows),
            stratum,
            unit_of(rows),
            count,
        )
        return Observed(*(column[known] for column in columns))

    sums = census.summed(lambda rows: ChanceSums.of(observed(rows), census.strata))
    if not sums.mass.any():
        return None
    regression = ChanceRegression(sums)
    errors = census.summed(lambda rows: regression.errors(observed(rows), units))
    estimates = regression.estimates(errors)
    return ChanceMeans(estimates[:-1], estimates[-1:], regression.shares[:-1])
