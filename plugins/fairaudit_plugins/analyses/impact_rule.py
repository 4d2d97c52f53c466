"""What counts as the favourable outcome, and when a ratio of it fails."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from fairaudit.contract import Array, Audited, Stage
from fairaudit.contract.analysis import StageName, Status, is_decision, worst_status
from fairaudit.contract.privacy import FEWEST_PEOPLE, blurred_quantile
from fairaudit.contract.wording import number
from fairaudit.stats import ALPHA, weighted_median
from fairaudit.stats.counts import Ratios
from fairaudit_plugins.analyses.comparisons import Comparison, Measured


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
        """The status is about the first. A decision has no median worth the name."""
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


@dataclass(frozen=True, eq=False)
class Judged:
    """One comparison's results. `excluded` categories have a rate and no ratio."""

    who: Comparison
    least: float
    pairs: int
    excluded: Array
    measured: dict[tuple[str, StageName], Measured] = field(default_factory=dict)
    errors: dict[tuple[str, StageName], Array] = field(default_factory=dict)

    @property
    def tiny(self) -> Array:
        return np.asarray(self.who.rows < FEWEST_PEOPLE)

    def significant(self, ratios: Ratios) -> Array:
        return np.asarray(
            (ratios.p_value < ALPHA / max(self.pairs, 1)) & (ratios.value < 1) & ~self.excluded
        )

    def statuses(self, ratios: Ratios) -> list[Status | None]:
        """A category fails as in the four-fifths guide: under the limit, and significantly lower.

        Windows that were searched for the lowest, and estimated categories, fail by their interval.
        """
        fails = ratios.upper < self.least
        if self.who.kind == "categories":
            fails = self.significant(ratios) & (ratios.value < self.least - 1e-12)
        found = np.select([fails, ratios.lower >= self.least], ["fail", "pass"], "inconclusive")
        return list(np.where(self.excluded, np.array(None), found))

    def required(self, ratios: Ratios) -> Array:
        """The windows that a pass must vouch for: the large, and any small one that looks low."""
        low = (ratios.value < self.least) & ~self.tiny
        if self.who.kind == "sliding":
            low &= self.significant(ratios)
        large = ~self.who.minor | (np.sum(~self.who.minor) < 2)
        return np.asarray((large | low) & ~self.excluded)

    def status(self, ratios: Ratios) -> Status | None:
        statuses = self.statuses(ratios)
        required = [statuses[at] for at in np.flatnonzero(self.required(ratios))]
        return (
            "fail" if "fail" in statuses else worst_status(required) if len(required) > 1 else None
        )

    def listed(self, kind: str) -> Array:
        """Every category; or the sliding windows that tile, the comparator and the worst."""
        if self.who.tiling is None:
            return np.arange(len(self.who.parts))
        ratios = self.measured[kind, "before"].ratios
        return np.unique([*self.who.tiling, ratios.comparator, *self.at_fault(ratios)])

    def at_fault(self, ratios: Ratios) -> list[int]:
        """The windows that give the status, lowest first. Of sliding ones, only the clearest."""
        status, required = self.status(ratios), self.required(ratios)
        own = [
            at
            for at, one in enumerate(self.statuses(ratios))
            if one == status and at != ratios.comparator and (required[at] or one == "fail")
        ]
        if self.who.kind == "sliding":
            return sorted(
                own, key=(ratios.upper if status == "fail" else ratios.value).__getitem__
            )[:1]
        return sorted(own, key=np.nan_to_num(ratios.value, nan=np.inf).__getitem__)
