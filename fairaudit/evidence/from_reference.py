"""The bias of each window by a broken-down reference: its mean score against the reference's."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fairaudit.contract import Array, Case, Doubt
from fairaudit.contract.breakdown import as_published
from fairaudit.contract.comparison import family_excesses, on_scale
from fairaudit.contract.kinds.group import GROUP
from fairaudit.contract.population import Population
from fairaudit.contract.windows import LEVEL, Family
from fairaudit.evidence.doubts import ROWS_SAMPLED
from fairaudit.inputs.breakdown import is_distribution
from fairaudit.stats.means import Estimates, Sample, excesses, means, overall

MIDDLE = 1  # of the score's three levels. A spread tells nothing of its bias
FEW_ROWS = 30  # in a band of a table, whose own spread is then ill known


def covers(case: Case, family: Family) -> bool:
    """Whether the case's broken-down reference can judge this family."""
    if case.breakdown is None or case.breakdown.people is None:
        return family.kind.from_table
    people = case.breakdown.people
    levels = [LEVEL] if is_distribution(case) else []
    return set(family.columns) <= {*people.attribute_names, *people.groups, *levels}


def judged_windows(population: Population) -> Array:
    """Return True for each window that the broken-down reference can judge."""
    return np.concatenate(
        [
            covers(population.case, family)
            & ~(family.kind.by_level & (family.boxes[:, -1, 0] == MIDDLE))
            for family in population.families
        ]
    )


def _sample(case: Case, values: Array, rng: np.random.Generator) -> Sample:
    sample = Sample.of(case.weight * values, np.array(case.weight), case.units, rng)
    return replace(sample, farthest=(np.abs(sample.apart).max(),) * 2)


def _spreads(case: Case, family: Family, rng: np.random.Generator) -> tuple[Estimates, Estimates]:
    """Estimate half the distance between the means of each cell's lowest and highest thirds.

    It is written as the mean of a value per row. The first estimates are less everyone's spread,
    and the second are the spreads themselves.
    """
    listing, score = Family.listing(GROUP, family.axes[0]), case.scale.additive(case.score)
    cells, values = family.axes[0].cells(case), np.zeros(len(case))
    for rows in (cells == cell for cell in np.unique(cells)):
        low, high = np.quantile(score[rows], [1 / 3, 2 / 3])
        beyond = np.maximum(score[rows] - high, 0) + np.maximum(low - score[rows], 0)
        values[rows] = (high - low + 3 * beyond) / 2
    sample = _sample(case, values, rng)
    return excesses(sample, cells, listing.membership), means(sample, cells, listing.membership)


def _level_biases(
    case: Case, people: Case, family: Family, rng: np.random.Generator
) -> tuple[Estimates, Estimates]:
    """Estimate the bias at each level twice: from the relative spread, and from the absolute one.

    Noise widens a score, so only a spread that is narrower than the reference's shows a bias.
    """
    pairs = zip(_spreads(case, family, rng), _spreads(people, family, rng), strict=True)
    relative, absolute = (of_score.minus(of_reference) for of_score, of_reference in pairs)
    cell, level = family.boxes[..., 0].T
    narrower = replace(absolute, value=np.minimum(absolute.value, 0))
    absent = Estimates.absent(1, len(relative.influence))
    cell, sign = np.where(level == MIDDLE, -1, cell), np.where(level < MIDDLE, -1.0, 1.0)
    first, second = (Estimates.joined([v, absent])[cell].scaled(sign) for v in (relative, narrower))
    return first, second


def sample_doubts(case: Case) -> tuple[Doubt, ...]:
    """Return a doubt if only a large table's sample was set against a reference of people."""
    if not (case.rest and case.breakdown and case.breakdown.people):
        return ()
    reason = (
        f"a random sample of {case.representative.sum():,} of the {len(case.census):,} rows was "
        "set against the reference, and may have too few of a small category"
    )
    return (Doubt(ROWS_SAMPLED, reason, "To compare more, raise --sample-rows.", bars=()),)


def _from_people(
    population: Population, people: Case, rng: np.random.Generator
) -> tuple[Estimates, Estimates]:
    """Estimate both views of every window from a reference that is a sample of people."""
    case = population.case.take(population.case.representative)
    case = case.take(population.case.census.tame(case))
    scores, reference = (_sample(sample, sample.score, rng) for sample in (case, people))
    scale, whole = case.scale, case.scale.mass(np.array([scores.mean]))
    offset = overall(scores).minus(overall(reference)).scaled(1 / whole)
    level, views = scale.level(offset.value[0])[0], []
    for family in population.families:
        if not covers(case, family):
            views.append((Estimates.absent(len(family), scores.units + reference.units),) * 2)
        elif family.kind.by_level:
            views.append(_level_biases(case, people, family, rng))
        else:  # each window's mean gap less everyone's, to first order in the two samples' means
            of_score = family_excesses(scores, case, family)
            mass = scale.mass(of_score.value + scores.mean)
            of_reference = family_excesses(reference, people, family).scaled(1 / mass)
            views.append(
                (on_scale(of_score.scaled(level / mass).minus(of_reference), offset, scale),) * 2
            )
    first, second = (Estimates.joined([*view, offset]) for view in zip(*views, strict=True))
    return replace(first, count=0 * first.count), second


def _reference_variance(
    case: Case, mean: Array, spread: Array, reference_mean: Array, std: Array
) -> Array:
    """Return the variance of the reference's values in each band.

    `mean` and `spread` are the scores' mean and variance, and the latter stands in where the table
    has no `std`. Outcomes have the variance that their probability implies.
    """
    if case.scale.known_variance:
        of_outcomes = np.maximum(case.scale.variance(mean), case.scale.variance(reference_mean))
        if_binary = (reference_mean * (1 - reference_mean))[np.isfinite(std)].sum()
        if not np.nansum(std**2) < 0.9 * if_binary:
            return np.asarray(of_outcomes)
    # They may be rates, whatever the scale.
    if np.all((reference_mean >= 0) & (reference_mean <= 1)):
        spread = np.fmax(spread, reference_mean * (1 - reference_mean))
    return np.where(np.isnan(std), spread, std**2)


def _band_sums(population: Population, family: Family) -> Array:
    """Return sums over the people in each band of a table, without absurd scores.

    They are the weight and its square, the mean score and the reference's, and the second and
    third powers of the weighted residuals.
    """
    strata, census = family.axes[0].strata, population.case.census

    def summed(columns: Callable[[Array, Array, Array, Array], list[Array]]) -> Array:
        def of_rows(rows: Case) -> Array:
            expected = np.zeros(len(rows))  # by each row's band, which may be part of a merged one
            for band in as_published(strata):
                expected[rows.within(band)] = band.mean
            cells = family.cells(rows)
            terms = columns(population.tame_weight(rows), rows.score, expected, cells)
            return np.array([np.bincount(cells, rows.counted(t), len(strata) + 1) for t in terms])

        return census.summed(of_rows)[:, :-1]

    size, squares, *totals = summed(
        lambda w, score, expected, _: [w, w**2, w * score, w * expected]
    )
    mean, reference_mean = totals / size
    gap = np.append(np.nan_to_num(mean - reference_mean), 0)

    def powers(weight: Array, score: Array, expected: Array, cells: Array) -> list[Array]:
        residuals = weight * (score - expected - gap[cells])
        return [residuals**2, residuals**3]

    return np.array([size, squares, mean, reference_mean, *summed(powers)])


def _from_table(population: Population, family: Family) -> tuple[Estimates, Estimates]:
    """Estimate a table's bands and its offset. The means of different bands are independent."""
    case, strata = population.case, family.axes[0].strata
    count = len(strata)
    size, squares, mean, reference_mean, second, third = _band_sums(population, family)
    rows = size**2 / squares
    spread = second / squares * rows / np.maximum(rows - 1, 1)
    std, people = np.array([(s.std, s.size) for s in strata], dtype=float).T
    people = np.nan_to_num(people, nan=np.inf)
    score_variance = spread / rows
    reference_variance = _reference_variance(case, mean, spread, reference_mean, std) / people
    reference_variance += np.array([band.error or 0 for band in strata]) ** 2
    mass = case.scale.mass(mean)
    gap = case.scale.gap(mean, reference_mean) / mass
    error = np.sqrt(score_variance + reference_variance) / mass
    share = size * mass / (size @ mass)
    influence = error[:, None] * np.column_stack([np.eye(count) - share[:, None], share])
    fewer = np.minimum(rows, people)
    # The reference is taken to be as skewed as the scores, which is all that is known of it.
    score_skew = third / np.maximum(second, 1e-200) ** 1.5 * np.sqrt(rows)
    skew = (
        score_skew
        * (score_variance**1.5 / rows**0.5 - reference_variance**1.5 / people**0.5)
        / np.maximum(score_variance + reference_variance, 1e-200) ** 1.5
    )
    value, sizes = np.append(gap - share @ gap, share @ gap), np.append(fewer, fewer.sum())
    estimates = Estimates.of_influence(value, influence, sizes)
    # A band with few rows can miss the tail and look calm, so it also gets all bands' spread.
    typical = np.average(spread, weights=rows - 1 + 1e-9)
    guarded = np.sqrt(typical / rows + reference_variance) / mass * (rows < FEW_ROWS)
    pooled = np.maximum(estimates.pooled, np.append(guarded, 0))
    estimates = replace(
        estimates, count=0 * estimates.count, skew=np.append(skew, 0), pooled=pooled
    )
    return Estimates.joined([estimates[:-1], Estimates.absent(1, count)]), estimates[-1:]


def reference_estimates(
    population: Population, rng: np.random.Generator
) -> tuple[Estimates, Estimates | None]:
    """Estimate every window and then the offset, with NaN where the reference says nothing.

    The second estimates are another view, which a bias must show in too.
    """
    case = population.case
    if case.breakdown is not None and case.breakdown.people is not None:
        return _from_people(population, case.breakdown.people, rng)
    parts, offsets = [], []
    units, first = sum(len(family.axes[0].strata) for family in population.families), 0

    def placed(part: Estimates) -> Estimates:
        """Pad the influence to the units of all tables, which are taken as independent."""
        rows = (first, units - first - len(part.influence))
        return replace(part, influence=np.pad(part.influence, (rows, (0, 0))))

    for family in population.families:
        if not (listed := len(family.axes[0].strata)):
            parts.append(Estimates.absent(len(family), units))
            continue
        bands, offset = map(placed, _from_table(population, family))
        parts.append(bands)
        offsets.append((family.in_cells(case)[0, :listed].sum(), offset))
        first += listed
    offset = max(offsets, key=lambda offset: offset[0])[1]
    return Estimates.joined([on_scale(Estimates.joined(parts), offset, case.scale), offset]), None
