"""Any number of people as a few observations that have the same means and the same errors.

A mean and its error depend on a cell's people only through the sums of 1, m, t, m², t·m and t²,
for each person's mass m and total t. Those add up over the pieces of a table, and three
observations with counts can match all six.
"""

import numpy as np

from fairaudit.stats.basics import Array, finite
from fairaudit.stats.fixed_effects import Counts
from fairaudit.stats.means import Sample
from fairaudit.stats.totals import Totals

ROUNDING = 1e-12  # of a sum: a difference that is smaller is an error of arithmetic
MOST_ALONE = 2000  # rows of influence values. Beyond them, observations share one, with signs


def moments(total: Array, mass: Array) -> list[Array]:
    """Return the six terms of each person."""
    return [np.ones(len(mass)), mass, total, mass * mass, total * mass, total * total]


@np.errstate(invalid="ignore", divide="ignore")
def _observations(sums: Array) -> tuple[Array, Array, Array]:
    """Return the total, the mass and the count of three observations for each entry.

    Two have Kish's number of people between them, and lie either side of the slope of t on m. The
    third has the other people, no mass, and what the slope leaves of the total.
    """
    people, m, t, mm, tm, tt = sums
    effective, mass, slope = finite(m * m / mm), finite(mm / m), finite(tm / mm)
    others = np.where(people - effective > ROUNDING**0.5 * people, people - effective, 0)
    left = finite((t - slope * m) / others)
    scatter = tt - slope * tm - others * left**2
    apart = np.sqrt(finite(np.where(scatter > ROUNDING * tt, scatter, 0) / effective))
    centre = np.where(others > 0, slope, t / m) * mass
    upper = np.where(apart > 0, effective / 2, 0)
    return (
        np.concatenate([centre - apart, centre + apart, left]),
        np.concatenate([mass, mass, 0 * mass]),
        np.concatenate([effective - upper, upper, others]),
    )


def condensed(totals: Totals, centre: float, clusters: int) -> tuple[Sample, Array]:
    """Return the sample that has these sums of `moments`, and each observation's cell.

    The keys are the unit, the stratum and the cell. Unit 0 has the people who stand alone, and the
    others are clusters or bundles of them. `centre` was taken from every value before summing, and
    `clusters` is their number before any bundling.
    """
    total, mass, count = _observations(totals.sums)
    filled = count > 0
    total, mass, count = (column[filled] for column in (total + centre * mass, mass, count))
    unit, stratum, cell = (np.tile(code, 3)[filled] for code in totals.codes)
    alone, bundles = unit == 0, totals.shape[0] - 1
    order, reach, unit = np.arange(alone.sum()), count.copy(), unit - 1
    rng = np.random.default_rng(0)
    unit[alone] = bundles + rng.permutation(order) % MOST_ALONE
    reach[alone] = np.sqrt(count[alone]) * rng.choice([-1, 1], len(order))
    sample = Sample(
        total,
        mass,
        unit,
        units=bundles + min(len(order), MOST_ALONE),
        independence=min((clusters + count[alone].sum()) / count.sum(), 1),
        stratum=stratum if totals.shape[1] > 1 else None,
        counts=Counts(count, reach, alone),
    )
    return sample, cell
