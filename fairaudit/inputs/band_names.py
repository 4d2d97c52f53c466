"""Bands as published tables write them: 18-29, <18, 60+, 60 and over, (30, 40]."""

import re
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fairaudit.contract.breakdown import Range
from fairaudit.errors import InputError
from fairaudit.inputs.table import InputTable, normalised

NUMBER = r"([+-]?(?:\d+\.?\d*|\.\d+))"


@dataclass(frozen=True)
class NamedRange:
    """The half-open range [low, high). `step` is the unit of the last digit at its ends."""

    low: float
    high: float
    step: float


def _parsed_band(text: str) -> NamedRange | None:
    """Return the range that a band's name stands for, or None if it is no band."""
    text = re.sub(
        r"(?<=\d),(?=\d{3}\b)|[$€£%]|\b(?:years?|yrs?|old|aged?|from)\b", "", normalised(text)
    )
    text = text.replace("−", "-").replace("≤", "<=").replace("≥", ">=").replace(",", ", ").strip()
    text = re.sub(r"(?<=\d), (?=\d)", ".", text) if text[:1] not in "([" else text
    step = 10.0 ** -max(map(len, re.findall(r"\.(\d+)", text)), default=0)

    def past(end: str) -> float:
        return float(np.nextafter(float(end), np.inf))

    if match := re.fullmatch(rf"([(\[]) *{NUMBER}, *{NUMBER} *([)\]])", text):
        low = past(match[2]) if match[1] == "(" else float(match[2])
        return NamedRange(low, past(match[3]) if match[4] == "]" else float(match[3]), 0)
    if match := re.fullmatch(rf"{NUMBER} *(?:[-‐–—]|to|through) *(<|under)? *{NUMBER}", text):
        return NamedRange(float(match[1]), float(match[3]) if match[2] else past(match[3]), step)
    if match := re.fullmatch(rf"(?:<|under|below|less than) *{NUMBER}", text):
        return NamedRange(-np.inf, float(match[1]), 0)
    if match := re.fullmatch(
        rf"(?:<=|up to) *{NUMBER}|{NUMBER} *(?:and|or) (?:under|less|below|younger)", text
    ):
        return NamedRange(-np.inf, past(match[1] or match[2]), step)
    if match := re.fullmatch(rf"(?:>|over|above|more than) *{NUMBER}", text):
        return NamedRange(past(match[1]), np.inf, 0)
    if match := re.fullmatch(
        rf">= *{NUMBER}|{NUMBER} *(?:\+|(?:and|or) (?:over|more|above|older|up))", text
    ):
        return NamedRange(float(match[1] or match[2]), np.inf, 0)
    return NamedRange(float(text), past(text), step) if re.fullmatch(NUMBER, text) else None


def ranges_of(table: InputTable, column: str, rows: list[int], chart: bool) -> dict[str, Range]:
    """Return the range of each band that these rows name in a column.

    A band reaches up to the next, if that starts within one step: 18–29 holds 29.5.

    In a `chart` of single values, as a growth chart is, each one stands for those nearest to it.
    """
    bands, texts = {}, table.texts(column)
    if (
        chart
        and all(re.fullmatch(NUMBER, texts[row]) for row in rows)
        and len(set(texts[rows])) > 1
    ):
        names = sorted(set(texts[rows]), key=float)
        points = np.array(list(map(float, names)))
        padded = np.concatenate([2 * points[:1] - points[1], points, 2 * points[-1:] - points[-2]])
        return dict(zip(names, pairwise(((padded[1:] + padded[:-1]) / 2).tolist()), strict=True))
    for row in rows:
        if (band := _parsed_band(texts[row])) is None or band.low >= band.high:
            raise table.fault(row, column, "is no band, such as 18-29, <18, 60+ or 60 and over")
        bands[texts[row]] = band
    ordered, ranges = sorted(bands.items(), key=lambda item: (item[1].low, item[1].high)), {}
    in_steps = False
    for (name, band), (later, following) in zip(ordered, [*ordered[1:], ("", None)], strict=True):
        high = band.high - 1e-12 + band.step if in_steps and following is None else band.high
        if following is not None and band.high > np.nextafter(following.low, np.inf):
            raise InputError(
                f"{table.name}: the bands {name!r} and {later!r} of {column!r} overlap."
            )
        if following is not None and following.low - band.high <= band.step:
            high, in_steps = following.low, following.low - band.high > band.step / 2
        ranges[name] = (band.low if band.low > -np.inf else None, high if high < np.inf else None)
    return ranges
