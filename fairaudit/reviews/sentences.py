"""One period of a history in sentences, for its page, its summary and the terminal."""

from collections.abc import Iterator

from fairaudit.contract.metric import Metric
from fairaudit.contract.wording import ABSENT, counted, joined
from fairaudit.evidence.summary import Summary
from fairaudit.reports.audit import first_screen, sentences
from fairaudit.reports.audit.advice import correction_advice
from fairaudit.reviews.alarms import changes, shown_stale
from fairaudit.reviews.timeline import Recorded, Timeline

MOST_AFFECTED = 3
MOST_LISTED = 4  # periods
METHOD = {
    "correction": "correction's method",
    "estimator": "estimator",
    "refiner": "refiner",
    "distance": "distance",
    "threshold": "cut-off",
}


def outcome(summary: Summary) -> str:
    return (
        "awaiting labels"
        if summary.awaiting and summary.status == "not-assessed"
        else summary.status
    )


def rows_of(summary: Summary, analysis: str) -> list[Metric]:
    """The analysis's rows in the table of comparisons, before any correction."""
    rows = summary.analyses[analysis].metrics if analysis in summary.analyses else ()
    return [Metric(**dict(row)) for row in rows if row.stage == "before"]


def last_judged(timeline: Timeline) -> Recorded | None:
    """The period that the model was last judged in, if its latest one has no status."""
    judged = timeline.judged()
    return judged[-1] if judged and judged[-1] is not timeline.periods[-1] else None


def standing(timeline: Timeline, at: int) -> str:
    """The period's status, and whether a change raised an alarm."""
    alarmed = any(change.alarm for change in changes(timeline, at))
    return outcome(timeline.periods[at].summary) + ", with an alarm" * alarmed


def missing(periods: list[str]) -> str:
    which = joined(periods)
    if len(periods) > MOST_LISTED:
        which = (
            f"{counted(len(periods), 'period')}, the first {periods[0]} and the last {periods[-1]}"
        )
    return f"The data is missing for {which}."


def correction_in_use(timeline: Timeline, at: int) -> str | None:
    now, stale = timeline.periods[at], shown_stale(timeline, at)
    if (in_use := now.standing.correction_in_use) is None:
        return None
    most, served = in_use.largest_bias.upper, in_use.was_recommended
    doubt = "that it lowers the error and leaves the average within the tolerance"
    if in_use.verdict != "pass":
        doubt = "that the bias it leaves is within the tolerance"
        doubt += (
            ""
            if most is None
            else f": it may be up to {sentences.scale_of(now.summary).amount(most)}"
        )
    if stale:
        when = f", as {stale[0]} showed" * (stale[0] != now.period)
        ending = (
            f"{'no longer works' if served else 'does not work'}{when}, and is stale: it "
            f"{stale[1]}."
        )
    elif in_use.status == "works":
        ending = f"{'still ' * served}works: it lowers the error, and leaves only a tolerable bias."
    elif in_use.status == "unclear":
        ending = f"is not shown to work. The new labels do not show {doubt}."
    else:
        ending = f"could not be checked in this period. {in_use.cause or ''}".strip()
    return (
        f"The correction of {in_use.period}{', which was never recommended,' * (not served)} "
        f"{ending}"
    )


def _declared(one: Recorded) -> dict[str, object]:
    summary = one.summary
    found: dict[str, object] = {
        "score's column": summary.score,
        "system's version": one.config["filing"].get("system_version"),
        "version of fairaudit's method": summary.method_version,
    }
    if summary.tolerance.declared or summary.verdict != "not-assessed":
        found["tolerance"] = sentences.scale_of(summary).amount(summary.tolerance.value, digits=6)
    return found | {title: one.config[key] for key, title in METHOD.items() if key in one.config}


def what_changed(timeline: Timeline, at: int) -> Iterator[str]:
    now, found = timeline.periods[at], changes(timeline, at)
    for before in timeline.periods[max(at - 1, 0) : at]:
        old, new = _declared(before), _declared(now)
        for what in (what for what in new if old.get(what, new[what]) != new[what]):
            was, is_now = ("none" if value is None else value for value in (old[what], new[what]))
            yield f"The {what} changed from {was} to {is_now}."
        for column in before.review.quarters.keys() | before.review.categories.keys():
            if (name := now.review.renamed.get(column)) is not None:
                yield f"The column {column} is now called {name}."
    for one in now.standing.comparisons:
        if one.population.changed is None:
            yield (
                f"Since {one.period}: not compared, because this period's rows were forgotten "
                "first."
            )
            continue
        words = [
            c.words for c in found if c.since == one.period and c.alarm and c.kind != "correction"
        ]
        words = words or ["no change found"]
        words += [
            f"{joined(shift.new[: MOST_LISTED * 2])} "
            f"{'is a new category' if len(shift.new) == 1 else 'are new categories'} of {column}"
            for column, shift in one.population.columns.items()
            if shift.new and one is now.standing.comparisons[0]
        ]
        if one.bias.changed is None and now.summary.rows["labelled"]:
            words.append("too few labels to compare the bias")
        yield f"Since {one.period}: {'; '.join(words)}."


def period_sentences(timeline: Timeline, at: int) -> list[str]:
    now = timeline.periods[at]
    summary, first = now.summary, sentences.leading(now.summary)
    found = [f"{first.title}. {first.headline}" if first else sentences.verdict(summary)]
    if stopped := now.review.awaiting and now.period in timeline.notices:
        # The labels may have come since this record was made, and be what could not be read.
        found = found if first or not summary.awaiting else []
        found.append("An error stopped its latest review, so its record is an earlier one.")
    found += [
        f"{title}{f': {status}' * (status != ABSENT)}. {said}"
        for title, status, said in first_screen.other_tests(summary)
    ]
    found += sentences.affected(summary, MOST_AFFECTED)
    if now.review.awaiting and not stopped:
        found.append(f"It is awaiting labels: {now.review.awaiting}. A later run completes it.")
    found += [
        one.headline
        for name, one in summary.analyses.items()
        if name == "challenger" and not (one.named or one.counts)
    ]
    found += [*what_changed(timeline, at), *filter(None, [correction_in_use(timeline, at)])]
    found += [correction_advice(summary)] * summary.correction.fitted
    warnings = dict.fromkeys(f.code for f in summary.findings if f.severity == "warning")
    return found + [f"Warnings in its report: {joined(list(warnings))}."] * bool(warnings)
