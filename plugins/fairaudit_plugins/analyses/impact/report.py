"""The `impact` analysis in sentences, tables and charts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from fairaudit.contract import Audited, Block, Case, Doubt, Metric, Table, Text, worst_status
from fairaudit.contract.judging import Judgement
from fairaudit.contract.metric import StageName
from fairaudit.contract.presenting import (
    MOST_LISTED,
    STAGES,
    Column,
    Format,
    chart_of,
    table_of,
    worst_by_run,
)
from fairaudit.contract.splits import Split
from fairaudit.contract.wording import counted, is_absent, number, several
from fairaudit_plugins.analyses.common.decision_rule import DecisionRule
from fairaudit_plugins.analyses.common.steps import without_step

Rate = tuple[str, str]  # its kind, and its step if there are several

RATE, RATIO = Format(percent=True), Format()
PREFIXES = {"advance": "advance_"}  # of the rows on significance, by kind of rate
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
    "against the most favoured quarter. As so many are searched, one fails only if its "
    "whole bracket is under the limit. The tables list a few of them, rounded."
)
CHANCES = (
    "A category that is known only as chances gets its rate from the slope of the outcome on the "
    "chance, which is right or overstates a disparity. Weighting by the chance understates it. "
    "Each bracket spans both."
)
STRATA = (
    "People are compared only within the same {column}, by Mantel and Haenszel's ratio and test. "
    "The rates, and the pooled ratio beside each, are over everyone, so the comparator need not "
    "have the largest of them."
)
ADVANCE = (
    "An advance rate is the share that reaches a step, among those who reached the step before. "
    "So a later step cannot make up for an earlier one."
)


def _rows(
    judged: Judgement, name: str, along: str, step: str, stage: StageName = "before"
) -> list[Metric]:
    """Return one column's rows at one step, with the step taken out of their names."""
    rows = (without_step(row) for row in judged.named(name, stage) if row.along == along)
    return [row for row_step, row in rows if row_step == step]


def _comparator_words(judged: Judgement, rule: DecisionRule, case: Case) -> str:
    """Return whose rate the ratios divide by. It is "the highest" only if none above is shown."""
    if case.comparators:
        return "a comparator's, which each table names"
    if case.strata is not None:
        return f"a comparator's, which is the most favoured within the same {_strata_name(case)}"
    rates = [row for row in judged.metrics if row.metric.endswith("_rate") and row.listed]
    ratios = [row for row in judged.metrics if row.metric.endswith("_ratio") and row.listed]
    if any(row.excused for row in rates) or any((row.value or 0) > 1 for row in ratios):
        return "a comparator's, which is the most favoured category that is large enough to serve"
    return "a comparator's, which is the highest"


def _strata_name(case: Case) -> str:
    return case.design.strata or "stratum"


def methods(judged: Judgement, rule: DecisionRule, splits: Sequence[Split]) -> Iterator[Text]:
    """Yield the paragraphs that say how the rates and ratios were made."""
    case = splits[0].case
    sentences = [rule.definitions()]
    if judged.named("advance_rate"):
        sentences.append(ADVANCE)
    sentences.append(
        f"An impact ratio divides a category's rate by {_comparator_words(judged, rule, case)}."
    )
    if case.weighted:
        sentences.append("Rates are weighted, and counts are of people.")
    yield Text(" ".join(sentences))
    if any(split.kind.overlaps for split in splits):
        yield Text(SLIDING)
    if any(split.kind.estimated for split in splits):
        yield Text(CHANCES)
    if case.strata is not None:
        yield Text(STRATA.format(column=_strata_name(case)))


def _against(row: Metric) -> str:
    return replace(row, where=row.against).who


def _ratio_words(row: Metric) -> str:
    return RATIO.value(row) if row.where == row.against else RATIO(row)


def _p_value(row: Metric) -> str:
    return "< 0.0001" if row.value is not None and row.value < 1e-4 else number(row.value)


def rate_table(
    judged: Judgement,
    rule: DecisionRule,
    split: Split,
    rate: Rate,
    stage: StageName = "before",
    most: int | None = None,
) -> Table:
    """Return the table of one rate along one column.

    With `most`, its number of lines, it is for the page to publish, and has no significance.
    """
    kind, step = rate

    def rows(name: str) -> list[Metric]:
        return _rows(judged, name, split.along, step, stage)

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
    if most is None and kind in (rule.kind, "advance"):
        prefix = PREFIXES.get(kind, "")
        columns |= {
            "p-value": (rows(f"{prefix}p_value"), _p_value),
            "Standard deviations": (
                rows(f"{prefix}standard_deviations"),
                Format(signed=True).value,
            ),
            "Shortfall": (rows(f"{prefix}shortfall"), Format().value),
        }
    caption = f"{kind.capitalize()} rates by {split.along}{rule.at(step)}"
    caption += "." if stage == "before" else ", after correction."
    if ratios:
        caption += f" The comparator is {_against(ratios[0])}"
        caption += "." if split.named_comparator is None else ", as the auditor chose."
    for row in _rows(judged, "rows", split.along, ""):
        if row.where not in split.names and kind != "advance":
            people = counted(row.rows or 0, "person", "people")
            caption += f" The table leaves out {people} whose category is unknown."
    if any(is_absent(row.value) and (row.rows or 0) < 5 for row in rates):
        caption += " Categories of under five people show no rate here."
    return table_of(columns, caption, most or MOST_LISTED)


def blocks(
    judged: Judgement,
    rule: DecisionRule,
    rates: list[Rate],
    splits: list[Split],
    audited: Audited,
    least: float,
) -> Iterator[Block]:
    """Yield the report's section. The chart of the column that gave the status comes first."""
    if splits:
        yield from methods(judged, rule, splits)
    yield Text(f"{SIGNIFICANCE} {FAILING.format(least=least)}" if audited.judging else SIGNIFICANCE)
    deciding = [
        (row.along, _rate_of(row))
        for row in _without_repeats(_without_comparators(judged.deciding), rule)[:1]
    ]
    single_columns = [split.along for split in splits if " × " not in split.along]
    others = [
        (along, rate)
        for along in single_columns
        for rate in rates
        if rate[0] in (rule.kind, "advance")
    ]
    for index, (along, (kind, step)) in enumerate(dict.fromkeys([*deciding, *others])):
        series = {
            title: _rows(judged, f"{kind}_ratio", along, step, stage)
            for stage, title in STAGES.items()
        }
        caption = f"Ratios of {kind} rates by {along}{rule.at(step)}, each with its likely range."
        for row in series["as scored"][:1]:
            caption += f" The comparator is {_against(row)}."
        yield from chart_of(f"impact-{index}", series, caption, "impact ratio")
    for split in splits:
        yield from (rate_table(judged, rule, split, rate) for rate in rates)
        for rate in (rate for rate in rates if rate[0] == rule.kind):
            yield rate_table(judged, rule, split, rate, "after")


def limitations(splits: list[Split]) -> Iterator[str]:
    yield "An impact ratio shows that rates differ, but not why, or whether that is justified."
    if any(split.outside for split in splits):
        yield "People of unknown category are counted, and are in no impact ratio."


def _rate_of(row: Metric) -> Rate:
    """Return the kind of rate that a row is about, and its step."""
    return row.metric.removeprefix("pooled_").partition("_")[0], without_step(row)[0]


def _without_comparators(rows: Sequence[Metric]) -> list[Metric]:
    """Drop the rows that set a comparator against itself."""
    return [row for row in rows if without_step(row)[1].where != row.against]


def _without_repeats(rows: Sequence[Metric], rule: DecisionRule) -> list[Metric]:
    """Keep each window at the first step where it falls behind, and at later advance ratios.

    An intersection is dropped if one of its categories is there alone.
    """
    order = {step: index for index, step in enumerate(rule.steps)}
    single_categories = {
        (row.along, without_step(row)[1].where) for row in rows if " × " not in row.along
    }
    distinct, first_steps = [], dict[str, str]()
    for row in sorted(rows, key=lambda row: order.get(without_step(row)[0], 0)):
        step, window = without_step(row)
        categories = set(zip(window.along.split(" × "), window.where.split(" × "), strict=False))
        if len(categories) > 1 and categories & single_categories:
            continue
        if row.cells:  # a range is named by its whole extent, at every step
            distinct.append(row)
        elif window.who not in first_steps:
            first_steps[window.who] = step
            distinct.append(row)
        elif row.metric == "advance_ratio" and step != first_steps[window.who]:
            distinct.append(row)
    return distinct


def _in_words(rows: Sequence[Metric], rule: DecisionRule) -> str:
    """Return the windows as a phrase, each with its ratio."""
    phrases, by_step = [], dict[str, list[Metric]]()
    for row in _without_repeats(rows, rule):
        step, window = without_step(row)
        by_step.setdefault(step, []).append(window)
    for step, step_rows in by_step.items():
        for who, row in worst_by_run(step_rows):
            rate = "advance rate" if _rate_of(row)[0] == "advance" else "rate"
            share = f"{RATIO.value(row)} of the {rate} for {_against(row)}"
            share = share if who == row.who else f"with {row.who} at {share}"
            phrases.append(f"{who}{rule.at(step)} ({share})")
    return several(phrases)


def _conclusion(judged: Judgement, rule: DecisionRule, least: float) -> str:
    """Return the headline's first sentence, on the ratios that give the status."""
    ratios = _without_comparators(
        [*judged.named(f"{rule.kind}_ratio"), *judged.named("advance_ratio")]
    )
    ratios = [row for row in ratios if not is_absent(row.value)]
    ratios.sort(key=lambda row: row.value or 0)
    if not ratios:
        return f"There is no impact ratio: no two categories have a {rule.kind} rate to compare."
    lowest = f"The lowest impact ratio is that of {_in_words(ratios[:1], rule)}"
    rows = _without_comparators(judged.deciding)
    if judged.status is None:
        return f"{lowest}. This describes the scores, and is no test."
    if judged.status == "fail":
        selecting = [row for row in rows if _rate_of(row)[0] != "scoring"]
        kind, rows = ("selection", selecting) if selecting else ("scoring", rows)
        return (
            f"The {kind} rate is too low for {_in_words(rows, rule)}. "
            f"The least acceptable ratio is {least:g}."
        )
    if low := [row for row in rows if row.excess > 1e-12]:
        return (
            f"The impact ratio is under {least:g} for {_in_words(low, rule)}, but the evidence "
            "cannot rule out chance."
        )
    if rows and rows[0].rule(rows[0]) != "pass":
        return (
            f"The people are too few to show that every impact ratio is at least {least:g}. The "
            f"lowest in doubt is that of {_in_words(rows[:1], rule)}."
        )
    return f"{lowest}, and the least acceptable is {least:g}."


def headline(judged: Judgement, rule: DecisionRule, splits: list[Split], least: float) -> str:
    """Return the conclusion, and whatever qualifies it."""
    sentences, ratios = [_conclusion(judged, rule, least)], judged.named(f"{rule.kind}_ratio")
    if judged.status is None:
        return sentences[0]
    if splits and splits[0].case.strata is not None:
        sentences.append(f"People were compared within the same {_strata_name(splits[0].case)}.")
    pooled = [replace(row, least=least) for row in judged.named(f"pooled_{rule.kind}_ratio")]
    pooled_fails = worst_status([row.rule(row) for row in pooled]) == "fail"
    if pooled and pooled_fails != (judged.status == "fail"):
        lowest = max(pooled, key=lambda row: row.excess)
        sentences.append(
            f"The pooled figures disagree: their lowest is that of {_in_words([lowest], rule)}."
        )
    categories = {split.along for split in splits if split.kind.categorical}
    if lower := [
        row
        for row in ratios
        if row.along in categories and row.significant and row.excess <= 0 and row.value
    ]:
        who = _in_words(lower, rule)
        sentences.append(f"Within that limit, the rate is still significantly lower for {who}.")
    if excluded := [without_step(row)[1].who for row in judged.metrics if row.excused]:
        sentences.append(
            f"The auditor left {several(list(dict.fromkeys(excluded)))} out of the ratios."
        )
    if any(split.kind.estimated for split in splits):
        sentences.append(
            "This assumes that the chances of each category are right, and bear on the outcome "
            "only through it."
        )
    if not rule.favourable_known:
        sentences.append("Rates are for high scores.")
    return " ".join(sentences)


def objections(metrics: list[Metric], rule: DecisionRule) -> list[Doubt]:
    """Return a doubt on the lowest ratio that the correction surely lowers to a fail, if any."""
    ratios = [row for row in metrics if row.metric == f"{rule.kind}_ratio" and (row.rows or 0) >= 5]
    before = {row.who: row for row in ratios if row.stage == "before"}
    worse = []
    for now in ratios:
        if now.stage == "after" and now.rule(now) == "fail":
            was = before[now.who]
            floor = was.interval[0] if was.rule(was) == "fail" else was.value or 0
            if now.interval[1] < floor:
                worse.append((was, now))
    if not worse:
        return []
    was, now = max(worse, key=lambda pair: pair[1].excess)
    step, window = without_step(now)
    reason = (
        f"for {window.who}{rule.at(step)}, the correction lowers the impact ratio from "
        f"{RATIO.value(was)} to {RATIO.value(now)}, under the least acceptable {now.least:g}"
    )
    return [Doubt("correction-worsens-impact", reason, bars=("recommendation",))]
