"""The history page of scheduled reviews, and the short summary of each model's latest period."""

from __future__ import annotations

from urllib.parse import quote

from fairaudit.contract.blocks import (
    Block,
    Chart,
    Link,
    Report,
    Section,
    Series,
    Table,
    Text,
    bullets,
    filled,
)
from fairaudit.contract.wording import ABSENT, count, counted, span
from fairaudit.evidence.summary import Interval
from fairaudit.reports.audit.sentences import scale_of
from fairaudit.reports.markdown import escaped, markdown
from fairaudit.reports.wording import bias_label, with_band
from fairaudit.reviews import sentences
from fairaudit.reviews.calendar import in_order
from fairaudit.reviews.history import RECORDS
from fairaudit.reviews.timeline import Recorded, Timeline

PLOTTED_PERIODS = 24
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


def _over_time(name: str, periods: list[Recorded], column: str) -> Chart:
    rows = [
        [one.period, place, with_band(scale_of(one.summary), bias)]
        for one in periods
        for place, bias in _track(one, column).values()
    ]
    shown, latest = periods[-PLOTTED_PERIODS:], periods[-1].summary
    tracks, series = [_track(one, column) for one in shown], []
    for who in tracks[-1]:
        own = [dict(track[who][1]).values() if who in track else [None] * 3 for track in tracks]
        series.append(Series(who, range(len(shown)), *zip(*own, strict=True)))
    scale, tolerance = scale_of(latest), latest.tolerance.value
    caption = f"Bias along {column} over time, with each period's band. Dashes mark the tolerance."
    return Chart(
        *(name, caption, "", bias_label(scale), series, [-tolerance, tolerance]),
        table=Table(["Period", column, "Bias (band)"], rows),
        x_names=[one.period for one in shown],
        percent=scale.relative,
    )


def _periods_table(timeline: Timeline) -> Table:
    rows, links = [], []
    for at, one in enumerate(timeline.periods):
        in_use = one.standing.correction_in_use
        links.append(
            Link(one.period, quote(f"{timeline.model}/{RECORDS}/{one.record}/report.html"))
        )
        rows.append(
            [
                one.period,
                sentences.outcome(one),
                count(one.summary.rows["labelled"]),
                " ".join(sentences.what_changed(timeline, at)) or "The first period.",
                sentences.status_of(in_use) if in_use else ABSENT,
            ]
        )
    columns = ["Period", "Verdict", "Labels", "What changed", "Earlier correction"]
    return Table(columns, rows[::-1], links=links)


def _model_blocks(at: int, timeline: Timeline) -> list[Block]:
    if timeline.damage:
        return [Text(timeline.damage, "This history cannot be trusted.")]
    if not (periods := timeline.periods):
        return []
    latest = periods[-1]
    columns = enumerate([*latest.review.quarters, *latest.review.categories])
    return [
        Text("", f"Latest period: {latest.period}, {sentences.outcome(latest)}."),
        *bullets(sentences.period_sentences(timeline, len(periods) - 1)),
        *(_over_time(f"model-{at}-bias-{n}", periods, column) for n, column in columns),
        _periods_table(timeline),
    ]


def history_report(timelines: list[Timeline]) -> Report:
    failed = [f"{t.model}, {period}: {why}" for t in timelines for period, why in t.notices.items()]
    sections = [
        Section("errors", "Not reviewed", bullets(failed)),
        *(Section(f"model-{at}", t.model, _model_blocks(at, t)) for at, t in enumerate(timelines)),
        Section("method", "How changes are tested", [Text(METHOD)]),
    ]
    return Report("Review history", counted(len(timelines), "model"), filled(sections))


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
        parts += [
            f"## {escaped(timeline.model)}: {outcome}",
            "\n".join(map(markdown, bullets(lines))),
        ]
    return "\n\n".join(parts) + "\n"
