"""The evidence on which a correction is chosen, as each fold may see it."""

from dataclasses import replace

import numpy as np

from fairaudit.contract import Array
from fairaudit.evidence.bias import Bias
from fairaudit.evidence.cohort import Cohort
from fairaudit.fitting.candidates import Grounds, Shown
from fairaudit.inputs.settings import Settings

MARGIN = 0.5  # of the tolerance: by so much a gap may grow, as any fit's own noise makes some do


def _fails(bias: Bias, tolerance: float, title: str | None = None) -> bool:
    return (bias.largest(title).lower or 0) > tolerance


def _significant_bias(bias: Bias, title: str) -> float:
    """Return the largest estimate of a significant bias along a column."""
    windows, contrast = bias.population.titled[title], bias.contrasts.get(title)
    ends = [contrast.low_bias, contrast.high_bias] if contrast else []
    significant = bias.value[windows][bias.sure[windows] > 0]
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


def _shown(bias: Bias, tolerance: float, margin: float) -> Shown:
    """Reduce a bias to what the choice of a correction needs to know."""
    titled, sure = bias.population.titled, np.nan_to_num(bias.sure)
    along = dict.fromkeys(
        family.columns
        for family in bias.population.families
        if sure[titled[family.title]].max() > 0 or bias.least([family.title]) > 0
    )
    matters = np.maximum(tolerance, np.abs(bias.value[:-1]) - bias.sure)
    for family, span in bias.population.spans():
        if len(family.columns) == 1 and _fails(bias, tolerance, family.title):
            matters[span] = np.minimum(matters[span], margin)
    return Shown(
        offset=bias.offset.excludes_zero,
        along=tuple(along),
        biased=_biased_columns(bias, tolerance),
        fails=_fails(bias, tolerance),
        matters=matters,
    )


def grounds_of(cohort: Cohort, settings: Settings, tolerance: float) -> Grounds | None:
    """Return the evidence for a fit to the cohort's complete rows, or None without labels."""
    if cohort.unassessed or not cohort.case.labelled.any():
        return None
    # A lax tolerance excuses no more harm than the default one.
    default = cohort.tolerance(settings.model_copy(update={"tolerance": None})).value
    margin = MARGIN * min(tolerance or default, default)

    def shown_without(heldout_rows: Array) -> Shown:
        fold = cohort
        if len(heldout_rows):
            fair = np.array(cohort.case.fair)
            fair[np.flatnonzero(cohort.complete)[heldout_rows]] = np.nan
            raw, case = (rows.with_labels(fair) for rows in (cohort.raw, cohort.case))
            fold = replace(cohort, raw=raw, case=case)
        bias = fold.bias(settings.seed)
        assert bias is not None
        return _shown(bias, tolerance, margin)

    return Grounds(cohort.population.families, margin, cohort.outcomes, shown_without)
