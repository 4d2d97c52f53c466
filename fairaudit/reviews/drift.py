"""A slow drift in the bias, which no two periods show, found by accumulating all of them."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from fairaudit.contract.comparison import plain_estimates
from fairaudit.evidence.cohort import Cohort
from fairaudit.frozen import Frozen
from fairaudit.reviews.kept import FEWEST, parts_of, rounded
from fairaudit.stats.sequential import accumulated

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
    column: str
    where: str
    since: str
    against: str  # the first period that it is set against


def readings(cohort: Cohort) -> tuple[DriftStatistic, ...]:
    """Everyone's gap, each attribute's highest third less its lowest, and the large categories."""
    if cohort.unassessed or len(cohort.labelled) < FEWEST:
        return ()
    families = parts_of(cohort.population.case, 3)
    every = plain_estimates(cohort.labelled, families, np.random.default_rng(0))
    found, first = {("", ""): every[[-1]]}, 0
    for family in families:
        own, first = every[first : first + len(family)], first + len(family)
        if not family.kind.categorical:
            found[family.title, ""] = own[[-1]].minus(own[[0]], same_units=True)
            continue
        # Of two categories, the first tells all.
        for at in np.argsort(-own.count)[:MOST_CATEGORIES] if len(family) > 2 else [0]:
            found[family.title, family.axes[0].names[at]] = own[[at]]
    return tuple(
        DriftStatistic(
            column=column, where=where, value=one.value[0], error=max(one.error[0], one.pooled[0])
        )
        for (column, where), exact in found.items()
        if (one := rounded(exact)).count[0] >= FEWEST and one.error[0] > 0
    )


def drift(periods: Sequence[tuple[str, Sequence[DriftStatistic]]], per_year: float) -> Drift | None:
    """The reading whose mean in the latest periods is surely not its earlier one, if any."""
    keys = [(one.column, one.where) for one in periods[-1][1]]
    if len(periods) < 3 or not keys:
        return None
    known = [{(r.column, r.where): (r.value, r.error) for r in own} for _, own in periods]
    scores = np.array([[own.get(key, (np.nan, np.nan)) for key in keys] for own in known])
    shifts, back = accumulated(np.moveaxis(scores, 2, 0), LONGEST)
    tests, at = per_year * len(keys) * min(len(periods) - 1, LONGEST), int(shifts.argmax())
    if shifts[at] <= -ndtri(DRIFT_ALPHA / tests / 2):
        return None
    return Drift(
        column=keys[at][0], where=keys[at][1], since=periods[-back[at]][0], against=periods[0][0]
    )
