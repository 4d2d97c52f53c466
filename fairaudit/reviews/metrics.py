"""A history's metrics.csv."""

import pandas as pd

from fairaudit.evidence.summary import Summary
from fairaudit.results.frames import METRIC_COLUMNS, metrics_frame


def history_metrics(periods: list[tuple[str, str, Summary]]) -> pd.DataFrame:
    """From each (model, period, summary)."""
    frames = [
        metrics_frame(one).assign(model=model, period=period) for model, period, one in periods
    ]
    columns = ["model", "period", *METRIC_COLUMNS]
    return pd.concat(frames)[columns] if frames else pd.DataFrame(columns=columns, dtype="str")
