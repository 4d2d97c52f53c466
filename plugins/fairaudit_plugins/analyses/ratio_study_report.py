"""The `ratio-study` analysis in words and tables."""

from collections.abc import Iterator
from dataclasses import dataclass

from fairaudit.contract import Finding, Metric, StageName, Status, Table
from fairaudit.contract.wording import count, counted, joined, number
from fairaudit_plugins.analyses import RatioStudyOptions
from fairaudit_plugins.analyses.inference import STAGES, with_interval

NAMES = {"median_ratio": "Median ratio", "cod": "COD", "prd": "PRD", "prb": "PRB"}
IN_WORDS = {
    "median_ratio": "the level",
    "cod": "the scatter (COD)",
    "prd": "the balance of cheap and dear (PRD)",
    "prb": "the trend with value (PRB)",
}
DECIMALS = {"median_ratio": 3, "cod": 2, "prd": 3, "prb": 3}
FEWEST_SALES = 10  # in a category that gets measures of its own
METHOD = (
    "A ratio is an estimate over its price. The median ratio is the level. COD is the mean "
    "distance of a ratio from the median, in percent of it. PRD above 1, or PRB below 0, means "
    "that cheap properties are estimated higher for their price than dear ones; PRB is the change "
    "in the ratio when the value doubles. Corrected estimates are from fits that had not seen the "
    "price."
)


@dataclass(frozen=True)
class Studied:
    """The four measures of some sales. A stage's first entry is for all of them."""

    title: str
    sales: int
    metrics: list[Metric]

    @property
    def failing(self) -> list[Metric]:
        return [metric for metric in self.metrics if metric.status == "fail"]


def _spelt(metric: Metric) -> str:
    decimals = DECIMALS[metric.metric]
    return with_interval(metric, lambda value: f"{value:.{decimals}f}".replace("-", "−"))


def table_of(
    stage: StageName, parts: list[Studied], options: RatioStudyOptions, hides_small: bool
) -> Table:
    ranges = ["{:g} to {:g}".format(*getattr(options, name)).replace("-", "−") for name in NAMES]
    rows = [["Acceptable", "", *ranges]]
    for part in parts:
        cells = [_spelt(metric) + ": fail" * (metric.status == "fail") for metric in part.metrics]
        rows.append([part.title, count(part.sales), *cells])
    caption = f"The estimates {STAGES[stage]}."
    caption += f" Categories of under {FEWEST_SALES} sales are not shown apart." * hides_small
    marked = [at for at, part in enumerate(parts, 1) if part.failing]
    return Table(["Sales", "Count", *NAMES.values()], rows, caption, marked)


def headline(parts: list[Studied], status: Status | None) -> str:
    failing = parts[0].failing or [metric for part in parts for metric in part.failing]
    broken = (IN_WORDS[m.metric] + (f" by {m.along}" if m.along else "") for m in failing)
    ending = {
        "fail": f"Surely outside the acceptable range: {joined(list(dict.fromkeys(broken)))}.",
        "pass": "All four measures are within the acceptable ranges, and no part of the sales is "
        "surely outside.",
        "inconclusive": "The sales are too few to tell whether all four measures are within the "
        "acceptable ranges.",
    }[status or "inconclusive"]
    level, scatter = (_spelt(Metric(m.metric, m.value)) for m in parts[0].metrics[:2])
    return (
        f"Over {counted(parts[0].sales, 'sale')}, the typical estimate is {level} of its price, "
        f"and estimates stray from that level by {scatter}% on average. {ending}"
    )


def worsened(before: Studied, after: Studied, options: RatioStudyOptions) -> Iterator[Finding]:
    def outside(metric: Metric) -> float:
        least, most = getattr(options, metric.metric)
        return float(max(least - (metric.value or 0), (metric.value or 0) - most, 0))

    worse = [
        f"{NAMES[was.metric]} from {number(was.value)} to {number(now.value)}"
        for was, now in zip(before.metrics, after.metrics, strict=True)
        if outside(now) > outside(was)
    ]
    if worse:
        message = f"The correction worsens {joined(worse)}, outside the acceptable range."
        yield Finding("correction-worsens-ratios", message)
