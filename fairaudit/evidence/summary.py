"""The summary of an audit, from the evidence to the report. docs/formats.md describes its keys."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field, JsonValue

from fairaudit.contract import Finding, Metric, Status
from fairaudit.contract.wording import span
from fairaudit.correction.description import StoredScale
from fairaudit.frozen import Frozen, Maybe
from fairaudit.inputs.settings import Verdict

Where = dict[str, str | tuple[float, float]]  # by column: a category, or a range
Basis = Literal["labels", "reference", "labels and reference"]
Unassessed = Literal["no-labels", "other-unit", "nothing-to-compare"]
Reason = Literal[
    "helps",
    "no-gain-shown",
    "no-bias-shown",
    "bias-left",
    "opens-bias",
    "label-from-input",
    "unverified",
    "not-fitted",
]


def in_words(where: Where) -> str:
    places = (
        f"{column} {at if isinstance(at, str) else span(*at)}" for column, at in where.items()
    )
    return " and ".join(places)


class Limits(Frozen):
    lower: Maybe = None
    upper: Maybe = None


class Interval(Frozen):
    value: Maybe
    lower: Maybe
    upper: Maybe

    @property
    def excludes_zero(self) -> bool:
        return (self.lower or 0) > 0 or (self.upper or 0) < 0


class Window(Frozen):
    where: Where
    share: float
    labels: int
    bias: Maybe
    lower: Maybe
    upper: Maybe
    gap: Maybe = None  # from the window's own fair scores, where `bias` is from everyone's gap


class Contrast(Frozen):
    """The two ends of an attribute differ so much that one surely has `least_bias` or more."""

    low: Where
    high: Where
    low_bias: Maybe
    high_bias: Maybe
    share: float
    least_bias: float


class Affected(Frozen):
    """Neighbouring windows that are surely beyond the tolerance, on the same side."""

    where: Where
    share: float
    direction: Literal["high", "low"]
    harmed: bool | None = None
    clearest: Window


class Judged(Frozen):
    """`highest` and `lowest` are the windows most surely so, and `reach` is the band's farthest.

    If the clearer of those two is within the tolerance, `unsettled` is a window that may not be.
    """

    verdict: Verdict = "not-assessed"
    highest: Window | None = None
    lowest: Window | None = None
    unsettled: Window | None = None
    reach: Maybe = None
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


class Along(Judged):
    """The bias along one attribute, pair or group."""

    columns: tuple[str, ...]
    after: Judged | None = None
    dependence: dict[str, Maybe] | None = None


class Tolerance(Frozen):
    value: float
    declared: bool


class MethodError(Frozen):
    heldout_rmse: Maybe = None
    rmse_change: Interval | None = None
    w1: Maybe = None


class Left(Frozen):
    """The bias after correction, on held-out labels."""

    verdict: Verdict
    offset: Interval
    largest_bias: Limits = Limits()
    worst: Window | None = None  # one that is surely beyond the tolerance, or that was opened


class TradeOff(Frozen):
    distance_weight: float
    label_loss: float
    distance: float


class BlindPoint(Frozen):
    """A blind fit's RMSE on held-out labels, and the root mean square of its windows' bias."""

    bias_weight: float | None  # None for the correction that sees the attributes
    rmse: Maybe
    bias: float
    chosen: bool = False


class Blind(Frozen):
    """`revealed` is the share of each attribute's or group's variance that the features explain."""

    trade_off: tuple[BlindPoint, ...]
    uncorrected_bias: float
    revealed: dict[str, float]


class CorrectionSummary(Frozen):
    fitted: bool = False
    verified: bool = False
    recommended: bool = False
    reason: Reason = "not-fitted"
    method: str = "default"
    start: Literal["score", "estimate"] | None = None
    distance_weight: Maybe = None
    shift: Maybe = None
    coverage: float | None = None
    half_width: Maybe = None
    trade_off: tuple[TradeOff, ...] = ()
    after: Left | None = None
    uses: tuple[str, ...] | None = None  # the attributes and groups that it reads
    label_source: str | None = None
    blind: Blind | None = None


class Bound(Frozen):
    lhs: Maybe = None
    rhs: Maybe = None
    slack: Maybe = None
    margin: Maybe = None
    status: Literal["not-applicable", "violated", "holds", "holds-with-slack"] = "not-applicable"
    by_construction: bool = False


class AnalysisSummary(Frozen):
    """Only a `named` analysis can trip the gate."""

    status: Status | None = None
    named: bool = False
    title: str
    headline: str
    metrics: tuple[Metric, ...] = ()
    details: dict[str, JsonValue] = Field({})


class Summary(Frozen):
    """`rows` has those `read`, `used` and `labelled`, and those `sampled` from a large table."""

    format_version: int
    method_version: int = 1
    verdict: Verdict
    basis: Basis | None = None
    unassessed: Unassessed | None = None
    largest_bias: Limits = Limits()
    affected: tuple[Affected, ...] = ()
    score: str
    calibration: Literal["rising", "falling"] | None = None
    scale: StoredScale = StoredScale()
    tolerance: Tolerance
    confidence: float
    rows: dict[Literal["read", "used", "labelled", "sampled"], int]
    reference: str | None
    attributes: dict[str, Along]
    pairs: dict[str, Along]
    groups: dict[str, Along]
    offset: Interval | None
    labels_needed: int | None
    near_tolerance: bool = False
    methods: dict[str, MethodError]
    correction: CorrectionSummary
    theorem: dict[str, Bound]
    analyses: dict[str, AnalysisSummary] = Field({})
    scoring_rates: JsonValue = Field([])
    decisions: JsonValue = None
    findings: tuple[Finding, ...]

    def families(self) -> Iterator[tuple[str, Along]]:
        for section in (self.attributes, self.pairs, self.groups):
            yield from section.items()

    def gated(self) -> dict[str, Verdict]:
        """What `--fail-on` looks at: the bias verdict, and the status of each named analysis."""
        named = {n: one.status for n, one in self.analyses.items() if one.named and one.status}
        return {"bias": self.verdict, **named}
