"""The `impact` analysis in sentences, tables and charts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from fairaudit.contract import Audited, Block, Doubt, Metric, Table, Text, worst_status
from fairaudit.contract.judging import Judgement
from fairaudit.contract.metric import StageName
from fairaudit.contract.presenting import MOST_LISTED, STAGES, Column, Format, chart_of, table_of
from fairaudit.contract.splits import Split
from fairaudit.contract.wording import counted, is_absent, number, several
from fairaudit_plugins.analyses.impact_rule import Rule

RATE, RATIO, BRIEF = Format(1, percent=True), Format(3), Format(2)
SIGNIFICANCE = (
    "Brackets give the range in which the true figure likely lies. The p-value is the chance of so "
    "large a difference from the comparator between equal rates, and the shortfall is how many "
    "more of a category's people would be favoured if the two had one rate."
)
FAILING = (
    "A category fails if its ratio to the comparator or to the largest category is under "
    "{least:g}, and the difference is significant, allowing for the number of categories. A pass "
    "needs the lower end of every bracket at {least:g} or more."
)
SLIDING = (
    "Along an attribute, every tenth and quarter of the people, and narrower ranges, are set "
    "against the quarter with the highest rate. As so many are searched, one fails only if its "
    "whole bracket is under the limit. The tables list a few of them, rounded."
)
CHANCES = (
    "A category that is known only as chances gets its rate from the slope of the outcome on the "
    "chance, which is right or overstates a disparity. Weighting by the chance understates it. "
    "Each bracket spans both."
)
STRATA = (
    "People are compared only within their {column}, by Mantel and Haenszel's ratio and test. The "
    "rates, and the pooled ratio beside each, are over everyone."
)


def methods(rule: Rule, splits: Sequence[Split]) -> Iterator[Text]:
    case = splits[0].case
    text = f"{rule.definitions()} An impact ratio divides a category's rate by a comparator's"
    text += "." if case.comparators else ", which is the highest."
    yield Text(f"{text} Rates are weighted; counts are of people." if case.weighted else text)
    if any(split.kind.overlaps for split in splits):
        yield Text(SLIDING)
    if any(split.kind.estimated for split in splits):
        yield Text(CHANCES)
    if case.strata is not None:
        yield Text(STRATA.format(column=case.design.strata or "stratum"))


def _ratio_words(row: Metric) -> str:
    return RATIO.value(row) if row.where == row.against else RATIO(row)


def _p_value(row: Metric) -> str:
    return "< 0.0001" if row.value is not None and row.value < 1e-4 else number(row.value, 2)


def rate_table(
    judged: Judgement, split: Split, kind: str, stage: StageName = "before", most: int | None = None
) -> Table:
    """With `most`, it is for the page to publish, and has no significance."""

    def rows(name: str) -> list[Metric]:
        return [row for row in judged.named(name, stage) if row.along == split.along]

    rates, ratios = rows(f"{kind}_rate"), rows(f"{kind}_ratio")
    columns: dict[str, Column] = {
        f"{kind.capitalize()} rate": (rates, RATE),
        "Impact ratio": (
            [*ratios, *(row for row in rates if row.excused)],
            lambda row: "left out" if row.excused else _ratio_words(row),
        ),
        "Ratio to the largest": (rows(f"{kind}_ratio_to_largest"), RATIO),
        "Pooled ratio": (rows(f"pooled_{kind}_ratio"), RATIO.value),
        "Weighted ratio": (rows(f"weighted_{kind}_ratio"), RATIO.value),
    }
    if most is None and (kind == "selection" or not rows("selection_rate")):
        columns |= {
            "p-value": (rows("p_value"), _p_value),
            "Standard deviations": (rows("standard_deviations"), Format(2, signed=True).value),
            "Shortfall": (rows("shortfall"), Format(1).value),
        }
    caption = f"{kind.capitalize()} rates by {split.along}"
    caption += "." if stage == "before" else ", after correction."
    if ratios:
        caption += f" The comparator is {ratios[0].against}"
        caption += "." if split.named_comparator is None else ", as the auditor chose."
    if unknown := split.outside:
        caption += f" Unknown or not given, and in no row: {counted(unknown, 'person', 'people')}."
    if any(is_absent(row.value) and (row.rows or 0) < 5 for row in rates):
        caption += " Categories of under five people show no rate here."
    return table_of(columns, caption, most or MOST_LISTED)


def _error_table(judged: Judgement, along: str) -> Table:
    columns: dict[str, Column] = {
        f"False {side} rate, {title}": (
            [row for row in judged.named(f"false_{side}_rate", stage) if row.along == along],
            RATE,
        )
        for stage, title in STAGES.items()
        for side in ("positive", "negative")
    }
    caption = (
        f"Error rates by {along}, on the labelled rows: the share of those labelled 0 whom the "
        "cut-off takes for 1, and of those labelled 1 whom it takes for 0."
    )
    return table_of(columns, caption)


def blocks(
    judged: Judgement, rule: Rule, splits: list[Split], audited: Audited, least: float
) -> Iterator[Block]:
    """The chart of the column that gave the status comes first."""
    yield from methods(rule, splits) if splits else ()
    yield Text(f"{SIGNIFICANCE} {FAILING.format(least=least)}" if audited.judging else SIGNIFICANCE)
    first = [row.along for row in judged.deciding[:1]]
    alone = [split.along for split in splits if " × " not in split.along]
    for at, along in enumerate(dict.fromkeys([*first, *alone])):
        series = {
            title: [row for row in judged.named(f"{rule.kind}_ratio", stage) if row.along == along]
            for stage, title in STAGES.items()
        }
        caption = f"Impact ratios by {along}, each with its likely range."
        caption += "".join(f" The comparator is {row.against}." for row in series["as scored"][:1])
        yield from chart_of(f"impact-{at}", series, caption, "impact ratio")
    for split in splits:
        yield from (rate_table(judged, split, kind) for kind in rule.kinds)
        yield from (
            rate_table(judged, split, rule.kind, "after"),
            _error_table(judged, split.along),
        )


def limitations(splits: list[Split], audited: Audited) -> Iterator[str]:
    yield "An impact ratio shows that rates differ, but not why, or whether that is justified."
    if any(split.outside for split in splits):
        yield "People of unknown category are counted, and are in no impact ratio."
    if not audited.covered:
        yield "No error rates are given, since some kinds of people have no labels."


def _named(rows: Sequence[Metric]) -> str:
    """Each window once, by its first row."""
    first = {row.who: row for row in rows[::-1]}
    names = dict.fromkeys(row.who for row in rows)
    return several(
        [f"{who} ({BRIEF.value(first[who])} of the rate of {first[who].against})" for who in names]
    )


def _conclusion(judged: Judgement, rule: Rule, least: float) -> str:
    ratios = [row for row in judged.named(f"{rule.kind}_ratio") if row.where != row.against]
    if not (
        ratios := sorted((r for r in ratios if not is_absent(r.value)), key=lambda r: r.value or 0)
    ):
        return f"There is no impact ratio: no two categories have a {rule.kind} rate to compare."
    lowest = f"The lowest impact ratio is that of {_named(ratios[:1])}"
    rows = [row for row in judged.deciding if row.where != row.against]
    if judged.status is None:
        return f"{lowest}. This describes the scores, and is no test."
    if judged.status == "fail":
        kind = rule.kind if any(row.metric.startswith(rule.kind) for row in rows) else "scoring"
        rows = [row for row in rows if row.metric.startswith(kind)]
        return (
            f"The {kind} rate is too low for {_named(rows)}. "
            f"The least acceptable ratio is {least:g}."
        )
    if low := [row for row in rows if row.excess > 1e-12]:
        return (
            f"The impact ratio is under {least:g} for {_named(low)}, but the evidence cannot "
            "rule out chance."
        )
    if rows and rows[0].rule(rows[0]) != "pass":
        return (
            f"The people are too few to show that every impact ratio is at least {least:g}. The "
            f"lowest in doubt is that of {_named(rows[:1])}."
        )
    return f"{lowest}, and the least acceptable is {least:g}."


def headline(judged: Judgement, rule: Rule, splits: list[Split], least: float) -> str:
    sentences, ratios = [_conclusion(judged, rule, least)], judged.named(f"{rule.kind}_ratio")
    if judged.status is None:
        return sentences[0]
    pooled = [replace(row, least=least) for row in judged.named(f"pooled_{rule.kind}_ratio")]
    if pooled and (worst_status([row.rule(row) for row in pooled]) == "fail") != (
        judged.status == "fail"
    ):
        lowest = max(pooled, key=lambda row: row.excess)
        sentences.append(
            f"The pooled figures disagree: their lowest is that of {_named([lowest])}."
        )
    categories = {split.along for split in splits if split.kind.categorical}
    if lower := [
        r for r in ratios if r.along in categories and r.significant and r.excess <= 0 and r.value
    ]:
        sentences.append(
            f"Within that limit, the rate is still significantly lower for {_named(lower)}."
        )
    if excluded := [row.who for row in judged.named(f"{rule.kind}_rate") if row.excused]:
        sentences.append(f"The auditor left out of the ratios: {several(excluded)}.")
    if any(split.kind.estimated for split in splits):
        sentences.append(
            "This assumes that the chances of each category are right, and bear on the outcome "
            "only through it."
        )
    if not rule.favourable_known:
        sentences.append("Rates are for high scores.")
    return " ".join(sentences)


def objections(metrics: list[Metric], rule: Rule) -> list[Doubt]:
    """Of the ratios that the correction surely lowers and leaves under the least, the lowest."""
    ratios = [row for row in metrics if row.metric == f"{rule.kind}_ratio" and (row.rows or 0) >= 5]
    before = {row.who: row for row in ratios if row.stage == "before"}
    worse = [
        (was, now)
        for now in ratios
        if now.stage == "after" and now.rule(now) == "fail"
        for was in [before[now.who]]
        if now.interval[1] < (was.interval[0] if was.rule(was) == "fail" else was.value or 0)
    ]
    if not worse:
        return []
    was, now = max(worse, key=lambda pair: pair[1].excess)
    reason = (
        f"for {now.who}, the correction lowers the impact ratio from {BRIEF.value(was)} to "
        f"{BRIEF.value(now)}, under the least acceptable {now.least:g}"
    )
    return [Doubt("correction-worsens-impact", reason, bars=("recommendation",))]
