"""A study's errors, summed up over its seeds."""

from collections.abc import Iterable

import pandas as pd
import xarray as xr

from fairaudit.contract.blocks import Table
from fairaudit.contract.wording import ABSENT, count, counted, is_absent, number
from fairaudit.fitting.result import UNCORRECTED
from fairaudit.studies.cube import Published

SPLITS = ("train", "test")
FEWEST_IN_SWEEP = 3  # shares of labels

Columns = dict[str, Iterable[str]]


def share_text(share: float) -> str:
    return f"{100 * share:g}%"


def means(cube: xr.Dataset) -> pd.DataFrame:
    """Return a row for each scenario, method, label share and period that was run.

    A deviation is the sample standard deviation over the seeds, and NaN if there is only one.
    """
    cells = cube[["train_mse", "test_mse", "w1"]].to_dataframe().dropna(subset="train_mse")
    grouped = cells.groupby(["scenario", "method", "label_share", "period"], sort=False)
    deviations = {f"{split}_deviation": grouped[f"{split}_mse"].std() for split in SPLITS}
    return grouped.mean().assign(**deviations, seeds=grouped.size()).reset_index()


def has_periods(rows: pd.DataFrame) -> bool:
    return bool(rows["period"].max() > 1)


def _with_deviation(mean: float | None, deviation: float | None) -> str:
    return number(mean) if is_absent(deviation) else f"{number(mean)} ± {number(deviation)}"


def _error_columns(rows: pd.DataFrame, published: list[Published]) -> Columns:
    """Return the errors, beside those that a paper prints for the same share of labels."""
    columns: Columns = {"Labels": rows["label_share"].map(share_text)}
    if has_periods(rows):
        columns["Period"] = rows["period"].map(str)
    for split in SPLITS:
        errors = map(_with_deviation, rows[f"{split}_mse"], rows[f"{split}_deviation"])
        columns[f"{split.capitalize()} MSE"] = errors
    columns["W1"] = rows["w1"].map(number)
    if published:
        for split in SPLITS:
            printed = {
                entry.label_share: _with_deviation(*entry.error(split)) for entry in published
            }
            columns[f"Paper, {split}"] = [
                ABSENT if row.method == UNCORRECTED else printed.get(row.label_share, ABSENT)
                for row in rows.itertuples()
            ]
    return columns


def _table(columns: Columns, caption: str = "") -> Table:
    rows = [list(cells) for cells in zip(*columns.values(), strict=True)]
    return Table(list(columns), rows, caption)


def errors_table(rows: pd.DataFrame, published: list[Published]) -> Table:
    """Return the table of every method's errors on one scenario."""
    methods: Columns = {"Method": rows["method"], "Seeds": rows["seeds"].map(count)}
    return _table(methods | _error_columns(rows, published))


def scenario_tables(rows: pd.DataFrame, published: list[Published]) -> list[Table]:
    """Return a scenario's tables. In a sweep, each method has one like the paper's Table 1."""
    by_method = rows.groupby("method", sort=False)
    if by_method["label_share"].nunique().max() < FEWEST_IN_SWEEP:
        return [errors_table(rows, published)]
    return [
        _table(_error_columns(runs, published), f"{method}, {counted(runs['seeds'].max(), 'seed')}")
        for method, runs in by_method
    ]
