"""A result as flat tables: the table of comparisons, and two views of its rows."""

from collections.abc import Iterable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from fairaudit.evidence.doubts import OF_SAMPLES, ROWS_SAMPLED
from fairaudit.evidence.summary import ColumnVerdict, Interval, Limits, Scope, Summary, Where, place
from fairaudit.fitting.result import UNCORRECTED
from fairaudit.results.record import Record

COMPARISON_COLUMNS = [
    *("analysis", "metric", "stage", "along", "where", "rows"),
    *("value", "lower", "upper", "least", "most", "status", "doubt"),
]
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
NUMBERS = ["value", "lower", "upper", "least", "most"]
ENDS = ("x_from", "x_to", "y_from", "y_to")
WINDOW_COLUMNS = [
    *("along", "kind", "where", "width", *ENDS, "category", "stage"),
    *("rows", "labels", "bias", "lower", "upper", "verdict", "gap", "score", "fair", "change"),
    "vouched",
]

Row = dict[str, str | float | None]


def _place(summary: Summary, where: Where) -> str:
    return " × ".join(place(column, at, summary.open_ends) for column, at in where.items())


def _row(analysis: str, metric: str, numbers: Interval | Limits | float, **labels: str) -> Row:
    values = dict(numbers) if isinstance(numbers, Interval | Limits) else {"value": numbers}
    return {"analysis": analysis, "metric": metric, "stage": "before", **labels, **values}


def _clearest_bias(summary: Summary, stage: str, limits: Limits) -> float | None:
    """The size of the bias in the window whose band lies farthest from zero, as published.

    The largest estimate of all would be that of some small, noisy window. A contrast can show more
    than any one window does, so the size is kept within the `limits` of the largest bias.
    """
    windows = [
        window
        for judged_stage, _, judged in _judged(summary)
        if judged_stage == stage and (window := judged.clearest) and window.bias is not None
    ]
    if not windows:
        return None
    size = max(abs(max(windows, key=lambda window: window.least_size).bias or 0), limits.lower or 0)
    return size if limits.upper is None else min(size, limits.upper)


def _whole_rows(summary: Summary) -> Iterator[Row]:
    """The verdict's rows that are about everyone."""
    tolerance = summary.tolerance.value
    yield _row("bias", "tolerance", tolerance)
    for stage, whole in (("before", summary), ("after", summary.correction.after)):
        if whole is not None:
            barring = summary.scope.doubts if summary.scope and whole.verdict != "fail" else ()
            row = _row(
                "bias", "largest_bias", whole.largest_bias, stage=stage, status=whole.verdict
            )
            value = _clearest_bias(summary, stage, whole.largest_bias)
            yield row | {"value": value, "most": tolerance, "doubt": next(iter(barring), "")}
            if whole.offset:
                yield _row("bias", "offset", whole.offset, stage=stage)


def _judged(summary: Summary) -> Iterator[tuple[str, str, ColumnVerdict]]:
    """By stage, and by column or pair."""
    yield from (("before", name, along) for name, along in summary.families())
    yield from (("after", name, along.after) for name, along in summary.families() if along.after)


def _deciding_rows(summary: Summary) -> Iterator[Row]:
    """The window that decides each column's verdict, with that verdict."""
    for stage, name, judged in _judged(summary):
        if at := judged.deciding:
            band, where = (
                Interval(value=at.bias, lower=at.lower, upper=at.upper),
                _place(summary, at.where),
            )
            yield _row(
                "bias", "bias", band, along=name, where=where, stage=stage, status=judged.verdict
            )


def _contrast_rows(summary: Summary) -> Iterator[Row]:
    """Bounds on the largest bias: from above at each width, and from below by contrasts."""
    sure = [
        (
            "contrast",
            stage,
            name,
            f"{_place(summary, c.low)}, against {_place(summary, c.high)}",
            c.least_bias,
        )
        for stage, name, judged in _judged(summary)
        if (c := judged.contrast)
    ]
    if aimed := summary.aimed:
        sure.append(("aimed", "before", aimed.along, aimed.words, aimed.least_bias))
    scope = summary.scope or Scope()
    barring = next((doubt.code for doubt in scope.reasons if "fail" in doubt.bars), "")
    for one in scope.ruled_out:
        yield _row(
            "bias", "ruled_out", Limits(upper=one.most), where=f"{one.share:.0%} of the people"
        )
    for metric, stage, along, where, least in sure:
        status = "fail" if least > summary.tolerance.value and not barring else "inconclusive"
        row = _row("bias", metric, least, stage=stage, along=along, where=where, status=status)
        yield row | {"lower": least, "most": summary.tolerance.value, "doubt": barring}


def _affected_rows(summary: Summary) -> Iterator[Row]:
    """What is said of those who are affected, besides the bias of single windows."""
    amounts = [("", "", summary.tolerance.value)]
    for one in summary.affected:
        along, at, share = " × ".join(one.where), one.clearest, float(f"{one.share:.2g}")
        yield _row("bias", "share_affected", share, along=along, where=_place(summary, one.where))
        if at.gap is not None:
            yield _row("bias", "gap", at.gap, along=along, where=_place(summary, at.where))
        amounts.append((along, _place(summary, at.where), at.bias or 0))
    for name, judged in summary.families():
        if ends := judged.contrast:
            for where, bias in ((ends.low, ends.low_bias), (ends.high, ends.high_bias)):
                yield _row("bias", "end_bias", bias or 0, along=name, where=_place(summary, where))
            amounts.append((name, "one end", ends.least_bias))
    for along, at_place, amount in amounts:
        if points := summary.in_points(amount):
            yield _row("bias", "in_points", points, along=along, where=at_place)


def _method_rows(summary: Summary) -> Iterator[Row]:
    for name, error in summary.methods.items():
        stage = "before" if name == UNCORRECTED else "after"
        for metric, numbers in error:
            if numbers is not None and (metric, name) != ("rmse_change", UNCORRECTED):
                on_sample = metric == "w1" and name != UNCORRECTED and "sampled" in summary.rows
                doubt = ROWS_SAMPLED if on_sample else ""
                yield _row("correction", metric, numbers, where=name, stage=stage, doubt=doubt)


def _column(name: str, rows: list[Row]) -> Any:
    cells = [row.get(name) for row in rows]
    if name in NUMBERS:
        return np.array(cells, dtype=float)
    if name == "rows":
        return pd.array(cells, "Int64")
    return pd.array([cell if isinstance(cell, str) else "" for cell in cells], "str")


def _table(summary: Summary, verdict: Iterable[Row]) -> pd.DataFrame:
    """Around the given rows of the verdict, all that the summary holds."""
    rows = sorted([*_whole_rows(summary), *verdict], key=lambda row: row["stage"] == "after")
    rows += _method_rows(summary)
    for doubt in summary.scope.reasons if summary.scope else ():
        if doubt.code in OF_SAMPLES:
            rows = [row | {"doubt": row.get("doubt") or doubt.code} for row in rows]
    for name, analysis in summary.analyses.items():
        rows += [{"analysis": name, **dict(row)} for row in analysis.metrics]
    return pd.DataFrame({name: _column(name, rows) for name in COMPARISON_COLUMNS})


def comparisons_frame(record: Record) -> pd.DataFrame:
    summary, windows = record.summary, _windows(record)
    windows = windows[windows["verdict"] != "not-assessed"].drop_duplicates(
        ["stage", "along", "where"]
    )
    windows = windows.rename(columns={"bias": "value", "verdict": "status"}).assign(
        analysis="bias", metric="bias", least=-summary.tolerance.value, most=summary.tolerance.value
    )
    others = [*_contrast_rows(summary), *_affected_rows(summary)]
    return _table(summary, [*windows.to_dict("records"), *others])


def metrics_frame(summary: Summary) -> pd.DataFrame:
    """Of the verdict's windows, it has only the one that decides each column."""
    return _table(summary, _deciding_rows(summary))[METRIC_COLUMNS]


def family_windows(dataset: xr.Dataset, summary: Summary) -> pd.DataFrame:
    """A row per stage and distinct window of one group `bias/N`, or of the group `windows`."""
    arrays = dataset.drop_vars("column", errors="ignore")
    sizes = dict(arrays.sizes)
    cells = {str(n): array.set_dims(sizes).values.ravel() for n, array in arrays.variables.items()}
    filled = np.flatnonzero(~np.isnan(cells["rows"]))
    cells = {name: values[filled] for name, values in cells.items()}
    cells["verdict"], absent = cells["status"], np.full(len(cells["rows"]), np.nan)
    ends = np.column_stack([cells.get(name, absent) for name in ENDS])
    if "column" in dataset.coords:
        columns, words = (
            dataset["column"].values,
            cache(partial(place, open_ends=summary.open_ends)),
        )
        if "category" in cells:
            where = cells["category"]
        else:
            where = np.array(
                [" × ".join(map(words, columns, [(a, b), (c, d)])) for a, b, c, d in ends.tolist()]
            )
        texts = {"along": " × ".join(columns), "kind": dataset.attrs["kind"]}
        cells |= {"where": where} | {n: np.full(len(where), text) for n, text in texts.items()}
    first: dict[tuple[object, ...], int] = {}
    for row in range(len(filled)):
        key = *(cells[name][row] for name in ("along", "stage", "where")), ends[row].tobytes()
        first.setdefault(key, row)
    rows = list(first.values())
    kept = {name: cells.get(name, absent)[rows] for name in (*WINDOW_COLUMNS, "doubt")}
    kept |= {name: kept[name].astype(int) for name in ("rows", "labels")}
    return pd.DataFrame(kept | {"vouched": kept["vouched"] != 0}, filled[rows])


def _windows(record: Record) -> pd.DataFrame:
    summary, datasets = record.summary, [*record.numbered("bias"), *record.further_windows()]
    parts = [family_windows(one, summary) for one in datasets]
    frame = pd.concat(parts or [pd.DataFrame(columns=[*WINDOW_COLUMNS, "doubt"])])
    frame = frame[
        (frame["rows"] > 0) & ((frame["stage"] == "before") | bool(summary.correction.after))
    ]
    return frame.reset_index(drop=True)


def windows_frame(record: Record) -> pd.DataFrame:
    return _windows(record)[WINDOW_COLUMNS]
