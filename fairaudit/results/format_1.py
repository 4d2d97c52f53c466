"""What a record of format 1 lacks, made from what it has."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fairaudit.correction.description import Description
from fairaudit.correction.schema import Schema
from fairaudit.evidence.summary import Affected, Limits, Summary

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


def summary(stored: Summary) -> Summary:
    """With the largest bias and those affected, as far as its extreme windows tell."""
    tolerance, every = stored.tolerance.value, [along for _, along in stored.families()]
    if stored.format_version > 1 or stored.offset is None:
        return stored
    sides = [
        (sign * limit, side, window)
        for along in every
        for window, side, sign in ((along.highest, "high", 1), (along.lowest, "low", -1))
        if window and (limit := window.lower if sign > 0 else window.upper) is not None
    ]
    sides.sort(key=lambda one: -one[0])
    reaches = [along.reach or 0 for along in every]
    bounded = not any(along.unjudged_windows or along.reach is None for along in every)
    return stored.model_copy(
        update={
            "basis": "labels",
            "largest_bias": Limits(
                lower=max([0, *(one[0] for one in sides)]), upper=max(reaches) if bounded else None
            ),
            "affected": tuple(
                Affected(where=window.where, share=window.share, direction=side, clearest=window)
                for least, side, window in sides
                if least > tolerance
            ),
        }
    )
