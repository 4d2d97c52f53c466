"""The first screen, for a reader who is no statistician. The leading test writes it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from fairaudit.contract.blocks import Block, Chart, Section, Series, Table, Text, bullets
from fairaudit.contract.privacy import FEWEST_SHOWN
from fairaudit.contract.wording import ABSENT, counted
from fairaudit.evidence.summary import Along, Summary, Window
from fairaudit.inputs.settings import VERDICTS
from fairaudit.reports.audit import sentences
from fairaudit.reports.audit.advice import correction_advice
from fairaudit.reports.drawing import GREY, ORANGE
from fairaudit.reports.wording import bias_label, with_band

MOST_PICTURED = 10
OVERVIEWS = ("overview", "overview-2")


def can_be_shown(summary: Summary, window: Window) -> bool:
    """Return whether a window may be named: it is a category, or a range of enough people."""
    is_category = all(isinstance(place, str) for place in window.where.values())
    return is_category or round(window.share * summary.rows["used"]) >= FEWEST_SHOWN


def _grounds(summary: Summary, along: Along) -> tuple[str, str]:
    """Return where the verdict along one column was decided, and the bias there."""
    scale, tolerance, window = sentences.scale_of(summary), summary.tolerance.value, along.deciding
    if along.verdict == "fail" and not (window and window.least_size > tolerance):
        if (ends := along.contrast) and ends.least_bias > tolerance:
            place = f"{summary.words(ends.low)}, against {summary.words(ends.high)}"
            return place, f"at least {scale.figure(ends.least_bias)} at one of the two"
        if summary.aimed:
            return summary.aimed.words, f"at least {scale.figure(summary.aimed.least_bias)}"
    is_named = " × ".join(along.columns) in sentences.failing(summary)
    if along.verdict == "fail" and len(along.columns) > 1 and not is_named:
        return "people who are already named", ABSENT
    if window is None or not can_be_shown(summary, window):
        return ABSENT, ABSENT
    if (
        along.verdict == "inconclusive"
        and (along.reach or 0) <= tolerance
        and along.unjudged_windows
    ):
        return counted(along.unjudged_windows, "window"), "too little evidence"
    return summary.words(window.where), with_band(scale, window)


def foremost(summary: Summary) -> list[tuple[str, Along]]:
    """Return every single column, each failing pair, and the worst other pair and level."""
    named, rows = sentences.failing(summary), [*summary.attributes.items(), *summary.groups.items()]

    def severity(item: tuple[str, Along]) -> tuple[int, float]:
        return VERDICTS.index(item[1].verdict), item[1].reach or 0

    for families, title in (
        (summary.pairs, "pairs of columns"),
        (summary.levels, "by the score's level"),
    ):
        rows += [(name, along) for name, along in families.items() if name in named]
        rest = [
            (name, along)
            for name, along in families.items()
            if name not in named and along.verdict != "not-assessed"
        ]
        if rest:
            name, worst = max(rest, key=severity)
            rows.append((name if len(rest) == 1 else f"{title}: the worst of {len(rest)}", worst))
    return rows


def verdict_table(summary: Summary) -> Table:
    """Return the verdict along each column, with the window that decides it."""
    rows = [[name, along.verdict, *_grounds(summary, along)] for name, along in foremost(summary)]
    unit = bias_label(sentences.scale_of(summary), "Bias there")
    return Table(["Along", "Verdict", "Decided at", f"{unit}, with its likely range"], rows)


def other_tests(summary: Summary) -> list[list[str]]:
    """Return the title, status and headline of each test but the one that leads the report.

    Only tests that were named or that count are listed.
    """
    leading_test = sentences.leading(summary)
    tests = [
        a for a in summary.analyses.values() if (a.named or a.counts) and a is not leading_test
    ]
    rows = [
        [test.title, test.status if test.counts and test.status else ABSENT, test.headline]
        for test in tests
    ]
    if leading_test and "bias" in summary.counting():
        rows.insert(0, ["Bias", summary.verdict, sentences.verdict(summary)])
    return rows


def _pictured(summary: Summary) -> list[Window]:
    """Return the windows to draw: the affected, then each column's extremes and widest band."""
    windows = [people.clearest for people in summary.affected]
    for along in (*summary.groups.values(), *summary.attributes.values()):
        extremes = [along.lowest, along.highest, along.widest or along.unsettled]
        if along.verdict == "fail":  # of which only the side that is not yet shown is news
            sides = {(w.bias or 0) > 0 for w in windows if tuple(w.where) == along.columns}
            extremes = [w for w in extremes[:2] if w and ((w.bias or 0) > 0) not in sides]
        windows += filter(None, extremes)
    distinct = {summary.words(w.where): w for w in windows if can_be_shown(summary, w)}
    return [w for w in distinct.values() if None not in (w.bias, w.lower)][:MOST_PICTURED]


def _numbers(summary: Summary, windows: list[Window]) -> Table:
    scale = sentences.scale_of(summary)
    return Table(["Who", "Bias"], [[summary.words(w.where), with_band(scale, w)] for w in windows])


def _dot_chart(summary: Summary) -> list[Chart]:
    """Return a chart with a dot and a band for each pictured window, if there is any."""
    scale, tolerance, series = sentences.scale_of(summary), summary.tolerance.value, []
    windows = _pictured(summary)
    fails = summary.verdict == "fail"  # or else a doubt has kept a band from counting
    for beyond, name, colour in (
        (True, "surely beyond", ORANGE),
        (False, "not surely beyond", GREY),
    ):
        points = [
            (summary.words(window.where), window.bias, window.lower, window.upper)
            for window in windows
            if beyond == (fails and window.least_size > tolerance)
        ]
        if points:
            series.append(Series(name, *zip(*points, strict=True), colour=colour))
    rows = list(_numbers(summary, windows).rows)
    contrasted = summary.attributes if fails and not summary.affected else {}
    for name, along in contrasted.items():
        if (ends := along.contrast) and ends.least_bias > tolerance:
            place, least = f"one end of {name}, at least", ends.least_bias
            series.insert(0, Series(f"{name}: surely beyond", [place], [least], colour=ORANGE))
            rows.insert(0, [place, scale.figure(least)])
    caption = "Each line is the range in which a bias likely lies. Dashes mark the tolerance."
    chart = Chart("", caption, "Who", bias_label(scale), series, [-tolerance, tolerance])
    table = Table(["Who", "Bias"], rows)
    return [replace(chart, table=table, percent=scale.in_percent)] if rows else []


def _leading_curve(summary: Summary, sections: Sequence[Section]) -> list[Chart]:
    """Return the curve of the first failing attribute, or else the one with the worst verdict."""
    named = sentences.failing(summary)
    ranked = sorted(
        summary.attributes.items(),
        key=lambda item: ([*named, item[0]].index(item[0]), -VERDICTS.index(item[1].verdict)),
    )
    charts = [b for s in sections if s.name == "bias" for b in s.blocks if isinstance(b, Chart)]
    curves = [c for name, _ in ranked for c in charts if c.x_label == name and not c.heat_map]
    return [
        replace(
            curve,
            caption=f"The bias along {curve.x_label}. The shading is the range in which it likely "
            "lies. Dashes mark the tolerance.",
            table=_numbers(summary, [w for w in _pictured(summary) if curve.x_label in w.where]),
            printed=False,
        )
        for curve in curves[:1]
        if curve.y_range
    ]


def _charts(summary: Summary, sections: Sequence[Section]) -> list[Chart]:
    """Return the curve, and dots for whoever it leaves out. The main finding comes first."""
    curve, named = _leading_curve(summary, sections), sentences.failing(summary)
    drawn = [chart.x_label for chart in curve]
    others = [name for name in named if name not in drawn]
    dots = _dot_chart(summary) if others or summary.groups or not curve else []
    dots_lead = bool(named) and named[0] not in drawn
    charts = [*dots, *curve] if dots_lead else [*curve, *dots]
    if charts:
        charts[0] = replace(charts[0], caption=f"{sentences.meaning(summary)} {charts[0].caption}")
    return charts


def _bias_blocks(summary: Summary) -> list[Block]:
    blocks: list[Block] = [Text(sentences.largest(summary) or "", "How large.")]
    blocks.append(
        Text(ruled, "Ruled out.") if (ruled := sentences.ruled_out(summary)) else Text("")
    )
    if people := sentences.affected(summary):
        blocks += [Text("", "Who is affected."), *bullets(people)]
    if average := sentences.average(summary):
        blocks.append(Text(average, "On average."))
    if rounds := sentences.rounds(summary):
        blocks.append(Text(rounds, "Rounds."))
    return [*blocks, Text(sentences.certainty(summary) or "", "How sure.")]


def section(summary: Summary, sections: Sequence[Section] = ()) -> Section:
    """Return the first section.

    `sections` are the report's others, from which the leading analysis's first chart is taken.
    """
    leading_test, assessed = sentences.leading(summary), summary.verdict != "not-assessed"
    leading_sections = [
        evidence
        for evidence in sections
        if leading_test and summary.analyses.get(evidence.name) is leading_test
    ]
    charts = [
        block
        for evidence in leading_sections
        for block in evidence.blocks
        if isinstance(block, Chart)
    ]
    charts = charts[:1] if leading_test else _charts(summary, sections)
    blocks: list[Block] = [
        replace(chart, name=name) for name, chart in zip(OVERVIEWS, charts, strict=False)
    ]
    if assessed and not leading_test:
        blocks += _bias_blocks(summary)
    blocks += [
        Text(block.text, "What was tested.")
        for evidence in leading_sections
        for block in evidence.blocks[1:2]
        if isinstance(block, Text) and not block.lead and block.style == "paragraph"
    ]
    step = sentences.next_step(summary)
    if warnings := sum(finding.severity == "warning" for finding in summary.findings):
        step += (
            f" Read the {'warning' if warnings == 1 else f'{warnings} warnings'} under Findings."
        )
    blocks.append(Text(step, "What next."))
    blocks.append(Table(["Other test", "Status", "What it found"], other_tests(summary)))
    if assessed:
        blocks += [*(_bias_blocks(summary) if leading_test else ()), verdict_table(summary)]
    if summary.correction.fitted:
        blocks.append(Text(correction_advice(summary), "Correction."))
    return Section("summary", "Result", blocks)


def findings_section(summary: Summary) -> Section:
    """Return the section that lists the warnings and notes."""
    texts = [
        Text(finding.message, f"{finding.severity.capitalize()}: {finding.code}.", finding.severity)
        for finding in summary.findings
    ]
    return Section(
        "findings", "Findings", texts or [Text("No check on the evidence raised a doubt.")]
    )
