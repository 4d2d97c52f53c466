"""What counts as the favourable outcome."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fairaudit.contract import Array, Audited, Stage
from fairaudit.contract.analysis import is_decision
from fairaudit.contract.metric import StageName
from fairaudit.contract.privacy import blurred_quantile
from fairaudit.contract.wording import number
from fairaudit.stats import weighted_median


@dataclass(frozen=True)
class Rule:
    low: bool
    values: tuple[float, float] | None  # the two that the score has, if it is itself a decision
    threshold: float
    median: float  # rounded, so that it is nobody's own score
    favourable_known: bool

    @classmethod
    def of(cls, audited: Audited) -> Rule:
        score, favourable = audited.case.score, audited.case.scale.favourable
        return cls(
            low=favourable == "low",
            values=(score.min(), score.max()) if is_decision(score) else None,
            threshold=audited.stages[0].threshold,
            median=blurred_quantile(np.sort(score), weighted_median(score, audited.case.weight)),
            favourable_known=favourable is not None,
        )

    def cut(self, stage: Stage) -> float:
        return sum(self.values) / 2 if self.values and np.isnan(self.threshold) else stage.threshold

    @property
    def kinds(self) -> list[str]:
        """A pass is about the first. A decision has no median worth the name."""
        selects = bool(self.values or np.isfinite(self.threshold))
        return ["selection"] * selects + ["scoring"] * (not self.values)

    @property
    def kind(self) -> str:
        return self.kinds[0]

    @property
    def side(self) -> str:
        return "below" if self.low else "above"

    def favoured(self, audited: Audited) -> Iterator[tuple[str, StageName, Array]]:
        """By kind of rate and stage. A row with no corrected score keeps the outcome it had."""
        was: dict[str, Array] = {}
        for stage in audited.stages:
            has = np.isfinite(stage.score)
            for kind in self.kinds:
                flag = (stage.score >= self.cut(stage)) != self.low
                if kind == "scoring":
                    median = weighted_median(stage.score[has], audited.case.weight[has])
                    flag = stage.score < median if self.low else stage.score > median
                was[kind] = np.where(has, flag, was.get(kind, flag))
                yield kind, stage.name, was[kind]

    def definitions(self) -> str:
        selected = f"whose outcome is {number((self.values or (0, 1))[not self.low], 8)}"
        if np.isfinite(self.threshold):
            side = "below" if self.low else "at or above"
            selected = f"that scores {side} the cut-off of {number(self.threshold, 8)}"
        meanings = {
            "selection": f"A selection rate is the share of a category {selected}.",
            "scoring": (
                f"A scoring rate is the share of a category that scores strictly {self.side} "
                f"everyone's median, which is about {number(self.median, 8)}."
            ),
        }
        unknown = (
            "The audit was not told which end is favourable, so these rates are for high scores."
        )
        return " ".join(
            [*(meanings[kind] for kind in self.kinds), *[unknown] * (not self.favourable_known)]
        )
