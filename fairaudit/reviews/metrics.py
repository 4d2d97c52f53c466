"""A history's metrics.csv: every period's numbers, its status, and its changes."""

from collections.abc import Iterator

import pandas as pd

from fairaudit.results.frames import METRIC_COLUMNS, metrics_frame
from fairaudit.reviews.alarms import changes
from fairaudit.reviews.timeline import Timeline


def _test_rows(timeline: Timeline, index: int) -> Iterator[dict[str, object]]:
    status = timeline.periods[index].summary.status
    yield {"analysis": "audit", "metric": "status", "status": status}
    for change in changes(timeline, index):
        yield {
            "analysis": "change",
            "metric": change.kind,
            "where": change.since,
            "value": change.value,
            "status": "fail" if change.alarm else "pass",
        }


def _model_metrics(timeline: Timeline) -> pd.DataFrame:
    """Return, period by period, the audit's metrics and then the status and tests of change."""
    audited = pd.concat({i: metrics_frame(p.summary) for i, p in enumerate(timeline.periods)})
    rows = [(i, row) for i in range(len(timeline.periods)) for row in _test_rows(timeline, i)]
    tests = pd.DataFrame([row for _, row in rows], [i for i, _ in rows], METRIC_COLUMNS)
    tests = tests.assign(stage="before").astype(audited.dtypes)
    table = pd.concat([audited.droplevel(1), tests]).sort_index(kind="stable")
    periods = [timeline.periods[index].period for index in table.index]
    return table.assign(model=timeline.model, period=periods)


def history_metrics(timelines: list[Timeline]) -> pd.DataFrame:
    """Return the metrics of every period of every model as one table."""
    frames = [_model_metrics(timeline) for timeline in timelines if timeline.periods]
    columns = ["model", "period", *METRIC_COLUMNS]
    return pd.concat(frames)[columns] if frames else pd.DataFrame(columns=columns, dtype="str")
