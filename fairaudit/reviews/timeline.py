"""A model's history as its pages show it: the periods in order, each as it stands today."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from fairaudit.errors import InputError
from fairaudit.evidence.summary import Summary
from fairaudit.results.frames import comparisons_frame
from fairaudit.results.store import read_record
from fairaudit.reviews.calendar import per_year
from fairaudit.reviews.drift import Drift, drift
from fairaudit.reviews.history import History
from fairaudit.reviews.seal import Seal, model_differences
from fairaudit.reviews.standing import Review, Standing


@dataclass(frozen=True)
class Recorded:
    """`was` is the summary of the record that this one replaced."""

    period: str
    record: str
    summary: Summary
    review: Review
    standing: Standing
    config: dict[str, Any]
    was: Summary | None
    folder: Path
    reviewed_on: str

    @cached_property
    def bias_rows(self) -> pd.DataFrame:
        """The verdict's windows in the period's table of comparisons, before any correction."""
        rows = comparisons_frame(read_record(self.folder))
        return rows.query("analysis == 'bias' and metric == 'bias' and stage == 'before'")


@dataclass(frozen=True)
class Timeline:
    """`notices` say why a period was not reviewed, and `damage` why none can be shown."""

    model: str
    periods: list[Recorded] = field(default_factory=list)
    notices: dict[str, str] = field(default_factory=dict)
    damage: str | None = None
    missing: list[str] = field(default_factory=list)
    retired: bool = False

    @classmethod
    def of(cls, history: History, seal: Seal | None = None) -> Timeline:
        model = history.folder.name
        own = seal or Seal()
        notices = own.notices.get(model, {})
        try:
            problems = model_differences(seal, history)
        except InputError as error:
            problems = [str(error)]
        if problems:
            damage = " ".join(problems).replace(str(history.folder), model)
            return cls(model, notices=notices, damage=damage)
        redrawn, every = history.redrawn(), {entry.name: entry for entry in history.audits()}
        periods = [
            Recorded(
                *(period, entry.name, entry.summary, entry.review),
                standing=redrawn.get(entry.name, entry.review),
                config=entry.manifest.config,
                was=every[entry.review.replaces].summary
                if entry.review.replaces in every
                else None,
                folder=entry.folder,
                reviewed_on=entry.manifest.created[:10],
            )
            for period, entry in history.current().items()
        ]
        return cls(model, periods, notices, None, own.missing.get(model, []), model in own.retired)

    def judged(self) -> list[Recorded]:
        """The periods whose status stands. While labels are awaited, only a `fail` does."""
        return [
            one
            for one in self.periods
            if one.summary.status == "fail"
            or not (one.summary.awaiting or one.summary.status == "not-assessed")
        ]

    def name_now(self, column: str) -> str:
        for one in self.periods:
            column = one.review.renamed.get(column, column)
        return column

    def drift(self, at: int) -> Drift | None:
        """Since the baseline, unless the people changed, which could move the bias by itself."""
        now = self.periods[at]
        if not (comparisons := now.standing.comparisons) or comparisons[-1].population.changed:
            return None
        first = [one.period for one in self.periods].index(comparisons[-1].period)
        series = [
            (
                one.period,
                [
                    r.model_copy(update={"column": self.name_now(r.column)})
                    for r in one.review.readings
                ],
            )
            for one in self.periods[first : at + 1]
        ]
        return drift(series, per_year(now.period))
