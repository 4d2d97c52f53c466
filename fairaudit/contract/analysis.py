"""What an analysis is given, and the data it returns. A stored audit renders from that data."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from fairaudit.contract.blocks import Block, Table, Text
from fairaudit.contract.case import Case
from fairaudit.contract.privacy import STEPS_PER_BAND
from fairaudit.contract.protocols import Finding
from fairaudit.contract.roles import Categorical
from fairaudit.contract.sample import Array
from fairaudit.contract.wording import number, with_interval
from fairaudit.stats import ALPHA
from fairaudit.stats.basics import Status as Status
from fairaudit.stats.estimate import Estimate

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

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


class ScoringModel(Protocol):
    """The audited model. `inputs` has a row for each of the case's."""

    @property
    def inputs(self) -> pd.DataFrame: ...

    def __call__(self, rows: pd.DataFrame) -> Array:
        """Its scores for rows with the same columns."""


@dataclass(frozen=True, eq=False)
class Audited:
    """`case` has every row with a score, so its attributes and controls may hold NaN.

    An analysis that is not `judging` gives numbers, and its status is dropped. `covered` is false
    if some kinds of people have no labels. A `blind` correction reads no attribute or group.
    `filing` is what the auditor supplied.
    """

    case: Case
    stages: tuple[Stage, ...]
    tolerance: float
    score_name: str = "score"
    named: bool = True
    judging: bool = True
    tolerance_declared: bool = True
    calibrated: bool = False
    covered: bool = True
    blind: bool = False
    filing: Mapping[str, str] = field(default_factory=dict)
    model: ScoringModel | None = None

    @property
    def corrected(self) -> Array | None:
        return self.stages[1].score if len(self.stages) > 1 else None

    @property
    def columns(self) -> pd.DataFrame:
        """The columns of the data that the analyses' options name."""
        import pandas as pd

        columns = {
            name: pd.Categorical.from_codes(c.codes, c.names) if isinstance(c, Categorical) else c
            for name, c in self.case.extras.items()
        }
        return pd.DataFrame(columns, index=pd.RangeIndex(len(self.case)))

    def compare(
        self,
        values: ArrayLike,
        rng: np.random.Generator,
        statistic: Literal["difference", "mean", "ratio"] = "difference",
        against: Literal["everyone", "others", "comparator"] = "everyone",
        along: Sequence[str] | Mapping[str, Categorical] | None = None,
        alpha: float = ALPHA,
    ) -> pd.DataFrame:
        """Each window's mean of one value per row, set against another mean, with one band.

        Args:
            values: One per row, NaN where there is none.
            rng: The source of the bootstrap's draws.
            statistic: The difference or the ratio of the two means, or the window's mean itself.
            against: Everyone, those outside the window, or the comparator of the window's column.
                That is the named one, or else the largest category, or else everyone.
            along: The columns whose windows to use, or your own categories by title. By default
                they are the verdict's windows, without those by the score's level.
            alpha: The chance that any limit is wrong.

        Returns a row per window: `along`, `where`, `rows`, `value`, `lower` and `upper`, and the
        `share` of people in it. The numbers are NaN where a window has too few values.
        """
        from fairaudit.contract.comparison import compared

        return compared(self.case, np.asarray(values, float), rng, statistic, against, along, alpha)


def is_decision(score: Array) -> bool:
    """Whether the score has just two values, as hired and not hired."""
    return bool(((score == np.nanmin(score)) | (score == np.nanmax(score))).all())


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

    @classmethod
    def of(
        cls,
        name: str,
        estimate: Estimate,
        along: str = "",
        where: str = "",
        stage: StageName = "before",
        status: Status | None = None,
    ) -> Metric:
        return cls(name, estimate.value, *estimate.interval(), along, where, stage, status)

    @classmethod
    def banded(
        cls,
        name: str,
        numbers: Sequence[float] | Array,
        along: str = "",
        where: str = "",
        stage: StageName = "before",
        status: Status | None = None,
    ) -> Metric:
        """From a value, its lower limit and its upper one."""
        return cls(name, numbers[0], numbers[1], numbers[2], along, where, stage, status)

    def words(self, spelt: Callable[[float | None], str] = number) -> str:
        """The value, and its interval in brackets."""
        return with_interval(self.value, self.lower, self.upper, spelt)

    def rounded(self) -> Metric:
        """Without the digits that its interval shows to be noise."""
        numbers = np.array([self.value, self.lower, self.upper], dtype=float)
        if not 0 < (width := numbers[2] - numbers[1]) < np.inf:
            return self
        value, lower, upper = numbers.round(-int(np.floor(np.log10(width / STEPS_PER_BAND)))) + 0.0
        return replace(self, value=value, lower=lower, upper=upper)


class Clause(NamedTuple):
    """A row of the report's clause map."""

    content: str
    asked_for_by: str


@dataclass(frozen=True, kw_only=True)
class Analysed:
    """`headline` is one sentence for the first screen, and `blocks` make the report's section.

    `details` is any JSON for the summary, and `arrays` become the groups NAME/0, NAME/1 and so on
    of result.nc. `page` is written as NAME.html, to be published on its own. All of this outlives
    `fairaudit forget`, so none of it may hold a person's row. An `objection` says which rule the
    correction surely breaks, and keeps it from being recommended. `limitations` join the report's,
    and `limits` are what the status was judged by, each as a name and a value.
    Only `scores` may have a value per row. They join corrected.csv, and are forgotten with it.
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
    clauses: Sequence[tuple[str, str]] = ()
    limitations: Sequence[str] = ()
    limits: Sequence[tuple[str, str]] = ()
    objection: str | None = None
    scores: Mapping[str, Array] = field(default_factory=dict)


class Analysis(Protocol):
    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        """Raise `InputError` if these inputs do not allow the analysis."""


def worst_status(statuses: Sequence[Status | None]) -> Status | None:
    order: tuple[Status, ...] = ("fail", "inconclusive", "pass")
    return next((status for status in order if status in statuses), None)
