"""What a broken-down reference says of each window: its mean score against the reference's mean."""

from dataclasses import replace

import numpy as np

from fairaudit.contract import Array, Case
from fairaudit.contract.breakdown import as_published
from fairaudit.contract.comparison import family_excesses, on_scale
from fairaudit.contract.kinds import GROUP
from fairaudit.contract.population import Population
from fairaudit.contract.windows import LEVEL, Family
from fairaudit.inputs.breakdown import is_distribution
from fairaudit.stats.means import Estimates, Sample, excesses, means, overall

MOST_ROWS = 200_000  # of either sample; more would not narrow a band that matters
FEW_ROWS = 30  # in a band of a table, whose own spread is then ill known


def covers(case: Case, family: Family) -> bool:
    """Whether the case's broken-down reference can judge this family."""
    if case.breakdown is None or case.breakdown.people is None:
        return family.kind.from_table
    people, levels = case.breakdown.people, [LEVEL] * is_distribution(case)
    return set(family.columns) <= {*people.attribute_names, *people.groups, *levels}


def _sample(case: Case, values: Array, rng: np.random.Generator) -> Sample:
    sample = Sample.of(case.weight * values, np.array(case.weight), case.units, rng)
    return replace(sample, farthest=(np.abs(sample.apart).max(),) * 2)


def _spreads(case: Case, family: Family, rng: np.random.Generator) -> tuple[Estimates, Estimates]:
    """Half the distance from the mean of a cell's lowest third to that of its highest.

    It is the mean of a value per row. The first estimates are it less everyone's.
    """
    own, score = Family.listing(GROUP, family.axes[0]), case.scale.additive(case.score)
    cells, values = family.axes[0].cells(case), np.zeros(len(case))
    for rows in (cells == cell for cell in np.unique(cells)):
        low, high = np.quantile(score[rows], [1 / 3, 2 / 3])
        beyond = np.maximum(score[rows] - high, 0) + np.maximum(low - score[rows], 0)
        values[rows] = (high - low + 3 * beyond) / 2
    sample = _sample(case, values, rng)
    return excesses(sample, cells, own.membership), means(sample, cells, own.membership)


def _squeezes(
    case: Case, people: Case, family: Family, rng: np.random.Generator
) -> tuple[Estimates, Estimates]:
    """Two views of the bias at each level: against everyone's spread, and against the cell's own.

    Noise widens a score, so only a spread that is narrower than the reference's shows a bias.
    """
    pairs = zip(_spreads(case, family, rng), _spreads(people, family, rng), strict=True)
    relative, own = (ours.minus(theirs) for ours, theirs in pairs)
    cell, level = family.boxes[..., 0].T
    narrower = replace(own, value=np.minimum(own.value, 0))
    return relative[cell].scaled(level - 1.0), narrower[cell].scaled(level - 1.0)


def _from_people(
    population: Population, people: Case, rng: np.random.Generator
) -> tuple[Estimates, Estimates]:
    case, people = (
        one.take(slice(None, None, len(one) // MOST_ROWS + 1))
        for one in (population.case.take(population.tame), people)
    )
    ours, theirs = (_sample(one, one.score, rng) for one in (case, people))
    scale, whole = case.scale, case.scale.mass(np.array([ours.mean]))
    offset = overall(ours).minus(overall(theirs)).scaled(1 / whole)
    level, views = scale.level(offset.value[0])[0], []
    for family in population.families:
        if not covers(case, family):
            views.append((Estimates.absent(len(family), ours.units + theirs.units),) * 2)
        elif family.kind.by_level:
            views.append(_squeezes(case, people, family, rng))
        else:  # each window's mean gap less everyone's, to first order in the two samples' means
            own = family_excesses(ours, case, family)
            mass = scale.mass(own.value + ours.mean)
            other = family_excesses(theirs, people, family).scaled(1 / mass)
            views.append((on_scale(own.scaled(level / mass).minus(other), offset, scale),) * 2)
    first, second = (Estimates.joined([*view, offset]) for view in zip(*views, strict=True))
    return replace(first, count=0 * first.count), second


def _spread(case: Case, mean: Array, spread: Array, theirs: Array, std: Array) -> Array:
    """The variance of the reference's values in each band, beside the scores' `mean` and `spread`.

    Without an sd, the scores' stands in. Outcomes scatter as their chance says, seen or not.
    """
    if case.scale.known_variance:
        of_outcomes = np.maximum(case.scale.variance(mean), case.scale.variance(theirs))
        if not np.nansum(std**2) < 0.9 * (theirs * (1 - theirs))[np.isfinite(std)].sum():
            return np.asarray(of_outcomes)
    if np.all((theirs >= 0) & (theirs <= 1)):  # they may be rates, whatever the scale
        spread = np.fmax(spread, theirs * (1 - theirs))
    return np.where(np.isnan(std), spread, std**2)


def _from_table(case: Case, family: Family, cells: Array) -> tuple[Estimates, Estimates]:
    """A table's bands and then its offset. Each band's two means are independent of the others'."""
    strata, weight = family.axes[0].strata, case.weight
    count = len(strata)
    size, squares = (np.bincount(cells, w, count + 1)[:count] for w in (weight, weight**2))
    mean = np.bincount(cells, weight * case.score, count + 1)[:count] / size
    expected = np.zeros(len(case))  # by each row's own band, which may be part of a merged one
    for band in as_published(strata):
        expected[case.within(band)] = band.mean
    theirs = np.bincount(cells, weight * expected, count + 1)[:count] / size
    apart = weight * (case.score - expected - np.append(mean - theirs, 0)[cells])
    second, third = (np.bincount(cells, apart**power, count + 1)[:count] for power in (2, 3))
    rows = size**2 / squares
    spread = second / squares * rows / np.maximum(rows - 1, 1)
    std, people = np.array([(s.std, s.size) for s in strata], dtype=float).T
    people = np.nan_to_num(people, nan=np.inf)
    ours_part, their_part = spread / rows, _spread(case, mean, spread, theirs, std) / people
    their_part += np.array([band.error or 0 for band in strata]) ** 2
    mass = case.scale.mass(mean)
    gap, error = case.scale.gap(mean, theirs) / mass, np.sqrt(ours_part + their_part) / mass
    share = size * mass / (size @ mass)
    influence = error[:, None] * np.column_stack([np.eye(count) - share[:, None], share])
    fewer = np.minimum(rows, people)
    # The reference is taken to be as skewed as the scores, which is all that is known of it.
    leaning = third / np.maximum(second, 1e-200) ** 1.5 * np.sqrt(rows)
    skew = (
        leaning
        * (ours_part**1.5 / rows**0.5 - their_part**1.5 / people**0.5)
        / np.maximum(ours_part + their_part, 1e-200) ** 1.5
    )
    value, sizes = np.append(gap - share @ gap, share @ gap), np.append(fewer, fewer.sum())
    found = Estimates.of_influence(value, influence, sizes)
    # A band with few rows can miss the tail and look calm, so it also gets all bands' spread.
    typical = np.average(spread, weights=rows - 1 + 1e-9)
    guarded = np.sqrt(typical / rows + their_part) / mass * (rows < FEW_ROWS)
    pooled = np.maximum(found.pooled, np.append(guarded, 0))
    found = replace(found, count=0 * found.count, skew=np.append(skew, 0), pooled=pooled)
    return Estimates.joined([found[:-1], Estimates.absent(1, count)]), found[-1:]


def reference_estimates(
    population: Population, rng: np.random.Generator
) -> tuple[Estimates, Estimates | None]:
    """Every window and then the offset, with NaN where the reference does not cover it.

    The second estimates are another view, which a bias must show in too.
    """
    case = population.case
    if case.breakdown is not None and case.breakdown.people is not None:
        return _from_people(population, case.breakdown.people, rng)
    parts, offsets = [], []
    units, first = sum(len(family.axes[0].strata) for family in population.families), 0

    def placed(part: Estimates) -> Estimates:
        """Among the units of all tables, which are taken as independent of each other."""
        rows = (first, units - first - len(part.influence))
        return replace(part, influence=np.pad(part.influence, (rows, (0, 0))))

    tame = case.take(population.tame)
    for family, cells in zip(population.families, population.cells, strict=True):
        if not (listed := len(family.axes[0].strata)):
            parts.append(Estimates.absent(len(family), units))
            continue
        bands, offset = map(placed, _from_table(tame, family, cells[population.tame]))
        parts.append(bands)
        offsets.append((np.sum(cells < listed), offset))
        first += listed
    offset = max(offsets, key=lambda offset: offset[0])[1]
    return Estimates.joined([on_scale(Estimates.joined(parts), offset, case.scale), offset]), None
