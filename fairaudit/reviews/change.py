"""What changed between two periods: the population, the scores, the bias or the reference.

Scores and bias are compared like with like, so a shift in who is scored is not taken for either.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np
from pydantic import Field
from scipy.special import chdtrc, kolmogorov

from fairaudit.contract import Array, Case, WeightedSample
from fairaudit.contract.comparison import plain_estimates
from fairaudit.contract.population import Population
from fairaudit.contract.privacy import at_places, places_for
from fairaudit.cores import single_blas_thread
from fairaudit.evidence.bias import Bias
from fairaudit.evidence.cohort import Cohort
from fairaudit.evidence.distributions import COMPARED_ROWS, difference, distribution_of
from fairaudit.evidence.propensity import Propensity
from fairaudit.evidence.summary import ColumnVerdict, Interval, Where
from fairaudit.frozen import FiniteOrNone, Frozen
from fairaudit.reviews.kept import Kept, Outline, cell_counts, independence, mean_of
from fairaudit.stats.means import Estimates

# The chances of a false alarm in a year. With the one for drift, they sum to 5%.
BIAS_ALPHA = 0.02
OTHER_ALPHA = 0.005  # for each of the population, the scores and the reference


class Shift(Frozen):
    """The test of whether one distribution differs between two periods.

    `changed` is None where it cannot be tested. `means` are the earlier and the later mean. `w1` is
    the Wasserstein distance, and `ks` the Kolmogorov-Smirnov statistic.
    """

    changed: bool | None = None
    means: tuple[float, float] | None = None
    mean_change: FiniteOrNone = None
    w1: FiniteOrNone = None
    ks: FiniteOrNone = None
    largest_share_change: FiniteOrNone = None
    p_value: FiniteOrNone = None
    new: tuple[str, ...] = ()  # categories that the earlier period did not have


class PopulationChange(Frozen):
    """The shift of each attribute and group, and whether any of them changed."""

    changed: bool | None = None
    columns: dict[str, Shift] = Field({})


class Moved(Frozen):
    """The bias of one window in the earlier period and in the later one."""

    where: Where
    before: FiniteOrNone
    after: FiniteOrNone


class OffsetChange(Interval):
    """The change in the average gap of everyone, with its interval."""

    changed: bool
    moved: Moved | None = None


class FamilyChange(ColumnVerdict):
    """The change in the bias along one column or pair of columns."""

    changed: bool


class BiasChange(Frozen):
    """The change in the bias. `changed` is None if there were too few labels to test it."""

    changed: bool | None = None
    clearest: Moved | None = None
    offset: OffsetChange | None = None
    families: dict[str, FamilyChange] = Field({})


class Comparison(Frozen):
    """A period set against the earlier `period`, as that one's `record` has it.

    `from_kept` says that the earlier rows were forgotten, so only their `Kept` summary was used.
    """

    period: str = ""
    record: str = ""
    from_kept: bool = False
    population: PopulationChange = PopulationChange()
    scores: Shift = Shift()
    bias: BiasChange = BiasChange()
    reference: Shift = Shift()


def _thinned(cohort: Cohort, rng: np.random.Generator) -> Case:
    """Return at most `COMPARED_ROWS` of the population, with the score before calibration."""
    case = cohort.sample.with_score(cohort.sampled(cohort.raw.score))
    case = case.take(cohort.population.case.census.tame(cohort.sample))
    if len(case) <= COMPARED_ROWS:
        return case
    return case.take(rng.choice(len(case), COMPARED_ROWS, replace=False))


def _shares_shift(earlier: Array, later: Array, alpha: float, new: set[str]) -> Shift:
    """Run Pearson's chi-squared test on two rows of counts."""
    table = np.array([earlier, later])
    table = table[:, table.sum(axis=0) > 0]
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    p_value = chdtrc(max(table.shape[1] - 1, 1), np.sum((table - expected) ** 2 / expected))
    shares = table / table.sum(axis=1, keepdims=True)
    largest = np.abs(shares[1] - shares[0]).max()
    return Shift(
        changed=bool(p_value < alpha),
        largest_share_change=largest,
        p_value=p_value,
        new=tuple(sorted(new)),
    )


def _with_means(shift: Shift, earlier: float, later: float) -> Shift:
    return Shift.model_validate(
        dict(shift) | {"means": (earlier, later), "mean_change": later - earlier}
    )


def _shift(earlier: WeightedSample, later: WeightedSample, alpha: float) -> Shift:
    """Run the two-sample Kolmogorov-Smirnov test."""
    distance = difference(earlier, later)
    return _with_means(
        Shift(
            changed=distance.p_value < alpha,
            ks=distance.ks,
            p_value=distance.p_value,
            w1=float(f"{distance.w1:.1g}"),
        ),
        mean_of(earlier),
        mean_of(later),
    )


def _shift_from(outline: Outline, later: WeightedSample, alpha: float) -> Shift:
    """Run the Kolmogorov-Smirnov test at the kept points alone, which is conservative."""
    largest_gap = np.abs(later.cumulative(np.array(outline.points)) - outline.shares).max(initial=0)
    noise = np.sqrt(1 / (outline.size or np.inf) + 1 / later.size)
    p_value = kolmogorov(largest_gap / noise) if noise else float(largest_gap < 1e-9)
    shift = Shift(changed=bool(p_value < alpha), ks=largest_gap, p_value=p_value)
    return _with_means(shift, outline.mean, mean_of(later))


def _population_change(columns: dict[str, Shift]) -> PopulationChange:
    return PopulationChange(
        changed=any(shift.changed for shift in columns.values()), columns=columns
    )


def _bias_change(
    population: Population,
    earlier: Estimates,
    later: Estimates,
    alpha: float,
    rng: np.random.Generator,
) -> BiasChange:
    """Test the difference in bias with a simultaneous band over the windows and the offset."""
    change = Bias.difference(population, later.minus(earlier), rng, alpha)
    if np.isnan(change.lower[:-1]).all():
        return BiasChange()
    scale, windows_by_title = population.case.scale, population.titled

    def moved(windows: list[int], where: Where) -> Moved:
        before, after = (
            at_places(
                scale.bias(side.value[windows]).mean(),
                places_for(4 * side.error[windows].max(), coarse=True),
            )
            for side in (earlier, later)
        )
        return Moved(where=where, before=before, after=after)

    distance_from_zero = np.nan_to_num(np.fmax(change.lower, -change.upper)[:-1], nan=-np.inf)
    along_one_column = np.concatenate([[len(f.columns) == 1] * len(f) for f in population.families])
    ends = [windows_by_title[title][[0, -1]] for title in change.contrasts]
    # A window along one attribute is the easiest to act on. Failing any, an end of a contrast.
    candidates = [
        np.flatnonzero((distance_from_zero > 0) & along_one_column),
        np.flatnonzero(distance_from_zero > 0),
        *ends,
    ]
    clearest = next(
        (int(tier[distance_from_zero[tier].argmax()]) for tier in candidates if len(tier)), None
    )
    return BiasChange(
        changed=clearest is not None,
        clearest=None if clearest is None else moved([clearest], population.where([clearest])),
        offset=OffsetChange(
            changed=bool(change.excludes_zero[-1]), moved=moved([-1], {}), **dict(change.offset)
        ),
        families={
            title: FamilyChange(
                changed=bool((distance_from_zero[windows] > 0).any()) or title in change.contrasts,
                **dict(change.judged(title, 0)),
            )
            for title, windows in windows_by_title.items()
        },
    )


def _has_gaps(cohort: Cohort) -> bool:
    return not cohort.unassessed and bool(cohort.case.labelled.any())


def _reference_change(
    earlier: object, later: WeightedSample | None, shift: Callable[[WeightedSample], Shift]
) -> Shift:
    if earlier is None or later is None:
        return Shift(changed=None if earlier is later else True)
    return shift(later)


@single_blas_thread()
def compare(earlier: Cohort, later: Cohort, share: float, seed: int) -> Comparison:
    """Test for each kind of change between two periods whose rows are both at hand.

    The windows are the earlier period's. The tests spend `share` of a year's error rate.
    """
    rng, alpha = np.random.default_rng(seed), OTHER_ALPHA * share
    before, after = _thinned(earlier, rng), _thinned(later, rng)
    column_alpha, columns = alpha / max(len(after.attribute_names) + len(after.groups), 1), {}
    for name in after.attribute_names:
        old, new = (distribution_of(side.attribute(name), side) for side in (before, after))
        columns[name] = _shift(old, new, column_alpha)
    for name in after.groups:
        was, now = (set(side.raw.groups[name].pools()) for side in (earlier, later))
        first, second = (
            np.bincount(
                side.groups[name].recoded(tuple(sorted(was | now))).codes + 1,
                minlength=len(was | now) + 1,
            )
            * independence(side)
            for side in (before, after)
        )
        new_names = now - was - set(earlier.raw.groups[name].names)  # which a sample may lack
        columns[name] = _shares_shift(first, second, column_alpha, new_names)
    tracked = [family for family in earlier.population.families if family.kind.tracked]
    propensity, bias = Propensity(before, after), BiasChange()
    if (
        _has_gaps(earlier)
        and _has_gaps(later)
        and type(earlier.case.scale) is type(later.case.scale)
        and tracked
    ):
        population = earlier.population.only(tracked)
        bias_before, bias_after = (
            plain_estimates(
                propensity.overlapping(side.labelled, side is later), population.families, rng
            )
            for side in (earlier, later)
        )
        bias = _bias_change(population, bias_before, bias_after, BIAS_ALPHA * share, rng)
    alike = [propensity.overlapping(side, side is after) for side in (before, after)]
    old, new = (distribution_of(side.score, side, side.weight) for side in alike)
    reference = before.reference
    return Comparison(
        population=_population_change(columns),
        scores=_shift(old, new, alpha),
        bias=bias,
        reference=_reference_change(
            reference, after.reference, lambda now: _shift(reference or now, now, alpha)
        ),
    )


def kept_of(cohort: Cohort) -> Kept:
    """Return the summary that later periods are compared with once these rows are forgotten."""
    labelled = cohort.labelled if _has_gaps(cohort) else cohort.case.take(slice(0))
    return Kept.of(_thinned(cohort, np.random.default_rng(0)), labelled)


@single_blas_thread()
def compare_with_kept(
    kept: Kept, other: Cohort, share: float, seed: int, names: Mapping[str, str] | None = None
) -> Comparison:
    """Test for each kind of change from a forgotten period to another.

    The other's people are weighted to resemble the forgotten ones. `names` gives today's name of
    each column that was renamed.
    """
    rng, alpha = np.random.default_rng(seed), OTHER_ALPHA * share
    case, families = _thinned(other, rng), kept.windows(names or {})
    population, columns, bias = Population(case, families), {}, BiasChange()
    for family, stored, rows in zip(families, kept.families, kept.counts(families), strict=True):
        name, members = family.title, family.axes[0].members
        new = set() if members is None else set(case.groups[name].pools()) - set(members)
        now = cell_counts(family, case) * independence(case)
        columns[name] = _shares_shift(rows * kept.independence, now, alpha / len(families), new)
        if (mean := kept.means.get(stored.columns[0])) is not None:
            columns[name] = _with_means(
                columns[name], mean, mean_of(distribution_of(case.attribute(name), case))
            )

    def alike(rows: Case) -> Case:
        return rows.with_weight(rows.weight * kept.weights_like_these(population, rows))

    if _has_gaps(other) and families and (first := kept.estimates()):
        second = plain_estimates(alike(other.labelled), families, rng)
        bias = _bias_change(population, first, second, BIAS_ALPHA * share, rng)
    reference = kept.reference
    return Comparison(
        from_kept=True,
        population=_population_change(columns),
        scores=_shift_from(
            kept.scores, distribution_of(case.score, case, alike(case).weight), alpha
        ),
        bias=bias,
        reference=_reference_change(
            reference, case.reference, lambda now: _shift_from(reference or kept.scores, now, alpha)
        ),
    )
