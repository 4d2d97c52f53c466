"""Another model's score against the audited one: its error, its bias and its impact ratios."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fairaudit.contract import (
    Analysed,
    Audited,
    Block,
    Case,
    Clause,
    Doubt,
    InputError,
    Metric,
    Options,
    Text,
)
from fairaudit.contract.judging import Judgement, counts
from fairaudit.contract.presenting import BRACKETS, Column, Format, chart_of, table_of
from fairaudit.contract.scale import FEWEST_EVENTS
from fairaudit.contract.wording import is_absent, joined, number, percent, several
from fairaudit.stats.estimate import rmse_change
from fairaudit_plugins.analyses import ImpactOptions
from fairaudit_plugins.analyses.challenger.bias import bias_changes
from fairaudit_plugins.analyses.challenger.ratios import PairedRatios, lowest_change
from fairaudit_plugins.analyses.challenger.selection import Selection, challenger_of, has_both
from fairaudit_plugins.analyses.common.decision_rule import DecisionRule
from fairaudit_plugins.analyses.common.rivals import (
    area,
    column_splits,
    has_outcomes,
    with_errors,
)

LEAST_RATIO = ImpactOptions().least_ratio
PAIRED = "Both scores are judged on the same people, so each change is paired."
STATUS = (
    "The challenger fails if it is surely worse in error, AUC or the largest bias, if it adds more "
    "than the tolerance to some people's bias, or if it takes an impact ratio further under "
    f"{LEAST_RATIO:g}. If it also surely lessens a disparity or the bias, that is a trade-off, "
    "which is the reader's to weigh."
)
RESPECTS = {
    "rmse_change": "error",
    "bias_change": "bias",
    "bias_rise": "bias",
    "auc_change": "AUC",
    "ratio_change": "the impact ratio",
}


def _error(labelled: Case) -> Iterator[Metric]:
    """Yield both scores' RMSE on the labels, and its paired change."""
    scale = labelled.scale
    gaps = [scale.gap(score, labelled.fair) for score in (labelled.score, challenger_of(labelled))]
    change = rmse_change(gaps[0], gaps[1], labelled.label_weight, labelled.units)
    if scale.events(labelled.fair) < FEWEST_EVENTS:  # the errors look far surer than they are
        change = replace(change, error=np.nan)
    for name, gap in zip(("incumbent_rmse", "rmse"), gaps, strict=True):
        yield Metric(name, np.sqrt(np.average(gap**2, weights=labelled.label_weight)))
    yield Metric.of("rmse_change", change, most=0)


def _ranking(case: Case, rng: np.random.Generator, judged: bool) -> Iterator[Metric]:
    """Yield both scores' AUC and its change, which is a test only if `judged`."""
    today, rival = area(case, case.score), area(case, challenger_of(case))
    (change,) = with_errors(lambda factor: rival(factor) - today(factor), case, rng)
    yield Metric("incumbent_auc", today(np.ones(len(case)))[0])
    yield Metric("auc", rival(np.ones(len(case)))[0])
    yield Metric.of("auc_change", change, least=0 if judged else None)


def _ratios(case: Case, rule: DecisionRule) -> list[PairedRatios]:
    """Return each column's impact ratios, if each score selects the share that the rule does."""
    splits = column_splits(case)
    if not (splits and 0 < rule.share < 1 and case.census.total(has_both)):
        return []
    scores = (lambda rows: rows.score), challenger_of
    selections = [Selection.of(case, score, rule.share, rule.low) for score in scores]
    return PairedRatios.of(case, splits, selections)


def _impact(by_split: list[PairedRatios], alone: bool) -> Iterator[Metric]:
    """Yield both scores' impact ratios, and test their changes.

    A ratio may fall as far as the least acceptable. One that is already under that may not fall.
    Unless the ratios are the only test of who gets what, only a low one must be shown to pass.
    """
    yield Metric.of("ratio_change", lowest_change(by_split))
    for paired in by_split:
        split, (was, now) = paired.contest.split, paired.ratios
        for window, support in enumerate(map(int, paired.contest.people)):
            for name, ratios in (("incumbent_selection_ratio", was), ("selection_ratio", now)):
                numbers = [ratios.value[window], ratios.lower[window], ratios.upper[window]]
                against = split.names[ratios.comparator]
                yield split.metric(window, name, numbers, against=against, support=support)
            required = alone or now.value[window] < min(LEAST_RATIO, was.value[window])
            least = np.fmin(LEAST_RATIO - was.value[window], 0)
            fields = {"least": least, "required": required, "support": support}
            yield split.metric(window, "ratio_change", paired.change(window), **fields)


def _sentences(judged: Judgement, case: Case, share: float) -> Iterator[str]:
    """Yield the headline's sentence for each measure of everyone."""

    def whole(name: str) -> list[Metric]:
        return [row for row in judged.named(name) if not row.along and not is_absent(row.value)]

    def lowest(name: str) -> str:
        known = [row for row in judged.named(name) if not is_absent(row.value)]
        return Format().value(min(known, key=lambda row: row.value or 0))

    if whole("ratio_change"):
        yield (
            f"With {percent(share)} selected by each, the lowest impact ratio goes from "
            f"{lowest('incumbent_selection_ratio')} to {lowest('selection_ratio')}."
        )
    for was, now in zip(whole("incumbent_rmse"), whole("rmse"), strict=True):
        after = case.scale.in_unit(number(now.value, 4))
        yield f"The typical error goes from {number(was.value, 4)} to {after}."
    for row in whole("bias_change"):
        change = Format(signed=True, percent=case.scale.in_percent)(row)
        unit = "" if case.scale.relative else f", in {case.scale.bias_unit}"
        yield f"The largest bias changes by {change.replace('%', '') if unit else change}{unit}."
    for was, now, row in zip(*map(whole, ("incumbent_auc", "auc", "auc_change")), strict=True):
        change = Format(signed=True)(row)
        yield f"AUC goes from {Format().value(was)} to {Format().value(now)}, a change of {change}."


def _blocks(judged: Judgement, case: Case, share: float) -> Iterator[Block]:
    def by_window(name: str, along: str = "") -> list[Metric]:
        return [row for row in judged.named(name) if row.along and along in ("", row.along)]

    yield Text(f"{PAIRED} {STATUS} {BRACKETS}" if judged.status else PAIRED)
    for index, along in enumerate(dict.fromkeys(row.along for row in by_window("selection_ratio"))):
        today, rival = (
            by_window(f"{prefix}selection_ratio", along) for prefix in ("incumbent_", "")
        )
        caption = (
            f"Impact ratios by {along}, with {percent(share)} selected by each score. The "
            f"comparator is {today[0].against} today, and {rival[0].against} with the challenger."
        )
        yield from chart_of(
            f"challenger-{index}", {"today": today, "challenger": rival}, caption, "impact ratio"
        )
        change = by_window("ratio_change", along), Format(signed=True)
        yield table_of(
            {"Today": (today, Format()), "The challenger": (rival, Format()), "Change": change},
            caption,
        )
    spelt = Format(signed=True, percent=case.scale.in_percent)
    columns: dict[str, Column] = {
        "Change in bias": (by_window("bias_change"), spelt),
        "Rise in its size": (by_window("bias_rise"), spelt),
    }
    yield table_of(
        columns,
        "The challenger's bias less the score's. The brackets hold for all windows at once.",
    )


def _respects(rows: list[Metric]) -> str:
    """Return in words what these rows measure, and for whom."""
    return several(
        list(
            dict.fromkeys(
                RESPECTS[row.metric] + (f" for {row.who}" if row.along else "") for row in rows
            )
        )
    )


@dataclass
class Challenger:
    """Tests whether the challenger is worse than the audited score, on the same people."""

    options: Options

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        case, rule, metrics, fairer = audited.case, DecisionRule.of(audited), list[Metric](), []
        labelled = case.take(has_both(case) & case.labelled)
        if in_unit := len(labelled) >= FEWEST_EVENTS and not audited.calibrated:
            metrics += _error(labelled)
            metrics += bias_changes(case, labelled, audited.tolerance, rng)
        if has_outcomes(labelled):
            metrics += _ranking(labelled, rng.spawn(1)[0], judged=not in_unit)
        share = rule.share
        if by_split := _ratios(case, rule) if rule.kind == "selection" or not in_unit else []:
            metrics += _impact(by_split, alone=not in_unit)
            metrics.append(Metric("share_selected", share, decimals=2))
        if not metrics:
            raise InputError(
                f"it needs a group, or {FEWEST_EVENTS} labelled rows with both scores."
            )
        for row in (row for row in metrics if not row.along):
            if row.metric == "bias_change" and row.interval[1] < -audited.tolerance:
                fairer.append("the bias")
            if (
                row.metric == "ratio_change"
                and row.interval[0] > 0
                and any(paired.is_disparate for paired in by_split)
            ):
                fairer.append("the impact ratio")
        rows = replace(audited, judging=True).judge(metrics).metrics
        worse = [row for row in rows if counts(row) and row.status == "fail"]
        doubts = audited.lacking(
            lambda rows: ~has_both(rows),
            "challenger-incomplete",
            "with no score from the challenger",
        )
        if worse and fairer:
            cost = _respects(worse)
            reason = f"this is a trade-off: it improves {joined(fairer)}, at a cost in {cost}"
            doubts.append(Doubt("challenger-trades-off", reason, bars=("pass", "fail")))
        judged = audited.judge(metrics, doubts)
        conclusion = {
            "fail": [f"It is surely worse in {_respects(worse)}."],
            "pass": ["It is no worse."],
            "inconclusive": [] if worse else ["It is not shown to be worse, nor to be as good."],
            None: [],
        }[judged.status]
        opening = "The challenger is set against today's score."
        return Analysed(
            title="The challenger",
            headline=" ".join([opening, *_sentences(judged, case, share), *conclusion]),
            metrics=metrics,
            doubts=doubts,
            blocks=list(_blocks(judged, case, share)),
            details={
                "worse": list(dict.fromkeys(RESPECTS[row.metric] for row in worse)),
                "fairer": fairer,
                "in_percent": ["bias_change", "bias_rise"] if case.scale.in_percent else [],
            },
            clauses=[Clause("A less discriminatory alternative", "New York DFS Circular Letter 7")],
        )
