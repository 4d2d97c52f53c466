"""The history page of scheduled reviews, and its short summary."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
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
from fairaudit.contract.wording import ABSENT, count, counted, with_interval
from fairaudit.evidence.summary import Interval
from fairaudit.reports.audit.sentences import scale_of
from fairaudit.reports.markdown import escaped, markdown
from fairaudit.reports.wording import bias_label, with_band
from fairaudit.reviews import sentences
from fairaudit.reviews.alarms import changes
from fairaudit.reviews.calendar import in_order
from fairaudit.reviews.history import RECORDS
from fairaudit.reviews.news import News
from fairaudit.reviews.timeline import Recorded, Timeline

PLOTTED_PERIODS = 24
QUARTERS = ("lowest quarter", "second quarter", "third quarter", "highest quarter")
MOST_SERIES = 6  # in one chart, which can tell no more apart
MOST_CHARTS = 4  # for one column or analysis
METHOD = (
    "Each period is compared with the one before, with the last that had labels, and with the "
    "first. Scores and bias are compared for like people, so a change in who is scored is not "
    "taken for either. A slow drift in the bias is found by taking the latest periods together. "
    "If nothing changes, the chance of any alarm is at most about 5% for each model and year. No "
    "change found does not prove that there was none. A period that was reviewed again shows its "
    "newest record; the earlier ones stay in its model's folder."
)
NOTHING = Interval(value=None, lower=None, upper=None)
Track = dict[str, Interval]  # by series


def _track(timeline: Timeline, now: Recorded, column: str) -> Track:
    for quarters in (
        own for name, own in now.review.quarters.items() if timeline.name_now(name) == column
    ):
        rows = zip(QUARTERS, *dict(quarters).values(), strict=True)
        return {
            name: Interval(value=bias, lower=lower, upper=upper)
            for name, _, _, bias, lower, upper in rows
        }
    return {
        str(w.where[name]): Interval(value=w.bias, lower=w.lower, upper=w.upper)
        for name, windows in now.review.categories.items()
        if timeline.name_now(name) == column
        for w in sorted(windows, key=lambda w: (w.sure <= now.summary.tolerance.value, -w.share))
    }


def _over_time(
    chart: Chart, tracks: dict[str, Track], spelt: Callable[[Interval], str]
) -> Iterator[Chart]:
    """As many charts as it takes, of one series per entry of the periods' `tracks`."""
    shown = list(tracks)[-PLOTTED_PERIODS:]
    every = list(
        dict.fromkeys(
            who for p in shown[::-1] for who, own in tracks[p].items() if own.value is not None
        )
    )
    for at, first in enumerate(range(0, len(every), MOST_SERIES)[:MOST_CHARTS]):
        names, last = every[first : first + MOST_SERIES], at == MOST_CHARTS - 1
        series = [
            Series(
                who,
                range(len(shown)),
                *zip(*(dict(tracks[p].get(who, NOTHING)).values() for p in shown), strict=True),
            )
            for who in names
        ]
        listed = every[first:] if last else names
        rows = [
            [period, who, spelt(own[who])]
            for period, own in tracks.items()
            for who in listed
            if who in own
        ]
        rest = f" {len(listed) - len(names)} more are only in its numbers." * (
            len(listed) > len(names)
        )
        table = Table(["Period", "Who", chart.y_label], rows)
        yield replace(
            chart,
            name=f"{chart.name}-{at}",
            caption=chart.caption + rest,
            series=series,
            table=table,
            x_names=shown,
        )


def _bias_charts(name: str, timeline: Timeline) -> Iterator[Chart]:
    latest = timeline.periods[-1]
    scale, tolerance = scale_of(latest.summary), latest.summary.tolerance.value
    for at, column in enumerate([*latest.review.quarters, *latest.review.categories]):
        tracks = {one.period: _track(timeline, one, column) for one in timeline.periods}
        caption = (
            f"Bias along {column} over time, with each period's band. Dashes mark the latest "
            "tolerance."
        )
        chart = Chart(
            f"{name}-bias-{at}",
            caption,
            "",
            bias_label(scale),
            (),
            [-tolerance, tolerance],
            percent=scale.in_percent,
        )
        yield from _over_time(chart, tracks, partial(with_band, scale))


def _analysis_charts(name: str, timeline: Timeline) -> Iterator[Chart]:
    """Of each analysis that counts: the first of its metrics that has a status."""
    for key, latest in timeline.periods[-1].summary.analyses.items():
        judged = [m for m in latest.metrics if m.status and m.stage == "before"]
        if not (latest.counts and judged):
            continue
        metric, tracks = judged[0].metric, {}
        for one in timeline.periods:
            own = one.summary.analyses[key].metrics if key in one.summary.analyses else ()
            tracks[one.period] = {
                f"{m.along} {m.where}".strip() or "everyone": Interval(
                    value=m.value, lower=m.lower, upper=m.upper
                )
                for m in sorted(own, key=lambda m: m.status != "fail")
                if (m.metric, m.stage) == (metric, "before")
                and " × " not in m.along
                and not (
                    m.where
                    and m.along in one.summary.attributes
                    and m.along not in one.config.get("cuts", ())
                )
            }
        chart = Chart(
            f"{name}-{key}", f"{latest.title} over time.", "", metric.replace("_", " "), ()
        )
        yield from _over_time(
            chart, tracks, lambda own: with_interval(own.value, own.lower, own.upper)
        )


def _periods_table(timeline: Timeline) -> Table:
    tests = {
        key: "Bias" if key == "bias" else one.summary.analyses[key].title
        for one in timeline.periods
        for key in one.summary.counting()
    }
    tests = tests if set(tests) != {"bias"} else {}
    labelled = any(one.summary.rows["labelled"] for one in timeline.periods)
    rows, links = [], []
    for at, one in enumerate(timeline.periods):
        links.append(
            Link(one.period, quote(f"{timeline.model}/{RECORDS}/{one.record}/report.html"))
        )
        said = [
            *sentences.what_changed(timeline, at),
            *filter(None, [sentences.correction_in_use(timeline, at)]),
        ]
        rows.append(
            [
                *(one.period, sentences.outcome(one.summary)),
                *(one.summary.counting().get(key, ABSENT) for key in tests),
                *[count(one.summary.rows["labelled"])] * labelled,
                " ".join(said) or "The first period.",
            ]
        )
    marked = [
        at for at in range(len(rows)) if any(c.alarm for c in changes(timeline, len(rows) - 1 - at))
    ]
    columns = ["Period", "Status", *tests.values(), *["Labels"] * labelled, "What changed"]
    return Table(
        columns, rows[::-1], "A highlighted period raised an alarm." * bool(marked), marked, links
    )


def _model_blocks(name: str, timeline: Timeline) -> list[Block]:
    if timeline.damage:
        return [Text(timeline.damage, "This history cannot be trusted.")]
    if not (periods := timeline.periods):
        return []
    last, opening = len(periods) - 1, "Retired. Last" if timeline.retired else "Latest"
    return [
        Text("", f"{opening} period: {periods[-1].period}, {sentences.standing(timeline, last)}."),
        *bullets(sentences.period_sentences(timeline, last)),
        *_analysis_charts(name, timeline),
        *_bias_charts(name, timeline),
        _periods_table(timeline),
    ]


def _not_reviewed(timeline: Timeline) -> list[str]:
    found = [f"Not reviewed in {period}. {why}" for period, why in timeline.notices.items()]
    return found + [sentences.missing(timeline.missing)] * bool(timeline.missing)


def history_report(timelines: list[Timeline], config_error: str | None) -> Report:
    failed = [f"The last run could not start. {config_error}"] * bool(config_error)
    failed += [
        f"{timeline.model}: {why}" for timeline in timelines for why in _not_reviewed(timeline)
    ]
    sections = [
        Section("errors", "Not reviewed", bullets(failed)),
        *(
            Section(f"model-{at}", t.model, _model_blocks(f"model-{at}", t))
            for at, t in enumerate(timelines)
        ),
        Section("method", "How changes are tested", [Text(METHOD)]),
    ]
    return Report("Review history", counted(len(timelines), "model"), filled(sections))


def _model_summary(
    timeline: Timeline, order: list[str], newest: str, news: Sequence[News]
) -> list[str]:
    lines, outcome = [*_not_reviewed(timeline), *filter(None, [timeline.damage])], "error"
    for latest in timeline.periods[-1:]:
        last = len(timeline.periods) - 1
        outcome = now = sentences.standing(timeline, last)
        if order[-1] != latest.period:
            outcome = "error" if order[-1] in timeline.notices else "data missing"
        if timeline.retired:
            return [
                f"## {escaped(timeline.model)}: retired",
                f"Its last period was {escaped(latest.period)}.",
            ]
        if outcome != now or latest.period != newest:
            lines.append(f"Its latest record is of {latest.period}: {now}.")
        earlier = [
            n
            for n in news
            if n.model == timeline.model
            and n.period != latest.period
            and n.trips
            and (n.period, n.standing) != (order[-1], outcome)
        ]
        outcome += "".join(f"; {escaped(n.period)}: {escaped(n.standing)}" for n in earlier[-3:])
        lines += sentences.period_sentences(timeline, last)
    return [f"## {escaped(timeline.model)}: {outcome}", "\n".join(map(markdown, bullets(lines)))]


def markdown_summary(
    timelines: list[Timeline], news: Sequence[News], config_error: str | None
) -> str:
    """Whatever changed in this run, and then each model's latest period."""
    if config_error:
        return f"# Review: error\n\nNothing was reviewed. {escaped(config_error)}\n"
    orders = [
        in_order(dict.fromkeys([*(p.period for p in t.periods), *t.notices, *t.missing]))
        for t in timelines
    ]
    longest_first = sorted(orders, key=len, reverse=True)
    every = in_order(dict.fromkeys(period for order in longest_first for period in order))
    parts = [f"# Review of {escaped(every[-1] if every else 'no period')}"]
    if leading := [one.words for one in sorted(news, key=lambda one: not one.trips) if one.leads]:
        parts += ["## Changed in this run", "\n".join(map(markdown, bullets(leading)))]
    for timeline, order in zip(timelines, orders, strict=True):
        parts += _model_summary(timeline, order, every[-1] if every else "", news)
    return "\n\n".join(parts) + "\n"
