"""The first screen, for a reader who is no statistician, and the findings that follow it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from fairaudit.contract.wording import ABSENT, FEWEST_SHOWN, counted
from fairaudit.evidence.summary import Along, Summary, Window, in_words
from fairaudit.reports.audit import sentences
from fairaudit.reports.drawing import BLUE, GREY, ORANGE, bias_axis, category_axis, legend
from fairaudit.reports.model import Block, Bullets, Figure, Findings, Gallery, Section, Table, Text
from fairaudit.reports.wording import with_band

if TYPE_CHECKING:
    from matplotlib.axes import Axes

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


def _draw_overview(axes: Axes, summary: Summary, windows: list[Window]) -> None:
    tolerance = summary.tolerance.value
    axes.axvspan(-tolerance, tolerance, color=BLUE, alpha=0.12, linewidth=0, label="tolerated")
    axes.axvline(0, color=GREY, linewidth=0.6)
    for beyond, colour, style, name in (
        (True, ORANGE, "s", "surely beyond"),
        (False, GREY, "o", "not surely beyond"),
    ):
        own = [
            (at, w.bias, w.lower or 0, w.upper or w.bias or 0)
            for at, w in enumerate(windows)
            if beyond == ((w.lower or 0) > tolerance or (w.upper or 0) < -tolerance)
        ]
        if own:
            place, bias, lower, upper = zip(*own, strict=True)
            axes.hlines(place, lower, upper, color=colour, linewidth=2)
            axes.plot(bias, place, style, color=colour, markersize=6, label=name)
    category_axis(axes, [in_words(window.where) for window in windows])
    bias_axis(axes.xaxis, sentences.scale_of(summary), "← too low | too high →")
    legend(axes)


def _picture(summary: Summary, others: Sequence[Figure]) -> list[Figure]:
    if not (windows := _pictured(summary)):
        return [replace(figure, name="overview", subject="") for figure in others[:1]]
    scale = sentences.scale_of(summary)
    rows = [[in_words(window.where), with_band(scale, window)] for window in windows]
    caption = f"{BIAS} Each line is the range in which it likely lies."
    draw = partial(_draw_overview, summary=summary, windows=windows)
    described = f"{sentences.headline(summary)} {caption}"
    return [Figure("overview", caption, described, Table(["Who", "Bias"], rows), draw)]


def section(summary: Summary, others: Sequence[Figure] = ()) -> Section:
    """Without any bias to draw, the picture is the first of the `others`."""
    blocks: list[Block] = [Gallery(_picture(summary, others))]
    if sentences.leading(summary):
        blocks.append(Text(sentences.headline(summary), "Bias."))
    if size := sentences.largest(summary):
        blocks.append(Text(size, "How large."))
    if people := sentences.affected(summary):
        blocks += [Text("", "Who is affected."), Bullets(people)]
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
    found = summary.findings
    block = Findings(found) if found else Text("No check on the evidence raised a doubt.")
    return Section("findings", "Findings", [block])
