"""Numbers that may be published: none is a person's own, and none can be solved for one."""

import numpy as np

from fairaudit.stats.basics import Array

FEWEST_PEOPLE = 5  # behind any number: smaller categories are pooled
FEWEST_SHOWN = 10  # rows in a sliding window whose numbers are shown
STEPS_PER_BAND = 16  # so a step is about a quarter of a standard error
OPEN_END = (0.05, 0.5)  # of the range: how far beyond the last value an open end is put


def roundest(low: Array, high: Array) -> Array:
    """The numbers with the fewest digits that lie above `low`, and not above `high`."""
    found = np.array(high, dtype=float)
    top = int(np.log10(np.abs(found).max(initial=0) or 1)) + 1
    digits = np.arange(-top, 15 - top).reshape(-1, *[1] * found.ndim)

    def at_digits(values: Array) -> Array:
        up, down = 10.0 ** np.maximum(digits, 0), 10.0 ** np.maximum(-digits, 0)
        return np.asarray(np.rint(values * up / down) * down / up)

    rounded = at_digits(found)
    rounded = np.where(rounded > high, at_digits(rounded - 10.0**-digits), rounded)
    fits = (low < rounded) & (rounded <= high)
    shortest = np.take_along_axis(rounded, fits.argmax(axis=0)[None], axis=0)[0]
    found = np.where(fits.any(axis=0), shortest, found)
    return np.asarray(found + 0.0)


def open_ends(ordered: Array) -> tuple[float | None, float | None]:
    """What stands for the lowest and the highest of sorted values, if few people share them."""
    near, far = np.multiply(OPEN_END, np.ptp(ordered))
    low = roundest(ordered[:1] - far, ordered[:1] - near)[0]
    high = -roundest(-ordered[-1:] - far, -ordered[-1:] - near)[0]
    shared = min(FEWEST_PEOPLE, len(ordered))
    return (
        None if ordered[0] == ordered[shared - 1] else float(low),
        None if ordered[-1] == ordered[-shared] else float(high),
    )


def extents(ordered: Array, first: Array, past: Array) -> tuple[Array, Array]:
    """Round numbers that enclose just `ordered[first:past]`."""
    last, (lowest, highest) = len(ordered) - 1, open_ends(ordered)
    first, past = np.minimum(first, last), np.maximum(past, 1)
    low = roundest(ordered[np.maximum(first - 1, 0)], ordered[first])
    high = -roundest(-ordered[np.minimum(past, last)], -ordered[past - 1])
    return (
        np.where(first == 0, ordered[0] if lowest is None else lowest, low),
        np.where(past > last, ordered[-1] if highest is None else highest, high) + 0.0,
    )


def step_for(width: Array | float, unit: float = 1) -> Array:
    """What to round a mean to, given its band's `width`: the `unit` times a power of two."""
    with np.errstate(divide="ignore", invalid="ignore"):
        unit = unit or 1
        return np.asarray(unit * 2.0 ** np.floor(np.log2(np.divide(width, STEPS_PER_BAND * unit))))


def blurred(values: Array | float, step: Array | float) -> Array:
    """Rounded to the step, where there is one."""
    with np.errstate(divide="ignore", invalid="ignore"):
        rounded = np.round(np.divide(values, step)) * step
    return np.where(np.isfinite(rounded), rounded + 0.0, values)


@np.errstate(invalid="ignore")
def blurred_limit(limit: Array | float, step: Array | float, tolerance: float) -> Array:
    """Rounded to the middle of its step, so that it stays on its side of zero and ±tolerance."""
    rounded = np.where(
        limit == 0, 0, blurred(limit - np.divide(step, 2), step) + np.divide(step, 2)
    )
    rounded, size = np.where(np.isfinite(rounded), rounded, limit), np.abs(limit)
    beyond = np.where(np.abs(rounded) > tolerance, rounded, 1.5 * tolerance * np.sign(limit))
    return np.where(size <= tolerance, np.clip(rounded, -tolerance, tolerance), beyond)


def blurred_mean(mean: float, spread: float, people: float) -> float:
    """A mean with no band of its own, rounded as if it had one."""
    return float(blurred(mean, step_for(4 * spread / np.sqrt(people))))


def blurred_quantile(ordered: Array, value: float) -> float:
    """The roundest number among the few sorted values that lie nearest to this one."""
    first, past = (np.searchsorted(ordered, value, side) for side in ("left", "right"))
    if past - first >= FEWEST_PEOPLE:
        return float(value)
    ends = np.clip([first - FEWEST_PEOPLE // 2 - 1, past + FEWEST_PEOPLE // 2], 0, len(ordered) - 1)
    low, high = ordered[ends, None]
    return float(roundest(low, np.nextafter(high, low))[0])
