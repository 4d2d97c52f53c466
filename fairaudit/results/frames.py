"""A result as flat tables: its headline numbers, and its windows."""

from collections.abc import Iterator
from dataclasses import asdict

import numpy as np
import pandas as pd
import xarray as xr

from fairaudit.contract.kinds import kind_named
from fairaudit.evidence.summary import Interval, Limits, Summary, Where, place
from fairaudit.fitting.outcome import UNCORRECTED
from fairaudit.results.record import Record

METRIC_COLUMNS = [
    "analysis",
    "metric",
    "along",
    "where",
    "stage",
    "value",
    "lower",
    "upper",
    "status",
]
NUMBERS = ["value", "lower", "upper"]
WINDOW_COLUMNS = [
    *("along", "kind", "where", "width", "x_from", "x_to", "y_from", "y_to", "category", "stage"),
    *("rows", "labels", "bias", "lower", "upper", "verdict", "gap", "score", "fair", "change"),
    "vouched",
]

Row = dict[str, str | float | None]


def _place(summary: Summary, where: Where) -> str:
    return " × ".join(place(column, at, summary.open_ends) for column, at in where.items())


def _row(analysis: str, metric: str, numbers: Interval | Limits | float, **labels: str) -> Row:
    values = dict(numbers) if isinstance(numbers, Interval | Limits) else {"value": numbers}
    return {"analysis": analysis, "metric": metric, "stage": "before", **labels, **values}


def _bias_rows(summary: Summary) -> Iterator[Row]:
    yield _row("bias", "tolerance", summary.tolerance.value)
    for stage, whole in (("before", summary), ("after", summary.correction.after)):
        if whole is None:
            continue
        yield _row("bias", "largest_bias", whole.largest_bias, stage=stage, status=whole.verdict)
        if whole.offset:
            yield _row("bias", "offset", whole.offset, stage=stage)
        for name, along in summary.families():
            if (judged := along if stage == "before" else along.after) and (at := judged.deciding):
                band = Interval(value=at.bias, lower=at.lower, upper=at.upper)
                where, status = _place(summary, at.where), judged.verdict
                yield _row(
                    "bias", "bias", band, along=name, where=where, stage=stage, status=status
                )


def _method_rows(summary: Summary) -> Iterator[Row]:
    for name, error in summary.methods.items():
        stage = "before" if name == UNCORRECTED else "after"
        for metric, numbers in error:
            if numbers is not None and (metric, name) != ("rmse_change", UNCORRECTED):
                yield _row("correction", metric, numbers, where=name, stage=stage)


def metrics_frame(summary: Summary) -> pd.DataFrame:
    rows = [*_bias_rows(summary), *_method_rows(summary)]
    for name, analysis in summary.analyses.items():
        rows += [{"analysis": name, **asdict(metric)} for metric in analysis.metrics]
    frame = pd.DataFrame(rows, columns=METRIC_COLUMNS)
    texts = dict.fromkeys(frame.columns.drop(NUMBERS), "")
    return frame.fillna(texts).astype(dict.fromkeys(texts, "str") | dict.fromkeys(NUMBERS, float))


def family_windows(dataset: xr.Dataset, summary: Summary) -> pd.DataFrame:
    """A row per stage and distinct window of one group `bias/N`, or of the group `windows`."""
    frame = (
        dataset.drop_vars("column", errors="ignore")
        .to_dataframe()
        .reset_index()
        .dropna(subset="rows")
    )
    if "column" in dataset.coords:
        columns = dataset["column"].values
        ranges = [
            [place(column, (low, high), summary.open_ends) for low, high in frame[own].values]
            for column, own in zip(columns, (["x_from", "x_to"], ["y_from", "y_to"]), strict=False)
            if own[0] in frame
        ]
        where = (
            frame["category"]
            if "category" in frame
            else list(map(" × ".join, zip(*ranges, strict=True)))
        )
        frame = frame.assign(where=where, along=" × ".join(columns), kind=dataset.attrs["kind"])
    tolerance = summary.tolerance.value
    fails = (frame["lower"] > tolerance) | (frame["upper"] < -tolerance)
    passes = (frame["lower"] >= -tolerance) & (frame["upper"] <= tolerance)
    frame["verdict"] = np.select([fails, passes], ["fail", "pass"], "inconclusive")
    frame = frame.reindex(columns=WINDOW_COLUMNS).astype({"rows": int, "labels": int})
    frame["vouched"] = frame["vouched"] != 0
    return frame.drop_duplicates(["along", "stage", "where", "x_from", "x_to", "y_from", "y_to"])


def windows_frame(record: Record) -> pd.DataFrame:
    summary = record.summary
    datasets = [*record.numbered("bias"), *record.further_windows()]
    parts = [family_windows(one, summary) for one in datasets]
    frame = pd.concat(parts or [pd.DataFrame(columns=WINDOW_COLUMNS)])
    if summary.correction.after is None:
        frame = frame[frame["stage"] == "before"]
    unjudged = frame["along"].isin(
        [n for n, one in summary.families() if one.verdict == "not-assessed"]
    )
    from_table = np.array([kind_named(name).from_table for name in frame["kind"]], dtype=bool)
    if summary.basis == "reference" and from_table.any():
        unjudged |= ~from_table
    frame = frame.assign(
        verdict=frame["verdict"].mask(unjudged & (frame["stage"] == "before"), "not-assessed")
    )
    frame = frame[frame["rows"] > 0]
    return frame.reset_index(drop=True)
