"""What a record of format 1 lacks, made from what it has."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fairaudit.correction.description import Description
from fairaudit.correction.schema import Schema

if TYPE_CHECKING:
    from fairaudit.results.record import Record


def description(record: Record) -> Description:
    """Its correction knew no groups, and kept the columns' ranges in its scaling."""
    settings, summary, coding = record.settings, record.summary, record.context.coding
    estimator, refiner, *_ = record.provenance.components
    columns = Schema(
        score=settings.score,
        id=settings.id,
        attributes=tuple(sorted(settings.attributes)),
        features=coding,
        groups={},
        instruments=tuple(sorted(settings.instruments)),
        ranges={},
    )
    names = [columns.score, *columns.attributes, *columns.feature_columns]
    ranges = dict(zip(names, record.state["core.scaling"][:, 2:].tolist(), strict=True))
    return Description(
        method_version=1,
        kind="two-step",
        components=(estimator, refiner),
        columns=columns.changed(ranges={n: ranges[n] for n in ranges if n in columns.numeric}),
        seed=settings.seed,
        half_width=summary.correction.half_width,
        coverage=summary.correction.coverage,
        recommended=summary.correction.recommended,
    )
