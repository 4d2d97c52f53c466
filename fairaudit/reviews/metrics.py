"""A history's metrics.csv: every period's numbers, its status, and its changes."""

from collections.abc import Iterator

import pandas as pd

from fairaudit.results.frames import METRIC_COLUMNS, metrics_frame
from fairaudit.reviews.alarms import changes
from fairaudit.reviews.timeline import Timeline


def _frames(timeline: Timeline) -> Iterator[pd.DataFrame]:
    for index, recorded in enumerate(timeline.periods):
        rows: list[dict[str, object]] = [
            {"analysis": "audit", "metric": "status", "status": recorded.summary.status}
        ]
        rows += [
            {
                "analysis": "change",
                "metric": change.kind,
                "where": change.since,
                "value": change.value,
                "status": "fail" if change.alarm else "pass",
            }
            for change in changes(timeline, index)
        ]
        audited = metrics_frame(recorded.summary)
        tests = (
            pd.DataFrame(rows, columns=METRIC_COLUMNS).assign(stage="before").astype(audited.dtypes)
        )
        yield pd.concat([audited, tests]).assign(model=timeline.model, period=recorded.period)


def history_metrics(timelines: list[Timeline]) -> pd.DataFrame:
    """Return the metrics of every period of every model as one table."""
    frames = [frame for timeline in timelines for frame in _frames(timeline)]
    columns = ["model", "period", *METRIC_COLUMNS]
    return pd.concat(frames)[columns] if frames else pd.DataFrame(columns=columns, dtype="str")
