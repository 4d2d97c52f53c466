"""The first screen, for a reader who is no statistician, and the findings that follow it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from fairaudit.contract.blocks import (
    Block,
    Chart,
    Section,
    Series,
    Table,
    Text,
    bullets,
)
from fairaudit.contract.wording import ABSENT, FEWEST_SHOWN, counted
from fairaudit.evidence.summary import Along, Summary, Window, in_words
from fairaudit.reports.audit import sentences
from fairaudit.reports.drawing import GREY, ORANGE
from fairaudit.reports.wording import bias_label, with_band

MOST_PICTURED = 10
BIAS = "Bias is how far some people's scores are from their fair scores, beyond everyone's average."


def can_be_shown(summary: Summary, window: Window) -> bool:
    listed = all(isinstance(at, str) for at in window.where.values())
    return listed or round(window.share * summary.rows["used"]) >= FEWEST_SHOWN


def _grounds(summary: Summary, along: Along) -> tuple[str, str]:
    """Where the verdict along one column was decided, and by what."""
    scale, tolerance, at = sentences.scale_of(summary), summary.tolerance.value, along.deciding
    if at is None or not can_be_shown(summary, at):
        return ABSENT, ABSENT
    lower, upper, ends = at.lower or 0, at.upper or 0, along.contrast
    if along.verdict == "fail" and max(lower, -upper) <= tolerance and ends:
        place = f"{in_words(ends.low)}, against {in_words(ends.high)}"
        return place, f"at least {scale.figure(ends.least_bias)} at one of the two"
    if along.verdict == "inconclusive" and at.upper is not None and max(-lower, upper) <= tolerance:
        return counted(along.unjudged_windows, "window"), "too few labels"
    return in_words(at.where), with_band(scale, at)


def verdict_table(summary: Summary) -> Table:
    rows = [[name, along.verdict, *_grounds(summary, along)] for name, along in summary.families()]
    return Table(["Along", "Verdict", "Decided at", "Bias there (likely range)"], rows)


def tests_of(summary: Summary) -> list[list[str]]:
    """Each analysis that was named or has a status, but for the one that leads the report."""
    first = sentences.leading(summary)
    shown = [a for a in summary.analyses.values() if (a.named or a.status) and a is not first]
    return [
        [one.title, one.status or ABSENT, one.headline]
        for one in sorted(shown, key=lambda one: not one.named)
    ]


def _pictured(summary: Summary) -> list[Window]:
    """Everyone affected, and the two extremes along each attribute and group that has nobody."""
    windows = [one.clearest for one in summary.affected]
    named = {column for one in summary.affected for column in one.where}
    for name, along in (*summary.attributes.items(), *summary.groups.items()):
        windows += (
            [] if name in named else filter(None, [along.lowest, along.highest, along.unsettled])
        )
    distinct = {in_words(w.where): w for w in windows if can_be_shown(summary, w)}
    return [w for w in distinct.values() if None not in (w.bias, w.lower)][:MOST_PICTURED]


def _picture(summary: Summary, others: Sequence[Chart]) -> list[Chart]:
    if not (windows := _pictured(summary)):
        return [replace(chart, name="overview") for chart in others[:1]]
    scale, tolerance, series = sentences.scale_of(summary), summary.tolerance.value, []
    for beyond, name, colour in (
        (True, "surely beyond", ORANGE),
        (False, "not surely beyond", GREY),
    ):
        own = [w for w in windows if beyond == (max(w.lower or 0, -(w.upper or 0)) > tolerance)]
        columns = zip(*((in_words(w.where), w.bias, w.lower, w.upper) for w in own), strict=True)
        series += [Series(name, *columns, colour=colour)] if own else []
    rows = [[in_words(window.where), with_band(scale, window)] for window in windows]
    caption = f"{BIAS} Each line is the range in which it likely lies. Dashes mark the tolerance."
    chart = Chart("overview", caption, "Who", bias_label(scale), series, [-tolerance, tolerance])
    return [replace(chart, table=Table(["Who", "Bias"], rows), percent=scale.relative)]


def section(summary: Summary, others: Sequence[Chart] = ()) -> Section:
    """Without any bias to draw, the picture is the first of the `others`."""
    blocks: list[Block] = [*_picture(summary, others)]
    if sentences.leading(summary):
        blocks.append(Text(sentences.headline(summary), "Bias."))
    if size := sentences.largest(summary):
        blocks.append(Text(size, "How large."))
    if people := sentences.affected(summary):
        blocks += [Text("", "Who is affected."), *bullets(people)]
    if average := sentences.average(summary):
        blocks.append(Text(average, "On average."))
    sure = sentences.certainty(summary)
    if warnings := sum(finding.severity == "warning" for finding in summary.findings):
        sure += (
            f" Read the {'warning' if warnings == 1 else f'{warnings} warnings'} under Findings."
        )
    blocks += [Text(sure, "How sure."), Text(sentences.next_step(summary), "What next.")]
    if tests := tests_of(summary):
        blocks.append(Table(["Other test", "Verdict", "What it found"], tests))
    if summary.verdict != "not-assessed":
        blocks.append(verdict_table(summary))
    if summary.correction.fitted:
        blocks.append(Text(sentences.correction_advice(summary), "Correction."))
    return Section("summary", "Result", blocks)


def findings_section(summary: Summary) -> Section:
    found = [
        Text(f.message, f"{f.severity.capitalize()}: {f.code}.", f.severity)
        for f in summary.findings
    ]
    return Section(
        "findings", "Findings", found or [Text("No check on the evidence raised a doubt.")]
    )
