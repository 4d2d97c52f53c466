"""What an analysis is given, and the data it returns. A stored audit renders from that data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from fairaudit.contract.blocks import Block, Table, Text
from fairaudit.contract.case import Case
from fairaudit.contract.doubt import Doubt
from fairaudit.contract.judging import (
    UNJUDGED,
    Judgement,
    declared_columns,
    described,
    judge,
    published,
)
from fairaudit.contract.metric import Metric, StageName
from fairaudit.contract.protocols import Finding
from fairaudit.contract.roles import Categorical
from fairaudit.contract.sample import Array
from fairaudit.contract.wording import counted
from fairaudit.stats.basics import ALPHA, Status

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from fairaudit.contract.splits import Against, Split, Statistic

MOST_LACKING = 0.1  # of a window, that a test may leave out and still pass
RANGES = (4, 10, 40, 160)  # side by side along an attribute


@dataclass(frozen=True, eq=False)
class Stage:
    """The scores before or after the correction: one per row, NaN where there is none.

    `score` runs in the direction of the user's column, `threshold` is the cut-off for it (NaN
    without one), and `change` is how far the correction moved it. With several cut-offs,
    `thresholds` has them all, from the easiest to clear to the hardest, which is `threshold`.
    `estimate` is the same in the labels' unit, and never comes from a fit that saw the row's label.
    """

    name: StageName
    score: Array
    estimate: Array
    change: Array
    threshold: float = np.nan
    thresholds: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if not self.thresholds and np.isfinite(self.threshold):
            object.__setattr__(self, "thresholds", (self.threshold,))

    def take(self, rows: Array) -> Stage:
        return replace(
            self, score=self.score[rows], estimate=self.estimate[rows], change=self.change[rows]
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

    An analysis that is not `judging` gives numbers, and its status is dropped, unless it fails and
    its `fail_counts`. `doubts` are the core's about its evidence. `covered` is false if some kinds
    of people have no labels. A `blind` correction reads no attribute or group. `filing` is what the
    auditor supplied.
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
    doubts: tuple[Doubt, ...] = ()
    fail_counts: bool = False
    levels: Mapping[float, str] = field(default_factory=dict)  # of a score in words, by value
    label_kind: Literal["outcome", "fair-score"] | None = None  # if it is declared or evident
    recurring: bool = False  # whether it is a period of a review, which is rounded more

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

    def windows(
        self, ranges: Sequence[int] = RANGES, observations: int | None = None
    ) -> list[Split]:
        """The windows along every declared column, and along each pair of groups.

        Args:
            ranges: Into how many equal ranges each attribute is cut. The first are listed, a pass
                vouches for those as wide as `smallest_share`, and finer ones are only searched.
            observations: How many rows have a value, if not all. It limits the finer ranges.
        """
        from fairaudit.contract.splitting import category_splits, range_splits

        numbers = range_splits(self.case, ranges, observations or len(self.case))
        return list(filter(len, [*category_splits(self.case), *numbers]))

    def everyone(self) -> Split:
        """All people as one window."""
        from fairaudit.contract.splits import Split

        return Split.of(self.case, "", Categorical(np.zeros(len(self.case), dtype=int), ("",)))

    def lacking(self, rows: Array, code: str, cause: str, labelled: bool = False) -> list[Doubt]:
        """A doubt if a test leaves out these `rows`. A tenth of any window bars a pass.

        With `labelled`, the shares are of the rows that have a label.
        """
        if not rows.any():
            return []
        among = self.case.labelled if labelled else np.ones(len(rows))
        shares = {"everyone": rows.sum() / among.sum()}
        for split in self.windows([10]):
            lost = split.sums(rows) / split.sums(among).clip(1) * split.required
            shares |= {
                f"{split.along} {name}": s for name, s in zip(split.names, lost, strict=True)
            }
        who = max(shares, key=shares.__getitem__)
        reason = f"{counted(rows.sum(), 'row')} {cause} had to be left out"
        if shares[who] < MOST_LACKING:
            return [Doubt(code, reason, bars=())]
        return [Doubt(code, f"{reason}, which is {shares[who]:.0%} of {who}")]

    def judge(
        self,
        metrics: Sequence[Metric],
        doubts: Sequence[Doubt] = (),
        claimed: Status | None = None,
        reveal: bool = False,
    ) -> Judgement:
        """What the core makes of these rows and doubts, for the analysis to put into words.

        The rows are as they will be published. With `reveal`, small windows keep their numbers.
        """
        declared = declared_columns(self.case)
        found = judge(metrics, [*self.doubts, *doubts], declared, claimed)
        # A fail that a doubt holds back still stands in the way of a pass.
        held = (row.rule(row) for row in found.metrics if row.doubt not in ("", UNJUDGED))
        counts = self.judging or (self.fail_counts and "fail" in (found.status, *held))
        if reveal:
            found = replace(found, metrics=[row.rounded() for row in found.metrics])
        else:
            found = published(found, self.case, self.recurring)
        return found if counts else described(found)

    def compare(
        self,
        values: ArrayLike,
        rng: np.random.Generator,
        statistic: Statistic = "difference",
        against: Against = "everyone",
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


class Clause(NamedTuple):
    """A row of the report's clause map."""

    content: str
    asked_for_by: str


@dataclass(frozen=True, kw_only=True)
class Analysed:
    """`headline` is one sentence for the first screen, and `blocks` make the report's section.

    The core judges the `metrics` that have limits, and applies the `doubts`. A `status` of the
    analysis's own can make the result worse, and never better.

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
    doubts: Sequence[Doubt] = ()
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
