"""A history's metrics.csv: every period's numbers, its status, and its changes."""

from collections.abc import Iterator

import pandas as pd

from fairaudit.results.frames import METRIC_COLUMNS, metrics_frame
from fairaudit.reviews.alarms import changes
from fairaudit.reviews.timeline import Timeline


def _frames(timeline: Timeline) -> Iterator[pd.DataFrame]:
    for at, one in enumerate(timeline.periods):
        rows: list[dict[str, object]] = [
            {"analysis": "audit", "metric": "status", "status": one.summary.status}
        ]
        rows += [
            {
                "analysis": "change",
                "metric": c.kind,
                "where": c.since,
                "value": c.value,
                "status": "fail" if c.alarm else "pass",
            }
            for c in changes(timeline, at)
        ]
        own = metrics_frame(one.summary)
        more = pd.DataFrame(rows, columns=METRIC_COLUMNS).assign(stage="before").astype(own.dtypes)
        yield pd.concat([own, more]).assign(model=timeline.model, period=one.period)


def history_metrics(timelines: list[Timeline]) -> pd.DataFrame:
    frames = [f for one in timelines for f in _frames(one)]
    columns = ["model", "period", *METRIC_COLUMNS]
    return pd.concat(frames)[columns] if frames else pd.DataFrame(columns=columns, dtype="str")
