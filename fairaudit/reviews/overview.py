"""What a history opens with: how each model was last judged, who failed, and what is awaited."""

import re
from collections.abc import Iterator, Sequence

from fairaudit.contract import Metric
from fairaudit.contract.blocks import Link, Table
from fairaudit.contract.wording import ABSENT, counted, several
from fairaudit.evidence.summary import Affected, Summary
from fairaudit.reports.audit import sentences as audit_sentences
from fairaudit.reviews import sentences
from fairaudit.reviews.alarms import changes
from fairaudit.reviews.timeline import Timeline

COLUMNS = ("Model", "Status", "Last judged", "Who failed, and by how much", "Awaited", "What next")
CAPTION = "Each status is that of the model's latest period that could be judged."
MOST_NAMED = 6


def _listed(names: Sequence[str]) -> str:
    """Join names with semicolons, since the name of a pair contains an "and"."""
    rest = [f"and {len(names) - MOST_NAMED} more"] if len(names) > MOST_NAMED else []
    return "; ".join([*names[:MOST_NAMED], *rest])


def _affected(summary: Summary, affected: Affected) -> str:
    high = (affected.direction == "high") != (summary.calibration == "falling")
    effect = {None: "", True: ", which harms them", False: ", which favours them"}[affected.harmed]
    return f"{summary.words(affected.where)} (scored too {'high' if high else 'low'}{effect})"


def _biased(summary: Summary) -> str:
    if not summary.affected:  # the two ends of an attribute, or the aim of rounds
        return " ".join(audit_sentences.affected(summary, MOST_NAMED))
    scale, least = audit_sentences.scale_of(summary), summary.largest_bias.lower
    who = _listed([f"those with {_affected(summary, affected)}" for affected in summary.affected])
    sentence = f"{who[0].upper()}{who[1:]}."
    if not least:
        return sentence
    place = f" (at {window})" if (window := summary.largest_bias.lower_at) else ""
    return (
        f"{sentence} The largest bias is at least {scale.amount(least)}{place}, "
        f"and the tolerance is {scale.amount(summary.tolerance.value)}."
    )


def _is_named(row: Metric, summary: Summary, headline: str) -> bool:
    """Return whether the headline names the row. It names an attribute's ranges as a whole."""
    if " × " in row.along:
        return row.who in headline
    parts = [row.along] if row.along in summary.attributes else row.where.split(" × ")
    return all(re.search(rf"(?<!\w){re.escape(part)}(?!\w)", headline) for part in parts if part)


def _failures(summary: Summary) -> Iterator[str]:
    for test in (test for test, status in summary.counting().items() if status == "fail"):
        if test == "bias":
            yield _biased(summary)
            continue
        analysis = summary.analyses[test]
        rows = [row for row in sentences.rows_of(summary, test) if row.status == "fail"]
        yield f"{analysis.title}. {analysis.headline}"
        if others := [row.who for row in rows if not _is_named(row, summary, analysis.headline)]:
            yield f"It fails for {_listed(list(dict.fromkeys(others)))}."


def _who_failed(timeline: Timeline) -> str:
    judged = timeline.judged()
    if not judged:
        return ABSENT
    parts = list(_failures(judged[-1].summary))
    if judged[-1].summary.status == "pass":
        parts = ["Nobody."]
    elif not parts:
        parts = ["Nobody is shown to fail, but this is not a pass."]
    if earlier := [
        recorded.period for recorded in judged[:-1] if recorded.summary.status == "fail"
    ]:
        parts.append(
            f"The model failed in {counted(len(earlier), 'earlier period')}, last in {earlier[-1]}."
        )
    return " ".join(parts)


def _awaited(timeline: Timeline) -> str:
    if timeline.retired:
        return "Nothing."
    labels = [recorded.period for recorded in timeline.periods if recorded.review.awaiting]
    wanted = {
        "Labels for": [period for period in labels if period not in timeline.notices],
        "Data for": timeline.missing,
        "A review without errors for": list(timeline.notices),
    }
    parts = [f"{what} {several(periods, 3)}." for what, periods in wanted.items() if periods]
    return " ".join(parts) or "Nothing."


def _next_steps(timeline: Timeline) -> Iterator[str]:
    if timeline.damage:
        yield "Restore this history: its files were changed, so it cannot be trusted."
    if timeline.retired:
        yield "The model is retired."
        return
    judged = timeline.judged()
    if judged and judged[-1].summary.status != "pass":
        yield audit_sentences.next_step(judged[-1].summary)
    if timeline.notices:
        yield "Put right the error under Not reviewed, and review again."
    if timeline.missing:
        yield "Supply the missing data."
    for latest in timeline.periods[-1:]:
        tests = changes(timeline, len(timeline.periods) - 1)
        if alarms := [change.words for change in tests if change.alarm]:
            yield f"Look into the alarm of {latest.period}: {alarms[0]}."
        if latest.period not in (*timeline.notices, *(recorded.period for recorded in judged)):
            yield f"{latest.period} is not judged. {audit_sentences.next_step(latest.summary)}"


def _row(timeline: Timeline) -> list[str]:
    status, when = (ABSENT, ABSENT) if timeline.damage else ("not-assessed", "Never")
    for last in timeline.judged()[-1:]:
        status, when = last.summary.status, f"{last.period}, reviewed on {last.reviewed_on}"
    steps = " ".join(_next_steps(timeline)) or "Go on reviewing."
    return [timeline.model, status, when, _who_failed(timeline), _awaited(timeline), steps]


def overview(timelines: Sequence[Timeline]) -> Table:
    """Return a table with a row for each model, with those that fail first."""
    rows = [_row(timeline) for timeline in timelines]
    rows.sort(key=lambda row: row[COLUMNS.index("Status")] != "fail")
    links = [Link(t.model, f"#model-{index}") for index, t in enumerate(timelines) if t.periods]
    has_bias = any(
        recorded.summary.verdict != "not-assessed" for t in timelines for recorded in t.periods
    )
    return Table(
        COLUMNS, rows, f"{CAPTION} {audit_sentences.BIAS}." if has_bias else CAPTION, links=links
    )
