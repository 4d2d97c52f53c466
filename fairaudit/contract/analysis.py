"""What an analysis is given, and the data it returns. A stored audit renders from that data."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from fairaudit.contract.alternative import Alternative
from fairaudit.contract.blocks import Block, Table, Text
from fairaudit.contract.case import Case
from fairaudit.contract.census import PerRow
from fairaudit.contract.doubt import Doubt
from fairaudit.contract.judging import (
    UNJUDGED,
    Judgement,
    declared_columns,
    described,
    judge,
    published,
)
from fairaudit.contract.metric import Metric, StageName, all_rounded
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

    Attributes:
        name: "before" or "after".
        score: The score, in the direction of the user's column.
        estimate: The score in the labels' unit. It never comes from a fit that saw the row's label.
        change: How far the correction moved the score.
        threshold: The cut-off for `score`, or NaN. Of several, it is the hardest to clear.
        thresholds: Every cut-off, from the easiest to clear to the hardest.
        of_rest: What gives the stage of a piece of the case's rest. Call it through `of`.

    Examples:
        >>> from fairaudit.contract import Stage
        >>> score = np.array([40.0, 60.0])
        >>> Stage("before", score, score, np.zeros(2), threshold=50).thresholds
        (50,)
    """

    name: StageName
    score: Array
    estimate: Array
    change: Array
    threshold: float = np.nan
    thresholds: tuple[float, ...] = ()
    of_rest: Callable[[Case], Stage] | None = None

    def __post_init__(self) -> None:
        if not self.thresholds and np.isfinite(self.threshold):
            object.__setattr__(self, "thresholds", (self.threshold,))

    def of(self, rows: Case) -> Stage:
        """Return the stage of the rows that a function of the census is given.

        Args:
            rows: The case, or a piece of its rest.
        """
        return self.of_rest(rows) if self.of_rest and rows.piece else self

    def take(self, rows: Array) -> Stage:
        """Return the stage of some of the rows.

        Args:
            rows: Positions, or a mask.
        """
        return replace(
            self, score=self.score[rows], estimate=self.estimate[rows], change=self.change[rows]
        )


class ScoringModel(Protocol):
    """The audited model. `inputs` has a row for each of the case's."""

    @property
    def inputs(self) -> pd.DataFrame: ...

    def column(self, name: str) -> pd.Series:
        """Return any column of the data, even one that the model does not take.

        It is named by its header as the data spells it. It is never stored, so it may hold names.

        Args:
            name: The column's name, as the user gave it.
        """

    def __call__(self, rows: pd.DataFrame) -> Array:
        """Return the model's scores for rows with the same columns as `inputs`."""


@dataclass(frozen=True, eq=False)
class Audited:
    """What an analysis is given: the people, their scores, and the audit's settings.

    Attributes:
        case: Every row with a score, so its attributes and controls may hold NaN.
        stages: The scores before the correction, and after it if there is one.
        tolerance: The largest acceptable bias.
        score_name: What to call the score in text.
        named: Whether the user asked for this analysis by name.
        judging: Whether its status counts. If not, it gives numbers alone.
        tolerance_declared: Whether the user chose the tolerance.
        calibrated: Whether the score was mapped to the labels' unit.
        covered: False if some kinds of people have no labels.
        blind: Whether the correction reads no attribute or group.
        filing: What the auditor supplied for the report.
        model: The model that gave the scores, if it is in hand.
        doubts: The core's doubts about the analysis's evidence.
        fail_counts: Whether a fail counts even if the analysis is not `judging`.
        levels: By value, the words of a score that was given in words.
        label_kind: What the labels are, if that is declared or evident.
        recurring: Whether this is a period of a review, whose numbers are rounded more.
        sampled_from: If the case is only a sample, how many rows the whole table has.

    Examples:
        >>> from fairaudit.contract import Audited, Case, Stage
        >>> score = np.arange(40.0)
        >>> case = Case.of({}, score, groups={"sex": ["F"] * 20 + ["M"] * 20})
        >>> audited = Audited(case, (Stage("before", score, score, 0 * score),), tolerance=1)
        >>> audited.compare(score, np.random.default_rng(0))[["where", "rows", "value"]]
          where  rows  value
        0     F    20  -10.0
        1     M    20   10.0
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
    sampled_from: int | None = None
    recurring: bool = False  # whether it is a period of a review, which is rounded more

    @property
    def corrected(self) -> Array | None:
        """The corrected scores, or None if there is no correction."""
        return self.stages[1].score if len(self.stages) > 1 else None

    @property
    def columns(self) -> pd.DataFrame:
        """The columns of the data that the analyses' options name."""
        import pandas as pd

        columns = {
            name: pd.Categorical.from_codes(column.codes, column.names)
            if isinstance(column, Categorical)
            else column
            for name, column in self.case.extras.items()
        }
        return pd.DataFrame(columns, index=pd.RangeIndex(len(self.case)))

    def windows(
        self, ranges: Sequence[int] = RANGES, observations: int | None = None
    ) -> list[Split]:
        """Return the windows along every declared column, and along each pair of groups.

        Args:
            ranges: Into how many equal ranges each attribute is cut. The first are listed, a pass
                covers those as wide as `smallest_share`, and finer ones are only searched.
            observations: How many rows have a value, if not all. It limits the finer ranges.

        Returns:
            A `Split` for each column or pair, which measures any value in its windows.

        Examples:
            >>> from fairaudit.contract import Audited, Case
            >>> case = Case.of({}, np.arange(20.0), groups={"sex": ["F", "M"] * 10})
            >>> (split,) = Audited(case, stages=(), tolerance=1).windows()
            >>> split.names, [float(mean.value) for mean in split.estimate(case.score, "mean")]
            (['F', 'M'], [9.0, 10.0])
        """
        from fairaudit.contract.splitting import category_splits, range_splits

        by_attribute = range_splits(self.case, ranges, observations or len(self.case.census))
        return list(filter(len, [*category_splits(self.case), *by_attribute]))

    def everyone(self) -> Split:
        """Return all people as one window."""
        from fairaudit.contract.splits import Split

        tally = Categorical(np.array([-1, 0]), ("",), np.array([0, len(self.case.census)]))
        return Split.of_everyone(self.case, "", tally, lambda rows: np.zeros(len(rows), np.int8))

    def lacking(self, rows: PerRow, code: str, cause: str, labelled: bool = False) -> list[Doubt]:
        """Return the doubt that arises if a test leaves out some rows.

        Args:
            rows: True for each row that is left out, or a function that tells of any rows.
            code: The doubt's code.
            cause: Words that follow "12 rows", such as "without a grade".
            labelled: Whether shares are taken of the rows that have a label.

        Returns:
            One doubt, or none if no row is left out. It bars a pass if the rows are a tenth of any
            window that a pass covers.
        """
        census = self.case.census
        if not (left_out := round(census.total(rows)) if callable(rows) else int(rows.sum())):
            return []
        among = self.case.labelled if labelled else None
        shares = {"everyone": left_out / (len(census) if among is None else among.sum())}
        for split in self.windows([10]):
            lost = np.where(split.required, split.sums(rows) / split.sums(among).clip(1), 0)
            shares |= {
                f"{split.along} {name}": share
                for name, share in zip(split.names, lost, strict=True)
            }
        who = max(shares, key=shares.__getitem__)
        reason = f"{counted(left_out, 'row')} {cause} had to be left out"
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
        """Judge rows as the core will, so that the analysis can put the result into words.

        Args:
            metrics: The rows. Those with `least` or `most` are tests.
            doubts: The analysis's doubts, which join the core's.
            claimed: A status that the analysis gives itself. It can only make the result worse.
            reveal: Whether windows of under five people keep their numbers.

        Returns:
            The rows as they will be published, the overall status, and the doubts behind it.

        Examples:
            >>> from fairaudit.contract import Audited, Case, Metric
            >>> case = Case.of({}, np.arange(20.0), groups={"sex": ["F", "M"] * 10})
            >>> audited = Audited(case, stages=(), tolerance=1)
            >>> rows = [Metric("gap", 0.1, -0.2, 0.4, "sex", sex, most=1) for sex in "FM"]
            >>> audited.judge(rows).status, audited.judge(rows[:1]).status
            ('pass', 'inconclusive')
        """
        declared = declared_columns(self.case)
        judgement = judge(metrics, [*self.doubts, *doubts], declared, claimed)
        # A fail that a doubt holds back still stands in the way of a pass.
        held_back = (row.rule(row) for row in judgement.metrics if row.doubt not in ("", UNJUDGED))
        counts = self.judging or (self.fail_counts and "fail" in (judgement.status, *held_back))
        if reveal:
            judgement = replace(judgement, metrics=all_rounded(judgement.metrics))
        else:
            judgement = published(judgement, self.case, self.recurring)
        return judgement if counts else described(judgement)

    def compare(
        self,
        values: ArrayLike,
        rng: np.random.Generator,
        statistic: Statistic = "difference",
        against: Against = "everyone",
        along: Sequence[str] | Mapping[str, Categorical] | None = None,
        alpha: float = ALPHA,
    ) -> pd.DataFrame:
        """Set each window's mean of one value per row against another, with a simultaneous band.

        Args:
            values: One per row, NaN where there is none.
            rng: The source of the bootstrap's draws.
            statistic: The difference or the ratio of the two means, or the window's mean itself.
            against: Everyone, those outside the window, or the comparator of the window's column.
                That is the named one, or else the largest category, or else everyone.
            along: The columns whose windows to use, or your own categories by title. By default
                they are the verdict's windows, without those by the score's level.
            alpha: The chance that any limit is wrong.

        Returns:
            A row per window, with `along`, `where`, `rows`, `value`, `lower` and `upper`, and the
            `share` of people in it. The numbers are NaN where a window has too few values.

        Examples:
            >>> from fairaudit.contract import Audited, Case
            >>> case = Case.of({}, np.arange(20.0), groups={"sex": ["F", "M"] * 10})
            >>> audited, rng = Audited(case, stages=(), tolerance=1), np.random.default_rng(0)
            >>> audited.compare(case.score, rng, "mean")["value"].round(1).tolist()
            [9.0, 10.0]
        """
        from fairaudit.contract.comparison import compared

        return compared(self.case, np.asarray(values, float), rng, statistic, against, along, alpha)


def is_decision(score: Array) -> bool:
    """Return whether the score has just two values, as hired and not hired."""
    return bool(((score == np.nanmin(score)) | (score == np.nanmax(score))).all())


class Clause(NamedTuple):
    """A row of the report's clause map, which says which rule asks for which content.

    Attributes:
        content: What the report holds.
        asked_for_by: The law or the standard that asks for it.

    Examples:
        >>> from fairaudit.contract import Clause
        >>> Clause("Approval rates by sex", "Lending policy, section 4").content
        'Approval rates by sex'
    """

    content: str
    asked_for_by: str


@dataclass(frozen=True, kw_only=True)
class Analysed:
    """What an analysis returns: its rows, its doubts, and its section of the report.

    All but `scores` outlives `fairaudit forget`, so nothing else may hold a person's row.

    Attributes:
        title: The title of its section.
        headline: One sentence for the first screen.
        status: A status that the analysis gives itself. It can make the result worse, never better.
        metrics: Its rows. The core judges those that have limits.
        doubts: Reasons why the result may be false, which the core applies.
        findings: Notes and warnings for the reader.
        blocks: The text, tables and charts of its section.
        page: What is written as NAME.html, to be published separately.
        details: Any JSON for the summary. A history charts the metrics under `in_percent` so,
            and takes those under `in_logarithms` for the logarithms of ratios.
        arrays: Datasets that become the groups NAME/0, NAME/1 and so on of result.nc.
        clauses: Rows for the report's clause map.
        limitations: Sentences that join the report's limitations.
        limits: What the status was judged by, each as a name and a value.
        objection: The rule that the correction surely breaks. It is then not recommended.
        scores: Columns with a value per row. They join corrected.csv, and are forgotten with it.
        alternative: A fairer variant of `Audited.model`. The core scores every row with it, adds
            the bias verdict on it, and stores it for `Result.alternative`.

    Examples:
        >>> from fairaudit.contract import Analysed, Metric, Text
        >>> analysed = Analysed(
        ...     title="Waiting times",
        ...     headline="People wait 12 days on average.",
        ...     metrics=[Metric("mean_wait", 12.0, 11.2, 12.8, most=14)],
        ...     blocks=[Text("The wait runs from the application to the decision.")],
        ... )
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
    alternative: Alternative | None = None


class Analysis(Protocol):
    """A test of one trade, one law or one firm."""

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        """Analyse the audited people. Raise `InputError` if the inputs do not allow it."""
