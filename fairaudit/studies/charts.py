"""A study's charts, in which each method has one colour throughout."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from fairaudit.contract.blocks import Chart, Series, Table
from fairaudit.contract.wording import number
from fairaudit.fitting.result import UNCORRECTED
from fairaudit.reports.drawing import BLUE, GREY, INK, ORANGE, PALETTE
from fairaudit.studies.cube import Published
from fairaudit.studies.tables import SPLITS, errors_table, has_periods, share_text

SMALLEST = 1e-12  # stands for zero on a logarithmic axis
PAPER = "printed in the paper"
SAME_IN_EVERY_STUDY = {"default": BLUE, UNCORRECTED: GREY, "paper's network": ORANGE}

Colours = Mapping[str, int]  # each method's position in the palette


def colours_of(methods: Sequence[str]) -> Colours:
    """Give each method a colour. Ink is kept for what the paper prints."""
    fixed = {name: colour for name, colour in SAME_IN_EVERY_STUDY.items() if name in methods}
    free = [colour for colour in range(len(PALETTE)) if colour not in (INK, *fixed.values())]
    return fixed | dict(zip([name for name in methods if name not in fixed], cycle(free)))


def overview(rows: pd.DataFrame, colours: Colours) -> list[Chart]:
    """Chart each method's test error by scenario, if there are several scenarios.

    It is the only plot of a scenario that is run at one share of labels.
    """
    if rows["scenario"].nunique() < 2:
        return []
    ordered = rows.sort_values(["label_share", "period"])
    last = ordered.groupby(["scenario", "method"])["test_mse"].last()
    errors = last.unstack().reindex(rows["scenario"].unique(), columns=rows["method"].unique())
    cells = [[name, *map(number, values)] for name, *values in errors.itertuples()]
    when = " and in the last period" if has_periods(rows) else ""
    caption = f"Each method's test error in each scenario, at its most labels{when}."
    table = Table(["Scenario", *errors.columns], cells)
    series = [
        Series(
            method, list(errors.index), list(column.clip(lower=SMALLEST)), colour=colours[method]
        )
        for method, column in errors.items()
    ]
    return [Chart("overview", caption, "Scenario", "test MSE", series, table=table, log_y=True)]


def _banded(name: str, places: ArrayLike, errors: ArrayLike) -> Series:
    """Make a series from pairs of a mean and its deviation. Like an error, no band is negative."""
    mean, deviation = np.array(errors, dtype=float).T
    lower, upper = np.maximum(mean - deviation, 0), mean + deviation
    x = np.array(places, dtype=float).tolist()
    return Series(name, x, np.maximum(mean, SMALLEST).tolist(), lower.tolist(), upper.tolist())


def _errors(
    rows: pd.DataFrame, published: list[Published], split: str, colours: Colours
) -> list[Series]:
    """Return the errors over the periods if there are several, and else over the labelled share."""
    series = []
    for method, runs in rows.groupby("method", sort=False):
        if has_periods(rows):
            runs = runs[runs["label_share"] == runs["label_share"].max()]
        places = runs["period"] if has_periods(rows) else 100 * runs["label_share"]
        line = _banded(method, places, runs[[f"{split}_mse", f"{split}_deviation"]])
        series.append(replace(line, colour=colours[method]))
    printed = {100 * e.label_share: e.error(split) for e in published if getattr(e, split)}
    if printed and not has_periods(rows):
        line = _banded(PAPER, list(printed), np.array(list(printed.values())))
        series.append(replace(line, style="dashed", colour=INK))
    return series


def _has_band(line: Series) -> bool:
    return bool(np.isfinite(np.array(line.upper)).any())


def _bands_text(series: list[Series]) -> str:
    """Say whose bands are drawn, and who has none."""
    methods = [line for line in series if line.name != PAPER]
    sentences = []
    if banded := [line.name for line in methods if _has_band(line)]:
        sentences.append(f"A band is one standard deviation over seeds, for {', '.join(banded)}.")
    if single := [line.name for line in methods if not _has_band(line)]:
        sentences.append(f"There is one seed, and so no band, for {', '.join(single)}.")
    if any(line.name == PAPER and _has_band(line) for line in series):
        sentences.append("The paper's band is the deviation that it prints.")
    return " ".join(sentences)


def error_charts(
    name: str, rows: pd.DataFrame, published: list[Published], colours: Colours
) -> list[Chart]:
    """Chart the methods side by side, if any ran at several shares of labels or in several periods.

    A band often reaches zero, so bands are drawn on a linear axis, as in the paper's Figure 19.
    The logarithmic charts have the means alone, and tell small errors apart.
    """
    if len(rows) == rows["method"].nunique():
        return []
    along, where = "labelled rows, %", rows["scenario"].iloc[0]
    if has_periods(rows):
        along, where = "period", f"{where}, at its most labels"
    table, linear, logarithmic = errors_table(rows, published), [], []
    for split in SPLITS:
        caption = f"{split.capitalize()} error of each method on {where}"
        series = _errors(rows, published, split, colours)
        chart = Chart(f"{name}-{split}", caption, along, f"{split} MSE", series, table=table)
        if any(map(_has_band, series)):
            banded = f"{caption}. {_bands_text(series)}"
            linear.append(replace(chart, name=f"{chart.name}-band", caption=banded))
        lines = [replace(line, lower=(), upper=()) for line in series]
        plain = f"{caption}, on a logarithmic axis."
        logarithmic.append(replace(chart, caption=plain, series=lines, log_y=True))
    return linear + logarithmic


def _losses(run: xr.Dataset, colour: int) -> list[Series]:
    """Return the loss curves, with each period's going on where the one before stopped."""
    start, series = 0.0, []
    for step, loss in zip(run["step"].values, run["loss"].values, strict=True):
        if np.isfinite(step).all():
            positive_loss = np.maximum(loss, SMALLEST)
            series.append(Series("", list(start + step), list(positive_loss), colour=colour))
            start += max(step[-1], 1)
    return series


def _against_truth(period: xr.Dataset, colour: int) -> list[Series]:
    truth, estimate = period["truth"].values.tolist(), period["estimate"].values.tolist()
    ends = [min(truth), max(truth)]
    return [
        Series("", truth, estimate, style="points", colour=colour),
        Series("", ends, ends, style="dashed", colour=INK),
    ]


def run_charts(
    name: str, scenario: xr.Dataset, rows: pd.DataFrame, colours: Colours
) -> tuple[list[Chart], list[Chart]]:
    """Return the first seed's loss curves and scatters, at each method's fewest and most labels."""
    losses, scatters = [], []
    for index, (method, runs) in enumerate(rows.groupby("method", sort=False)):
        shares = sorted({runs["label_share"].min(), runs["label_share"].max()})
        for end, share in enumerate(shares):
            run = scenario.sel({"method": method, "label_share": share})
            if np.isnan(run["loss"]).all():
                continue
            periods = runs[runs["label_share"] == share]
            title, table = f"{method}, {share_text(share)} labels", errors_table(periods, [])
            ending = ", trained on through every period." if len(periods) > 1 else "."
            if len(periods) > 1 or np.nanmax(run["step"]) > 0:
                caption, series = f"{title}: the loss{ending}", _losses(run, colours[method])
                chart = Chart(f"{name}-loss-{index}-{end}", caption, "step", "loss J", series)
                losses.append(replace(chart, table=table, log_y=True))
            series = _against_truth(run.sel(period=periods["period"].max()), colours[method])
            when = " in the last period" if len(periods) > 1 else ""
            caption = f"{title}: estimate against truth{when}, for some rows of the first seed."
            labels = ("true fair score", "estimate")
            scatters.append(
                Chart(f"{name}-rows-{index}-{end}", caption, *labels, series, table=table)
            )
    return losses, scatters
