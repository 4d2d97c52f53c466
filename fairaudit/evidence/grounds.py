"""The evidence on which a correction is chosen, as each fold may see it."""

from dataclasses import replace
from functools import cache, partial

import numpy as np

from fairaudit.contract import Array
from fairaudit.contract.population import Population
from fairaudit.evidence.bias import Bias
from fairaudit.evidence.cohort import Cohort
from fairaudit.evidence.coverage import Coverage
from fairaudit.fitting.candidates import BiasEvidence, Grounds
from fairaudit.inputs.settings import Settings

MARGIN = 0.5  # of the tolerance: by so much a gap may grow, as any fit's own noise makes some do
FOLD_ROWS, ROWS_PER_LABEL = 20_000, 20  # a fold's evidence sees at least so many rows


def _fails(bias: Bias, tolerance: float, title: str | None = None) -> bool:
    return (bias.largest(title).lower or 0) > tolerance


def _significant_bias(bias: Bias, title: str) -> float:
    """Return the largest estimate of a significant bias along a column."""
    windows, contrast = bias.population.titled[title], bias.contrasts.get(title)
    ends = [contrast.low_bias, contrast.high_bias] if contrast else []
    significant = bias.value[windows][bias.least_size[windows] > 0]
    return float(max(abs(estimate or 0) for estimate in (*significant, *ends, bias.least([title]))))


def _biased_columns(bias: Bias, tolerance: float) -> frozenset[str]:
    """Return the columns with a bias beyond the tolerance, and those of a pair that alone fails."""
    titles = {family.columns: family.title for family in bias.population.families}
    failing = [columns for columns, title in titles.items() if _fails(bias, tolerance, title)]
    singles = [
        columns
        for columns, title in titles.items()
        if len(columns) == 1 and _significant_bias(bias, title) > tolerance
    ]
    pairs = [columns for columns in failing if not any((name,) in singles for name in columns)]
    return frozenset(name for columns in singles + pairs for name in columns)


def _shown(bias: Bias, tolerance: float, margin: float) -> BiasEvidence:
    """Reduce a bias to what the choice of a correction needs to know."""
    titled, sure = bias.population.titled, np.nan_to_num(bias.least_size)
    along = dict.fromkeys(
        family.columns
        for family in bias.population.families
        if sure[titled[family.title]].max() > 0 or bias.least([family.title]) > 0
    )
    matters = np.maximum(tolerance, np.abs(bias.value[:-1]) - bias.least_size)
    for family, span in bias.population.spans():
        if len(family.columns) == 1 and _fails(bias, tolerance, family.title):
            matters[span] = np.minimum(matters[span], margin)
    return BiasEvidence(
        offset=bias.offset.excludes_zero,
        along=tuple(along),
        biased=_biased_columns(bias, tolerance),
        fails=_fails(bias, tolerance),
        matters=matters,
    )


def _thinned(cohort: Cohort) -> Cohort:
    """Return the cohort with all its labels, and a systematic sample as its population.

    It has the same windows. The other rows only sharpen what the labels say, and beyond many times
    their number they add nothing.
    """
    case, population = cohort.case, cohort.population
    wanted = max(FOLD_ROWS, ROWS_PER_LABEL * len(cohort.labelled))
    # An aimed round's chances depend on every row.
    if len(population) < 2 * wanted or case.design.labelling.aims:
        return cohort
    step = max(len(cohort.sample) // wanted, 1)
    in_sample = np.zeros(len(case), dtype=bool)
    in_sample[np.flatnonzero(case.representative)[step // 2 :: step]] = True
    rows = np.flatnonzero(in_sample | case.labelled)
    flags = "record", in_sample[rows].astype(np.int8)
    raw = cohort.raw.take(rows)
    raw = replace(raw, dataset=raw.dataset.assign(representative=flags))
    case = raw.with_score(case.score[rows])
    sample = Population(case.take(case.representative), population.families)
    return replace(cohort, raw=raw, case=case, order=cohort.order[rows], population=sample)


def _without_labels(cohort: Cohort, is_heldout: Array, coverage: Coverage) -> Cohort:
    """Return the cohort without the labels under this mask.

    The `coverage` of all labels rests on who has one and not on its value, so folds share it.
    """
    fair = np.array(cohort.case.fair)
    fair[np.flatnonzero(cohort.case.labelled)[is_heldout]] = np.nan
    raw, case = cohort.raw.with_labels(fair), cohort.case.with_labels(fair)
    fold = replace(cohort, raw=raw, case=case, is_fold=True)
    if coverage.chance is not None:
        coverage = replace(coverage, chance=coverage.chance[~is_heldout])
    vars(fold).update(coverage=coverage)
    return fold


def grounds_of(cohort: Cohort, settings: Settings, tolerance: float) -> Grounds | None:
    """Return the evidence for a fit to the cohort's complete rows, or None without labels."""
    if cohort.unassessed or not cohort.case.labelled.any():
        return None
    # A lax tolerance excuses no more harm than the default one.
    default = cohort.tolerance(settings.model_copy(update={"tolerance": None})).value
    margin = MARGIN * min(tolerance or default, default)

    complete_rows, labelled_rows = map(np.flatnonzero, (cohort.complete, cohort.case.labelled))
    thinned = cache(partial(_thinned, cohort))

    def evidence_without(heldout_rows: Array) -> BiasEvidence:
        fold = cohort
        if len(heldout_rows):
            is_heldout = np.zeros(len(cohort.case), dtype=bool)
            is_heldout[complete_rows[heldout_rows]] = True
            fold = _without_labels(thinned(), is_heldout[labelled_rows], cohort.coverage)
        bias = fold.bias(settings.seed)
        assert bias is not None
        return _shown(bias, tolerance, margin)

    return Grounds(cohort.population.families, margin, cohort.outcomes, evidence_without)
