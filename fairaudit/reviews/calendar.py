"""Periods as dates: their order, and the period of each row of a dated table.

Whatever needs pandas is imported on use, because a run with nothing due needs only `today`.
"""

from __future__ import annotations

from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from itertools import takewhile
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from fairaudit.contract import Array
    from fairaudit.inputs.dates import DateSpan
    from fairaudit.inputs.table import InputTable

Every = Literal["month", "quarter", "year"]
MONTHS: dict[Every, int] = {"month": 1, "quarter": 3, "year": 12}
MOST_MISSING = 1200  # periods that are looked for


@lru_cache(maxsize=4096)
def _span_of(period: str) -> DateSpan | None:
    from fairaudit.inputs.dates import span_of

    return span_of(period)


def today() -> date:
    """Return the local date, so that a month does not close while it is still evening."""
    return datetime.now(UTC).astimezone().date()


def _days(period: str) -> int:
    return 7 if "W" in period.upper() else 1


def end_of(period: str, later: int = 0) -> date | None:
    """Return the day after a period ends, or after `later` more periods of its length end.

    It is None for a period that is not named as a date.
    """
    if (span := _span_of(period)) is None:
        return None
    if not span.months:
        return span.start + timedelta(days=_days(period) * (1 + later))
    months = 12 * span.start.year + span.start.month - 1 + span.months * (1 + later)
    return date(months // 12, months % 12 + 1, 1)


def is_open(period: str) -> bool:
    """Return whether the period is named as a date and has not ended yet."""
    return (end_of(period) or date.min) > today()


def ends_within_month(period: str) -> bool:
    """Return whether the period is a week or a day. Any other date ends as a month does."""
    span = _span_of(period)
    return span is not None and not span.months


def per_year(period: str) -> float:
    """Return how many such periods a year has. A name that is no date counts as a month."""
    span = _span_of(period)
    return 12 if span is None else 12 / span.months if span.months else 365 / _days(period)


def missing(periods: Iterable[str], until_today: bool) -> list[str]:
    """Return the months, quarters or years that are absent, up to the last one or to today."""
    from fairaudit.inputs.dates import DateSpan

    spans = [span for period in periods if (span := _span_of(period))]
    every = next((e for e, months in MONTHS.items() if {s.months for s in spans} == {months}), None)
    if every is None:
        return []
    first, last = _period_holding(min(spans), every), max(spans).start
    starts = filter(None, (end_of(first, later) for later in range(MOST_MISSING)))
    until = max(last, today())
    names = {
        start: _period_holding(DateSpan(start, 0), every)
        for start in takewhile(lambda start: start < until, starts)
    }
    known = {span.start for span in spans}
    return [
        name
        for start, name in names.items()
        if start not in known and (start < last or (until_today and not is_open(name)))
    ]


def in_order(periods: Iterable[str]) -> list[str]:
    """Sort the periods that are named as dates by the calendar. The others keep their places."""
    spans = {period: _span_of(period) for period in periods}
    dated = iter(sorted((span, period) for period, span in spans.items() if span))
    return [next(dated)[1] if span else period for period, span in spans.items()]


def is_before(period: str, other: str) -> bool:
    """Return whether both are dates, and the first is over when the other starts."""
    first, second = _span_of(period), _span_of(other)
    if first is None or second is None:
        return False
    last_day = first.start + timedelta(days=28 * first.months)  # some day of its last month
    return last_day <= second.start and first.start < second.start


def overlap(period: str, other: str) -> bool:
    """Return whether both are dates, and one lies within the other."""
    dated = _span_of(period) and _span_of(other)
    return bool(dated) and not (is_before(period, other) or is_before(other, period))


def _period_holding(span: DateSpan, every: Every) -> str:
    """Return the name of the period that holds the span, or "" if the span is longer."""
    year, month = span.start.year, span.start.month
    names = {"month": f"{year}-{month:02}", "quarter": f"{year}-Q{(month + 2) // 3}"}
    if span.months > MONTHS[every]:
        return ""
    return names.get(every, str(year))


def period_name(text: str, every: Every) -> str | None:
    """Return the month, quarter or year that holds a date, or None if the text does not tell."""
    span = _span_of(text)
    if span is None:
        return None
    return _period_holding(span, every) or None


def periods_of(table: InputTable, column: str, every: Every) -> Array:
    """Return the period of each row, or "" for a date that was declared missing."""
    from fairaudit.contract import Finding
    from fairaudit.contract.wording import counted
    from fairaudit.inputs.dates import declared_missing, read_dates

    names = read_dates(table, column, lambda span: _period_holding(span, every), f"a {every}")
    undated = declared_missing(table, column)
    if (blank := (names == "") & ~undated).any():
        reason = f"does not tell a {every}. Write every row's date, as 2026-03-31"
        raise table.fault(int(blank.argmax()), column, reason)
    if undated.any():
        message = (
            f"The date is missing in {counted(undated.sum(), 'row')} of {table.called}. Those are "
            "in no period."
        )
        table.findings.append(Finding("rows-undated", message))
    return names
