"""Rounding for publication, so that no number is one person's, or can be solved for one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from fairaudit.contract.wording import Ends
from fairaudit.stats.basics import Array

if TYPE_CHECKING:
    from fairaudit.contract.ordered import Ordered

FEWEST_PEOPLE = 5  # behind any number: smaller categories are pooled
FEWEST_SHOWN = 10  # rows in a sliding window whose numbers are shown
STEPS_PER_BAND = 16  # so a step is about a quarter of a standard error
DIGITS = 3  # significant ones, of a bias and of a number that has no band
MOST_DIGITS = 9  # a number with so many has not been rounded
NOISE = 1e-12  # of a limit: arithmetic alone cannot put a number beyond it
OPEN_END = (0.05, 0.5)  # of the range: how far beyond the last value an open end is put


@cache
def _powers(top: int) -> tuple[Array, Array]:
    """Return what to multiply and divide by to count in each of 15 places, from 10**top down."""
    places = np.arange(-top, 15 - top)
    return 10.0 ** np.maximum(places, 0), 10.0 ** np.maximum(-places, 0)


@np.errstate(invalid="ignore", over="ignore")
def roundest(low: Array, high: Array) -> Array:
    """Return the numbers with the fewest digits that lie above `low`, and not above `high`."""
    low, high = np.asarray(low)[..., None], np.asarray(high, dtype=float)[..., None]
    up, down = _powers(int(math.log10(np.abs(high).max(initial=0) or 1)) + 1)
    steps = np.rint(high * up / down)
    rounded = (steps - (steps * down / up > high)) * down / up
    fits = (low < rounded) & (rounded <= high)
    # Each further place can only raise the number, so the shortest that fits is the lowest.
    return np.asarray(np.where(fits, rounded, high).min(axis=-1) + 0.0)


def open_ends(ordered: Array | Ordered) -> tuple[float | None, float | None]:
    """Return stand-ins for the lowest and the highest of sorted values.

    An end gets None if enough people share its value for that to be shown.
    """
    shared = min(FEWEST_PEOPLE, len(ordered))
    ends = ordered[[0, -1, shared - 1, -shared]]
    near, far = np.multiply(OPEN_END, ends[1] - ends[0])
    low, high = (
        roundest(ends[:1] - far, ends[:1] - near),
        -roundest(-ends[1:2] - far, -ends[1:2] - near),
    )
    return (
        None if ends[0] == ends[2] else float(low[0]),
        None if ends[1] == ends[3] else float(high[0]),
    )


def extents(
    ordered: Array | Ordered, first: Array, past: Array, ends: Ends | None = None
) -> tuple[Array, Array]:
    """Return round numbers that enclose just `ordered[first:past]`.

    `ends` are its `open_ends`, if those are known already.
    """
    last, (lowest, highest) = len(ordered) - 1, ends or open_ends(ordered)
    first, past = np.minimum(first, last), np.maximum(past, 1)
    low = roundest(ordered[np.maximum(first - 1, 0)], ordered[first])
    high = -roundest(-ordered[np.minimum(past, last)], -ordered[past - 1])
    return (
        np.where(first == 0, ordered[0] if lowest is None else lowest, low),
        np.where(past > last, ordered[-1] if highest is None else highest, high) + 0.0,
    )


def places_for(width: Array | float, coarse: Array | bool = False) -> Array:
    """Return the decimal places that a band of this width warrants, or NaN if it is not finite.

    The step is at most a quarter of a standard error, or if `coarse`, the nearest to that.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        power = np.floor(np.log10(np.divide(width, STEPS_PER_BAND)) + np.where(coarse, 0.5, 0))
    return np.where(np.isfinite(power), -power, np.nan)


def places_of(size: Array | float, digits: int = DIGITS) -> Array:
    """Return the decimal places that leave so many significant digits."""
    with np.errstate(divide="ignore", invalid="ignore"):
        power = np.floor(np.log10(np.abs(size)))
    return np.asarray(digits - 1 - np.where(np.isfinite(power), power, 0))


def at_places(values: Array | float, places: Array | float, toward: Array | int = 0) -> Array:
    """Round down, to the nearest or up, as `toward` is −1, 0 or 1. NaN places change nothing."""
    up, down = 10.0 ** np.maximum(places, 0), 10.0 ** np.maximum(np.negative(places), 0)
    with np.errstate(invalid="ignore", over="ignore"):
        steps = np.multiply(values, up) / down
        # Floating-point error moves no whole number of steps, and a half always goes away from 0.
        slack = np.clip(1e-15 * np.abs(steps), 1e-9, 0.25)
        nudge = np.where(toward, toward * (0.5 - slack), np.copysign(slack, steps))
        rounded = np.rint(steps + nudge) * down / up
    return np.where(np.isfinite(rounded), rounded + 0.0, values)


@np.errstate(invalid="ignore")
def rounded_band(
    band: Array, places: Array | float, limits: Sequence[Array | float], neutral: Array | float = 0
) -> Array:
    """Round values to the nearest, and their confidence limits outward.

    The first axis of `band` has the values, the lower limits and the upper ones. A number gets more
    places where it would else reach or cross one of the `limits`, so a printed row never
    contradicts its status. An interval also keeps its side of `neutral`.
    """
    toward = np.array([0, -1, 1]).reshape(3, *[1] * (band.ndim - 1))
    marks = np.array([np.full(band.shape[1:], mark, float) for mark in (neutral, *limits)])[:, None]
    noise = NOISE * np.abs(marks)

    def sides(numbers: Array) -> Array:
        """Return −1, 0 or 1 for each mark and number. It is 0 for NaN, and for an absent mark."""
        apart = numbers - marks
        signs = np.subtract(apart > noise, apart < -noise, dtype=np.int8)
        signs[0, 0] = 0  # A value need not keep its side of `neutral`.
        return np.asarray(signs)

    true_sides = sides(band)

    def shortest(numbers: Array) -> tuple[Array, int]:
        """Return the numbers with the fewest places that keep their sides, and the most added."""
        rounded, unsettled = numbers, np.ones(band.shape, dtype=bool)
        for more in range(MOST_DIGITS):
            rounded = np.where(unsettled, at_places(numbers, np.add(places, more), toward), rounded)
            unsettled = (sides(rounded) != true_sides).any(axis=0)
            if not unsettled.any():
                break
        return np.where(unsettled, numbers, rounded), more

    # Pages round the stored numbers again, so any place that they would drop is dropped here.
    rounded, added = shortest(band)
    return shortest(rounded)[0] if added else rounded


def digits_in(value: float) -> int | None:
    """Return how many significant digits a number has, or None if it has not been rounded."""
    return next((d for d in range(1, MOST_DIGITS) if float(f"{value:.{d}g}") == value), None)


def step_for(width: Array | float) -> Array:
    """Return the rounding step of a mean that is stored and not shown, given its band's `width`."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(2.0 ** np.floor(np.log2(np.divide(width, STEPS_PER_BAND))))


def blurred(values: Array | float, step: Array | float) -> Array:
    """Round to a multiple of the step, where there is one."""
    with np.errstate(divide="ignore", invalid="ignore"):
        rounded = np.round(np.divide(values, step)) * step
    return np.where(np.isfinite(rounded), rounded + 0.0, values)


def winsorised(values: Array) -> Array:
    """Winsorise the few farthest values at each end, if they alone would set the variance."""
    if len(values) < 2 * FEWEST_SHOWN:
        return values
    ends = np.partition(values, [FEWEST_PEOPLE - 1, -FEWEST_PEOPLE])
    drawn_in = values.clip(ends[FEWEST_PEOPLE - 1], ends[-FEWEST_PEOPLE])
    return drawn_in if 0 < 4 * drawn_in.var() < values.var() else values


def blurred_mean(mean: float, spread: float, people: float) -> float:
    """Round a mean that has no band as if it had one."""
    return float(blurred(mean, step_for(4 * spread / np.sqrt(people))))


def blurred_quantile(ordered: Array | Ordered, value: float) -> float:
    """Return the roundest number among the few sorted values that lie nearest to this one."""
    first, past = ordered.searchsorted(value), ordered.searchsorted(value, "right")
    if past - first >= FEWEST_PEOPLE:
        return float(value)
    ends = np.clip([first - FEWEST_PEOPLE // 2 - 1, past + FEWEST_PEOPLE // 2], 0, len(ordered) - 1)
    low, high = ordered[ends][:, None]
    return float(roundest(low, np.nextafter(high, low))[0])
