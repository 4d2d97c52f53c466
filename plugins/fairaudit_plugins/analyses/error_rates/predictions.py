"""Whom each cut-off predicts to have the label 1, before and after the correction."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fairaudit.contract import Array, Audited, Stage
from fairaudit.contract.metric import StageName
from fairaudit.contract.wording import joined, number
from fairaudit.stats.basics import SURELY
from fairaudit_plugins.analyses.common.decision_rule import DecisionRule
from fairaudit_plugins.analyses.common.steps import step_levels, step_names


class Prediction(NamedTuple):
    """The labelled rows' predicted class at a cut-off. `step` has a name if there are several."""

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


@dataclass(frozen=True)
class Flagging:
    """Who is flagged, that is predicted positive, at each cut-off.

    Attributes:
        rule: The cut-offs, and the side of them that is favourable.
        low: Whether the low side is flagged.
        steps: The name of each cut-off, which for a score in words is the nearest flagged level.
            It is empty unless there are several.
        levels: For a score in words, the flagged levels at each cut-off.
    """

    rule: DecisionRule
    low: bool
    steps: tuple[str, ...]
    levels: tuple[str, ...]

    @classmethod
    def of(cls, audited: Audited) -> "Flagging":
        low = low_is_positive(audited)
        names, levels = step_names(audited, below=low), step_levels(audited, below=low)
        return cls(DecisionRule.of(audited), low, names if len(names) > 1 else ("",), levels)

    @property
    def is_favourable(self) -> bool:
        """Whether it is known to be good for a person to be flagged."""
        return self.rule.favourable_known and self.rule.low == self.low

    def at(self, step: str) -> str:
        """Return the words that place a rate at its cut-off, if there are several."""
        if step and self.levels:
            return f" when {self.levels[self.steps.index(step)]} is flagged"
        return self.rule.at(step)

    @property
    def who(self) -> str:
        """The flagged people, in words that follow "those"."""
        rule, side = self.rule, "below" if self.low else "at or above"
        if len(self.levels) > 1:
            first, *later = self.levels
            cut_offs = [f"{first} at one cut-off", *(f"{levels} at the next" for levels in later)]
            return f"rated {joined(cut_offs)}"
        if self.levels:
            return f"rated {self.levels[0]}"
        if not rule.steps:
            return f"whose decision is {number((rule.values or (0, 1))[0 if self.low else 1], 8)}"
        if len(rule.steps) > 1:
            return f"who score {side} each cut-off in turn"
        return f"who score {side} the cut-off of {rule.steps[0]}"


def _held_out_score(stage: Stage) -> Array:
    """Return the corrected score from fits that did not see the row's label.

    It runs in the direction of the user's column, as the stage's cut-offs do.
    """
    return -stage.estimate if _correlation(stage.score, stage.estimate) < 0 else stage.estimate


def predictions(audited: Audited, flagging: Flagging) -> Iterator[Prediction]:
    """Yield one for each cut-off and stage. A row with no corrected score keeps its class."""
    before, *later = audited.stages
    rule, labelled = flagging.rule, audited.case.labelled
    cut_offs = {stage.name: rule.cut_offs(stage) for stage in audited.stages}
    for index, step in enumerate(flagging.steps):
        above = before.score[labelled] >= cut_offs["before"][index]
        yield Prediction("before", step, above != flagging.low)
        for after in later:
            score = _held_out_score(after)[labelled]
            if np.isfinite(score).any():
                now_above = np.where(np.isnan(score), above, score >= cut_offs["after"][index])
                yield Prediction("after", step, now_above != flagging.low)
