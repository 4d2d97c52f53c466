"""Whom each cut-off predicts to have the label 1, before and after the correction."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fairaudit.contract import Array, Audited, Stage
from fairaudit.contract.metric import StageName
from fairaudit.stats.basics import SURELY
from fairaudit_plugins.analyses.common.decision_rule import DecisionRule


class Prediction(NamedTuple):
    """The predicted class of every row at one cut-off. `step` has a name if there are several."""

    stage: StageName
    step: str
    positive: Array


def _correlation(first: Array, second: Array) -> float:
    """Return Pearson's correlation over the rows that have both, or zero if either is constant."""
    known = np.isfinite(first) & np.isfinite(second)
    if not (known.any() and np.ptp(first[known]) and np.ptp(second[known])):
        return 0
    return float(np.corrcoef(first[known], second[known])[0, 1])


def low_is_positive(audited: Audited) -> bool:
    """Return whether low scores predict the label 1, as a credit score does a default.

    A score in the labels' unit is taken to rise with them, unless it surely falls.
    """
    case, before = audited.case, audited.stages[0]
    if audited.calibrated:
        return _correlation(before.score, before.estimate) < 0
    return bool(_correlation(before.score, case.fair) * np.sqrt(case.labelled.sum()) < -SURELY)


def _held_out_score(stage: Stage) -> Array:
    """Return the corrected score from fits that did not see the row's label.

    It runs in the direction of the user's column, as the stage's cut-offs do.
    """
    return -stage.estimate if _correlation(stage.score, stage.estimate) < 0 else stage.estimate


def predictions(audited: Audited, rule: DecisionRule, low_positive: bool) -> Iterator[Prediction]:
    """Yield one for each cut-off and stage. A row with no corrected score keeps its class."""
    before, *later = audited.stages
    steps = rule.steps if len(rule.steps) > 1 else ("",)
    for index, step in enumerate(steps):
        above = before.score >= rule.cut_offs(before)[index]
        yield Prediction("before", step, above != low_positive)
        for after in later:
            score = _held_out_score(after)
            if np.isfinite(score[audited.case.labelled]).any():
                now_above = np.where(np.isnan(score), above, score >= rule.cut_offs(after)[index])
                yield Prediction("after", step, now_above != low_positive)
