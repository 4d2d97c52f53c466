"""Periods as dates: their order, and the period of each row of a dated table."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from fairaudit.contract import Array
from fairaudit.inputs.table import InputTable

Every = Literal["month", "quarter", "year"]
MONTHS: dict[Every, int] = {"month": 1, "quarter": 3, "year": 12}
YEARS = range(1800, 2200)  # any other number is a name
# With each form, how many months it spans; a day spans none.
FORMS = {
    "%Y": 12,
    **dict.fromkeys(["%Y-%m", "%m-%Y", "%Y%m", "%Y-%b", "%b-%Y", "%Y-%B", "%B-%Y"], 1),
    **dict.fromkeys(["%Y-%m-%d", "%Y%m%d", "%d-%b-%Y", "%d-%B-%Y", "%b-%d-%Y", "%B-%d-%Y"], 0),
    **dict.fromkeys(["%d-%b-%y", "%d%b%Y"], 0),  # as Excel, Oracle, SAS and Stata write days
}
TIME_OF_DAY = r"(?<=\d\d),?[T :]\d\d?:\d\d.*"
YEAR_LAST = r"^(\d\d?)[./-](\d\d?)[./-](\d{4})$"
DAY_FIRST, MONTH_FIRST = r"\3-\2-\1", r"\3-\1-\2"


class Span(NamedTuple):
    start: date
    months: int


def span_of(name: str) -> Span | None:
    """What 2026, 2026-Q4, H1 2026, 2026-W07, 2026-03, Mar 2026 or 2026-03-31 stands for."""
    text = re.sub(r"[ _./,]+", "-", name.strip().upper())
    part = re.fullmatch(r"(?P<y>\d{4})-?(?P<k>[QHWM])(?P<n>\d\d?)", text)
    part = part or re.fullmatch(r"(?P<k>[QHWM])(?P<n>\d\d?)-(?P<y>\d{4})", text)
    found = None
    if part:
        year, number, months = (
            int(part["y"]),
            int(part["n"]),
            {"H": 6, "Q": 3, "M": 1}.get(part["k"], 0),
        )
        with suppress(ValueError):
            week = None if months else date.fromisocalendar(year, number, 1)
            found = Span(week or date(year, months * (number - 1) + 1, 1), months)
    for form, months in FORMS.items():
        with suppress(ValueError):
            found = found or Span(datetime.strptime(text, form).date(), months)
    return found if found and found.start.year in YEARS else None


def in_order(periods: Iterable[str]) -> list[str]:
    """Those named as dates go in calendar order, and the others keep their places."""
    spans = {period: span_of(period) for period in periods}
    dated = iter(sorted((span, period) for period, span in spans.items() if span))
    return [next(dated)[1] if span else period for period, span in spans.items()]


def is_before(period: str, other: str) -> bool:
    """Whether both are dates, and the first is over when the other starts."""
    first, second = span_of(period), span_of(other)
    if first is None or second is None:
        return False
    last_day = first.start + timedelta(days=28 * first.months)  # some day of its last month
    return last_day <= second.start and first.start < second.start


def overlap(period: str, other: str) -> bool:
    """Whether both are dates, and one lies within the other."""
    dated = span_of(period) and span_of(other)
    return bool(dated) and not (is_before(period, other) or is_before(other, period))


def period_name(text: str, every: Every) -> str | None:
    """The month, quarter or year that holds a date, or None if the text does not tell."""
    span = span_of(text)
    if span is None or span.months > MONTHS[every]:
        return None
    year, month = span.start.year, span.start.month
    return {"month": f"{year}-{month:02}", "quarter": f"{year}-Q{(month + 2) // 3}"}.get(
        every, str(year)
    )


def periods_of(table: InputTable, column: str, every: Every) -> Array:
    """Each row's period. Dates with the year last are read if only one order fits them all."""
    cells = table.cells(column)
    is_time = pd.api.types.is_datetime64_any_dtype(cells)
    texts = cells.dt.strftime("%Y-%m-%d").fillna("") if is_time else table.keys(column)
    codes, spellings = pd.factorize(texts.str.replace(TIME_OF_DAY, "", regex=True))
    readings = [
        np.array([period_name(re.sub(YEAR_LAST, order, text), every) or "" for text in spellings])
        for order in (DAY_FIRST, MONTH_FIRST)
    ]
    names, others = sorted((one[codes] for one in readings), key=lambda one: np.sum(one == ""))
    if (unread := names == "").any():
        reason = f"does not tell a {every}. Write every row's date, as 2026-03-31"
        raise table.fault(int(unread.argmax()), column, reason)
    if (others != "").all() and (unsure := names != others).any():
        reason = "may have the day or the month first. Write the year first, as 2026-03-31"
        raise table.fault(int(unsure.argmax()), column, reason)
    return np.asarray(names, dtype=object)
