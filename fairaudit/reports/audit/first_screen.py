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
    listed = all(isinstance(at, str) for at in window.where.values())
    return listed or round(window.share * summary.rows["used"]) >= FEWEST_SHOWN


def _grounds(summary: Summary, along: Along) -> tuple[str, str]:
    """Where the verdict along one column was decided, and by what."""
    scale, tolerance, at = sentences.scale_of(summary), summary.tolerance.value, along.deciding
    if along.verdict == "fail" and not (at and at.sure > tolerance):
        if (ends := along.contrast) and ends.least_bias > tolerance:
            place = f"{summary.words(ends.low)}, against {summary.words(ends.high)}"
            return place, f"at least {scale.figure(ends.least_bias)} at one of the two"
        if summary.aimed:
            return summary.aimed.words, f"at least {scale.figure(summary.aimed.least_bias)}"
    is_named = " × ".join(along.columns) in sentences.failing(summary)
    if along.verdict == "fail" and len(along.columns) > 1 and not is_named:
        return "people who are already named", ABSENT
    if at is None or not can_be_shown(summary, at):
        return ABSENT, ABSENT
    if (
        along.verdict == "inconclusive"
        and (along.reach or 0) <= tolerance
        and along.unjudged_windows
    ):
        return counted(along.unjudged_windows, "window"), "too little evidence"
    return summary.words(at.where), with_band(scale, at)


def foremost(summary: Summary) -> list[tuple[str, Along]]:
    """Every column alone, each pair that is named, and the worst of the other pairs and levels."""
    named, rows = sentences.failing(summary), [*summary.attributes.items(), *summary.groups.items()]
    for every, title in (
        (summary.pairs, "pairs of columns"),
        (summary.levels, "by the score's level"),
    ):
        rows += [(name, along) for name, along in every.items() if name in named]
        if rest := {
            n: a for n, a in every.items() if n not in named and a.verdict != "not-assessed"
        }:
            name = max(rest, key=lambda n: (VERDICTS.index(rest[n].verdict), rest[n].reach or 0))
            rows.append(
                (name if len(rest) == 1 else f"{title}: the worst of {len(rest)}", rest[name])
            )
    return rows


def verdict_table(summary: Summary) -> Table:
    rows = [[name, along.verdict, *_grounds(summary, along)] for name, along in foremost(summary)]
    unit = bias_label(sentences.scale_of(summary), "Bias there")
    return Table(["Along", "Verdict", "Decided at", f"{unit}, with its likely range"], rows)


def other_tests(summary: Summary) -> list[list[str]]:
    """Each test that was named or that counts, but for the one that leads the report."""
    first = sentences.leading(summary)
    shown = [a for a in summary.analyses.values() if (a.named or a.counts) and a is not first]
    rows = [[one.title, one.counts * (one.status or "") or ABSENT, one.headline] for one in shown]
    if first and "bias" in summary.counting():
        rows.insert(0, ["Bias", summary.verdict, sentences.verdict(summary)])
    return rows


def _pictured(summary: Summary) -> list[Window]:
    """Everyone affected, then each column's extremes and its widest band."""
    windows = [one.clearest for one in summary.affected]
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


def _picture(summary: Summary) -> list[Chart]:
    scale, tolerance, series = sentences.scale_of(summary), summary.tolerance.value, []
    windows = _pictured(summary)
    fails = summary.verdict == "fail"  # or else a doubt has kept a band from counting
    for beyond, name, colour in (
        (True, "surely beyond", ORANGE),
        (False, "not surely beyond", GREY),
    ):
        own = [w for w in windows if beyond == (fails and w.sure > tolerance)]
        columns = zip(
            *((summary.words(w.where), w.bias, w.lower, w.upper) for w in own), strict=True
        )
        series += [Series(name, *columns, colour=colour)] if own else []
    rows = list(_numbers(summary, windows).rows)
    for name, along in summary.attributes.items() if fails and not summary.affected else ():
        if (ends := along.contrast) and ends.least_bias > tolerance:
            place, least = f"one end of {name}, at least", ends.least_bias
            series.insert(0, Series(f"{name}: surely beyond", [place], [least], colour=ORANGE))
            rows.insert(0, [place, scale.figure(least)])
    caption = "Each line is the range in which a bias likely lies. Dashes mark the tolerance."
    chart = Chart("", caption, "Who", bias_label(scale), series, [-tolerance, tolerance])
    table = Table(["Who", "Bias"], rows)
    return [replace(chart, table=table, percent=scale.in_percent)] if rows else []


def _curve(summary: Summary, sections: Sequence[Section]) -> list[Chart]:
    """Of the first attribute that is named, or else of the one with the worst verdict."""
    named = sentences.failing(summary)
    ranked = sorted(
        summary.attributes.items(),
        key=lambda one: ([*named, one[0]].index(one[0]), -VERDICTS.index(one[1].verdict)),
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
    """The curve, and dots for whoever it leaves out. The one with the news comes first."""
    curve, named = _curve(summary, sections), sentences.failing(summary)
    drawn = [chart.x_label for chart in curve]
    others = [name for name in named if name not in drawn]
    dots = _picture(summary) if others or summary.groups or not curve else []
    charts = [*dots, *curve] if named[:1] == others[:1] != [] else [*curve, *dots]
    return [replace(c, caption=f"{sentences.meaning(summary)} {c.caption}") for c in charts[:1]] + (
        charts[1:]
    )


def _of_bias(summary: Summary) -> list[Block]:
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
    """`sections` are the report's others, in which the leading analysis has its first chart."""
    first, assessed = sentences.leading(summary), summary.verdict != "not-assessed"
    own = [s for s in sections if first and summary.analyses.get(s.name) is first]
    charts = [b for s in own for b in s.blocks if isinstance(b, Chart)]
    charts = charts[:1] if first else _charts(summary, sections)
    blocks: list[Block] = [
        replace(c, name=name) for name, c in zip(OVERVIEWS, charts, strict=False)
    ]
    if assessed and not first:
        blocks += _of_bias(summary)
    blocks += [
        Text(block.text, "What was tested.")
        for s in own
        for block in s.blocks[1:2]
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
        blocks += [*(_of_bias(summary) if first else ()), verdict_table(summary)]
    if summary.correction.fitted:
        blocks.append(Text(correction_advice(summary), "Correction."))
    return Section("summary", "Result", blocks)


def findings_section(summary: Summary) -> Section:
    found = [
        Text(f.message, f"{f.severity.capitalize()}: {f.code}.", f.severity)
        for f in summary.findings
    ]
    return Section(
        "findings", "Findings", found or [Text("No check on the evidence raised a doubt.")]
    )
