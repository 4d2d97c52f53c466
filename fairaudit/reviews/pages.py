"""The history page of scheduled reviews, and its short summary."""

from __future__ import annotations

from collections.abc import Sequence
from urllib.parse import quote

from fairaudit.contract.blocks import (
    Block,
    Link,
    Report,
    Section,
    Table,
    Text,
    bullets,
    filled,
)
from fairaudit.contract.wording import ABSENT, count, counted
from fairaudit.reports.markdown import escaped, markdown
from fairaudit.reviews import sentences
from fairaudit.reviews.alarms import changes
from fairaudit.reviews.cache import Cache
from fairaudit.reviews.calendar import in_order
from fairaudit.reviews.charts import analysis_charts, bias_charts
from fairaudit.reviews.layout import RECORDS
from fairaudit.reviews.news import News
from fairaudit.reviews.overview import overview
from fairaudit.reviews.timeline import Timeline

METHOD = (
    "Each period is compared with the one before, with the last that had labels, and with the "
    "first. Scores and bias are compared for like people, so a change in who is scored is not "
    "taken for either. A slow drift in the bias is found by taking the latest periods together. "
    "If nothing changes, the chance of any alarm is at most about 5% for each model and year. No "
    "change found does not prove that there was none. A period that was reviewed again shows its "
    "newest record; the earlier ones stay in its model's folder."
)


def _periods_table(timeline: Timeline) -> Table:
    """Return a table with a row for each period, newest first."""
    tests = {
        key: "Bias" if key == "bias" else recorded.summary.analyses[key].title
        for recorded in timeline.periods
        for key in recorded.summary.counting()
    }
    tests = tests if set(tests) != {"bias"} else {}
    labelled = any(recorded.summary.rows["labelled"] for recorded in timeline.periods)
    rows, links, alarmed = [], [], []
    for index, recorded in enumerate(timeline.periods):
        links.append(
            Link(
                recorded.period, quote(f"{timeline.model}/{RECORDS}/{recorded.record}/report.html")
            )
        )
        remarks = [
            *sentences.what_changed(timeline, index),
            *filter(None, [sentences.correction_in_use(timeline, index)]),
        ]
        row = [recorded.period, sentences.outcome(recorded.summary)]
        row += [recorded.summary.counting().get(key, ABSENT) for key in tests]
        if labelled:
            row.append(count(recorded.summary.rows["labelled"]))
        rows.append([*row, " ".join(remarks) or "The first period."])
        alarmed.append(any(change.alarm for change in changes(timeline, index)))
    marked = [line for line, has_alarm in enumerate(reversed(alarmed)) if has_alarm]
    columns = ["Period", "Status", *tests.values()]
    if labelled:
        columns.append("Labels")
    caption = "A highlighted period raised an alarm." if marked else ""
    return Table([*columns, "What changed"], rows[::-1], caption, marked, links)


def _model_blocks(name: str, timeline: Timeline, cache: Cache) -> list[Block]:
    if timeline.damage:
        return [Text(timeline.damage, "This history cannot be trusted.")]
    if not (periods := timeline.periods):
        return []
    last, opening = len(periods) - 1, "Retired. Last" if timeline.retired else "Latest"
    blocks: list[Block] = [
        Text("", f"{opening} period: {periods[-1].period}, {sentences.standing(timeline, last)}."),
        *bullets(sentences.period_sentences(timeline, last)),
    ]
    if judged := sentences.last_judged(timeline):
        index = [recorded.period for recorded in periods].index(judged.period)
        blocks += [
            Text("", f"Last judged: {judged.period}, {sentences.standing(timeline, index)}."),
            *bullets(sentences.period_sentences(timeline, index)),
        ]
    charts = [*analysis_charts(name, timeline), *bias_charts(name, timeline, cache)]
    return [*blocks, *charts, _periods_table(timeline)]


def _not_reviewed(timeline: Timeline) -> list[str]:
    reasons = [f"Not reviewed in {period}. {why}" for period, why in timeline.notices.items()]
    if timeline.missing:
        reasons.append(sentences.missing(timeline.missing))
    return reasons


def history_report(timelines: list[Timeline], config_error: str | None, cache: Cache) -> Report:
    """Return the blocks of index.html."""
    failed = [f"The last run could not start. {config_error}"] if config_error else []
    failed += [
        f"{timeline.model}: {why}" for timeline in timelines for why in _not_reviewed(timeline)
    ]
    sections = [
        Section("models", "Where each model stands", [overview(timelines)]),
        Section("errors", "Not reviewed", bullets(failed)),
        *(
            Section(f"model-{index}", t.model, _model_blocks(f"model-{index}", t, cache))
            for index, t in enumerate(timelines)
        ),
        Section("method", "How changes are tested", [Text(METHOD)]),
    ]
    return Report("Review history", counted(len(timelines), "model"), filled(sections))


def _model_summary(
    timeline: Timeline, order: list[str], newest: str, news: Sequence[News]
) -> list[str]:
    """Return one model's heading and bullets. `order` has all its periods, reviewed or not."""
    lines, outcome = [*_not_reviewed(timeline), *filter(None, [timeline.damage])], "error"
    for latest in timeline.periods[-1:]:
        last = len(timeline.periods) - 1
        outcome = now = sentences.standing(timeline, last)
        if order[-1] != latest.period or (
            latest.summary.awaiting and order[-1] in timeline.notices
        ):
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
        for judged in timeline.judged()[-1:]:
            if judged.period not in (order[-1], *(n.period for n in earlier[-3:])):
                outcome += f" (last judged in {escaped(judged.period)}: {judged.summary.status})"
    return [f"## {escaped(timeline.model)}: {outcome}", "\n".join(map(markdown, bullets(lines)))]


def markdown_summary(
    timelines: list[Timeline], news: Sequence[News], config_error: str | None
) -> str:
    """Return summary.md: where each model stands, what changed, and each one's latest period."""
    if config_error:
        return f"# Review: error\n\nNothing was reviewed. {escaped(config_error)}\n"
    orders = [
        in_order(dict.fromkeys([*(p.period for p in t.periods), *t.notices, *t.missing]))
        for t in timelines
    ]
    longest_first = sorted(orders, key=len, reverse=True)
    periods = in_order(dict.fromkeys(period for order in longest_first for period in order))
    parts = [f"# Review of {escaped(periods[-1] if periods else 'no period')}"]
    parts.append(markdown(overview(timelines)))
    if leading := [
        item.words for item in sorted(news, key=lambda item: not item.trips) if item.leads
    ]:
        parts += ["## Changed in this run", "\n".join(map(markdown, bullets(leading)))]
    for timeline, order in zip(timelines, orders, strict=True):
        parts += _model_summary(timeline, order, periods[-1] if periods else "", news)
    return "\n\n".join(parts) + "\n"
