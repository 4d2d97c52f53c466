"""Intervals and options in words, shared by the reports and the terminal."""

from collections.abc import Mapping

from fairaudit.contract import Scale
from fairaudit.contract.wording import ABSENT, is_absent, number
from fairaudit.evidence.summary import Interval, Window


def band(scale: Scale, lower: float | None, upper: float | None) -> str:
    if is_absent(lower) and is_absent(upper):
        return "too little evidence"
    if is_absent(upper):
        return f"{scale.figure(lower, True)} or more"
    return f"{scale.figure(lower, True)} to {scale.figure(upper, True)}"


def with_band(scale: Scale, entry: Interval | Window | None) -> str:
    if entry is None:
        return ABSENT
    value = entry.bias if isinstance(entry, Window) else entry.value
    return f"{scale.figure(value, True)} ({band(scale, entry.lower, entry.upper)})"


def digits_apart(first: float | None, second: float | None) -> int:
    """How many digits it takes to tell two numbers apart."""
    return next((d for d in range(3, 12) if number(first, d) != number(second, d)), 3)


def options_text(options: Mapping[str, object]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in options.items()) or ABSENT


def bias_label(scale: Scale, title: str = "bias") -> str:
    """For a chart's axis. A relative bias has its percent sign in the ticks."""
    return title if scale.relative else f"{title} ({scale.bias_unit})"
