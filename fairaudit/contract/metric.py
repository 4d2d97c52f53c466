"""One row of the table of comparisons, and the rules by which such a row can be judged."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from operator import itemgetter
from typing import Any, Literal

import numpy as np

from fairaudit.contract.privacy import (
    DIGITS,
    MOST_DIGITS,
    NOISE,
    places_for,
    places_of,
    rounded_band,
)
from fairaudit.contract.wording import is_absent, number, with_interval
from fairaudit.stats.basics import Array, Status, status_within
from fairaudit.stats.estimate import Estimate

StageName = Literal["before", "after"]
FINEST = 6  # significant digits, however narrow an interval is


def by_interval(metric: Metric) -> Status:
    """It fails or passes if its whole interval lies beyond or within the limits."""
    return status_within(*metric.interval, *metric.limits)


def by_value(metric: Metric) -> Status:
    """It fails if its value reaches a limit. This suits a figure that describes everyone."""
    if is_absent(metric.value):
        return "inconclusive"
    return "pass" if metric.excess < -NOISE else "fail"


def by_significance(metric: Metric) -> Status:
    """As in the four-fifths guide: it fails if its value is beyond a limit, and `significant`."""
    if metric.significant and metric.excess > NOISE:
        return "fail"
    return "pass" if by_interval(metric) == "pass" else "inconclusive"


@dataclass(frozen=True)
class Metric:
    """A number for the window `where`, along a column or a pair of columns.

    With the limits `least` or `most` it is a test, and the core gives it a `status` by its `rule`.
    """

    metric: str
    value: float | None
    lower: float | None = None
    upper: float | None = None
    along: str = ""
    where: str = ""
    stage: StageName = "before"
    status: Status | None = None
    _: KW_ONLY
    rows: int | None = None  # the people in the window
    least: float | None = None
    most: float | None = None
    doubt: str = ""  # the code of a finding that held its status back
    rule: Callable[[Metric], Status] = by_interval
    significant: bool = False  # whether it surely differs from no difference at all
    neutral: float = 0  # the value that means no difference
    against: str = ""  # the category that it is set against
    support: int | None = None  # the fewest people behind it, if those are not its `rows`
    required: bool = True  # or else it can fail, but a pass does not vouch for it
    listed: bool = True  # or else it is one of many that are searched, and only the worst is kept
    overlapping: bool = False  # whether others share its people, so that it is rounded more
    decimals: int | None = None  # that a rule asks for, or else as many as its interval warrants
    counted: bool = False  # whether it follows from how many of its people had an outcome
    cells: tuple[int, int] | None = None  # of a range: its first cell, and the one past its last
    excused: bool = False  # whether the auditor gave a reason to leave its category untested
    estimate: Estimate | None = field(default=None, repr=False)

    @classmethod
    def of(
        cls,
        name: str,
        estimate: Estimate,
        along: str = "",
        where: str = "",
        stage: StageName = "before",
        **fields: Any,
    ) -> Metric:
        """With its 95% interval. The core widens that if it has to allow for the other tests."""
        ends = estimate.interval()
        return cls(name, estimate.value, *ends, along, where, stage, estimate=estimate, **fields)

    @classmethod
    def banded(
        cls, name: str, numbers: Sequence[float] | Any, *place: Any, **fields: Any
    ) -> Metric:
        """From a value, its lower limit and its upper one."""
        return cls(name, numbers[0], numbers[1], numbers[2], *place, **fields)

    @property
    def is_test(self) -> bool:
        return self.least is not None or self.most is not None

    @property
    def limits(self) -> tuple[float, float]:
        return _ends(self.least, self.most)

    @property
    def interval(self) -> tuple[float, float]:
        """An end that is not known is infinitely far."""
        return _ends(self.lower, self.upper)

    @property
    def excess(self) -> float:
        """How far the value lies beyond the limits. It is negative within them."""
        if self.value is None or is_absent(self.value):
            return -np.inf
        return max(self.limits[0] - self.value, self.value - self.limits[1])

    @property
    def who(self) -> str:
        """The window in words, such as "sex F and race B"."""
        columns, places = self.along.split(" × "), self.where.split(" × ")
        if len(columns) != len(places):
            columns, places = [self.along], [self.where]
        return " and ".join(" ".join(pair).strip() for pair in zip(columns, places, strict=True))

    def words(self, spelt: Callable[[float | None], str] = number) -> str:
        """The value, and its interval in brackets."""
        return with_interval(self.value, self.lower, self.upper, spelt)

    def _places(self, band: Array, coarse: bool) -> float:
        places, size = places_for(band[2] - band[1], coarse or self.overlapping), abs(band[0])
        if np.isfinite(places):
            return float(np.min([places, places_of(np.nanmax(np.abs(band)), FINEST), 2 * FINEST]))
        return 0 if size.is_integer() else float(places_of(size, DIGITS - self.overlapping))

    def rounded(self, coarse: bool = False) -> Metric:
        """As it is published: to its `decimals`, or without the digits that are noise."""
        band = np.array([self.value, self.lower, self.upper], dtype=float)
        places = self._places(band, coarse) if self.decimals is None else self.decimals
        numbers = rounded_band(band, places, self.limits, self.neutral)
        if abs(band[2] - band[1]) <= 10.0**-MOST_DIGITS * abs(band[0]):  # it has no error
            numbers[1:] = numbers[0]
        value, lower, upper = (None if np.isnan(one) else one for one in numbers.tolist())
        return replace(self, value=value, lower=lower, upper=upper, decimals=int(places))


def _ends(low: float | None, high: float | None) -> tuple[float, float]:
    return (
        -np.inf if low is None or np.isnan(low) else low,
        np.inf if high is None or np.isnan(high) else high,
    )


def runs(rows: Sequence[Metric]) -> list[list[Metric]]:
    """Ranges of one attribute that touch or overlap, from the low end up. Others stand alone.

    A range that holds a narrower, listed one may owe its status to that one, so it is left out.
    """
    found, last = [[row] for row in rows if row.cells is None], dict[str, list[Metric]]()
    ranges = [(row.cells, row) for row in rows if row.cells]
    reached: dict[str, int] = {}
    for (first, past), row in sorted(ranges, key=itemgetter(0)):
        inner = (own for own, one in ranges if one.listed and one.along == row.along)
        if any(first <= own[0] and own[1] <= past and own != (first, past) for own in inner):
            continue
        if first > reached.get(row.along, -1):
            found.append([])
            last[row.along] = found[-1]
        last[row.along].append(row)
        reached[row.along] = max(past, reached.get(row.along, 0))
    return sorted(found, key=lambda run: min(map(rows.index, run)))


def run_ends(run: Sequence[Metric]) -> tuple[Metric, Metric]:
    return run[0], max(run, key=lambda row: (row.cells or (0, 0))[1])


def worst_status(statuses: Sequence[Status | None]) -> Status | None:
    order: tuple[Status, ...] = ("fail", "inconclusive", "pass")
    return next((status for status in order if status in statuses), None)
