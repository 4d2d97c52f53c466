"""Numbers and windows in words, shared by the reports and the terminal."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

ABSENT = "–"
NOT_SUPPLIED = "not supplied"


def is_absent(value: float | None) -> bool:
    return value is None or math.isnan(value)


def number(value: float | None, digits: int = 3, signed: bool = False) -> str:
    """Rounded to significant digits, but never within its whole part."""
    if value is None or is_absent(value):
        return ABSENT
    sign = "+" if signed and value else ""
    whole = 10 ** (digits - 1) <= abs(value) < 1e12
    text = f"{value:{sign},.0f}" if whole else f"{value + 0.0:{sign}.{digits}g}"
    return "−" + text[1:] if text.startswith("-") else text


def signed(value: float | None) -> str:
    return number(value, signed=True)


def count(value: float) -> str:
    return f"{int(value):,}"


def percent(share: float | None, decimals: int = 0) -> str:
    return ABSENT if share is None or is_absent(share) else f"{share:.{decimals}%}"


def span(low: float, high: float) -> str:
    """A range of an attribute, with enough digits to tell its ends apart."""
    if low == high:
        return number(low, 6)
    digits = 3 + int(np.clip(np.log10(max(abs(low), abs(high)) / (high - low)), 0, 9))
    return f"{number(low, digits)} to {number(high, digits)}"


def band(lower: float | None, upper: float | None) -> str:
    return "too few labels" if is_absent(lower) else f"{signed(lower)} to {signed(upper)}"


def with_band(entry: Mapping[str, Any] | None, key: str = "value") -> str:
    return (
        ABSENT
        if entry is None
        else f"{signed(entry[key])} ({band(entry['lower'], entry['upper'])})"
    )


def where(window: Mapping[str, Any]) -> str:
    return " and ".join(
        f"{column} {place if isinstance(place, str) else span(*place)}"
        for column, place in window["where"].items()
    )


def surest(family: Mapping[str, Any]) -> dict[str, Any] | None:
    """The window whose band lies farthest from zero."""
    high, low = family.get("highest"), family.get("lowest")
    if high is None or low is None:
        return None
    return dict(high if high["lower"] >= -low["upper"] else low)


def joined(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def p_value(value: float) -> str:
    return "0.001 or less" if value <= 0.001 else f"{value:.3f}"


def options_text(options: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in options.items()) or ABSENT
