"""What counts as the favourable outcome, at each step of a decision."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fairaudit.contract import Array, Audited, Case, Stage
from fairaudit.contract.grades import Grading
from fairaudit.contract.metric import StageName
from fairaudit.contract.privacy import blurred_quantile
from fairaudit.contract.wording import joined, number
from fairaudit_plugins.analyses.common.steps import step_levels, step_names


class ComparedRate(NamedTuple):
    """One rate that is compared between people.

    Attributes:
        kind: "selection", "scoring" or "advance".
        step: The cut-off's name, which is empty unless there are several.
        stage: Before or after the correction.
        way: Which of the grades of `DecisionRule.grading` it reads.
        grade: How many cut-offs a person must clear to be favoured.
        among: How many a person must clear to count at all.
    """

    kind: str
    step: str
    stage: StageName
    way: int
    grade: int
    among: int = 0


@dataclass(frozen=True)
class DecisionRule:
    """How scores become decisions: the cut-offs, and the side of them that is favourable."""

    case: Case
    stages: tuple[Stage, ...]
    low: bool  # whether a low score is the favourable one
    values: tuple[float, float] | None  # the two that the score has, if it is itself a decision
    favourable_known: bool
    steps: tuple[str, ...] = ()  # the name of each cut-off
    in_words: bool = False  # whether the score has levels
    selected_levels: tuple[str, ...] = ()  # those on the favourable side of each cut-off

    @classmethod
    def of(cls, audited: Audited) -> DecisionRule:
        scores, favourable = audited.case.census.scores, audited.case.scale.favourable
        lowest, highest = scores[[0, -1]]
        return cls(
            audited.case,
            audited.stages,
            low=favourable == "low",
            values=(lowest, highest) if scores.is_two_valued else None,
            favourable_known=favourable is not None,
            steps=step_names(audited, below=favourable == "low"),
            in_words=bool(audited.levels),
            selected_levels=step_levels(audited, below=favourable == "low"),
        )

    @property
    def threshold(self) -> float:
        """The last cut-off, or NaN."""
        return self.stages[0].threshold

    @property
    def median(self) -> float:
        """Everyone's median score, rounded so that it is nobody's own."""
        scores = self.case.census.scores
        return blurred_quantile(scores, float(scores.quantiles(0.5)))

    def cut_offs(self, stage: Stage, kind: str = "selection") -> tuple[float, ...]:
        """Return a stage's cut-offs for one kind of rate, from the easiest to clear to the hardest.

        A score on a cut-off is above it. A decision without one is cut midway between its values,
        which are taken in the stage's unit, since a correction may work in another.
        """
        census, is_before = self.case.census, stage.name == "before"
        if kind == "scoring":
            scores = census.scores if is_before else census.ordered(lambda r: stage.of(r).score)
            median = float(scores.quantiles(0.5))
            return (median if self.low else float(np.nextafter(median, np.inf)),)
        if not (self.values and np.isnan(self.threshold)):
            return stage.thresholds or (stage.threshold,)
        if is_before:
            return (sum(self.values) / 2,)

        def ends(rows: Case) -> tuple[float, float]:
            corrected = stage.of(rows)
            uncorrected = corrected.score - corrected.change
            return np.fmin.reduce(uncorrected), np.fmax.reduce(uncorrected)

        values = np.ravel(list(census.each(ends)))
        return (float(np.fmin.reduce(values) + np.fmax.reduce(values)) / 2,)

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

    @property
    def _last_cut(self) -> float:
        return self.cut_offs(self.stages[0], self.kind)[-1]

    @property
    def share(self) -> float:
        """The share of everyone's weight that is favoured at the last cut-off."""
        scores = self.case.census.scores
        below = float(scores.below(self._last_cut)[1])
        return (below if self.low else scores.weight - below) / scores.weight

    @property
    def favoured(self) -> Array:
        """True for each of the case's rows that is favoured at the last cut-off."""
        return np.asarray((self.stages[0].score >= self._last_cut) != self.low)

    def grading(self) -> Grading:
        """Return how many cut-offs people clear, for each kind of rate and then each stage.

        A row with no corrected score keeps its grade.
        """
        cut_offs = [[self.cut_offs(stage, kind) for stage in self.stages] for kind in self.kinds]

        def cleared(score: Array, cuts: tuple[float, ...]) -> Array:
            return np.asarray(sum((score >= cut) != self.low for cut in cuts))

        def grades_of(rows: Case) -> list[Array]:
            before, *later = (stage.of(rows).score for stage in self.stages)
            grades = []
            for first_cuts, *later_cuts in cut_offs:
                grades.append(uncorrected := cleared(before, first_cuts))
                for score, cuts in zip(later, later_cuts, strict=True):
                    grades.append(np.where(np.isfinite(score), cleared(score, cuts), uncorrected))
            return grades

        return Grading(grades_of, [len(cuts) for of_kind in cut_offs for cuts in of_kind])

    def outcomes(self, funnel: bool) -> list[ComparedRate]:
        """Return every rate that is compared. A `funnel` adds each later step's advance rate."""
        below = self.case.census.scores.searchsorted(self.stages[0].thresholds)
        rates = []
        for position, kind in enumerate(self.kinds):
            steps = self.steps if kind == "selection" and len(self.steps) > 1 else ("",)
            first_way = position * len(self.stages)
            for index, step in enumerate(steps):
                rates += [
                    ComparedRate(kind, step, stage.name, way, index + 1)
                    for way, stage in enumerate(self.stages, first_way)
                ]
                if funnel and index and below[index] != below[index - 1]:
                    rates.append(
                        ComparedRate("advance", step, "before", first_way, index + 1, index)
                    )
        return rates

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
