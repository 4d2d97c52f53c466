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


def _estimate(bias: Bias, title: str) -> float:
    """The largest estimate along a column of a bias that is surely not zero."""
    windows, contrast = bias.population.titled[title], bias.contrasts.get(title)
    ends = [contrast.low_bias, contrast.high_bias] if contrast else []
    sure = bias.value[windows][bias.sure[windows] > 0]
    return float(max(abs(one or 0) for one in (*sure, *ends, bias.least([title]))))


def _biased(bias: Bias, tolerance: float) -> frozenset[str]:
    """The columns that show a bias beyond the tolerance, and those of a pair that alone fails."""
    titles = {family.columns: family.title for family in bias.population.families}
    failing = [columns for columns, title in titles.items() if _fails(bias, tolerance, title)]
    singles = [c for c, title in titles.items() if not c[1:] and _estimate(bias, title) > tolerance]
    pairs = [columns for columns in failing if not any((name,) in singles for name in columns)]
    return frozenset(name for columns in singles + pairs for name in columns)


def _shown(bias: Bias, tolerance: float, margin: float) -> Shown:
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
        biased=_biased(bias, tolerance),
        fails=_fails(bias, tolerance),
        matters=matters,
    )


def grounds_of(cohort: Cohort, settings: Settings, tolerance: float) -> Grounds | None:
    """For a fit to the question's complete rows."""
    if cohort.unassessed or not cohort.case.labelled.any():
        return None
    # A lax tolerance excuses no more harm than the default one.
    default = cohort.tolerance(settings.model_copy(update={"tolerance": None})).value
    margin = MARGIN * min(tolerance or default, default)

    def shown_without(held: Array) -> Shown:
        fold = cohort
        if len(held):
            fair = np.array(cohort.case.fair)
            fair[np.flatnonzero(cohort.complete)[held]] = np.nan
            raw, case = (one.with_labels(fair) for one in (cohort.raw, cohort.case))
            fold = replace(cohort, raw=raw, case=case)
        bias = fold.bias(settings.seed)
        assert bias is not None
        return _shown(bias, tolerance, margin)

    return Grounds(cohort.population.families, margin, cohort.outcomes, shown_without)
