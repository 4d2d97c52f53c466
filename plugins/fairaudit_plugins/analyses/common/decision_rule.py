"""What counts as the favourable outcome, at each step of a decision."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fairaudit.contract import Array, Audited, Stage
from fairaudit.contract.analysis import is_decision
from fairaudit.contract.metric import StageName
from fairaudit.contract.privacy import blurred_quantile
from fairaudit.contract.wording import joined, number
from fairaudit.stats import weighted_median
from fairaudit_plugins.analyses.common.steps import step_levels, step_names


class ComparedRate(NamedTuple):
    """One rate that is compared between people.

    Attributes:
        kind: "selection", "scoring" or "advance".
        step: The cut-off's name, which is empty unless there are several.
        stage: Before or after the correction.
        favoured: Whether each row has the favourable outcome.
        among: Who reached the step before, if only they count.
    """

    kind: str
    step: str
    stage: StageName
    favoured: Array
    among: Array | None = None


@dataclass(frozen=True)
class DecisionRule:
    """How scores become decisions: the cut-offs, and the side of them that is favourable."""

    low: bool  # whether a low score is the favourable one
    values: tuple[float, float] | None  # the two that the score has, if it is itself a decision
    threshold: float  # the last cut-off, or NaN
    median: float  # rounded, so that it is nobody's own score
    favourable_known: bool
    steps: tuple[str, ...] = ()  # the name of each cut-off
    in_words: bool = False  # whether the score has levels
    selected_levels: tuple[str, ...] = ()  # those on the favourable side of each cut-off

    @classmethod
    def of(cls, audited: Audited) -> DecisionRule:
        score, favourable = audited.case.score, audited.case.scale.favourable
        return cls(
            low=favourable == "low",
            values=(score.min(), score.max()) if is_decision(score) else None,
            threshold=audited.stages[0].threshold,
            median=blurred_quantile(np.sort(score), weighted_median(score, audited.case.weight)),
            favourable_known=favourable is not None,
            steps=step_names(audited, below=favourable == "low"),
            in_words=bool(audited.levels),
            selected_levels=step_levels(audited, below=favourable == "low"),
        )

    def cut(self, stage: Stage) -> float:
        """Return the stage's last cut-off. A decision without one is cut midway between its values.

        A correction may work in another unit, so the values are taken in the stage's.
        """
        if not (self.values and np.isnan(self.threshold)):
            return stage.threshold
        if stage.name == "before":
            return sum(self.values) / 2
        uncorrected = stage.score - stage.change
        return float(np.fmin.reduce(uncorrected) + np.fmax.reduce(uncorrected)) / 2

    def cut_offs(self, stage: Stage) -> tuple[float, ...]:
        """Return all of the stage's cut-offs, from the easiest to clear to the hardest."""
        return stage.thresholds or (self.cut(stage),)

    @property
    def kinds(self) -> list[str]:
        """The kinds of rate that apply. A pass is about the first. A decision has no median."""
        if self.values or self.in_words:
            return ["selection"]
        return ["selection", "scoring"] if np.isfinite(self.threshold) else ["scoring"]

    @property
    def kind(self) -> str:
        """The kind of rate that a pass is about."""
        return self.kinds[0]

    @property
    def side(self) -> str:
        """The favourable side, in a word."""
        return "below" if self.low else "above"

    def _flags(
        self, audited: Audited, kind: str, step: int | None = None
    ) -> dict[StageName, Array]:
        """Return who is favoured at each stage. A row with no corrected score keeps its outcome."""
        flags: dict[StageName, Array] = {}
        for stage in audited.stages:
            has_score = np.isfinite(stage.score)
            if kind == "scoring":
                median = weighted_median(stage.score[has_score], audited.case.weight[has_score])
                flag = stage.score < median if self.low else stage.score > median
            else:
                cut = self.cut(stage) if step is None else stage.thresholds[step]
                flag = (stage.score >= cut) != self.low
            flags[stage.name] = np.where(has_score, flag, flags.get("before", flag))
        return flags

    def favoured(self, audited: Audited) -> Iterator[tuple[str, StageName, Array]]:
        """Yield each kind of rate and stage, with who is favoured at the last cut-off."""
        for kind in self.kinds:
            yield from ((kind, stage, flag) for stage, flag in self._flags(audited, kind).items())

    def outcomes(self, audited: Audited, funnel: bool) -> list[ComparedRate]:
        """Return every rate that is compared. A `funnel` adds each later step's advance rate."""
        at_last_cut = [
            ComparedRate(kind, "", stage, flag) for kind, stage, flag in self.favoured(audited)
        ]
        if len(self.steps) < 2:
            return at_last_cut
        by_step, reached = [], None
        for index, step in enumerate(self.steps):
            flags = self._flags(audited, "selection", index)
            by_step += [
                ComparedRate("selection", step, stage, flag) for stage, flag in flags.items()
            ]
            if funnel and reached is not None and (reached != flags["before"]).any():
                by_step.append(ComparedRate("advance", step, "before", flags["before"], reached))
            reached = flags["before"]
        return by_step + [outcome for outcome in at_last_cut if outcome.kind == "scoring"]

    def at(self, step: str) -> str:
        """Return the words that place a rate at its step, if it has one."""
        if not step:
            return ""
        return f" at the step to {step}" if self.in_words else f" at the cut-off of {step}"

    def _selected(self) -> str:
        """Return the clause that says who is selected."""
        if self.in_words and len(self.steps) == 1:
            return f"whose outcome is {self.selected_levels[0]}"
        if self.in_words and self.low:
            return f"that is at a step or below it. The steps are {joined(self.steps)}"
        if self.in_words:
            return f"that reaches a step or goes beyond it. The steps are {joined(self.steps)}"
        if np.isnan(self.threshold):
            lower, higher = self.values or (0, 1)
            return f"whose outcome is {number(lower if self.low else higher, 8)}"
        side = "below" if self.low else "at or above"
        if len(self.steps) > 1:
            return f"that scores {side} a cut-off. The cut-offs are {joined(self.steps)}"
        return f"that scores {side} the cut-off of {number(self.threshold, 8)}"

    def definitions(self) -> str:
        """Return the sentences that define the rates."""
        meanings = {
            "selection": f"A selection rate is the share of a category {self._selected()}.",
            "scoring": (
                f"A scoring rate is the share of a category that scores strictly {self.side} "
                "everyone's median."
            ),
        }
        sentences = [meanings[kind] for kind in self.kinds]
        if not self.favourable_known:
            sentences.append(
                "The audit was not told which end is favourable, so the rates are for high scores."
            )
        return " ".join(sentences)
