"""The `ratio-study` analysis in words and tables."""

from dataclasses import dataclass

from fairaudit.contract import Metric, Table
from fairaudit.contract.analysis import StageName, Status
from fairaudit.contract.wording import count, counted, joined, number
from fairaudit_plugins.analyses import RatioStudyOptions
from fairaudit_plugins.analyses.parts import STAGES

NAMES = {"median_ratio": "median ratio", "cod": "COD", "prd": "PRD", "prb": "PRB", "vei": "VEI"}
IN_WORDS = {
    "median_ratio": "the level",
    "cod": "the scatter (COD)",
    "prd": "the balance of cheap and dear (PRD)",
    "prb": "the trend with value (PRB)",
    "vei": "the dearest against the cheapest (VEI)",
}
DECIMALS = {"median_ratio": 3, "cod": 2, "prd": 3, "prb": 3, "vei": 1}
FEWEST_SALES = 10  # in a category that gets measures of its own
METHOD = (
    "A ratio is an estimate over its price. The median ratio is the level. COD is the mean "
    "distance of a ratio from the median, in percent of it. PRD above 1, or PRB below 0, means "
    "that cheap properties are estimated higher for their price than dear ones; PRB is the change "
    "in the ratio when the value doubles. VEI is the dearest group's median ratio less the "
    "cheapest one's, in percent of the level."
)
TRIMMING = " Ratios more than three interquartile ranges beyond a quartile are trimmed first."


@dataclass(frozen=True)
class Studied:
    """The measures of some sales. A stage's first entry is for all of them."""

    title: str
    sales: int
    trimmed: int
    metrics: list[Metric]

    @property
    def trimming(self) -> Metric:
        first = self.metrics[0]
        return Metric(
            "trimmed", self.trimmed, along=first.along, where=first.where, stage=first.stage
        )

    @property
    def failing(self) -> list[Metric]:
        return [metric for metric in self.metrics if metric.status == "fail"]


def _spelt(metric: Metric) -> str:
    decimals = DECIMALS[metric.metric]
    return metric.words(lambda value: f"{value:.{decimals}f}".replace("-", "−"))


def acceptable(options: RatioStudyOptions, name: str) -> str:
    return "{:g} to {:g}".format(*getattr(options, name)).replace("-", "−")


def table_of(
    stage: StageName, parts: list[Studied], options: RatioStudyOptions, hides_small: bool
) -> Table:
    rows = [["Acceptable", "", "", *(acceptable(options, name) for name in NAMES)]]
    for part in parts:
        cells = [_spelt(metric) + ": fail" * (metric.status == "fail") for metric in part.metrics]
        rows.append([part.title, count(part.sales), count(part.trimmed), *cells])
    caption = f"The estimates {STAGES[stage]}" + (
        ", by fits that had not seen the price." if stage == "after" else "."
    )
    caption += f" Categories of under {FEWEST_SALES} sales are not shown apart." * hides_small
    marked = [at for at, part in enumerate(parts, 1) if part.failing]
    return Table(
        ["Sales", "Count", "Trimmed", "Median ratio", *list(NAMES.values())[1:]],
        rows,
        caption,
        marked,
    )


def headline(parts: list[Studied], status: Status | None) -> str:
    failing = parts[0].failing or [metric for part in parts for metric in part.failing]
    broken = (IN_WORDS[m.metric] + (f" by {m.along}" if m.along else "") for m in failing)
    ending = {
        "fail": f"Surely outside the acceptable range: {joined(list(dict.fromkeys(broken)))}.",
        "pass": "All the measures are within the acceptable ranges, and no part of the sales is "
        "surely outside.",
        "inconclusive": "The sales are too few to tell whether all the measures are within the "
        "acceptable ranges.",
    }[status or "inconclusive"]
    level, scatter = (_spelt(Metric(m.metric, m.value)) for m in parts[0].metrics[:2])
    trimmed = f", with {count(parts[0].trimmed)} more trimmed as outliers" * bool(parts[0].trimmed)
    return (
        f"Over {counted(parts[0].sales, 'sale')}{trimmed}, the typical estimate is {level} of its "
        f"price, and estimates stray from that level by {scatter}% on average. {ending}"
    )


def objection(before: Studied, after: Studied, options: RatioStudyOptions) -> str | None:
    """The measures that the correction surely takes out of their range, or further out of it."""

    def outside(name: str, value: float | None) -> float:
        least, most = getattr(options, name)
        return float(max(least - (value or 0), (value or 0) - most, 0))

    worse = [
        f"the {NAMES[was.metric]} from {number(was.value)} to {number(now.value)}"
        for was, now in zip(before.metrics, after.metrics, strict=True)
        if now.status == "fail"
        and min(outside(now.metric, now.lower), outside(now.metric, now.upper))
        > outside(was.metric, was.value)
    ]
    return f"The correction takes {joined(worse)}, outside the acceptable range." if worse else None
