"""Selection and scoring rates with their impact ratios, and error rates.

The definitions are those of New York City's Local Law 144 (6 RCNY 5-300 to 5-303), and the least
ratio is the four-fifths guide's (29 CFR 1607.4(D)).
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from fairaudit.contract import (
    Analysed,
    Array,
    Audited,
    Case,
    Categorical,
    Finding,
    InputError,
    Metric,
    StageName,
    Status,
    status_within,
    worst_status,
)
from fairaudit.contract.wording import joined, number
from fairaudit_plugins.analyses import ImpactOptions, impact_report
from fairaudit_plugins.analyses.impact_report import Measured, Rule
from fairaudit_plugins.analyses.inference import weighted_median
from fairaudit_plugins.analyses.rates import Rates

# Those who gave no answer are counted apart, and are never the comparator.
# "I do not have a disability" and "not self-employed" are answers.
_TELL = r"(say|answer|respond|disclose|state|specify|provide|report|(self.?)?identify)"
_TOLD = r"(known|given|stated|provided|disclosed|specified|reported|answered|(self.?)?identified)"
NO_ANSWER = "(?i)" + "|".join(
    (
        rf"(.* )?(declined?|declines|refused?|refuses)(( to)? {_TELL}.*)?",
        r"(.* )?(prefer(s|red)?|rather|cho(o)?se|choose?s) not\b.*",
        rf"(.* )?(not|don.t) ((wish|want|care) to {_TELL}.*|(to )?{_TELL}|know)",
        rf"(.*\W)?(not |un){_TOLD}(\W.*)?",
        r"no (answer|response)|withheld|missing|n/a",
    )
)
MOST_LISTED = 500  # categories of one table; only an intersection can have more
MOST_COMPARATORS = 50


def _answered(group: Categorical) -> Categorical:
    return group.recoded(tuple(name for name in group.names if not re.fullmatch(NO_ANSWER, name)))


def _unanswered(case: Case) -> Iterator[Finding]:
    for column, group in case.groups.items():
        if names := [repr(name) for name in group.names if re.fullmatch(NO_ANSWER, name)]:
            message = (
                f"For the impact ratios, {joined(names)} in {column!r} was taken as no answer. "
                "Those people are counted apart."
            )
            yield Finding("categories-unanswered", message, "note")


def _crossed(first: Categorical, second: Categorical) -> tuple[Categorical, list[tuple[str, ...]]]:
    known, width = (first.codes >= 0) & (second.codes >= 0), max(len(second.names), 1)
    cell = np.where(known, first.codes * width + second.codes, -1)
    filled = np.flatnonzero(np.bincount(cell + 1)[1:])
    parts: list[tuple[str, ...]] = [
        (first.names[at // width], second.names[at % width]) for at in filled
    ]
    return Categorical(
        np.where(known, np.searchsorted(filled, cell), -1), tuple(map(" × ".join, parts))
    ), parts


def _tables(case: Case, options: ImpactOptions) -> Iterator[Measured]:
    def table(
        columns: tuple[str, ...], cut: Categorical, parts: list[tuple[str, ...]] | None = None
    ) -> Measured:
        rows = np.bincount(cut.codes + 1, minlength=len(cut.names) + 1)[1:]
        minor = (
            np.bincount(cut.codes + 1, case.weight, len(rows) + 1)[1:]
            < options.minor_share * case.weight.sum()
        )
        largest = np.argsort(-rows, kind="stable")[: np.count_nonzero(rows)]
        comparators = np.flatnonzero(~minor & (rows > 0))
        return Measured(
            columns=columns,
            cut=cut,
            parts=parts or [(name,) for name in cut.names],
            rows=rows,
            minor=minor,
            listed=np.sort(largest[:MOST_LISTED]),
            comparators=comparators if len(comparators) else np.sort(largest[:MOST_COMPARATORS]),
            is_group=columns[0] in case.groups,
        )

    groups = {name: _answered(group) for name, group in case.groups.items()}
    yield from (table((name,), group) for name, group in groups.items())
    for pair in combinations(groups, 2):
        yield table(pair, *_crossed(*map(groups.__getitem__, pair)))
    yield from (table((name,), case.slices(name, options.slices)) for name in case.attribute_names)


def _favoured(audited: Audited, rule: Rule) -> Iterator[tuple[str, StageName, Array]]:
    """Who gets the favourable outcome. A row with no corrected score keeps the one it had."""
    weight = audited.case.weight
    was: dict[str, Array] = {}
    for stage in audited.stages:
        has = np.isfinite(stage.score)
        median, cut = weighted_median(stage.score[has], weight[has]), rule.cut(stage)
        flags = {"scoring": stage.score < median if rule.low else stage.score > median}
        if np.isfinite(cut):
            flags["selection"] = (stage.score >= cut) != rule.low
        for kind, flag in flags.items():
            was[kind] = flag if stage.name == "before" else np.where(has, flag, was[kind])
            yield kind, stage.name, was[kind]


def _metrics(
    table: Measured, name: str, stage: StageName, values: Array, lower: Array, upper: Array
) -> list[Metric]:
    return [
        Metric(name, values[at], lower[at], upper[at], table.title, table.cut.names[at], stage)
        for at in table.listed
    ]


def _error_rates(audited: Audited, rule: Rule, tables: list[Measured]) -> None:
    """Of predicting the label 1 from the cut-off. After correction, on held-out labels."""
    case, before = audited.case, audited.stages[0]
    rows = np.flatnonzero(case.labelled & np.isfinite(before.score))
    if not len(rows) or not np.isin(case.fair[rows], (0, 1)).all() or np.isnan(rule.cut(before)):
        return
    known, unit = np.isfinite(before.estimate[rows]), case.units[rows] if case.clustered else None
    falling = (
        known.sum() > 1
        and np.cov(before.score[rows][known], before.estimate[rows][known])[0, 1] < 0
    )
    for stage in audited.stages:
        score = (stage.score if stage is before else stage.estimate * (-1 if falling else 1))[rows]
        flagged = (score >= rule.cut(stage)) != falling
        for name, label in (("false_positive_rate", 0), ("false_negative_rate", 1)):
            weight = case.label_weight[rows] * (case.fair[rows] == label) * np.isfinite(score)
            for table in tables if weight.any() else ():
                rates = Rates.of(
                    table.cut.codes[rows], len(table.rows), flagged != label, weight, unit
                )
                table.found[name, stage.name] = _metrics(
                    table, name, stage.name, rates.rate, *rates.limits()
                )


@dataclass
class Impact:
    options: ImpactOptions

    def _status(
        self, table: Measured, kind: str, stage: StageName, rates: Rates, pairs: int
    ) -> Status | None:
        """Records the table's ratios. A minor category can fail, but need not be shown to pass."""
        ratios = rates.ratios(table.comparators)
        lower, upper = np.where(
            np.isnan(ratios), np.nan, rates.ratio_limits(table.comparators, pairs)
        )
        limits = zip(lower, upper, strict=True)
        statuses = [status_within(*ends, self.options.least_ratio, np.inf) for ends in limits]
        found = _metrics(table, f"{kind}_ratio", stage, ratios, lower, upper)
        table.found[f"{kind}_ratio", stage] = [
            replace(metric, status=statuses[at])
            for metric, at in zip(found, table.listed, strict=True)
        ]
        if np.count_nonzero(table.rows) < 2:
            return None
        required = table.comparators if len(table.comparators) > 1 else np.flatnonzero(table.rows)
        return "fail" if "fail" in statuses else worst_status([statuses[at] for at in required])

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        case = audited.case
        if not (tables := list(_tables(case, self.options))):
            raise InputError("it needs a group or an attribute to compare by.")
        rule = Rule(
            low=case.scale.favourable == "low",
            is_decision=bool(np.isin(case.score, (0, 1)).all()),
            threshold=audited.stages[0].threshold,
            median=weighted_median(case.score, case.weight),
            favourable_known=case.scale.favourable is not None,
            weighted=case.weighted,
            options=self.options,
        )
        pairs = sum((np.count_nonzero(table.rows) - 1) * len(table.comparators) for table in tables)
        unit = case.units if case.clustered else None
        statuses, findings = {}, list(_unanswered(case))
        for kind, stage, favoured in _favoured(audited, rule):
            each = []
            for table in tables:
                rates = Rates.of(table.cut.codes, len(table.rows), favoured, case.weight, unit)
                table.found[f"{kind}_rate", stage] = _metrics(
                    table, f"{kind}_rate", stage, rates.rate, *rates.limits()
                )
                each.append(self._status(table, kind, stage, rates, int(pairs)))
            statuses[kind, stage] = worst_status(each)
            if stage == "before" and not favoured.any():
                cause = (
                    f"the median of {number(rule.median, 8)}"
                    if kind == "scoring"
                    else "the cut-off"
                )
                message = (
                    f"Nobody scores {rule.side} {cause}, so every {kind} rate is zero "
                    "and has no ratio."
                )
                findings.append(
                    Finding("nobody-favoured", message, "warning" if kind == rule.kind else "note")
                )
        _error_rates(audited, rule, tables)
        status = statuses[rule.kind, "before"]
        return Analysed(
            title="Impact ratios",
            headline=impact_report.headline(tables, rule, status),
            status=status,
            metrics=[
                metric for table in tables for found in table.found.values() for metric in found
            ],
            findings=[*findings, *impact_report.worsened(tables, rule)],
            blocks=impact_report.blocks(tables, rule, statuses.get((rule.kind, "after"))),
            page=impact_report.publication(tables, rule, len(case)),
            details={
                "median": rule.median,
                "scoring_rates": [impact_report.scoring_rates(t) for t in tables if t.is_group],
            },
        )
