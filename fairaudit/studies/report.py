"""A study's report: every method's error, beside the paper's figures where it prints any."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from fairaudit.contract.blocks import (
    Block,
    Chart,
    Report,
    Section,
    Series,
    Table,
    Text,
    bullets,
    facts,
    filled,
)
from fairaudit.contract.wording import count, counted, number
from fairaudit.fitting.outcome import UNCORRECTED
from fairaudit.reports.audit.filing import components_table
from fairaudit.reports.drawing import BLUE, INK
from fairaudit.reports.wording import options_text
from fairaudit.studies.cube import Published, StudyDescription

MOST_SCATTERS = 12
SMALLEST = 1e-12  # stands for zero on a logarithmic axis
QUICK = "This is the quick size. It shows that the study runs, but its numbers mean little."
PAPER = "printed in the paper"
METHOD = (
    "MSE is the mean squared error against the true fair score, averaged over seeds: on the rows "
    "that were fitted (train), and on a fresh set (test). W1 is the distance of the fitted rows "
    "from the reference. No method sees the truth, and the reference is sorted before any does."
)


DEFAULT = (
    'The method "default" is what an audit fits when no component is named: a local estimate, '
    "refined by a Gaussian process on the labels and the reference."
)


def _share(share: float) -> str:
    return f"{100 * share:g}%"


def means(cube: xr.Dataset) -> pd.DataFrame:
    """A row for each scenario, method, label share and period that was run."""
    cells = cube[["train_mse", "test_mse", "w1"]].to_dataframe().dropna(subset="train_mse")
    grouped = cells.groupby(["scenario", "method", "label_share", "period"], sort=False)
    return grouped.mean().assign(seeds=grouped.size()).reset_index()


def errors_table(rows: pd.DataFrame, published: list[Published]) -> Table:
    by_period = rows["period"].max() > 1
    printed = {entry.label_share: dict(entry) for entry in published}
    cells = []
    for row in rows.itertuples():
        cells.append(
            [row.method, _share(row.label_share), *([str(row.period)] if by_period else [])]
        )
        cells[-1] += [count(row.seeds), number(row.train_mse), number(row.test_mse), number(row.w1)]
        if printed:
            entry = {} if row.method == UNCORRECTED else printed.get(row.label_share, {})
            cells[-1] += [number(entry.get(split)) for split in ("train", "test")]
    columns = [
        "Method",
        "Labels",
        *(["Period"] if by_period else []),
        "Seeds",
        "Train MSE",
        "Test MSE",
        "W1",
    ]
    return Table(columns + (["Paper, train", "Paper, test"] if printed else []), cells)


def _errors(rows: pd.DataFrame, published: list[Published], split: str) -> list[Series]:
    """Over the periods if there are several, and else over the percentage of labelled rows."""
    along = rows["period"] if rows["period"].max() > 1 else 100 * rows["label_share"]
    series = []
    for method, own in rows.groupby("method", sort=False):
        errors = own.groupby(along)[f"{split}_mse"].mean().clip(lower=SMALLEST)
        series.append(Series(method, list(errors.index), list(errors)))
    if points := {100 * e.label_share: dict(e)[split] for e in published if dict(e)[split]}:
        series.append(
            Series(PAPER, list(points), list(points.values()), style="dashed", colour=INK)
        )
    return series


def _losses(run: xr.Dataset) -> list[Series]:
    """Each period's training goes on where the one before stopped."""
    start, series = 0.0, []
    for step, loss in zip(run["step"].values, run["loss"].values, strict=True):
        if np.isfinite(step).all():
            series.append(Series("", list(start + step), list(np.maximum(loss, SMALLEST))))
            start += max(step[-1], 1)
    return series


def _run_figures(
    name: str, scenario: xr.Dataset, rows: pd.DataFrame
) -> tuple[list[Chart], list[Chart]]:
    """Loss curves and scatters of the first seed, at each method's fewest and most labels."""
    losses, scatters = [], []
    for at, (method, own) in enumerate(rows.groupby("method", sort=False)):
        for end, share in enumerate(sorted({own["label_share"].min(), own["label_share"].max()})):
            run = scenario.sel({"method": method, "label_share": share})
            if np.isnan(run["loss"]).all():
                continue
            ours = own[own["label_share"] == share]
            title, table = f"{method}, {_share(share)} labels", errors_table(ours, [])
            caption = f"{title}: the loss" + (
                ", trained on through every period." if len(ours) > 1 else "."
            )
            if len(ours) > 1 or np.nanmax(run["step"]) > 0:
                chart = Chart(f"{name}-loss-{at}-{end}", caption, "step", "loss J", _losses(run))
                losses.append(replace(chart, table=table, log_y=True))
            last = run.sel(period=ours["period"].max())
            truth, estimate = last["truth"].values.tolist(), last["estimate"].values.tolist()
            ends = [min(truth), max(truth)]
            series = [
                Series("", truth, estimate, style="points", colour=BLUE),
                Series("", ends, ends, style="dashed", colour=INK),
            ]
            caption = f"{title}: estimate against truth, for some rows of the first seed."
            labels = ("true fair score", "estimate")
            scatters.append(Chart(f"{name}-rows-{at}-{end}", caption, *labels, series, table=table))
    return losses, scatters


def _scenario(at: int, cube: xr.Dataset, study: StudyDescription, every: pd.DataFrame) -> Section:
    scenario, name = str(cube["scenario"].values[at]), f"scenario-{at}"
    rows = every[every["scenario"] == scenario]
    published = [entry for entry in study.published if entry.scenario == scenario]
    blocks: list[Block] = []
    if len(rows):
        table, figures = errors_table(rows, published), []
        for split in ("train", "test") if len(rows) > rows["method"].nunique() else ():
            caption = f"{split.capitalize()} error of each method on {scenario}."
            along = "period" if rows["period"].max() > 1 else "labelled rows, %"
            series = _errors(rows, published, split)
            chart = Chart(f"{name}-{split}", caption, along, f"{split} MSE", series, log_y=True)
            figures.append(replace(chart, table=table))
        losses, scatters = _run_figures(name, cube.isel(scenario=at), rows)
        blocks += [
            table,
            *(figures + losses + scatters[: MOST_SCATTERS // min(cube.sizes["scenario"], 3)]),
        ]
    if remarks := [
        f"{m} at {_share(share)} labels: {text}"
        for s, m, share, text in study.remarks
        if s == scenario
    ]:
        blocks += [Text("Remarks on single runs:"), *bullets(remarks)]
    return Section(name, scenario, blocks)


def _overview(rows: pd.DataFrame) -> list[Chart]:
    """The only plot of a scenario that is run at one share of labels."""
    if rows["scenario"].nunique() < 2:
        return []
    last = (
        rows.sort_values(["label_share", "period"])
        .groupby(["scenario", "method"])["test_mse"]
        .last()
    )
    errors = last.unstack().reindex(rows["scenario"].unique())
    cells = [[name, *map(number, values)] for name, *values in errors.itertuples()]
    caption = "Each method's test error in each scenario, at its most labels."
    table = Table(["Scenario", *errors.columns], cells)
    series = [
        Series(str(method), list(errors.index), list(own.clip(lower=SMALLEST)))
        for method, own in errors.items()
    ]
    return [Chart("overview", caption, "Scenario", "test MSE", series, table=table, log_y=True)]


def _steps_run(cube: xr.Dataset) -> Table:
    steps = cube["step"].fillna(0).max([d for d in cube["step"].dims if d != "method"]).to_series()
    rows = [[str(method), count(most)] for method, most in steps.items() if most]
    return Table(["Method", "Epochs"], rows, "The most epochs that were run in one fit")


def study_report(cube: xr.Dataset) -> Report:
    study, rows = StudyDescription.model_validate_json(cube.attrs["study"]), means(cube)
    notes = [QUICK * study.quick, METHOD, DEFAULT * ("default" in study.training), *study.notes]
    training = [
        (method, options_text({key: value for key, value in settings.items() if value is not None}))
        for method, settings in study.training.items()
    ]
    sections = [
        Section(
            "method", "What was measured", [*map(Text, notes), _steps_run(cube), *_overview(rows)]
        ),
        *(_scenario(at, cube, study, rows) for at in range(cube.sizes["scenario"])),
        Section("provenance", "Provenance", [facts(training), components_table(study.components)]),
    ]
    subtitle = f"fairaudit {study.version} · up to {counted(cube.sizes['seed'], 'seed')}"
    return Report(study.title, subtitle, filled(sections))
