"""The `impact` analysis in words and tables, for the report and for publication."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from fairaudit.contract import (
    Array,
    Block,
    Categorical,
    Chart,
    Finding,
    Metric,
    Series,
    Stage,
    StageName,
    Status,
    Table,
    Text,
)
from fairaudit.contract.wording import ABSENT, count, counted, is_absent, number, percent
from fairaudit_plugins.analyses import ImpactOptions
from fairaudit_plugins.analyses.inference import STAGES, with_interval

MOST_SHOWN = 60  # categories in one table of the report; metrics.csv has the others
MOST_PLOTTED = 12


@dataclass(frozen=True)
class Rule:
    """What counts as the favourable outcome."""

    low: bool
    is_decision: bool  # the score is itself 0 or 1
    threshold: float
    median: float
    favourable_known: bool
    weighted: bool
    options: ImpactOptions

    def cut(self, stage: Stage) -> float:
        return 0.5 if self.is_decision and np.isnan(self.threshold) else stage.threshold

    @property
    def kind(self) -> str:
        """The rate that the status is about."""
        return "selection" if self.is_decision or np.isfinite(self.threshold) else "scoring"

    @property
    def kinds(self) -> list[str]:
        """A decision has no median worth the name."""
        return [self.kind] if self.is_decision else list(dict.fromkeys([self.kind, "scoring"]))

    @property
    def side(self) -> str:
        return "below" if self.low else "above"

    def definitions(self) -> str:
        selected = f"whose score is {int(not self.low)}"
        if np.isfinite(self.threshold):
            selected = (
                f"that scores {'below' if self.low else 'at or above'} the cut-off of "
                f"{number(self.threshold, 8)}"
            )
        meanings = {
            "selection": f"A selection rate is the share of a category {selected}.",
            "scoring": (
                "A scoring rate is the share of a category that scores strictly "
                f"{self.side} the full sample's median, which is {number(self.median, 8)}."
            ),
        }
        sentences = [meanings[kind] for kind in self.kinds]
        sentences.append(
            "An impact ratio divides a rate by the highest one. A category under "
            f"{self.options.minor_share:.0%} of everyone is never taken as the highest."
        )
        sentences += ["Rates are weighted; counts are of rows."] * self.weighted
        sentences += [
            "These rates are for high scores: the audit was not told which end is favourable."
        ] * (not self.favourable_known)
        return " ".join(sentences)


@dataclass(frozen=True)
class Measured:
    """One group, intersection or attribute. `found` has a metric for each `listed` category."""

    columns: tuple[str, ...]
    cut: Categorical
    parts: list[tuple[str, ...]]
    rows: Array
    minor: Array
    listed: Array
    comparators: Array
    is_group: bool
    found: dict[tuple[str, StageName], list[Metric]] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return " × ".join(self.columns)

    @property
    def unknown(self) -> int:
        return int(np.sum(self.cut.codes < 0))


def _ratio(value: float | None) -> str:
    return ABSENT if is_absent(value) else f"{value:.3f}"


def _rate(value: float | None) -> str:
    return percent(value, 1)


def _who(tables: list[Measured], metric: Metric) -> str:
    table = next(table for table in tables if table.title == metric.along)
    parts = table.parts[table.cut.names.index(metric.where)]
    return " and ".join(map(" ".join, zip(table.columns, parts, strict=True)))


def worsened(tables: list[Measured], rule: Rule) -> Iterator[Finding]:
    """The lowest ratio that the correction surely lowers, and leaves surely below the least."""
    name = f"{rule.kind}_ratio"
    worse = [
        (before, after)
        for table in tables
        for before, after in zip(
            table.found[name, "before"], table.found.get((name, "after"), ()), strict=False
        )
        if after.status == "fail" and (after.upper or 0) < (before.lower or 0)
    ]
    if worse:
        before, after = min(worse, key=lambda pair: pair[1].value or 0)
        yield Finding(
            "correction-worsens-impact",
            f"For {_who(tables, after)}, the correction lowers the impact ratio from "
            f"{_ratio(before.value)} to {_ratio(after.value)}. That is surely below the least "
            f"acceptable {rule.options.least_ratio:g}."
            + " Rates are for high scores."
            * (not rule.favourable_known),
        )


def headline(tables: list[Measured], rule: Rule, status: Status | None) -> str:
    least = f"the least acceptable {rule.options.least_ratio:g}"
    ratios = [
        (metric, bool(table.minor[at]))
        for table in tables
        for metric, at in zip(
            table.found[f"{rule.kind}_ratio", "before"], table.listed, strict=True
        )
        if not is_absent(metric.value)
    ]
    if status is None or not ratios:
        return f"There is no impact ratio: no two categories have {rule.kind} rates to compare."
    fitting = [
        metric
        for metric, minor in ratios
        if metric.status == status and (status == "fail" or not minor)
    ]
    lowest = min(fitting or [metric for metric, _ in ratios], key=lambda metric: metric.value or 0)
    ending = {
        "fail": f"That is surely below {least}.",
        "inconclusive": f"The rows are too few to tell whether that is below {least}.",
        "pass": f"No ratio is below {least}.",
    }[status]
    if status == "pass" and (small := sum(metric.status != "pass" for metric, _ in ratios)):
        apart = counted(small, "small category", "small categories")
        ending = f"Apart from {apart} that cannot be judged, no ratio is below {least}."
    who = _who(tables, lowest)
    sentence = f"For {who}, the {rule.kind} rate is {with_interval(lowest, _ratio)} of the highest."
    return " ".join(
        [sentence, ending, *["Rates are for high scores."] * (not rule.favourable_known)]
    )


def _table(
    table: Measured, shown: list[tuple[str, str, StageName]], caption: str, most: int | None
) -> Table:
    """`shown` has each column's heading, metric and stage."""
    shown = [column for column in shown if column[1:] in table.found]
    at = np.sort(np.argsort(-table.rows[table.listed], kind="stable")[:most])
    columns = [table.found[metric, stage] for _, metric, stage in shown]
    rows = [
        [
            table.cut.names[table.listed[i]] + " (small)" * int(table.minor[table.listed[i]]),
            count(table.rows[table.listed[i]]),
            *(
                with_interval(c[i], _ratio if c[i].metric.endswith("ratio") else _rate)
                for c in columns
            ),
        ]
        for i in at
    ]
    caption += f" Unknown, or not given: {counted(table.unknown, 'row')}."
    if left_out := np.count_nonzero(table.rows) - len(at):
        caption += f" The {count(int(left_out))} smallest categories are not listed."
    failing = [
        row
        for row, i in enumerate(at)
        if any(c[i].status == "fail" and c[i].stage == "before" for c in columns)
    ]
    return Table(
        [table.title, "Rows", *(heading for heading, _, _ in shown)], rows, caption, failing
    )


def _rate_columns(kind: str, stage: StageName) -> list[tuple[str, str, StageName]]:
    if stage == "before":
        return [
            (f"{kind.capitalize()} rate", f"{kind}_rate", stage),
            ("Impact ratio", f"{kind}_ratio", stage),
        ]
    return [
        ("Rate, corrected", f"{kind}_rate", stage),
        ("Ratio, corrected", f"{kind}_ratio", stage),
    ]


def _charts(tables: list[Measured], rule: Rule) -> Iterator[Chart]:
    for at, table in enumerate(
        t for t in tables if len(t.columns) == 1 and 1 < len(t.listed) <= MOST_PLOTTED
    ):
        series = [
            Series(
                STAGES[stage],
                *map(
                    list, zip(*((m.where, m.value, m.lower, m.upper) for m in found), strict=True)
                ),
            )
            for (metric, stage), found in table.found.items()
            if metric == f"{rule.kind}_ratio"
        ]
        caption = (
            f"Impact ratios of the {rule.kind} rate by {table.title}. Dashes mark "
            "the least acceptable."
        )
        yield Chart(
            f"impact-{at}", caption, table.title, "impact ratio", series, [rule.options.least_ratio]
        )


def blocks(tables: list[Measured], rule: Rule, after: Status | None) -> list[Block]:
    made: list[Block] = [
        Text(rule.definitions()),
        Text(
            "Rates have 95% intervals. A ratio's interval allows for not knowing which rate is "
            "truly the highest, and its upper end for the number of categories. A marked row is "
            f"surely below the least acceptable ratio. The status is that of the {rule.kind} rates "
            "as scored" + (f"; after correction it would be {after}." if after else ".")
        ),
        *_charts(tables, rule),
    ]
    for table in tables:
        for kind in rule.kinds:
            columns = [*_rate_columns(kind, "before"), *_rate_columns(kind, "after")]
            made.append(
                _table(table, columns, f"{kind.capitalize()} rates by {table.title}.", MOST_SHOWN)
            )
        errors = [
            (
                metric.replace("_", " ").capitalize() + (", corrected" if stage == "after" else ""),
                metric,
                stage,
            )
            for metric, stage in table.found
            if metric.startswith("false")
        ]
        if errors:
            caption = (
                f"Error rates by {table.title}, on the labelled rows: the share of those labelled "
                "0 whom the cut-off takes for 1, and of those labelled 1 whom it takes for 0."
            )
            made.append(_table(table, errors, caption, MOST_SHOWN))
    return made


def publication(tables: list[Measured], rule: Rule, rows: int) -> list[Text | Table]:
    """The summary of results that Local Law 144 has published."""
    if not (groups := [table for table in tables if table.is_group]):
        return []
    opening = f"{count(rows)} people were assessed. The median score is {number(rule.median, 8)}. "
    return [
        Text(opening + rule.definitions()),
        *(
            _table(
                table,
                _rate_columns(kind, "before"),
                f"{kind.capitalize()} rates by {table.title}.",
                None,
            )
            for kind in rule.kinds
            for table in groups
        ),
    ]


def scoring_rates(table: Measured) -> dict[str, object]:
    """An entry of the summary's `scoring_rates`."""
    names = {"scoring_rate": "scoring_rate", "scoring_ratio": "impact_ratio"}
    categories = [
        {
            "category": table.parts[at],
            "rows": table.rows[at],
            "too_small": False,
            "under_2_percent": table.minor[at],
            **{
                "corrected_" * (stage == "after") + names[metric]: found[position].value
                for (metric, stage), found in table.found.items()
                if metric in names
            },
        }
        for position, at in enumerate(table.listed)
    ]
    return {
        "groups": table.columns,
        "unknown": table.unknown,
        "unlisted_categories": np.count_nonzero(table.rows) - len(categories),
        "categories": categories,
    }
