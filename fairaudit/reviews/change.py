"""What changed between two periods: the population, the scores, the bias or the reference.

Scores and bias are compared like with like, so a shift in who is scored is not taken for either.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from pydantic import Field
from scipy.special import chdtrc, kolmogorov

from fairaudit.contract import Array, Case, WeightedSample
from fairaudit.evidence.bias import Bias
from fairaudit.evidence.distributions import COMPARED_ROWS, difference
from fairaudit.evidence.estimates import Estimates
from fairaudit.evidence.population import Population
from fairaudit.evidence.question import Question
from fairaudit.evidence.summary import Interval, Judged, Where
from fairaudit.frozen import Frozen, Maybe
from fairaudit.reviews.kept import Kept, Outline, cell_counts, labelled_estimates
from fairaudit.reviews.overlap import Overlap

# The chances of a false alarm, which sum to 5% over the four kinds of change.
BIAS_ALPHA = 0.035
OTHER_ALPHA = 0.005


class Shift(Frozen):
    """`changed` is None where it cannot be tested. `means` are the earlier and the later one."""

    changed: bool | None = None
    means: tuple[float, float] | None = None
    mean_change: Maybe = None
    w1: Maybe = None
    ks: Maybe = None
    largest_share_change: Maybe = None
    p_value: Maybe = None


class PopulationChange(Frozen):
    changed: bool | None = None
    columns: dict[str, Shift] = Field({})


class Moved(Frozen):
    where: Where
    before: Maybe
    after: Maybe


class OffsetChange(Interval):
    changed: bool
    moved: Moved | None = None


class FamilyChange(Judged):
    changed: bool


class BiasChange(Frozen):
    changed: bool | None = None
    clearest: Moved | None = None
    offset: OffsetChange | None = None
    families: dict[str, FamilyChange] = Field({})


class Comparison(Frozen):
    """With the earlier `period`, as its `record` has it. `from_kept` if its rows were forgotten."""

    period: str = ""
    record: str = ""
    from_kept: bool = False
    population: PopulationChange = PopulationChange()
    scores: Shift = Shift()
    bias: BiasChange = BiasChange()
    reference: Shift = Shift()


def _thinned(question: Question, rng: np.random.Generator) -> Case:
    """The population with its own score, not a calibrated one."""
    case = question.population.case.with_score(question.counted(question.raw.score))
    case = case.take(question.population.tame)
    if len(case) <= COMPARED_ROWS:
        return case
    return case.take(rng.choice(len(case), COMPARED_ROWS, replace=False))


def _shares_shift(earlier: Array, later: Array, alpha: float) -> Shift:
    """Pearson's test on two rows of counts."""
    table = np.array([earlier, later])
    table = table[:, table.sum(axis=0) > 0]
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    p_value = chdtrc(max(table.shape[1] - 1, 1), np.sum((table - expected) ** 2 / expected))
    shares = table / table.sum(axis=1, keepdims=True)
    largest = np.abs(shares[1] - shares[0]).max()
    return Shift(changed=bool(p_value < alpha), largest_share_change=largest, p_value=p_value)


def _with_means(shift: Shift, earlier: float, later: float) -> Shift:
    return Shift.model_validate(
        dict(shift) | {"means": (earlier, later), "mean_change": later - earlier}
    )


def _shift(earlier: WeightedSample, later: WeightedSample, alpha: float) -> Shift:
    found = difference(earlier, later)
    return _with_means(
        Shift(changed=found.p_value < alpha, **dict(found)), earlier.mean, later.mean
    )


def _shift_from(outline: Outline, later: WeightedSample, alpha: float) -> Shift:
    """Kolmogorov and Smirnov's test at the kept points alone, which errs on the safe side."""
    apart = np.abs(later.cumulative(np.array(outline.points)) - outline.shares).max(initial=0)
    noise = np.sqrt(1 / (outline.size or np.inf) + 1 / later.size)
    p_value = kolmogorov(apart / noise) if noise else float(apart < 1e-9)
    found = Shift(changed=bool(p_value < alpha), ks=apart, p_value=p_value)
    return _with_means(found, outline.mean, later.mean)


def _population_change(columns: dict[str, Shift]) -> PopulationChange:
    return PopulationChange(changed=any(one.changed for one in columns.values()), columns=columns)


def _bias_change(
    population: Population,
    earlier: Estimates,
    later: Estimates,
    alpha: float,
    rng: np.random.Generator,
) -> BiasChange:
    change = Bias.difference(population, later.minus(earlier), rng, alpha)
    if np.isnan(change.lower[:-1]).all():
        return BiasChange()
    scale, titled = population.case.scale, population.titled()

    def moved(windows: list[int], where: Where) -> Moved:
        before, after = (np.mean(scale.bias(side.excess[windows])) for side in (earlier, later))
        return Moved(where=where, before=before, after=after)

    sure = np.nan_to_num(np.fmax(change.lower, -change.upper)[:-1], nan=-np.inf)
    alone = np.concatenate([[len(f.columns) == 1] * len(f.names) for f in population.families])
    ends = [titled[title][[0, -1]] for title in change.contrasts]
    # A window along one attribute is the easiest to act on. Failing any, an end of a contrast.
    candidates = [np.flatnonzero((sure > 0) & alone), np.flatnonzero(sure > 0), *ends]
    at = next((int(own[sure[own].argmax()]) for own in candidates if len(own)), None)
    return BiasChange(
        changed=at is not None,
        clearest=None if at is None else moved([at], population.where([at])),
        offset=OffsetChange(
            changed=bool(change.excludes_zero[-1]), moved=moved([-1], {}), **dict(change.offset)
        ),
        families={
            title: FamilyChange(
                changed=bool((sure[windows] > 0).any()) or title in change.contrasts,
                **dict(change.judged(title, 0)),
            )
            for title, windows in titled.items()
        },
    )


def _has_gaps(question: Question) -> bool:
    return not question.unassessed and bool(question.case.labelled.any())


def _reference_change(
    earlier: object, later: WeightedSample | None, shift: Callable[[WeightedSample], Shift]
) -> Shift:
    if earlier is None or later is None:
        return Shift(changed=None if earlier is later else True)
    return shift(later)


def compare(earlier: Question, later: Question, comparisons: int, seed: int) -> Comparison:
    """On the earlier period's windows. The `comparisons` that are made share the error rate."""
    rng, alpha = np.random.default_rng(seed), OTHER_ALPHA / comparisons
    before, after = _thinned(earlier, rng), _thinned(later, rng)
    each, columns = alpha / max(len(after.attribute_names) + len(after.groups), 1), {}
    for name, *values in zip(
        after.attribute_names, before.attributes.T, after.attributes.T, strict=True
    ):
        columns[name] = _shift(WeightedSample.of(values[0]), WeightedSample.of(values[1]), each)
    for group in after.groups:
        cuts = [side.groups[group] for side in (before, after)]
        names = tuple(sorted({*cuts[0].names, *cuts[1].names}))
        counts = [np.bincount(c.recoded(names).codes + 1, minlength=len(names) + 1) for c in cuts]
        columns[group] = _shares_shift(counts[0], counts[1], each)
    overlap, bias = Overlap(before, after), BiasChange()
    if (
        _has_gaps(earlier)
        and _has_gaps(later)
        and type(earlier.case.scale) is type(later.case.scale)
    ):
        families = [family for family in earlier.population.families if family.kind != "bands"]
        first, second = (
            labelled_estimates(overlap.weighted(side.labelled, side is later), families, rng)
            for side in (earlier, later)
        )
        population = Population(earlier.population.case, families)
        bias = _bias_change(population, first, second, BIAS_ALPHA / comparisons, rng)
    alike = [overlap.weighted(side, side is after) for side in (before, after)]
    old, new = (WeightedSample.of(side.score, side.weight) for side in alike)
    reference = before.reference
    return Comparison(
        population=_population_change(columns),
        scores=_shift(old, new, alpha),
        bias=bias,
        reference=_reference_change(
            reference, after.reference, lambda now: _shift(reference or now, now, alpha)
        ),
    )


def kept_of(question: Question) -> Kept:
    labelled = question.labelled if _has_gaps(question) else question.case.take(slice(0))
    return Kept.of(_thinned(question, np.random.default_rng(0)), labelled)


def compare_with_kept(kept: Kept, other: Question, comparisons: int, seed: int) -> Comparison:
    """From the forgotten period to the other, whose people are weighted to be like its own."""
    rng, alpha = np.random.default_rng(seed), OTHER_ALPHA / comparisons
    case, families = _thinned(other, rng), kept.windows()
    population, columns, bias = Population(case, families), {}, BiasChange()
    for family, rows in zip(families, kept.rows, strict=True):
        name = family.title
        columns[name] = _shares_shift(
            np.array(rows), cell_counts(family, case), alpha / len(families)
        )
        if name in kept.means:
            now = case.attributes[:, case.attribute_names.index(name)].mean()
            columns[name] = _with_means(columns[name], kept.means[name], now)

    def alike(rows: Case) -> Case:
        return rows.with_weight(rows.weight * kept.weights_like_these(population, rows))

    if _has_gaps(other) and (first := kept.estimates()):
        second = labelled_estimates(alike(other.labelled), families, rng)
        bias = _bias_change(population, first, second, BIAS_ALPHA / comparisons, rng)
    reference = kept.reference
    return Comparison(
        from_kept=True,
        population=_population_change(columns),
        scores=_shift_from(kept.scores, WeightedSample.of(case.score, alike(case).weight), alpha),
        bias=bias,
        reference=_reference_change(
            reference, case.reference, lambda now: _shift_from(reference or kept.scores, now, alpha)
        ),
    )
