"""What an analysis is given, and the data it returns. A stored audit renders from that data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, Protocol

import numpy as np

from fairaudit.contract.blocks import Block, Table, Text
from fairaudit.contract.case import Case
from fairaudit.contract.protocols import Finding
from fairaudit.contract.sample import Array

if TYPE_CHECKING:
    import xarray as xr

Status = Literal["pass", "fail", "inconclusive"]
StageName = Literal["before", "after"]


@dataclass(frozen=True, eq=False)
class Stage:
    """The scores before or after the correction: one per row, NaN where there is none.

    `score` runs in the direction of the user's column, `threshold` is the cut-off for it (NaN
    without one), and `change` is how far the correction moved it.
    `estimate` is the same in the labels' unit, and never comes from a fit that saw the row's label.
    """

    name: StageName
    score: Array
    estimate: Array
    change: Array
    threshold: float = np.nan

    def take(self, rows: Array) -> Stage:
        return Stage(
            self.name, self.score[rows], self.estimate[rows], self.change[rows], self.threshold
        )


@dataclass(frozen=True, eq=False)
class Audited:
    """`case` has every row with a score, so its attributes and controls may hold NaN."""

    case: Case
    stages: tuple[Stage, ...]
    tolerance: float
    score_name: str = "score"

    @property
    def corrected(self) -> Array | None:
        return self.stages[1].score if len(self.stages) > 1 else None


@dataclass(frozen=True)
class Metric:
    """One row of metrics.csv. `along` is a column, and `where` its category or window."""

    metric: str
    value: float | None
    lower: float | None = None
    upper: float | None = None
    along: str = ""
    where: str = ""
    stage: StageName = "before"
    status: Status | None = None


@dataclass(frozen=True, kw_only=True)
class Analysed:
    """`headline` is one sentence for the first screen, and `blocks` make the report's section.

    `details` is any JSON for the summary, and `arrays` become the groups NAME/0, NAME/1 and so on
    of result.nc. `page` is written as NAME.html, to be published on its own. All of this outlives
    `fairaudit forget`, so none of it may hold a person's row.
    """

    title: str
    headline: str
    status: Status | None = None
    metrics: Sequence[Metric] = ()
    findings: Sequence[Finding] = ()
    blocks: Sequence[Block] = ()
    page: Sequence[Text | Table] = ()
    details: Mapping[str, object] = field(default_factory=dict)
    arrays: Sequence[xr.Dataset] = ()


class Analysis(Protocol):
    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        """Raise `InputError` if these inputs do not allow the analysis."""


def status_within(lower: float, upper: float, least: float, most: float) -> Status:
    """Whether an interval lies wholly inside the acceptable range, wholly outside, or neither."""
    if upper < least or lower > most:
        return "fail"
    return "pass" if least <= lower and upper <= most else "inconclusive"


def worst_status(statuses: Sequence[Status | None]) -> Status | None:
    order: tuple[Status, ...] = ("fail", "inconclusive", "pass")
    return next((status for status in order if status in statuses), None)
