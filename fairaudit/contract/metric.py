"""One row of the table of comparisons, and the rules by which such a row can be judged."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from math import isnan
from operator import itemgetter
from typing import Any, Literal

import numpy as np

from fairaudit.contract.privacy import (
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


def _noise(limit: float) -> float:
    """Return the floating-point error within which a number is on a limit, as when printed."""
    return 0 if is_absent(limit) else NOISE * abs(limit)


def by_interval(metric: Metric) -> Status:
    """Judge a row by its interval, which must lie wholly within or wholly beyond the limits.

    Args:
        metric: The row.
    """
    least, most = metric.limits
    return status_within(*metric.interval, least - _noise(least), most + _noise(most))


def by_value(metric: Metric) -> Status:
    """Judge a row by its value alone. This suits a figure that describes everyone.

    Args:
        metric: The row. It fails if its value reaches a limit.

    Examples:
        >>> from fairaudit.contract import Metric, by_value
        >>> by_value(Metric("pay_gap", 0.05, most=0.05, rule=by_value))
        'fail'
    """
    if metric.value is None or is_absent(metric.value):
        return "inconclusive"
    least, most = metric.limits
    return "pass" if least + _noise(least) < metric.value < most - _noise(most) else "fail"


def by_significance(metric: Metric) -> Status:
    """Judge as the four-fifths guide does: a fail is beyond a limit and also `significant`."""
    nearest = min(metric.limits, key=lambda limit: abs(limit - (metric.value or 0)))
    if metric.significant and metric.excess > _noise(nearest):
        return "fail"
    return "pass" if by_interval(metric) == "pass" else "inconclusive"


@dataclass(frozen=True)
class Metric:
    """One row of the table of comparisons: a number for one window, with its interval.

    With the limits `least` or `most` it is a test, and the core gives it a `status` by its `rule`.

    Attributes:
        metric: The name of what is measured.
        value: The number, or None if it is not known.
        lower: The lower end of its confidence interval.
        upper: The upper end.
        along: The column, or a pair as "sex × race". It is empty for everyone.
        where: The window along it, such as a category or a range.
        stage: Whether it is about the score "before" or "after" the correction.
        status: The status, which the core sets.
        rows: The number of people in the window.
        least: The lowest acceptable value.
        most: The highest acceptable value.
        doubt: The code of a finding that held its status back.
        rule: The function that judges it. By default the whole interval decides.
        significant: Whether it surely differs from `neutral`.
        neutral: The value that means no difference.
        against: The category that it is set against.
        support: The fewest people behind it, if those are not its `rows`.
        required: Whether a pass covers it. If not, it can still fail.
        listed: False if it is one of many that are searched, of which only the worst is kept.
        overlapping: Whether other rows share its people, so that it is rounded more.
        decimals: The places that a rule asks for. By default, as many as its interval warrants.
        counted: Whether it follows from how many of its people had an outcome.
        cells: For a range, its first cell and the one past its last.
        excused: Whether the auditor gave a reason to leave its category untested.
        estimate: The estimate behind the interval, from which the core can widen it.

    Examples:
        >>> from fairaudit.contract import Metric
        >>> row = Metric("gap", 2.3456, 1.2345, 3.4567, "sex", "F", least=-1, most=1)
        >>> row.who, row.rounded().words(), row.rule(row)
        ('sex F', '2.3 (1.2 to 3.5)', 'fail')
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
    rows: int | None = None
    least: float | None = None
    most: float | None = None
    doubt: str = ""
    rule: Callable[[Metric], Status] = by_interval
    significant: bool = False
    neutral: float = 0
    against: str = ""
    support: int | None = None
    required: bool = True
    listed: bool = True
    overlapping: bool = False
    decimals: int | None = None
    counted: bool = False
    cells: tuple[int, int] | None = None
    excused: bool = False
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
        """Return the row of an estimate, with its 95% interval.

        The core widens the interval if it has to allow for the other tests.

        Args:
            name: The name of what is measured.
            estimate: The value and its standard error.
            along: The column or the pair of columns.
            where: The window along it.
            stage: "before" or "after" the correction.
            **fields: Any other attributes of the row.
        """
        ends = estimate.interval()
        return cls(name, estimate.value, *ends, along, where, stage, estimate=estimate, **fields)

    @classmethod
    def banded(
        cls, name: str, numbers: Sequence[float] | Any, *place: Any, **fields: Any
    ) -> Metric:
        """Return the row of a value with its confidence limits.

        Args:
            name: The name of what is measured.
            numbers: The value, its lower limit and its upper one.
            *place: `along`, `where` and `stage`, in that order.
            **fields: Any other attributes of the row.
        """
        return cls(name, numbers[0], numbers[1], numbers[2], *place, **fields)

    def changed(self, **fields: Any) -> Metric:
        """Return a copy with other values, as `dataclasses.replace` does, but much sooner.

        Args:
            **fields: The new values, by attribute.

        Examples:
            >>> from fairaudit.contract import Metric
            >>> Metric("gap", 0.3).changed(most=0.5).limits
            (-inf, 0.5)
        """
        row, values = object.__new__(type(self)), vars(self) | fields
        if len(values) > len(vars(self)):
            raise TypeError(f"a Metric has no field {min(fields.keys() - vars(self).keys())!r}")
        object.__setattr__(row, "__dict__", values)
        return row

    @property
    def is_test(self) -> bool:
        """Whether it has a limit, and so gets a status."""
        return self.least is not None or self.most is not None

    @property
    def limits(self) -> tuple[float, float]:
        """The acceptable range. A missing limit is infinitely far."""
        return _ends(self.least, self.most)

    @property
    def interval(self) -> tuple[float, float]:
        """The confidence interval. An end that is not known is infinitely far."""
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
        """Return the value as text, with its interval in brackets.

        Args:
            spelt: The function that writes each number.
        """
        return with_interval(self.value, self.lower, self.upper, spelt)

    def rounded(self, coarse: bool = False) -> Metric:
        """Return the row as it is published: to its `decimals`, or without digits that are noise.

        The interval is rounded outward, and no number is rounded onto or across a limit.

        Args:
            coarse: Whether to round about half a digit more, as for rows that will recur.
        """
        return all_rounded([self], coarse)[0]


def _places(rows: Sequence[Metric], band: Array, coarse: bool) -> Array:
    """Return each row's `decimals`, or else as many as its interval or its size warrants."""
    overlapping, size = np.array([row.overlapping for row in rows]), np.abs(band)
    by_band = places_for(band[2] - band[1], coarse | overlapping)
    by_band = np.minimum(by_band, places_of(np.fmax.reduce(size), FINEST).clip(max=2 * FINEST))
    is_whole = np.isfinite(size[0]) & (size[0] == np.rint(size[0]))
    by_size = np.where(is_whole, 0, places_of(size[0]) - overlapping)
    asked = np.array([row.decimals for row in rows], dtype=float)
    return np.where(np.isnan(asked), np.where(np.isnan(by_band), by_size, by_band), asked)


@np.errstate(invalid="ignore")
def all_rounded(rows: Sequence[Metric], coarse: bool = False) -> list[Metric]:
    """Return each row as `Metric.rounded` describes it. Many rows take hardly longer than one."""
    if not rows:
        return []
    columns = [(row.value, row.lower, row.upper, row.neutral, *row.limits) for row in rows]
    band, (neutral, *limits) = np.split(np.array(columns, dtype=float).T, 2)
    places = _places(rows, band, coarse)
    numbers = rounded_band(band, places, limits, neutral)
    has_no_error = np.abs(band[2] - band[1]) <= 10.0**-MOST_DIGITS * np.abs(band[0])
    for index, row in enumerate(rows):
        if has_no_error[index] and by_interval(row) != "inconclusive":
            numbers[1:, index] = numbers[0, index]
    ends = np.where(np.isnan(numbers), None, numbers).T.tolist()  # type: ignore[call-overload]
    return [
        row.changed(value=value, lower=lower, upper=upper, decimals=int(decimals))
        for row, (value, lower, upper), decimals in zip(rows, ends, places, strict=True)
    ]


def _ends(low: float | None, high: float | None) -> tuple[float, float]:
    return (
        -np.inf if low is None or isnan(low) else low,
        np.inf if high is None or isnan(high) else high,
    )


def runs(rows: Sequence[Metric]) -> list[list[Metric]]:
    """Return the runs of ranges of one attribute that touch or overlap, from the low end up.

    Other rows stand alone. A range that holds a narrower, listed one may owe its status to that
    one, so it is left out.
    """
    all_runs = [[row] for row in rows if row.cells is None]
    last: dict[str, list[Metric]] = {}
    ranges = [(row.cells, row) for row in rows if row.cells]
    reached: dict[str, int] = {}
    for (first, past), row in sorted(ranges, key=itemgetter(0)):
        listed = {cells for cells, other in ranges if other.listed and other.along == row.along}
        if any(first <= start and stop <= past for start, stop in listed - {(first, past)}):
            continue
        if first > reached.get(row.along, -1):
            all_runs.append([])
            last[row.along] = all_runs[-1]
        last[row.along].append(row)
        reached[row.along] = max(past, reached.get(row.along, 0))
    return sorted(all_runs, key=lambda run: min(map(rows.index, run)))


def run_ends(run: Sequence[Metric]) -> tuple[Metric, Metric]:
    """Return the ranges of a run that reach lowest and highest."""
    return run[0], max(run, key=lambda row: (row.cells or (0, 0))[1])


def worst_status(statuses: Sequence[Status | None]) -> Status | None:
    """Return the worst of some statuses: "fail", then "inconclusive", then "pass".

    Args:
        statuses: The statuses. None is ignored, and is the result if there is nothing else.

    Examples:
        >>> from fairaudit.contract import worst_status
        >>> worst_status(["pass", None, "inconclusive"])
        'inconclusive'
    """
    order: tuple[Status, ...] = ("fail", "inconclusive", "pass")
    return next((status for status in order if status in statuses), None)
