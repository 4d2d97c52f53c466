"""Another model's score against the audited one: its error, its bias and its impact ratios."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from fairaudit.contract import (
    Analysed,
    Array,
    Audited,
    Block,
    Case,
    Chart,
    Clause,
    Finding,
    InputError,
    Metric,
    Options,
    Series,
    Table,
    Text,
)
from fairaudit.contract.analysis import Status
from fairaudit.contract.scale import FEWEST_EVENTS
from fairaudit.contract.wording import counted, joined, number, percent, signed
from fairaudit.stats.estimate import rmse_change
from fairaudit_plugins.analyses import ImpactOptions
from fairaudit_plugins.analyses.challenger_bias import bias_change
from fairaudit_plugins.analyses.comparisons import measure
from fairaudit_plugins.analyses.impact_report import ratio_text
from fairaudit_plugins.analyses.impact_rule import Rule
from fairaudit_plugins.analyses.rivals import Selecting, area, has_outcomes, with_errors

MOST_PLOTTED = 12
LEAST_RATIO = ImpactOptions().least_ratio
METHOD = (
    "Both scores are judged on the same people, so each change is paired. Brackets give 95% "
    "intervals. The challenger fails if it is surely worse in some way, unless it surely lessens "
    "a disparity or the bias: that is a trade-off, which is the reader's to weigh. It passes if "
    "it is surely no worse."
)


@dataclass
class Account:
    """What each measure adds to the result. `worse` and `fairer` have only what is sure."""

    sentences: list[str] = field(default_factory=list)
    metrics: list[Metric] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    worse: list[str] = field(default_factory=list)
    fairer: list[str] = field(default_factory=list)
    no_worse: list[bool] = field(default_factory=list)

    @property
    def status(self) -> Status:
        if self.worse:
            return "inconclusive" if self.fairer else "fail"
        return "pass" if self.no_worse and all(self.no_worse) else "inconclusive"

    @property
    def conclusion(self) -> str:
        if self.worse and self.fairer:
            return (
                f"This is a trade-off: it improves {joined(self.fairer)}, at a cost in "
                f"{joined(self.worse)}."
            )
        if self.worse:
            return f"It is surely worse in {joined(self.worse)}."
        return (
            "It is no worse."
            if self.status == "pass"
            else "It is not shown to be worse, nor to be as good."
        )


def _error(case: Case, other: Array, into: Account) -> None:
    labelled, scale = case.take(case.labelled), case.scale
    ours, theirs = (scale.gap(score[case.labelled], labelled.fair) for score in (case.score, other))
    change = Metric.of(
        "rmse_change", rmse_change(ours, theirs, labelled.label_weight, labelled.units)
    )
    if scale.events(labelled.fair) < FEWEST_EVENTS:  # the errors look far surer than they are
        change = Metric("rmse_change", change.value, np.nan, np.nan)
    before, after = (
        np.sqrt(np.average(gap**2, weights=labelled.label_weight)) for gap in (ours, theirs)
    )
    into.metrics.append(change)
    into.sentences.append(
        f"The typical error goes from {number(before, 4)} to {scale.in_unit(number(after, 4))}."
    )
    into.worse += ["error"] * bool(np.greater(change.lower or 0, 0))
    into.no_worse.append(bool(np.less_equal(change.upper or 0, 0)))


def _bias(
    case: Case, other: Array, tolerance: float, rng: np.random.Generator, into: Account
) -> None:
    if (found := bias_change(case, other, rng)) is None:
        into.no_worse += [False] * bool(case.groups or case.attribute_names)
        return
    largest, scale = found.largest, case.scale
    if scale.events(case.fair[case.labelled]) < FEWEST_EVENTS:  # so the bias itself is not known
        moved = np.abs([end or 0 for m in found.windows for end in (m.lower, m.upper)]).max(
            initial=0
        )
        moved = max(moved, abs(largest.lower or 0), abs(largest.upper or 0))
        largest = replace(largest, lower=-moved, upper=moved)

    def spelt(metric: Metric) -> str:
        return metric.rounded().words(lambda value: scale.figure(value, True))

    into.metrics += [largest, *found.windows]
    into.sentences.append(f"The largest bias changes by {spelt(largest)}.")
    into.worse += ["bias"] * bool((largest.lower or 0) > 0)
    into.fairer += ["the bias"] * bool((largest.upper or 0) < -tolerance)
    into.no_worse.append((largest.upper or 0) <= tolerance)
    rows = [[metric.along, metric.where, spelt(metric)] for metric in found.windows]
    caption = "The challenger's bias less the score's. The brackets hold for all windows at once."
    into.blocks.append(Table(["Along", "Where", "Change in bias"], rows, caption))


def _ranking(
    case: Case, other: Array, rng: np.random.Generator, into: Account, judged: bool
) -> None:
    ours, theirs = area(case, case.score), area(case, other)
    change = Metric.of(
        "auc_change", with_errors(lambda factor: theirs(factor) - ours(factor), case, rng)[0]
    )
    into.metrics.append(change)
    into.sentences.append(
        f"AUC goes from {ours(np.ones(len(case)))[0]:.3f} to {theirs(np.ones(len(case)))[0]:.3f}, "
        f"a change of {change.rounded().words(signed)}."
    )
    if judged:
        into.worse += ["AUC"] * bool((change.upper or 0) < 0)
        into.no_worse.append((change.lower or 0) >= 0)


def _ratio_blocks(
    selecting: Selecting, other: Array, rng: np.random.Generator, into: Account
) -> Iterator[Block]:
    case, pairs = selecting.case, sum(one.pairs for one in selecting.comparisons)
    for at, one in enumerate(selecting.comparisons):
        series, columns, tops = [], [], []
        for title, name, score in (
            ("today", "incumbent_selection_ratio", case.score),
            ("challenger", "selection_ratio", other),
        ):
            found = measure(one, case, selecting.selected(score), pairs, rng).ratios
            numbers = np.array([found.value, found.lower, found.upper])
            own = [
                Metric.banded(name, column, one.title, where)
                for where, column in zip(one.names, numbers.T, strict=True)
            ]
            into.metrics += own
            series.append(Series(title, one.names, *numbers.tolist()))
            columns.append([metric.words(ratio_text) for metric in own])
            tops.append(one.names[found.comparator])
        against = (
            tops[0]
            if tops[0] == tops[1]
            else f"the highest: {tops[0]} today, and {tops[1]} with the challenger"
        )
        caption = (
            f"Impact ratios by {one.title}, with {percent(selecting.share)} selected by each "
            f"score. Ratios are to {against}."
        )
        table = Table(
            [one.title, "Today", "The challenger"],
            list(zip(one.names, *columns, strict=True)),
            caption,
        )
        chart = Chart(
            f"challenger-{at}",
            caption,
            one.title,
            "impact ratio",
            series,
            [LEAST_RATIO],
            table=table,
            printed=True,
        )
        yield chart if len(one.names) <= MOST_PLOTTED else table


def _impact(
    selecting: Selecting, other: Array, rng: np.random.Generator, into: Account, alone: bool
) -> None:
    """Unless it is `alone`, a ratio need not be shown to be no worse."""
    case = selecting.case
    ours, theirs = selecting.ratios(case.score), selecting.ratios(other)
    before, after = (float(np.nanmin(one(np.ones(len(case))), initial=1)) for one in (ours, theirs))
    (change,) = with_errors(
        lambda f: np.array([np.nanmin(theirs(f), initial=1) - np.nanmin(ours(f), initial=1)]),
        case,
        rng,
    )
    lower, upper = change.interval()
    into.blocks[:0] = _ratio_blocks(selecting, other, rng, into)
    into.metrics.append(Metric.of("ratio_change", change))
    into.sentences.insert(
        0,
        f"With {percent(selecting.share)} selected by each, the lowest impact ratio goes from "
        f"{before:.2f} to {after:.2f}.",
    )
    into.fairer += ["the impact ratio"] * bool(
        lower > 0 and selecting.is_disparate(case.score, rng)
    )
    into.worse += ["the impact ratio"] * bool(
        upper < 0 and after < LEAST_RATIO and selecting.is_disparate(other, rng)
    )
    into.no_worse += [lower >= 0] * (alone or after < min(LEAST_RATIO, before))


@dataclass
class Challenger:
    options: Options

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        everyone, account = audited.case, Account()
        assert everyone.challenger is not None
        both = np.isfinite(everyone.challenger)
        case, other = everyone.take(both), everyone.challenger[both]
        if in_unit := case.labelled.sum() >= FEWEST_EVENTS and not audited.calibrated:
            _error(case, other, account)
            _bias(case, other, audited.tolerance, rng, account)
        if has_outcomes(case):
            _ranking(case, other, rng, account, judged=not in_unit)
        if both.any() and (Rule.of(audited).kind == "selection" or not in_unit):
            selecting = Selecting.of(audited, case)
            if selecting.comparisons and 0 < selecting.share < 1:
                _impact(selecting, other, rng, account, alone=not account.no_worse)
        if not account.sentences:
            raise InputError(
                f"it needs a group, or {FEWEST_EVENTS} labelled rows with both scores."
            )
        incomplete = (
            f"The challenger has no score for {counted(np.sum(~both), 'row')}, which its "
            "comparison leaves out."
        )
        conclusion = [account.conclusion] * bool(
            audited.judging or (account.worse and account.fairer)
        )
        return Analysed(
            title="The challenger",
            headline=" ".join(
                ["The challenger is set against today's score.", *account.sentences, *conclusion]
            ),
            status=account.status,
            metrics=account.metrics,
            findings=[Finding("challenger-incomplete", incomplete)] * (not both.all()),
            blocks=[
                Text(METHOD if audited.judging else METHOD.partition(" The challenger fails")[0]),
                *account.blocks,
            ],
            details={"worse": account.worse, "fairer": account.fairer},
            clauses=[Clause("A less discriminatory alternative", "New York DFS Circular Letter 7")],
        )
