"""A study's errors, summed up over its seeds."""

import pandas as pd
import xarray as xr

from fairaudit.contract.blocks import Table
from fairaudit.contract.wording import count, number
from fairaudit.fitting.outcome import UNCORRECTED
from fairaudit.studies.cube import Published

SPLITS = ("train", "test")


def share_text(share: float) -> str:
    return f"{100 * share:g}%"


def means(cube: xr.Dataset) -> pd.DataFrame:
    """A row for each scenario, method, label share and period that was run."""
    cells = cube[["train_mse", "test_mse", "w1"]].to_dataframe().dropna(subset="train_mse")
    grouped = cells.groupby(["scenario", "method", "label_share", "period"], sort=False)
    return grouped.mean().assign(seeds=grouped.size()).reset_index()


def has_periods(rows: pd.DataFrame) -> bool:
    return bool(rows["period"].max() > 1)


def errors_table(rows: pd.DataFrame, published: list[Published]) -> Table:
    """One scenario's errors, beside those that a paper prints for the same share of labels."""
    columns = {"Method": rows["method"], "Labels": rows["label_share"].map(share_text)}
    if has_periods(rows):
        columns["Period"] = rows["period"].map(str)
    columns["Seeds"] = rows["seeds"].map(count)
    for split in SPLITS:
        columns[f"{split.capitalize()} MSE"] = rows[f"{split}_mse"].map(number)
    columns["W1"] = rows["w1"].map(number)
    for split in SPLITS if published else ():
        printed = {entry.label_share: number(getattr(entry, split)) for entry in published}
        beside = rows["label_share"].map(printed).where(rows["method"] != UNCORRECTED)
        columns[f"Paper, {split}"] = beside.fillna(number(None))
    return Table(list(columns), [list(cells) for cells in zip(*columns.values(), strict=True)])
