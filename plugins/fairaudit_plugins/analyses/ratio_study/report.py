"""The `ratio-study` analysis in words and tables."""

from collections.abc import Callable
from dataclasses import replace

from fairaudit.contract import Chart, Doubt, Metric, Table
from fairaudit.contract.judging import Judgement
from fairaudit.contract.metric import StageName
from fairaudit.contract.presenting import STAGES, Column, Format, chart_of, table_of
from fairaudit.contract.wording import counted, joined, several
from fairaudit_plugins.analyses import RatioStudyOptions

NAMES = {"median_ratio": "median ratio", "cod": "COD", "prd": "PRD", "prb": "PRB", "vei": "VEI"}
IN_WORDS = {
    "median_ratio": "the level",
    "stratified_ratio": "the level within the strata",
    "cod": "the scatter (COD)",
    "prd": "the balance of cheap and dear (PRD)",
    "prb": "the trend with value (PRB)",
    "vei": "the dearest against the cheapest (VEI)",
}
DECIMALS = {"median_ratio": 3, "cod": 2, "prd": 3, "prb": 3, "vei": 2}
METHOD = (
    "A ratio is an estimate over its price. The median ratio is the level. COD is the mean "
    "distance of a ratio from the median, in percent of it. PRD above 1, or PRB below 0, means "
    "that cheap properties are estimated higher for their price than dear ones; PRB is the change "
    "in the ratio when the value doubles. VEI is the dearest group's median ratio less the "
    "cheapest one's, in percent of the level."
)
TRIMMING = "Ratios more than three interquartile ranges beyond a quartile are trimmed first."


def acceptable(options: RatioStudyOptions, name: str) -> str:
    """Return a measure's acceptable range in words."""
    return "{:g} to {:g}".format(*getattr(options, name)).replace("-", "−")


def _with_status(formatted: Format) -> Callable[[Metric], str]:
    return lambda row: f"{formatted(row)}: fail" if row.status == "fail" else formatted(row)


def table(judged: Judgement, stage: StageName, options: RatioStudyOptions) -> Table:
    """Return one stage's measures, with a line for each window."""
    columns: dict[str, Column] = {
        name.capitalize(): (judged.named(name, stage), Format()) for name in ("sales", "trimmed")
    }
    for name, title in NAMES.items():
        heading = f"{title[0].upper()}{title[1:]}, {acceptable(options, name)}"
        columns[heading] = judged.named(name, stage), _with_status(Format())
    columns["Level within the strata"] = (
        judged.named("stratified_ratio", stage),
        _with_status(Format()),
    )
    caption = f"The estimates {STAGES[stage]}"
    caption += ", by fits that had not seen the price." if stage == "after" else "."
    return table_of(
        columns, f"{caption} Each heading gives the acceptable range.", unit="Properties"
    )


def chart(judged: Judgement) -> list[Chart]:
    """Return the chart of the median ratio against the price, if it has any points."""
    series = {title: judged.named("ratio_by_price", stage) for stage, title in STAGES.items()}
    caption = (
        "The median ratio in each range of prices. Some fall toward dear sales comes from the "
        "noise of prices alone."
    )
    charts = chart_of("ratio-study", series, caption, "estimate over price")
    return [replace(drawn, guides=[1]) for drawn in charts]


def _in_words(row: Metric) -> str:
    """Return a measure's name, and if it fails, its figure and what that means."""
    name = IN_WORDS[row.metric] + (f" for {row.who}" if row.along else "")
    if row.status != "fail":
        return name
    above = (row.value or 0) > row.limits[1]
    if row.metric in ("prd", "prb", "vei"):
        dear = above != (row.metric == "prd")
        meaning = f"{'dear' if dear else 'cheap'} properties are estimated higher for their price"
    else:
        meaning = f"too {'high' if above else 'low'}"
    return f"{name} at {Format().value(row)} ({meaning})"


def headline(judged: Judgement, strata: str | None) -> str:
    """Return the level and the scatter in a sentence, and the measures that give the status."""
    rows = judged.deciding
    leading = [row for row in rows if not row.along] or rows
    worst = {(row.metric, row.who): row for row in leading[::-1]}
    names = several([_in_words(row) for row in list(worst.values())[::-1]], 4)
    ending = {
        "fail": f"The estimates fail on {names}.",
        "inconclusive": f"The sales are too few to judge {names}.",
        "pass": "The measures are within the acceptable ranges.",
    }[rows[0].rule(rows[0])]
    level, scatter, sales, trimmed = (
        judged.named(name)[0] for name in ("median_ratio", "cod", "sales", "trimmed")
    )
    sentences = [
        f"Over {counted(sales.value or 0, 'sale')}, the typical estimate is "
        f"{Format().value(level)} of its price, and estimates stray from that level "
        f"by {Format().value(scatter)}% on average.",
        ending,
    ]
    if trimmed.value:
        sentences.insert(1, f"That leaves out {counted(trimmed.value, 'outlier')} among them.")
    if strata:
        sentences.append(f"Properties were also compared within the same {strata}.")
    return " ".join(sentences)


def objections(metrics: list[Metric]) -> list[Doubt]:
    """Return a doubt if the correction surely takes a measure out of its range, or further out."""
    overall = [row for row in metrics if not row.along and row.is_test]
    before = {row.metric: row for row in overall if row.stage == "before"}
    worse = []
    for now in overall:
        if now.stage != "after" or now.metric not in before or now.rule(now) != "fail":
            continue
        was = before[now.metric]
        if min(replace(now, value=end).excess for end in now.interval) > was.excess:
            figures = f"from {Format().value(was)} to {Format().value(now)}"
            worse.append(f"the {NAMES[now.metric]} {figures}")
    reason = f"the correction takes {joined(worse)}, outside the acceptable range"
    return [Doubt("correction-worsens-ratios", reason, bars=("recommendation",))] if worse else []
