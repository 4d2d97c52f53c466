"""What a broken-down reference says of each window: its mean score against the reference's mean."""

from dataclasses import replace

import numpy as np

from fairaudit.contract import Array, Case
from fairaudit.evidence.estimates import FEWEST_LABELS, Estimates, Gaps, window_estimates
from fairaudit.evidence.population import Population
from fairaudit.evidence.windows import Family

MOST_ROWS = 200_000  # of either sample; more would not narrow a band that matters


def _absent(windows: int, units: int = 0) -> Estimates:
    nothing = np.full(windows, np.nan)
    return Estimates(
        nothing,
        np.zeros(windows),
        np.zeros(windows, dtype=bool),
        error=nothing,
        floor=nothing,
        nearby=nothing,
        freedom=nothing,
        skew=np.zeros(windows),
        unseen=np.zeros((2, windows)),
        influence=np.zeros((units, windows)),
    )


def covers(case: Case, family: Family) -> bool:
    """Whether the case's broken-down reference can judge this family."""
    if case.breakdown is None or case.breakdown.people is None:
        return family.kind == "bands"
    people = case.breakdown.people
    return set(family.columns) <= {*people.attribute_names, *people.groups}


def _means(sample: Case, families: list[Family], rng: np.random.Generator) -> Estimates:
    sample = sample.take(slice(None, None, len(sample) // MOST_ROWS + 1))
    gaps = Gaps(sample, sample.weight * sample.score, np.array(sample.weight))
    return window_estimates(replace(gaps, farthest=(np.abs(gaps.apart).max(),) * 2), families, rng)


def _from_people(population: Population, people: Case, rng: np.random.Generator) -> Estimates:
    case = population.case.take(population.tame)
    families = [family for family in population.families if covers(case, family)]
    ours, theirs = _means(case, families, rng), _means(people, families, rng)
    # Each window's mean gap, less everyone's, to first order in the two samples' means.
    mass = case.scale.mass(np.append(ours.excess[:-1] + ours.excess[-1], ours.excess[-1]))
    level = case.scale.level((ours.excess[-1] - theirs.excess[-1]) / mass[-1])[0]
    found = ours.scaled(np.append(np.full(len(mass) - 1, level), 1) / mass).minus(
        theirs.scaled(1 / mass)
    )
    own = np.concatenate(
        [[covers(case, family)] * len(family.names) for family in population.families]
    )
    whole = _absent(len(own) + 1, len(found.influence))
    filled = {name: np.array(values) for name, values in vars(whole).items()}
    for name, values in filled.items():
        values[..., np.append(own, True)] = getattr(found, name)
    return Estimates(**filled | {"labels": whole.labels})


def _spread(case: Case, mean: Array, spread: Array, theirs: Array, std: Array) -> Array:
    """The variance of the reference's values in each band, beside the scores' `mean` and `spread`.

    Without an sd, the scores' stands in. Outcomes scatter as their chance says, seen or not.
    """
    if case.scale.known_variance:
        of_outcomes = np.maximum(case.scale.variance(mean), case.scale.variance(theirs))
        if not np.nansum(std**2) < 0.9 * (theirs * (1 - theirs))[np.isfinite(std)].sum():
            return np.asarray(of_outcomes)
    return np.where(np.isnan(std), spread, std**2)


def _from_table(case: Case, family: Family, cells: Array) -> tuple[Estimates, Estimates]:
    """A table's bands and then its offset. Each band's two means are independent of the others'."""
    count, weight = len(family.strata), case.weight
    size, squares = (np.bincount(cells, w, count + 1)[:count] for w in (weight, weight**2))
    mean = np.bincount(cells, weight * case.score, count + 1)[:count] / size
    apart = weight * (case.score - np.append(mean, 0)[cells])
    second, third = (np.bincount(cells, apart**power, count + 1)[:count] for power in (2, 3))
    rows = size**2 / squares
    spread = second / squares * rows / np.maximum(rows - 1, 1)
    theirs, std, people = np.array([(s.mean, s.std, s.size) for s in family.strata], dtype=float).T
    people = np.nan_to_num(people, nan=np.inf)
    ours_part, their_part = spread / rows, _spread(case, mean, spread, theirs, std) / people
    mass = case.scale.mass(mean)
    gap, error = case.scale.gap(mean, theirs) / mass, np.sqrt(ours_part + their_part) / mass
    share = size * mass / (size @ mass)
    influence = error[:, None] * np.column_stack([np.eye(count) - share[:, None], share])
    fewer = np.minimum(rows, people)
    # The reference is taken to be as skewed as the scores, which is all that is known of it.
    leaning = third / np.maximum(second, 1e-300) ** 1.5 * np.sqrt(rows)
    skew = (
        leaning
        * (ours_part**1.5 / rows**0.5 - their_part**1.5 / people**0.5)
        / np.maximum(ours_part + their_part, 1e-300) ** 1.5
    )
    solid, errors = np.append(fewer >= FEWEST_LABELS, True), np.sqrt((influence**2).sum(axis=0))
    errors = np.where(solid, errors, np.nan)
    found = Estimates(
        excess=np.where(solid, np.append(gap - share @ gap, share @ gap), np.nan),
        labels=np.zeros(count + 1),
        solid=solid,
        error=errors,
        floor=errors,
        nearby=errors,
        freedom=np.append(fewer, fewer.sum()) - 1,
        skew=np.append(skew, 0),
        unseen=np.zeros((2, count + 1)),
        influence=influence * solid,
    )
    bands, offset = (
        Estimates(**{n: v[..., at] for n, v in vars(found).items()})
        for at in (slice(-1), slice(-1, None))
    )
    return Estimates.joined([bands, _absent(1, count)]), offset


def reference_estimates(population: Population, rng: np.random.Generator) -> Estimates:
    """NaN in the windows that the reference does not cover."""
    case = population.case
    if case.breakdown is not None and case.breakdown.people is not None:
        return _from_people(population, case.breakdown.people, rng).on_scale(case.scale)
    parts, offsets = [], []
    units, first = sum(len(family.strata) for family in population.families), 0

    def placed(part: Estimates) -> Estimates:
        """Among the units of all tables, which are taken as independent of each other."""
        rows = (first, units - first - len(part.influence))
        return replace(part, influence=np.pad(part.influence, (rows, (0, 0))))

    tame = case.take(population.tame)
    for family, cells in zip(population.families, population.cells, strict=True):
        if not family.strata:
            parts.append(_absent(len(family.names), units))
            continue
        bands, offset = map(placed, _from_table(tame, family, cells[population.tame]))
        parts.append(bands)
        offsets.append((np.sum(cells < len(family.strata)), offset))
        first += len(family.strata)
    widest = max(offsets, key=lambda offset: offset[0])[1]
    return Estimates.joined([*parts, widest]).on_scale(case.scale)
