"""A slow drift in the bias, which no two periods show, found by accumulating all of them."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from fairaudit.contract.comparison import plain_estimates
from fairaudit.evidence.cohort import Cohort
from fairaudit.frozen import Frozen
from fairaudit.reviews.kept import FEWEST, parts_of, rounded
from fairaudit.stats.sequential import largest_shift

DRIFT_ALPHA = 0.015  # in a year
LONGEST = 12  # periods since a drift began
MOST_CATEGORIES = 10  # of a group, the largest


class DriftStatistic(Frozen):
    """One number of a period, with its standard error. Everyone's gap has no `column`."""

    column: str
    where: str
    value: float
    error: float


class Drift(Frozen):
    """A statistic whose mean has differed from its earlier one from the period `since` on."""

    column: str
    where: str
    since: str
    against: str  # the first period that it is set against


def readings(cohort: Cohort) -> tuple[DriftStatistic, ...]:
    """Return the statistics of one period that are followed for drift.

    They are the average gap, each attribute's highest third less its lowest, and the bias of the
    largest categories.
    """
    if cohort.unassessed or len(cohort.labelled) < FEWEST:
        return ()
    families = parts_of(cohort.sample, 3)
    estimates = plain_estimates(cohort.labelled, families, np.random.default_rng(0))
    followed, first = {("", ""): estimates[[-1]]}, 0
    for family in families:
        windows = estimates[first : first + len(family)]
        first += len(family)
        if not family.kind.categorical:
            followed[family.title, ""] = windows[[-1]].minus(windows[[0]], same_units=True)
            continue
        # Of two categories, the first tells all.
        largest = np.argsort(-windows.count)[:MOST_CATEGORIES] if len(family) > 2 else [0]
        for index in largest:
            followed[family.title, family.axes[0].names[index]] = windows[[index]]
    statistics = []
    for (column, where), exact in followed.items():
        estimate = rounded(exact)
        if estimate.count[0] >= FEWEST and estimate.error[0] > 0:
            value, error = estimate.value[0], max(estimate.error[0], estimate.pooled[0])
            statistics.append(DriftStatistic(column=column, where=where, value=value, error=error))
    return tuple(statistics)


def drift(periods: Sequence[tuple[str, Sequence[DriftStatistic]]], per_year: float) -> Drift | None:
    """Return the statistic whose mean in the latest periods differs from its earlier one, if any.

    It is a change-point test, with a Bonferroni correction over the statistics, the possible
    starts and the periods of a year.
    """
    keys = [(statistic.column, statistic.where) for statistic in periods[-1][1]]
    if len(periods) < 3 or not keys:
        return None
    by_period = [{(r.column, r.where): (r.value, r.error) for r in stats} for _, stats in periods]
    scores = np.array([[known.get(key, (np.nan, np.nan)) for key in keys] for known in by_period])
    shifts, periods_back = largest_shift(np.moveaxis(scores, 2, 0), LONGEST)
    tests, clearest = per_year * len(keys) * min(len(periods) - 1, LONGEST), int(shifts.argmax())
    if shifts[clearest] <= -ndtri(DRIFT_ALPHA / tests / 2):
        return None
    return Drift(
        column=keys[clearest][0],
        where=keys[clearest][1],
        since=periods[-periods_back[clearest]][0],
        against=periods[0][0],
    )
