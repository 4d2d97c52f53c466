"""Dates as people write them: the span that a text stands for, and a column's days."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairaudit.contract import Array
from fairaudit.errors import InputError
from fairaudit.inputs.numbers import MISSING, numeric_codes
from fairaudit.inputs.table import InputTable

YEARS = range(1800, 2200)  # any other number is a name
# With each form, how many months it spans; a day spans none.
FORMS = {
    "%Y": 12,
    **dict.fromkeys(["%Y-%m", "%m-%Y", "%Y%m", "%Y-%b", "%b-%Y", "%Y-%B", "%B-%Y"], 1),
    **dict.fromkeys(["%Y-%m-%d", "%Y%m%d", "%d-%b-%Y", "%d-%B-%Y", "%b-%d-%Y", "%B-%d-%Y"], 0),
    **dict.fromkeys(["%d-%b-%y", "%d%b%Y"], 0),  # as Excel, Oracle, SAS and Stata write days
}
TIME_OF_DAY = r"(?<=\d\d)(?:,?[T :]\d\d?:\d\d.*|T\d{4}.*|Z| ?[+-]\d\d:\d\d)$"  # or a zone alone
YEAR_LAST = r"^(\d\d?)[./-](\d\d?)[./-](\d{4})$"
DAY_FIRST, MONTH_FIRST = r"\3-\2-\1", r"\3-\1-\2"


class DateSpan(NamedTuple):
    """A period of so many `months` from `start`. A day or a week has no months."""

    start: date
    months: int


def _numbered_period(text: str) -> DateSpan | None:
    """Return the half, quarter, month or week that a text such as 2026-Q4 or H1-2026 names."""
    match = re.fullmatch(r"(?P<year>\d{4})-?(?P<kind>[QHWM])(?P<number>\d\d?)", text)
    match = match or re.fullmatch(r"(?P<kind>[QHWM])(?P<number>\d\d?)-(?P<year>\d{4})", text)
    if not match:
        return None
    year, number = int(match["year"]), int(match["number"])
    with suppress(ValueError):
        if match["kind"] == "W":
            return DateSpan(date.fromisocalendar(year, number, 1), 0)
        months = {"H": 6, "Q": 3, "M": 1}[match["kind"]]
        return DateSpan(date(year, months * (number - 1) + 1, 1), months)
    return None


def _calendar_date(text: str) -> DateSpan | None:
    """Return the year, month or day by the first of `FORMS` that fits the text."""
    for form, months in FORMS.items():
        with suppress(ValueError):
            return DateSpan(datetime.strptime(text, form).date(), months)
    return None


def span_of(name: str) -> DateSpan | None:
    """Return what 2026, 2026-Q4, H1 2026, 2026-W07, 2026-03, Mar 2026 or 2026-03-31 stands for."""
    text = re.sub(r"[ _./,]+", "-", name.strip().upper())
    span = _numbered_period(text) or _calendar_date(text)
    return span if span and span.start.year in YEARS else None


def _day_texts(table: InputTable, column: str) -> pd.Series:
    """Return dates without the time of day. An instant falls on the day that its clock shows."""
    cells = table.cells(column)
    if pd.api.types.is_datetime64_any_dtype(cells):
        return cells.dt.strftime("%Y-%m-%d").fillna("")
    return table.keys(column).str.replace(TIME_OF_DAY, "", regex=True)


def _in_both_orders(text: str) -> list[DateSpan | None]:
    """Return the date as read with the day first, and with the month first."""
    return [span_of(re.sub(YEAR_LAST, order, text)) for order in (DAY_FIRST, MONTH_FIRST)]


def declared_missing(table: InputTable, column: str) -> Array:
    """Return True where the date is one that the user gave as missing, however either is spelt."""
    declared = {re.sub(TIME_OF_DAY, "", value.strip()).lower() for value in table.reading.missing}
    if not declared:
        return np.zeros(len(table), dtype=bool)
    days = {span for value in declared for span in _in_both_orders(value) if span}
    codes, spellings = pd.factorize(_day_texts(table, column))
    is_missing = [
        text.lower() in declared or bool(days & {*_in_both_orders(text)}) for text in spellings
    ]
    return np.asarray(np.array(is_missing, dtype=bool)[codes])


def read_dates(
    table: InputTable, column: str, meaning: Callable[[DateSpan], str], what: str
) -> Array:
    """Return the `meaning` of each row's date, with "" where it is blank or missing.

    Dates with the year last are read if only one order fits them all, or if it does not matter.
    """
    texts = _day_texts(table, column).mask(declared_missing(table, column), "")
    codes, spellings = pd.factorize(texts)
    spans = zip(*map(_in_both_orders, spellings), strict=True)
    readings = [np.array([meaning(span) if span else "" for span in order]) for order in spans]
    if not readings:
        return np.zeros(0, dtype=object)
    best, other = sorted(readings, key=lambda reading: np.sum(reading == ""))
    blank = np.array([text.lower() in MISSING for text in spellings], dtype=bool)
    if (unread := (best == "") & ~blank).any():
        reason = (
            f"does not tell {what}. Write every row's date, as 2026-03-31, or name a placeholder "
            "with --missing"
        )
        raise table.fault(int(unread[codes].argmax()), column, reason)
    if (other != "")[~blank].all() and (unsure := best != other).any():
        reason = "may have the day or the month first. Write the year first, as 2026-03-31"
        raise table.fault(int(unsure[codes].argmax()), column, reason)
    return np.asarray(np.asarray(best, dtype=object)[codes])


def attribute_values(table: InputTable, column: str) -> Array:
    """Return a column's numbers or, if it holds dates, the whole years from each to `as_of`."""
    cells, day = table.cells(column), table.reading.as_of
    if (
        cells.dtype.kind in "biuf"
        or not len(cells)
        or (cells.dtype.kind != "M" and table.is_numeric(column))
    ):
        return table.numbers(column)
    first_texts = _day_texts(replace(table, frame=table.frame.head(1000), counted=None), column)
    if not any(any(_in_both_orders(text)) for text in first_texts.unique()[:20]):
        return table.numbers(column)
    if day is None:
        raise InputError(
            f"Column {column!r} holds dates. To audit by age, give --as-of 2026-12-31."
        )

    def age(span: DateSpan) -> str:
        born = span.start
        if span.months:  # a month or a year of birth does not settle the age
            return ""
        years = day.year - born.year
        return str(years - 1 if (day.month, day.day) < (born.month, born.day) else years)

    ages = np.array([float(text or "nan") for text in read_dates(table, column, age, "a day")])
    if (ages < 0).any():
        raise table.fault(int((ages < 0).argmax()), column, f"is after --as-of {day}")
    return np.where(np.isin(ages, numeric_codes(table.reading.missing)), np.nan, ages)
