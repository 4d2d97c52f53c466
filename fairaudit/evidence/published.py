"""Rounding for what outlives people's rows. docs/method.md says what this does and does not hide.

Means over overlapping windows, or over one period and the next, can be subtracted to give one
person's value. Rounded to a fraction of their standard error, they cannot.
"""

from typing import Any, TypeVar

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import BaseModel

from fairaudit.contract.privacy import FEWEST_PEOPLE, FEWEST_SHOWN, blurred, blurred_limit, step_for

Stored = TypeVar("Stored", bound=BaseModel)

MANY_LABELS = 100  # two windows with more differ by several people, as each slides by a cell
DIGITS = 3  # of a number that has no band
MEANS = ("value", "bias", "gap")
COUNTED = ("selection_rate", "selection_ratio", "scoring_rate", "scoring_ratio")  # as laws ask
EXACT = (
    "tolerance",
    "scale",
    "where",
    "low",
    "high",
    "open_ends",
    "threshold",
    "largest_bias",
    "least",
    "most",
)


def _is_exposed(entry: dict[str, Any]) -> bool:
    """Whether it is a window with few labels, of a kind that overlaps others."""
    where = entry.get("where")
    if not isinstance(where, dict) or entry["labels"] >= MANY_LABELS:
        return False
    return len(where) > 1 or not isinstance(next(iter(where.values())), str)


def _rounded(content: Any, tolerance: float, everything: bool) -> Any:
    if isinstance(content, list | tuple):
        return [_rounded(item, tolerance, everything) for item in content]
    if not isinstance(content, dict):
        inexact = everything and isinstance(content, float) and not content.is_integer()
        return float(f"{content:.{DIGITS}g}") if inexact else content
    lower, upper = content.get("lower"), content.get("upper")
    if lower is None or upper is None or not (everything or _is_exposed(content)):
        return {
            k: v if k in EXACT else _rounded(v, tolerance, everything) for k, v in content.items()
        }
    if content.get("metric", "").endswith(COUNTED):
        return content
    step = step_for(upper - lower, tolerance)
    lower, upper = (float(blurred_limit(limit, step, tolerance)) for limit in (lower, upper))
    means = {
        key: float(blurred(content[key], step)) for key in MEANS if content.get(key) is not None
    }
    return content | means | {"lower": lower, "upper": upper}


def published(record: Stored, tolerance: float, everything: bool) -> Stored:
    """With its small overlapping windows rounded; or `everything`, if other periods will follow."""
    return record.model_validate(_rounded(record.model_dump(), tolerance, everything))


def exposed_rounded(windows: pd.DataFrame, tolerance: float, everything: bool) -> pd.DataFrame:
    """A frame of windows, with the very numbers that `published` gives the summary's."""
    single = windows["category"].notna() | windows["x_from"].isna() & ~windows[
        "along"
    ].str.contains(" × ")
    exposed = (everything | (~single & (windows["labels"] < MANY_LABELS))).to_numpy()
    step = np.where(
        exposed, step_for((windows["upper"] - windows["lower"]).to_numpy(), tolerance), np.nan
    )
    limits = {n: blurred_limit(windows[n].to_numpy(), step, tolerance) for n in ("lower", "upper")}
    return windows.assign(
        **limits, **{n: blurred(windows[n].to_numpy(), step) for n in ("bias", "gap")}
    )


def published_windows(windows: xr.Dataset, tolerance: float, spread: float) -> xr.Dataset:
    """A dataset of windows, rounded, and without the small ones. `spread` is the score's."""
    rows, step = windows["rows"], step_for((windows["upper"] - windows["lower"]).values, tolerance)
    coarse = step_for(4 * spread / np.sqrt(np.maximum(rows.values, 1)))
    values = {
        name: blurred(windows[name].values, coarse)
        for name in ("score", "fair", "change")
        if name in windows
    }
    for name in filter(windows.__contains__, ("bias", "gap")):
        values[name] = np.where(np.isfinite(step), blurred(windows[name].values, step), np.nan)
        values[name] = np.where(step == 0, windows[name].values, values[name])
    values |= {
        name: blurred_limit(windows[name].values, step, tolerance) for name in ("lower", "upper")
    }
    if "score" in values and "gap" in values:  # or the fair mean would tell the gap more finely
        values["fair"] = np.where(np.isnan(values["gap"][0]), np.nan, values["fair"])
    ranges = {
        str(name): windows[name].values for name in windows if str(name).endswith(("_from", "_to"))
    }
    shown = rows >= (FEWEST_PEOPLE if "category" in windows.dims else FEWEST_SHOWN)
    return windows.assign(
        {name: windows[name].copy(data=own).where(shown) for name, own in (values | ranges).items()}
    )
