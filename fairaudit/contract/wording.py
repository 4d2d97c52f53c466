"""Numbers in words, so that every part of a report writes them alike."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

ABSENT = "–"
NOT_SUPPLIED = "not supplied"
Ends = tuple[float | None, float | None]


def is_absent(value: float | None) -> bool:
    """Return whether a number is None, NaN or infinite."""
    return value is None or not math.isfinite(value)


def number(value: float | None, digits: int = 3, signed: bool = False) -> str:
    """Write a number to so many significant digits, but never round within its whole part."""
    if value is None or is_absent(value):
        return ABSENT
    sign = "+" if signed and value else ""
    whole = 10 ** (digits - 1) <= abs(value) < 1e12
    text = f"{value:{sign},.0f}" if whole else f"{value + 0.0:{sign},.{digits}g}"
    if "e-0" in text and abs(value) >= 1e-7:  # still short enough to write out
        text = f"{float(text):{sign}.10f}".rstrip("0")
    return "−" + text[1:] if text.startswith("-") else text


def signed(value: float | None) -> str:
    """Write a number with its sign."""
    return number(value, signed=True)


def count(value: float) -> str:
    """Write a whole number, with commas between its thousands."""
    return f"{int(value):,}"


def counted(value: float, noun: str, plural: str = "") -> str:
    """Write a count with its noun, as "1 row" or "2 rows"."""
    return f"{count(value)} {noun if value == 1 else plural or noun + 's'}"


def percent(share: float | None, decimals: int = 0) -> str:
    """Write a fraction in percent."""
    return ABSENT if share is None or is_absent(share) else f"{share:.{decimals}%}"


@lru_cache(4096)  # The windows of a pair of columns repeat each range many times.
def span(low: float, high: float, open_ends: Ends = (None, None)) -> str:
    """Write a range, with enough digits to tell its ends apart, and no number for an open end."""
    if is_absent(low) or is_absent(high):
        return ABSENT
    digits = 6
    if low != high:
        digits = 3 + int(min(max(math.log10(max(abs(low), abs(high)) / abs(high - low)), 0), 9))
    ends = [number(end, digits) for end in dict.fromkeys((low, high))]
    if max(abs(low), abs(high)) < 10_000:  # it may be a year, which takes no separator
        ends = [end.replace(",", "") for end in ends]
    if (low, high) == open_ends:
        return "of any size"
    if low == open_ends[0]:
        return f"up to {ends[-1]}"
    return f"{ends[0]} and over" if high == open_ends[1] else " to ".join(ends)


def spanning(first: str, last: str) -> str:
    """Write the range from the start of one `span` to the end of another."""
    low, high = first.split()[0], last.split()[-1]
    if first == last:
        return first
    if low == "up":
        return "of any size" if high == "over" else f"up to {high}"
    return f"{low} and over" if high == "over" else f"{low} to {high}"


def joined(names: Sequence[str]) -> str:
    """Write names as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def several(names: Sequence[str], most: int = 8) -> str:
    """Write the first few names, and how many others there are."""
    rest = [counted(len(names) - most, "other")] if len(names) > most else []
    return joined([*names[:most], *rest])


def with_interval(
    value: float | None,
    lower: float | None,
    upper: float | None,
    spelt: Callable[[float | None], str] = number,
) -> str:
    """Write a value, with its interval in brackets if it has one."""
    if is_absent(value) or (is_absent(lower) and is_absent(upper)):
        return ABSENT if is_absent(value) else spelt(value)
    return f"{spelt(value)} ({spelt(lower)} to {spelt(upper)})"
