"""The verdict's numbers as they are published. docs/method.md says what the rounding hides.

Means over overlapping windows, or over one period and the next, can be subtracted to give one
person's value. Rounded to a fraction of their standard error, they cannot.
"""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import xarray as xr
from pydantic import BaseModel

from fairaudit.contract import Array
from fairaudit.contract.privacy import (
    DIGITS,
    FEWEST_PEOPLE,
    FEWEST_SHOWN,
    at_places,
    digits_in,
    places_for,
    places_of,
    rounded_band,
)
from fairaudit.evidence.bias import Bias

Stored = TypeVar("Stored", bound=BaseModel)

BAND = ("bias", "lower", "upper")
MANY_LABELS = 100  # two windows with more differ by several people, as each slides by a cell
PLAIN = 2 / 3  # about the width of a 95% interval, in bands that hold together
EXACT = (
    *("tolerance", "scale", "where", "low", "high", "open_ends", "threshold"),
    *("largest_bias", "ruled_out", "least_bias", "metrics"),  # which are published already
)


def _places(band: Array, coarse: Array | bool) -> Array:
    """Return the decimal places that the bands warrant, for three significant digits at most."""
    most = places_of(np.nanmax(np.where(np.isfinite(band), np.abs(band), 0), axis=0))
    return np.asarray(np.fmin(places_for(PLAIN * (band[2] - band[1]), coarse), most))


def _rounded_band(band: Array, places: Array | float, tolerance: float) -> Array:
    return rounded_band(band, places, (-tolerance, tolerance))


def published_bias(bias: Bias, tolerance: float, coarse: bool) -> Bias:
    """Round a bias, so that no window's status changes. It is `coarse` if periods will follow."""
    overlaps = np.append(bias.population.trait(lambda kind: kind.overlaps), False)
    band = np.array([bias.value, bias.lower, bias.upper])
    places = _places(band, coarse | overlaps & (bias.labels < MANY_LABELS))
    band = _rounded_band(band, places, tolerance)

    def at_least(size: float) -> float:
        return float(_rounded_band(np.full(3, size), places_of(size), tolerance)[1])

    def about(size: float | None) -> float | None:
        return size and float(at_places(size, places_of(size, 2)))

    contrasts = {
        title: contrast.model_copy(
            update={
                "least_bias": at_least(contrast.least_bias),
                "low_bias": about(contrast.low_bias),
                "high_bias": about(contrast.high_bias),
            }
        )
        for title, contrast in bias.contrasts.items()
    }
    aimed = bias.aimed and bias.aimed.model_copy(
        update={"least_bias": at_least(bias.aimed.least_bias)}
    )
    reach = _rounded_band(np.tile(bias.reach, (3, 1)), places[:-1], tolerance)[2]
    rounded = replace(
        bias,
        value=band[0],
        lower=band[1],
        upper=band[2],
        gaps=at_places(bias.gaps, places[:-1]),
        contrasts=contrasts,
        aimed=aimed,
        reach=reach,
    )
    return rounded.cut()


def _rounded(content: Any, tolerance: float, everything: bool) -> Any:
    """Round every band in dumped JSON, and with `everything` the other numbers too."""
    if isinstance(content, list | tuple):
        return [_rounded(item, tolerance, everything) for item in content]
    if not isinstance(content, dict):
        inexact = everything and isinstance(content, float) and not content.is_integer()
        return float(f"{content:.{DIGITS}g}") if inexact else content
    middle, limits = "bias" if "bias" in content else "value", BAND[1:]
    if middle not in content or any(content.get(key) is None for key in limits):
        return {
            key: value if key in EXACT else _rounded(value, tolerance, everything)
            for key, value in content.items()
        }
    if all(digits_in(content[key]) for key in limits):  # a band is rounded only once
        return content
    band = np.array([content[key] for key in (middle, *limits)], dtype=float)
    places = _places(band, everything)
    numbers = dict(zip((middle, *limits), _rounded_band(band, places, tolerance), strict=True))
    if content.get("gap") is not None:
        numbers["gap"] = at_places(content["gap"], places)
    return content | {key: float(number) for key, number in numbers.items()}


def published_record(record: Stored, tolerance: float, everything: bool) -> Stored:
    """Round the bands of a record, and `everything` else too if other periods will follow."""
    return record.model_validate(_rounded(record.model_dump(), tolerance, everything))


def published_windows(
    windows: xr.Dataset, tolerance: float, spread: float, round_bands: bool
) -> xr.Dataset:
    """Round the means in a dataset of windows, and blank the small windows.

    `spread` is the standard deviation of the score. `round_bands` is for bands that are still
    exact.
    """
    rows, band = windows["rows"], np.array([windows[name].values for name in BAND])
    places = places_for(4 * spread / np.sqrt(np.maximum(rows.values, 1)), coarse=True)
    means = filter(windows.__contains__, ("score", "fair", "change"))
    values = {name: at_places(windows[name].values, places) for name in means}
    if round_bands:
        places = _places(band, coarse=True)
        values |= dict(zip(BAND, _rounded_band(band, places, tolerance), strict=True))
        values |= {n: at_places(windows[n].values, places) for n in ("gap",) if n in windows}
    for name in filter(windows.__contains__, ("bias", "gap")):  # without a band, it is of very few
        values[name] = np.where(np.isnan(band[1]), np.nan, values.get(name, windows[name].values))
    if "score" in values and "gap" in values:
        values["fair"] = np.where(np.isnan(values["gap"][0]), np.nan, values["fair"])
    numbers = (*BAND[1:], *(str(n) for n in windows if str(n).endswith(("_from", "_to"))))
    values = {name: windows[name].values for name in numbers} | values
    large_enough = rows >= (FEWEST_PEOPLE if "category" in windows.dims else FEWEST_SHOWN)
    return windows.assign(
        {
            name: windows.variables[name].copy(data=rounded).where(large_enough.variable)
            for name, rounded in values.items()
        }
    )
