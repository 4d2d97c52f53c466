"""The evidence on which a correction is chosen, as each fold may see it."""

from dataclasses import replace

import numpy as np

from fairaudit.contract import Array
from fairaudit.evidence.bias import Bias
from fairaudit.evidence.question import Question
from fairaudit.fitting.candidates import Grounds, Shown
from fairaudit.inputs.settings import Settings

MARGIN = 0.5  # of the tolerance: by so much a gap may grow, as any fit's own noise makes some do


def _fails(bias: Bias, tolerance: float, title: str | None = None) -> bool:
    return (bias.largest(title).lower or 0) > tolerance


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
        fails=_fails(bias, tolerance),
        matters=matters,
    )


def grounds_of(question: Question, settings: Settings, tolerance: float) -> Grounds | None:
    """For a fit to the question's complete rows."""
    if question.unassessed or not question.case.labelled.any():
        return None
    # A lax tolerance excuses no more harm than the default one.
    default = question.tolerance(settings.model_copy(update={"tolerance": None})).value
    margin = MARGIN * min(tolerance or default, default)

    def shown_without(held: Array) -> Shown:
        fold = question
        if len(held):
            fair = np.array(question.case.fair)
            fair[np.flatnonzero(question.complete)[held]] = np.nan
            raw, case = (one.with_labels(fair) for one in (question.raw, question.case))
            fold = replace(question, raw=raw, case=case)
        bias = fold.bias(settings.seed)
        assert bias is not None
        return _shown(bias, tolerance, margin)

    return Grounds(question.population.families, margin, question.outcomes, shown_without)
