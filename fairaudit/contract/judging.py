"""The one place where a status is decided: from rows, their limits, and the doubts.

A fail needs one row that fails. A pass needs every required row to pass, a passing row for every
declared column, a row for each of its categories, and no doubt that bars it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fairaudit.contract.case import Case
from fairaudit.contract.doubt import Doubt
from fairaudit.contract.metric import (
    Metric,
    StageName,
    all_rounded,
    by_interval,
    by_value,
    run_ends,
    runs,
    worst_status,
)
from fairaudit.contract.privacy import FEWEST_PEOPLE, places_of
from fairaudit.contract.roles import is_pool, pool_members
from fairaudit.contract.wording import counted, is_absent, several
from fairaudit.stats.basics import ALPHA, Status

UNJUDGED = "windows-unjudged"
COVERED = 0.9  # of a column's people, who must be in the windows that a pass covers


class Column(NamedTuple):
    """A declared column: how many people have a value in it, and its categories.

    `categories` says of each whether a pool that holds it may stand for it. A category of under
    five people is lost in a pool, so only a row for it alone speaks of it.
    """

    people: float
    categories: Mapping[str, bool]


Declared = Mapping[str, Column]


def declared_columns(case: Case) -> Declared:
    """Return the columns that a pass must cover. People who gave no answer are no category."""
    census = case.census
    columns = {name: Column(len(census.attribute(name)), {}) for name in case.attribute_names}
    for name, group in census.categories.items():
        answers = group.answered()
        counts = zip(answers.names, answers.counts, strict=True)
        columns[name] = Column(
            answers.counts.sum(), {c: n >= FEWEST_PEOPLE for c, n in counts if n}
        )
    for name, sizes in census.chances.items():
        columns[name] = Column(sum(sizes.values()), {c: True for c in sizes if sizes[c]})
    return columns


@dataclass(frozen=True)
class Judgement:
    """The rows with their statuses. `doubts` are those that bear on the `status`."""

    metrics: list[Metric]
    status: Status | None
    doubts: list[Doubt]

    def named(self, metric: str, stage: StageName = "before") -> list[Metric]:
        """Return the rows of one metric at one stage."""
        return [row for row in self.metrics if (row.metric, row.stage) == (metric, stage)]

    @property
    def deciding(self) -> list[Metric]:
        """The rows that give the status, the worst first. Windows that say more come earlier."""
        rows = [row for row in self.metrics if counts(row) and not is_absent(row.value)]
        status = worst_status([_undoubted_status(row) for row in rows])
        rows = [row for row in rows if _undoubted_status(row) == status]
        return sorted(rows, key=lambda row: (row.along.count(" × "), not row.listed, -row.excess))


def _undoubted_status(row: Metric) -> Status | None:
    return row.rule(row) if row.doubt else row.status


def counts(row: Metric) -> bool:
    """Return whether the row's status is part of the overall one."""
    return row.stage == "before" and bool(row.status) and (row.required or row.status == "fail")


def _with_interval_that_decides(row: Metric, tests: int) -> Metric:
    """Return the row with its plain interval, unless a stricter one gives another status.

    A false pass needs one particular number to mislead, but any of the `tests` could give a false
    fail. So a fail allows for their number (Bonferroni), and a pass for rows that were not seen.
    """
    if row.estimate is None or row.rule is not by_interval:
        return row
    if row.excess <= 0 and by_interval(row) != "pass":  # a wider one would settle nothing either
        return row
    to_fail = row.estimate.guarded().interval(ALPHA / tests)
    lower, upper = to_fail if row.excess > 0 else row.estimate.guarded(unseen=True).interval()
    strict = row.changed(lower=lower, upper=upper)
    significant = bool(to_fail[0] > row.neutral or to_fail[1] < row.neutral)
    return (row if row.rule(row) == row.rule(strict) else strict).changed(significant=significant)


def _tested(metrics: Sequence[Metric]) -> Iterator[Metric]:
    """Yield the rows, with each test's status by its rule.

    The listed rows of a stage share the error rate, and the searched ones half as much again.
    """
    tests = Counter((row.stage, row.listed) for row in metrics if row.is_test)
    for row in metrics:
        if row.is_test:
            shares = tests[row.stage, row.listed] * (1 if row.listed else 2)
            row = _with_interval_that_decides(row, shares)
            # A window too small to be covered still bars a pass if it looks surely wrong.
            suspect = row.significant and row.excess > 0
            row = row.changed(status=row.rule(row), required=row.required or suspect)
        yield row


def _is_tiny(row: Metric) -> bool:
    people = row.rows if row.support is None else row.support
    return people is not None and people < FEWEST_PEOPLE


def _has_no_basis(row: Metric) -> bool:
    return is_absent(row.value if row.rule is by_value else row.lower) and is_absent(row.upper)


def _missing(rows: Sequence[Metric], column: Column) -> list[str]:
    """Return the categories that the rows say nothing of, or one empty name for the column."""
    named = {name for row in rows for name in (row.where, row.where.split(" × ")[0], row.against)}
    pooled = {name for pool in named for name in pool_members(pool, column.categories)}
    missing = [
        category
        for category, sizeable in column.categories.items()
        if category not in named and not (sizeable and category in pooled)
    ]
    if len(missing) < len(column.categories):
        return missing
    # The rows are about the whole column, or about windows that the analysis made.
    people = {row.where: column.people if row.rows is None else row.rows for row in rows}
    return [] if rows and sum(people.values()) >= COVERED * column.people else [""]


def _left_out(rows: Sequence[Metric], declared: Declared, bare: bool) -> Iterator[Metric]:
    """Yield an inconclusive row for each declared column or category that no test covers.

    If the analysis gave a `bare` status, any number that it gave counts as a test.
    """
    tests = [
        row
        for row in rows
        if counts(row)
        or row.excused
        or (bare and row.stage == "before" and not is_absent(row.value))
    ]
    for name, column in declared.items():
        for category in _missing([row for row in tests if row.along == name], column):
            yield Metric("coverage", None, along=name, where=category, status="inconclusive")


def _is_category(row: Metric, declared: Declared) -> bool:
    categories = declared[row.along].categories if row.along in declared else {}
    return any(name in categories for name in pool_members(row.where, categories))


def _unjudged(rows: Sequence[Metric], declared: Declared) -> Doubt:
    """Return the doubt about rows that could not be judged.

    Columns and categories are named. Other windows are counted, as some hold very few people.
    """
    windows = {(row.along, row.where): row for row in rows}.values()
    named = [row for row in windows if not row.where or _is_category(row, declared)]
    others = Counter(row.along for row in windows if row.where and not _is_category(row, declared))
    names = [row.who or f"the {row.metric.replace('_', ' ')}" for row in named]
    names += [f"{counted(count, 'comparison')} by {along}" for along, count in others.items()]
    reason = f"{several(names)} could not be judged"
    return Doubt(
        "windows-unjudged",
        reason,
        "It takes five people with values, who have somebody to be compared with.",
    )


def judge(
    metrics: Sequence[Metric],
    doubts: Iterable[Doubt],
    declared: Declared,
    claimed: Status | None = None,
) -> Judgement:
    """Give each test its status, apply the doubts, and find the overall status.

    `claimed` is a status that an analysis gave itself. It can only make the result worse.
    """
    rows, doubts = list(_tested(metrics)), list(doubts)
    if claimed is None and not any(row.is_test for row in rows):
        return Judgement(rows, None, doubts)
    if claimed is None or any(row.along or row.is_test for row in rows):  # or it compares nobody
        rows += _left_out(rows, declared, bare=claimed is not None)
    unjudged = []
    for index, row in enumerate(rows):
        is_blank = (row.is_test and _has_no_basis(row)) or row.metric == "coverage"
        if row.status and _is_tiny(row):  # its status would be a statement about very few people
            is_blank |= row.status != "pass" or (
                (row.rows or 0) < FEWEST_PEOPLE and _is_category(row, declared)
            )
        if is_blank:
            row = row.changed(status="inconclusive", doubt=UNJUDGED)
        barred = "pass" if row.doubt else row.status
        if doubt := next((d for d in doubts if barred in d.bars and d.touches(row)), None):
            required = row.required or row.status == "fail"
            row = row.changed(status="inconclusive", doubt=doubt.code, required=required)
        rows[index] = row
        if is_blank and counts(row) and not any(d.along and d.touches(row) for d in doubts):
            unjudged.append(row)
    if any(claimed in doubt.bars for doubt in doubts):
        claimed = "inconclusive"
    status = worst_status([claimed, *(row.status for row in rows if counts(row))])
    if unjudged:
        doubts.append(_unjudged(unjudged, declared))
    if status != "fail" and (status is None or any("pass" in doubt.bars for doubt in doubts)):
        status = "inconclusive"
    return Judgement(rows, status, doubts)


def _nearly_alike(declared: Declared, everyone: int) -> set[str]:
    """Return the columns that lack a few of the people whom another column, or the table, has.

    Totals along the one, less those along the other, would be the outcomes of those few.
    """
    sizes = {everyone, *(column.people for column in declared.values())}
    return {
        name
        for name, column in declared.items()
        if any(0.5 < size - column.people < FEWEST_PEOPLE - 0.5 for size in sizes)
    }


def _exposed(rows: Sequence[Metric], case: Case) -> dict[str, int]:
    """Return the columns and pairs whose totals tell of a few people, with their largest sizes.

    Those few lack the column, or have a category or an intersection whose figure is hidden.
    """
    lacking, largest = _nearly_alike(declared_columns(case), len(case.census)), dict[str, int]()
    names = {name for group in case.census.categories.values() for name in group.names}
    exposed = {
        row.along
        for row in rows
        if lacking & set(row.along.split(" × "))
        or 0 < (row.rows or 0) < FEWEST_PEOPLE
        or (" × " in row.along and any(is_pool(part, names) for part in row.where.split(" × ")))
    }
    for row in rows:
        if row.along in exposed:
            largest[row.along] = max(row.rows or 0, largest.get(row.along, 0))
    return largest


def _discreet(row: Metric, exposed: Mapping[str, int]) -> Metric:
    """Return the row without numbers, or with fewer decimals, if it would tell of a few people."""
    if _is_tiny(row) and row.metric != "rows":
        return row.changed(value=None, lower=None, upper=None)
    if row.counted and row.along in exposed:
        # A step then stands for two people: of a column's largest window, or of each intersection.
        people = (row.rows or 0) if " × " in row.along else exposed[row.along]
        if is_absent(row.lower):
            places = int(places_of(row.value or 1, 1))
        else:
            places = max(int(np.log10(max(people / 2, 1))), 1)
        row = row.changed(decimals=places if row.decimals is None else min(places, row.decimals))
    return row


def _each_once(rows: Sequence[Metric]) -> list[Metric]:
    """Keep the gravest row of a window that two kinds of window both have."""
    by_place: dict[tuple[object, ...], Metric] = {}
    for row in rows:
        place = (
            row.metric,
            row.stage,
            row.along,
            row.where,
            row.against,
            row.rows,
            row.value and f"{row.value:.9g}",
        )
        by_place[place] = max(
            by_place.get(place, row), row, key=lambda one: (one.status == "fail", counts(one))
        )
    return list(by_place.values())


def published(judgement: Judgement, case: Case, coarse: bool = False) -> Judgement:
    """Return the judgement as it may be published, with no number that tells of one person.

    Of the searched windows, only the worst and those at the ends of what fails remain. Everything
    is rounded `coarse` if other periods will follow.
    """
    worst: dict[tuple[str, str], Metric] = {}
    searched = [row for row in judgement.metrics if not row.listed and counts(row)]
    for row in sorted(searched, key=_severity):
        if row.status != "pass" and not _is_tiny(row):
            worst[row.metric, row.along] = row
    failing = [row for row in judgement.metrics if row.status == "fail" and counts(row)]
    ends = [end for run in runs([row for row in failing if row.cells]) for end in run_ends(run)]
    retained = {(row.along, row.where) for row in (*worst.values(), *ends)}
    retained |= {(row.along, row.against) for row in judgement.metrics if row.against and row.cells}
    rows = [row for row in judgement.metrics if row.listed or (row.along, row.where) in retained]
    rows = _each_once(rows)
    exposed = _exposed([row for row in rows if row.counted], case)
    return replace(
        judgement, metrics=all_rounded([_discreet(row, exposed) for row in rows], coarse)
    )


def described(judgement: Judgement) -> Judgement:
    """Return the numbers alone, for an analysis whose status does not count."""
    rows = [
        row.changed(status=None, doubt="", least=None, most=None)
        for row in judgement.metrics
        if row.metric != "coverage"
    ]
    doubts = [
        replace(doubt, bars=tuple(barred for barred in doubt.bars if barred == "recommendation"))
        for doubt in judgement.doubts
        if doubt.code != UNJUDGED
    ]
    return Judgement(rows, None, doubts)


def _severity(row: Metric) -> tuple[bool, bool, float]:
    """Return a sort key. A fail is the worse the farther its interval is beyond the limit."""
    clearance = max(row.limits[0] - row.interval[1], row.interval[0] - row.limits[1])
    fails = row.status == "fail"
    return fails, row.rule(row) != "pass", clearance if fails else row.excess
