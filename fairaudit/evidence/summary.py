"""The summary of an audit, from the evidence to the report. docs/formats.md describes its keys."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Literal

from pydantic import Field, JsonValue

from fairaudit.contract import Doubt, Finding
from fairaudit.contract.metric import StageName
from fairaudit.contract.windows import LEVEL
from fairaudit.contract.windows import Where as Where
from fairaudit.contract.wording import Ends, span
from fairaudit.correction.description import StoredScale
from fairaudit.frozen import FiniteOrNone, Frozen
from fairaudit.inputs.settings import VERDICTS, Verdict
from fairaudit.stats.basics import Status

Basis = Literal["labels", "reference", "labels and reference"]
Unassessed = Literal["no-labels", "other-unit", "nothing-to-compare"]
Reason = Literal[
    "helps",
    "no-gain-shown",
    "no-bias-shown",
    "offset-only",
    "widens-gap",
    "slight-gain",
    "bias-left",
    "opens-bias",
    "label-from-input",
    "labels-in-doubt",
    "breaks-rule",
    "unverified",
    "not-fitted",
]


def place(column: str, at: str | tuple[float, float], open_ends: Mapping[str, Ends]) -> str:
    """Return a category as it is, or a range in words."""
    return at if isinstance(at, str) else span(*at, open_ends.get(column, (None, None)))


def in_words(where: Where, open_ends: Mapping[str, Ends]) -> str:
    """Describe a window in words, such as "age 20 to 30 and sex F"."""
    return " and ".join(
        f"a score in the {part}"
        if column == LEVEL
        else f"{column} {place(column, part, open_ends)}"
        for column, part in where.items()
    )


class Limits(Frozen):
    """Confidence limits. None stands for no limit."""

    lower: FiniteOrNone = None
    upper: FiniteOrNone = None


class Interval(Frozen):
    """An estimate with its confidence interval."""

    value: FiniteOrNone
    lower: FiniteOrNone
    upper: FiniteOrNone

    @property
    def excludes_zero(self) -> bool:
        return (self.lower or 0) > 0 or (self.upper or 0) < 0


class Window(Frozen):
    """One window's bias with its simultaneous band, and its `share` of the people."""

    where: Where
    share: float
    labels: int
    bias: FiniteOrNone
    lower: FiniteOrNone
    upper: FiniteOrNone
    gap: FiniteOrNone = (
        None  # from the window's own fair scores, where `bias` is from everyone's gap
    )

    @property
    def least_size(self) -> float:
        """The lower confidence bound on |bias|. It is not above zero if the band holds zero."""
        return max(self.lower or 0, -(self.upper or 0))


class Contrast(Frozen):
    """A difference between an attribute's two ends, which bounds some bias by `least_bias`."""

    low: Where
    high: Where
    low_bias: FiniteOrNone
    high_bias: FiniteOrNone
    share: float
    least_bias: float


class Aimed(Frozen):
    """The lower bound `least_bias` from rounds of labels, the last of them aimed at `words`."""

    along: str
    words: str
    least_bias: float


class Largest(Limits):
    """The largest bias, and in words, the window or contrast that gives each of its limits."""

    lower_at: str | None = None
    upper_at: str | None = None
    upper_is_estimate: bool = False  # that of a small window, whose own band reaches further


class RuledOut(Frozen):
    """The upper bound `most` on the bias of all categories, and all ranges of this `share`."""

    share: float
    most: FiniteOrNone


class Scope(Frozen):
    """What the verdict speaks of.

    `too_small` counts the windows that a pass does not cover, and that may be beyond the
    tolerance. `unseen` is the share of people who could be far off with no label showing it.
    """

    too_small: int = 0
    pooled: int = 0  # categories of so few people that they were judged only in a pool
    unseen: FiniteOrNone = None
    covered: float = 1
    uncovered: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()  # the findings that bar a pass
    reasons: tuple[Doubt, ...] = ()  # those doubts in words, and any that only qualify a pass
    within: str | None = None  # the column of strata
    smallest_share: float = 0.1
    any_bias: bool | None = None  # whether some window surely has one, of whatever size
    ruled_out: tuple[RuledOut, ...] = ()  # from the widest ranges down


class Rounds(Frozen):
    """The rounds of labels that are `done`, out of the `most` that were planned."""

    done: int
    most: int
    aims: tuple[str, ...] = ()  # by round, the people whose bias it tested, if any


class Affected(Frozen):
    """Neighbouring windows that are surely beyond the tolerance, on the same side."""

    where: Where
    share: float
    direction: Literal["high", "low"]
    harmed: bool | None = None
    clearest: Window


class ColumnVerdict(Frozen):
    """The verdict along one column or pair, and the windows that explain it.

    `highest` has the highest lower limit and `lowest` the lowest upper limit. `widest` has the
    largest upper bound on |bias|, which is `reach`. If the clearer of the first two is within the
    tolerance, `unsettled` is one that may not be.
    """

    verdict: Verdict = "not-assessed"
    highest: Window | None = None
    lowest: Window | None = None
    unsettled: Window | None = None
    widest: Window | None = None
    reach: FiniteOrNone = None
    contrast: Contrast | None = None
    windows: int = 0
    unjudged_windows: int = 0

    @property
    def clearest(self) -> Window | None:
        """The window whose band lies farthest from zero."""
        high, low = self.highest, self.lowest
        if high is None or low is None or low.upper is None or high.lower is None:
            return high or low
        return high if high.lower >= -low.upper else low

    @property
    def deciding(self) -> Window | None:
        """The window whose band best explains the verdict."""
        return self.unsettled or self.clearest


class Along(ColumnVerdict):
    """The bias along one attribute, pair or group."""

    columns: tuple[str, ...]
    after: ColumnVerdict | None = None


class Tolerance(Frozen):
    """The equivalence margin, and whether the user `declared` it."""

    value: float
    declared: bool


class MethodError(Frozen):
    """A method's held-out error, and its Wasserstein-1 distance to the reference."""

    heldout_rmse: FiniteOrNone = None
    rmse_change: Interval | None = None
    w1: FiniteOrNone = None


class BiasLeft(Frozen):
    """The bias after correction, on held-out labels."""

    verdict: Verdict
    offset: Interval
    largest_bias: Limits = Limits()
    worst: Window | None = None  # one that is surely beyond the tolerance, or that was opened


class TradeOff(Frozen):
    """The two losses of a fit at one weight of the distance to the reference."""

    distance_weight: float
    label_loss: float
    distance: float


class BlindPoint(Frozen):
    """A blind fit's RMSE on held-out labels, and the root mean square of its windows' bias."""

    bias_weight: float | None  # None for the correction that sees the attributes
    rmse: FiniteOrNone
    bias: float
    chosen: bool = False


class Blind(Frozen):
    """The trade-off of a blind correction between error and bias.

    `revealed` is the share of each attribute's or group's variance that the features explain.
    """

    trade_off: tuple[BlindPoint, ...]
    uncorrected_bias: float
    revealed: dict[str, float]


class GroupChange(Frozen):
    """A group's gap from everyone else with an equal label, and how the correction changes it.

    `widened` says which of its gaps the correction widens, if any.
    """

    along: str
    where: str
    labels: int
    before: FiniteOrNone
    after: FiniteOrNone
    change: Interval
    widened: Literal["average", "equal-label"] | None = None


class CorrectionSummary(Frozen):
    """The fitted correction, and the `reason` for which it is recommended or not."""

    fitted: bool = False
    verified: bool = False
    recommended: bool = False
    reason: Reason = "not-fitted"
    method: str = "default"
    candidate: Literal["shift", "less-bias", "full"] = "full"
    start: Literal["score", "estimate"] | None = None
    distance_weight: FiniteOrNone = None
    shift: FiniteOrNone = None
    coverage: float | None = None
    half_width: FiniteOrNone = None
    trade_off: tuple[TradeOff, ...] = ()
    after: BiasLeft | None = None
    uses: tuple[str, ...] = ()  # the attributes and groups that it depends on
    at_equal_label: tuple[GroupChange, ...] = ()
    label_source: str | None = None
    blind: Blind | None = None
    objections: tuple[str, ...] = ()  # the rules that it breaks, in sentences


class Bound(Frozen):
    """One bound of the theorem, lhs ≤ rhs + slack. See evidence/theorem.py."""

    lhs: FiniteOrNone = None
    rhs: FiniteOrNone = None
    slack: FiniteOrNone = None
    margin: FiniteOrNone = None
    status: Literal["not-applicable", "violated", "holds", "holds-with-slack"] = "not-applicable"
    by_construction: bool = False


class Row(Frozen):
    """One of an analysis's rows in the table of comparisons, as it was judged and published."""

    metric: str
    value: FiniteOrNone
    lower: FiniteOrNone = None
    upper: FiniteOrNone = None
    along: str = ""
    where: str = ""
    stage: StageName = "before"
    status: Status | None = None
    rows: int | None = None
    least: FiniteOrNone = None
    most: FiniteOrNone = None
    doubt: str = ""
    decimals: int | None = None


class AnalysisSummary(Frozen):
    """The result of one analysis. Its status is part of the audit's if it `counts`."""

    status: Status | None = None
    named: bool = False
    counts: bool = False
    title: str
    headline: str
    metrics: tuple[Row, ...] = ()
    details: dict[str, JsonValue] = Field({})


class Summary(Frozen):
    """The content of summary.json.

    `rows` has those `read`, `used` and `labelled`, and those `sampled` from a large table.
    """

    format_version: int
    method_version: int = 1
    status: Verdict
    verdict: Verdict
    basis: Basis | None = None
    unassessed: Unassessed | None = None
    awaiting: bool = False  # whether a review's labels have yet to come
    largest_bias: Largest = Largest()
    affected: tuple[Affected, ...] = ()
    scope: Scope | None = None
    rounds: Rounds | None = None
    aimed: Aimed | None = None
    looks: int = 1
    open_ends: dict[str, Ends] = Field({})  # by attribute: numbers that stand for "and beyond"
    points_per_unit: FiniteOrNone = (
        None  # of a calibrated score: its own points per unit of the labels
    )
    score: str
    label: str | None = None  # the labels' column, if it has one name
    calibration: Literal["rising", "falling"] | None = None
    scale: StoredScale = StoredScale()
    tolerance: Tolerance
    confidence: float
    rows: dict[Literal["read", "used", "labelled", "had_label", "sampled"], int]
    reference: str | None
    attributes: dict[str, Along]
    pairs: dict[str, Along]
    groups: dict[str, Along]
    levels: dict[str, Along] = Field({})
    offset: Interval | None
    labels_needed: int | None
    near_tolerance: bool = False
    methods: dict[str, MethodError]
    correction: CorrectionSummary
    theorem: dict[str, Bound]
    analyses: dict[str, AnalysisSummary] = Field({})
    findings: tuple[Finding, ...]

    def families(self) -> Iterator[tuple[str, Along]]:
        """Yield the title and the result of each attribute, pair, group and level."""
        for section in (self.attributes, self.pairs, self.groups, self.levels):
            yield from section.items()

    def words(self, where: Where) -> str:
        return in_words(where, self.open_ends)

    @property
    def labels_in_words(self) -> str:
        """How many people have a label, and how many of those were used if not all were."""
        used, given = self.rows["labelled"], self.rows.get("had_label")
        return f"{given:,} labelled, a sample of {used:,} used" if given else f"{used:,} labelled"

    def in_points(self, amount: float | None) -> float | None:
        """Convert an amount in the labels' unit to the points of the uncalibrated score."""
        if not (self.points_per_unit and amount) or self.scale.restored().relative:
            return None
        return float(f"{abs(amount) * self.points_per_unit:.2g}")

    def counting(self) -> dict[str, Verdict]:
        return counting(self.verdict, self.awaiting, self.analyses)


def counting(
    verdict: Verdict, awaiting: bool, analyses: Mapping[str, AnalysisSummary]
) -> dict[str, Verdict]:
    """Return the statuses that count, by test. The audit's status is the worst of them."""
    tests: dict[str, Verdict] = {n: a.status for n, a in analyses.items() if a.counts and a.status}
    if verdict == "not-assessed" and tests and not awaiting:
        return tests
    return {"bias": verdict, **tests}


def worst(statuses: Iterable[Verdict]) -> Verdict:
    return max(statuses, key=VERDICTS.index)
