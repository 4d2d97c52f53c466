"""The history page of scheduled reviews, and the short summary of each model's latest period."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import quote

import numpy as np

from fairaudit.contract.wording import ABSENT, count, counted, span
from fairaudit.evidence.summary import Interval
from fairaudit.reports.audit.sentences import scale_of
from fairaudit.reports.drawing import COLOURS, GREY, INK, MARKERS, bias_axis, label, legend
from fairaudit.reports.markdown import escaped, markdown
from fairaudit.reports.model import (
    Block,
    Bullets,
    Figure,
    Gallery,
    Link,
    Report,
    Section,
    Table,
    Text,
)
from fairaudit.reports.wording import with_band
from fairaudit.reviews import sentences
from fairaudit.reviews.calendar import in_order
from fairaudit.reviews.history import RECORDS
from fairaudit.reviews.timeline import Recorded, Timeline

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PLOTTED_PERIODS = 24
LONGEST_TICK = 18  # characters
QUARTERS = ("lowest quarter", "second quarter", "third quarter", "highest quarter")
METHOD = (
    "Each period is compared with the one before and with the first. Scores and bias are compared "
    "for like people, so a change in who is scored is not taken for either. If nothing changed, "
    "the chance that a review flags any change is at most about 5%. No change found does not prove "
    "that there was none. A period that was reviewed again shows its newest record; the earlier "
    "ones stay in its model's folder."
)

Track = dict[str, tuple[str, Interval]]  # by series: its place in words, and its bias


def _track(now: Recorded, column: str) -> Track:
    if quarters := now.review.quarters.get(column):
        rows = zip(QUARTERS, *dict(quarters).values(), strict=True)
        return {
            name: (span(*sorted([low, high])), Interval(value=bias, lower=lower, upper=upper))
            for name, low, high, bias, lower, upper in rows
        }
    return {
        str(w.where[column]): (
            str(w.where[column]),
            Interval(value=w.bias, lower=w.lower, upper=w.upper),
        )
        for w in now.review.categories.get(column, ())
    }


def _ticks(names: list[str]) -> list[str]:
    """Long names lose their middle, since they mostly differ at an end."""
    half = LONGEST_TICK // 2
    return [
        label(n if len(n) <= LONGEST_TICK else f"{n[: half - 2]}…{n[-half - 1 :]}") for n in names
    ]


def _draw(axes: Axes, periods: list[Recorded], column: str) -> None:
    tracks, at = [_track(one, column) for one in periods], np.arange(len(periods))
    names = sorted(tracks[-1], key=lambda n: QUARTERS.index(n) if n in QUARTERS else 0)
    for number, name in enumerate(names):
        own = [
            list(dict(track[name][1]).values()) if name in track else [None] * 3 for track in tracks
        ]
        bias, lower, upper = np.nan_to_num(np.array(own, dtype=float), nan=np.nan).T
        x = at + 0.06 * (number - len(names) / 2)
        axes.vlines(x, lower, upper, color=COLOURS[number], linewidth=1)
        axes.plot(x, bias, marker=MARKERS[number], color=COLOURS[number], label=label(name, 24))
    axes.axhline(0, color=GREY, linewidth=0.6)
    tolerances = np.array([one.summary.tolerance.value for one in periods])
    for sign in (1, -1):
        axes.hlines(sign * tolerances, at - 0.5, at + 0.5, color=INK, linestyle="--", linewidth=0.8)
    every = -(-len(periods) // 8)
    ticks = _ticks([one.period for one in periods[::every]])
    slanted = sum(map(len, ticks)) > 36
    axes.set_xticks(at[::every], ticks, rotation=30 * slanted, ha="right" if slanted else "center")
    axes.set(xlim=(-0.5, len(periods) - 0.5))
    bias_axis(axes.yaxis, scale_of(periods[-1].summary))
    legend(axes)


def _over_time(name: str, periods: list[Recorded], column: str) -> Figure:
    rows = [
        [one.period, place, with_band(scale_of(one.summary), bias)]
        for one in periods
        for place, bias in _track(one, column).values()
    ]
    caption = f"Bias along {column} over time, with each period's band. Dashes mark the tolerance."
    draw = partial(_draw, periods=periods[-PLOTTED_PERIODS:], column=column)
    return Figure(name, caption, caption, Table(["Period", column, "Bias (band)"], rows), draw)


def _periods_table(timeline: Timeline) -> Table:
    rows: list[list[str | Link]] = []
    for at, one in enumerate(timeline.periods):
        in_use = one.standing.correction_in_use
        rows.append(
            [
                Link(one.period, quote(f"{timeline.model}/{RECORDS}/{one.record}/report.html")),
                sentences.outcome(one),
                count(one.summary.rows["labelled"]),
                " ".join(sentences.what_changed(timeline, at)) or "The first period.",
                sentences.status_of(in_use) if in_use else ABSENT,
            ]
        )
    return Table(["Period", "Verdict", "Labels", "What changed", "Earlier correction"], rows[::-1])


def _model_blocks(at: int, timeline: Timeline) -> list[Block]:
    if timeline.damage:
        return [Text(timeline.damage, "This history cannot be trusted.")]
    if not (periods := timeline.periods):
        return []
    latest = periods[-1]
    columns = enumerate([*latest.review.quarters, *latest.review.categories])
    return [
        Text("", f"Latest period: {latest.period}, {sentences.outcome(latest)}."),
        Bullets(sentences.period_sentences(timeline, len(periods) - 1)),
        Gallery([_over_time(f"model-{at}-bias-{n}", periods, column) for n, column in columns]),
        _periods_table(timeline),
    ]


def history_report(timelines: list[Timeline]) -> Report:
    failed = [f"{t.model}, {period}: {why}" for t in timelines for period, why in t.notices.items()]
    sections = [
        Section("errors", "Not reviewed", [Bullets(failed)] if failed else []),
        *(Section(f"model-{at}", t.model, _model_blocks(at, t)) for at, t in enumerate(timelines)),
        Section("method", "How changes are tested", [Text(METHOD)]),
    ]
    shown = [kept for one in sections if (kept := one.without_gaps())]
    return Report("Review history", counted(len(timelines), "model"), shown)


def markdown_summary(timelines: list[Timeline]) -> str:
    """About each model's latest period, whichever was reviewed last."""
    orders = [
        in_order(dict.fromkeys([*(p.period for p in t.periods), *t.notices])) for t in timelines
    ]
    longest_first = sorted(orders, key=len, reverse=True)
    every = in_order(dict.fromkeys(period for order in longest_first for period in order))
    parts = [f"# Review of {escaped(every[-1] if every else 'no period')}"]
    for timeline, order in zip(timelines, orders, strict=True):
        lines = [f"Not reviewed in {period}. {why}" for period, why in timeline.notices.items()]
        lines += filter(None, [timeline.damage])
        outcome = "error"
        for latest in timeline.periods[-1:]:
            outcome = "error" if order[-1] in timeline.notices else sentences.outcome(latest)
            if outcome == "error" or latest.period != every[-1]:
                lines.append(
                    f"Its latest record is of {latest.period}: {sentences.outcome(latest)}."
                )
            lines += sentences.period_sentences(timeline, len(timeline.periods) - 1)
        parts += [f"## {escaped(timeline.model)}: {outcome}", markdown(Bullets(lines))]
    return "\n\n".join(parts) + "\n"
