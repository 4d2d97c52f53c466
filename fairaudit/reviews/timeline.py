"""A model's history as its pages show it: the periods in order, each as it stands today."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from fairaudit.errors import InputError
from fairaudit.evidence.summary import Summary
from fairaudit.frozen import plain
from fairaudit.results.frames import comparisons_frame
from fairaudit.results.store import read_record
from fairaudit.reviews.cache import Cache, digest, records_digest
from fairaudit.reviews.calendar import per_year
from fairaudit.reviews.drift import Drift, DriftStatistic, drift
from fairaudit.reviews.history import History
from fairaudit.reviews.seal import Seal, model_differences
from fairaudit.reviews.standing import Review, Standing


@dataclass(frozen=True)
class Recorded:
    """One period's newest record, with its standing today.

    `was` is the summary of the record that this one replaced.
    """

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
    def _files_digest(self) -> str | None:
        return records_digest(self.folder)

    @cached_property
    def _bias_rows(self) -> pd.DataFrame:
        rows = comparisons_frame(read_record(self.folder))
        return rows.query("analysis == 'bias' and metric == 'bias' and stage == 'before'")

    def bias_in(self, along: str, where: str, cache: Cache) -> list[list[float | None]]:
        """Return the published value and band of one of the verdict's windows, if it has them."""

        def read() -> object:
            rows = self._bias_rows
            window = rows[(rows["along"] == along) & (rows["where"] == where)]
            return plain(window[["value", "lower", "upper"]].to_numpy())

        return list(cache.get_or_compute(digest(self._files_digest, along, where), read))


@dataclass(frozen=True)
class Timeline:
    """One model's periods, in order.

    `notices` say why a period was not reviewed, and `damage` why none can be shown.
    """

    model: str
    periods: list[Recorded] = field(default_factory=list)
    notices: dict[str, str] = field(default_factory=dict)
    damage: str | None = None
    missing: list[str] = field(default_factory=list)
    retired: bool = False
    _drifts: dict[int, Drift | None] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def of(cls, history: History, seal: Seal | None = None) -> Timeline:
        """Read and check a history. A damaged one gives a timeline without periods."""
        model = history.folder.name
        facts = seal or Seal()
        notices = facts.notices.get(model, {})
        try:
            problems = model_differences(seal, history)
        except InputError as error:
            problems = [str(error)]
        if problems:
            damage = " ".join(problems).replace(str(history.folder), model)
            return cls(model, notices=notices, damage=damage)
        redrawn, by_name = history.redrawn(), {entry.name: entry for entry in history.audits()}
        periods = [
            Recorded(
                *(period, entry.name, entry.summary, entry.review),
                standing=redrawn.get(entry.name, entry.review),
                config=entry.manifest.config,
                was=by_name[entry.review.replaces].summary
                if entry.review.replaces in by_name
                else None,
                folder=entry.folder,
                reviewed_on=entry.manifest.created[:10],
            )
            for period, entry in history.current().items()
        ]
        return cls(
            model, periods, notices, None, facts.missing.get(model, []), model in facts.retired
        )

    def judged(self) -> list[Recorded]:
        """Return the periods whose status stands. While labels are awaited, only `fail` does."""
        return [
            recorded
            for recorded in self.periods
            if recorded.summary.status == "fail"
            or not (recorded.summary.awaiting or recorded.summary.status == "not-assessed")
        ]

    def name_now(self, column: str) -> str:
        """Return the column's name after every renaming."""
        for recorded in self.periods:
            column = recorded.review.renamed.get(column, column)
        return column

    @cached_property
    def _readings(self) -> list[tuple[str, list[DriftStatistic]]]:
        """Each period's statistics for drift, under today's names of their columns."""
        return [
            (
                recorded.period,
                [
                    reading.model_copy(update={"column": self.name_now(reading.column)})
                    for reading in recorded.review.readings
                ],
            )
            for recorded in self.periods
        ]

    def drift(self, index: int) -> Drift | None:
        """Test for drift since the baseline, unless the people changed, which can move the bias."""
        now = self.periods[index]
        if not (comparisons := now.standing.comparisons) or comparisons[-1].population.changed:
            return None
        first = [recorded.period for recorded in self.periods].index(comparisons[-1].period)
        if index not in self._drifts:
            self._drifts[index] = drift(self._readings[first : index + 1], per_year(now.period))
        return self._drifts[index]
