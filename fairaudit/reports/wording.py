"""Intervals and options in words, shared by the reports and the terminal."""

from collections.abc import Mapping

from fairaudit.contract import Scale
from fairaudit.contract.wording import ABSENT, is_absent, number
from fairaudit.evidence.summary import Interval, Window


def band(scale: Scale, lower: float | None, upper: float | None) -> str:
    """Return a confidence band in words, such as "+1.2 to +3.4"."""
    if is_absent(lower) and is_absent(upper):
        return "too little evidence"
    if is_absent(upper):
        return f"{scale.figure(lower, True)} or more"
    return f"{scale.figure(lower, True)} to {scale.figure(upper, True)}"


def with_band(scale: Scale, entry: Interval | Window | None) -> str:
    """Return an estimate, followed by its band in brackets."""
    if entry is None:
        return ABSENT
    value = entry.bias if isinstance(entry, Window) else entry.value
    return f"{scale.figure(value, True)} ({band(scale, entry.lower, entry.upper)})"


def digits_apart(first: float | None, second: float | None) -> int:
    """Return how many significant digits, at least three, tell two numbers apart."""
    return next(
        (digits for digits in range(3, 12) if number(first, digits) != number(second, digits)), 3
    )


def options_text(options: Mapping[str, object]) -> str:
    """Return options as a list of the form "name = value"."""
    return ", ".join(f"{name} = {value}" for name, value in options.items()) or ABSENT


def bias_label(scale: Scale, title: str = "bias") -> str:
    """Return an axis label with the unit, unless the ticks carry it as a percent sign."""
    return title if scale.relative else f"{title} ({scale.bias_unit})"
