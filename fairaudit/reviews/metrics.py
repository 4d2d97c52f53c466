"""A history's metrics.csv: every period's numbers, its status, and its changes."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from fairaudit.evidence.summary import Summary
from fairaudit.results.frames import METRIC_COLUMNS, metrics_frame
from fairaudit.results.store import SUMMARY
from fairaudit.reviews.alarms import changes
from fairaudit.reviews.cache import Cache, digest, path_digest
from fairaudit.reviews.timeline import Timeline

COLUMNS = ["model", "period", *METRIC_COLUMNS]
Row = dict[str, object]


def _audit_rows(summary: Summary) -> list[Row]:
    frame = metrics_frame(summary).astype(object)
    return list(frame.where(frame.notna(), None).to_dict("records"))


def _period_rows(timeline: Timeline, index: int, cache: Cache) -> Iterator[Row]:
    """Yield the audit's metrics, its status, and each test of change."""
    summary, folder = timeline.periods[index].summary, timeline.periods[index].folder
    key = digest("metrics", path_digest(folder / SUMMARY))
    yield from cache.get_or_compute(key, partial(_audit_rows, summary))
    yield {"analysis": "audit", "metric": "status", "stage": "before", "status": summary.status}
    for change in changes(timeline, index):
        yield {
            "analysis": "change",
            "metric": change.kind,
            "stage": "before",
            "where": change.since,
            "value": change.value,
            "status": "fail" if change.alarm else "pass",
        }


def history_metrics(timelines: list[Timeline], cache: Cache) -> pd.DataFrame:
    """Return the metrics of every period of every model as one table."""
    rows = [
        row | {"model": timeline.model, "period": recorded.period}
        for timeline in timelines
        for index, recorded in enumerate(timeline.periods)
        for row in _period_rows(timeline, index, cache)
    ]
    if not rows:
        return pd.DataFrame(columns=COLUMNS, dtype="str")
    any_summary = next(recorded.summary for timeline in timelines for recorded in timeline.periods)
    return pd.DataFrame(rows, columns=COLUMNS).astype(metrics_frame(any_summary).dtypes)
