"""One period of a history in sentences, for its page, its summary and the terminal."""

from collections.abc import Iterator

from fairaudit.contract.metric import Metric
from fairaudit.contract.wording import ABSENT, counted, joined
from fairaudit.evidence.summary import Summary
from fairaudit.reports.audit import first_screen, sentences
from fairaudit.reports.audit.advice import correction_advice
from fairaudit.reviews.alarms import changes, sampling, shown_stale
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
    """Return the status, or "awaiting labels" if that is why there is none."""
    return (
        "awaiting labels"
        if summary.awaiting and summary.status == "not-assessed"
        else summary.status
    )


def rows_of(summary: Summary, analysis: str) -> list[Metric]:
    """Return the analysis's rows in the table of comparisons, before any correction."""
    rows = summary.analyses[analysis].metrics if analysis in summary.analyses else ()
    return [Metric(**dict(row)) for row in rows if row.stage == "before"]


def last_judged(timeline: Timeline) -> Recorded | None:
    """Return the period that the model was last judged in, if its latest one has no status."""
    judged = timeline.judged()
    return judged[-1] if judged and judged[-1] is not timeline.periods[-1] else None


def standing(timeline: Timeline, index: int) -> str:
    """Return the period's status, and whether a change raised an alarm."""
    alarmed = any(change.alarm for change in changes(timeline, index))
    status = outcome(timeline.periods[index].summary)
    return f"{status}, with an alarm" if alarmed else status


def missing(periods: list[str]) -> str:
    """Return the sentence that names the periods without data."""
    which = joined(periods)
    if len(periods) > MOST_LISTED:
        which = (
            f"{counted(len(periods), 'period')}, the first {periods[0]} and the last {periods[-1]}"
        )
    return f"The data is missing for {which}."


def correction_in_use(timeline: Timeline, index: int) -> str | None:
    """Return the sentence on whether the latest earlier correction works, if there is one."""
    now, stale = timeline.periods[index], shown_stale(timeline, index)
    if (in_use := now.standing.correction_in_use) is None:
        return None
    upper_bound, was_recommended = in_use.largest_bias.upper, in_use.was_recommended
    doubt = "that it lowers the error and leaves the average within the tolerance"
    if in_use.verdict != "pass":
        doubt = "that the bias it leaves is within the tolerance"
        if upper_bound is not None:
            doubt += f": it may be up to {sentences.scale_of(now.summary).amount(upper_bound)}"
    if stale:
        when = "" if stale[0] == now.period else f", as {stale[0]} showed"
        ending = (
            f"{'no longer works' if was_recommended else 'does not work'}{when}, and is stale: it "
            f"{stale[1]}."
        )
    elif in_use.status == "works":
        works = "still works" if was_recommended else "works"
        ending = f"{works}: it lowers the error, and leaves only a tolerable bias."
    elif in_use.status == "unclear":
        ending = f"is not shown to work. The new labels do not show {doubt}."
    else:
        ending = f"could not be checked in this period. {in_use.cause or ''}".strip()
    caveat = "" if was_recommended else ", which was never recommended,"
    return f"The correction of {in_use.period}{caveat} {ending}"


def _declared(recorded: Recorded) -> dict[str, object]:
    """Return the settings whose change the history mentions, by what it calls them."""
    summary = recorded.summary
    settings: dict[str, object] = {
        "score's column": summary.score,
        "system's version": recorded.config["filing"].get("system_version"),
        "version of fairaudit's method": summary.method_version,
    }
    if summary.tolerance.declared or summary.verdict != "not-assessed":
        settings["tolerance"] = sentences.scale_of(summary).amount(
            summary.tolerance.value, digits=6
        )
    return settings | {
        title: recorded.config[key] for key, title in METHOD.items() if key in recorded.config
    }


def what_changed(timeline: Timeline, index: int) -> Iterator[str]:
    """Yield a sentence for each changed setting, and for each comparison with an earlier period."""
    now, tests = timeline.periods[index], changes(timeline, index)
    for before in timeline.periods[max(index - 1, 0) : index]:
        old, new = _declared(before), _declared(now)
        for what in (what for what in new if old.get(what, new[what]) != new[what]):
            was, is_now = ("none" if value is None else value for value in (old[what], new[what]))
            yield f"The {what} changed from {was} to {is_now}."
        for column in before.review.quarters | before.review.categories:
            if (name := now.review.renamed.get(column)) is not None:
                yield f"The column {column} is now called {name}."
    for comparison in now.standing.comparisons:
        if comparison.population.changed is None:
            yield (
                f"Since {comparison.period}: not compared, because this period's rows were "
                "forgotten first."
            )
            continue
        words = [
            c.words
            for c in tests
            if c.since == comparison.period and c.alarm and c.kind != "correction"
        ]
        words = words or [f"no change found {sampling(timeline, index, comparison.period)}".strip()]
        words += [
            f"{joined(shift.new[: MOST_LISTED * 2])} "
            f"{'is a new category' if len(shift.new) == 1 else 'are new categories'} of {column}"
            for column, shift in comparison.population.columns.items()
            if shift.new and comparison is now.standing.comparisons[0]
        ]
        if comparison.bias.changed is None and now.summary.rows["labelled"]:
            words.append("too few labels to compare the bias")
        yield f"Since {comparison.period}: {'; '.join(words)}."


def period_sentences(timeline: Timeline, index: int) -> list[str]:
    """Return all that the history says about one period."""
    now = timeline.periods[index]
    summary, first = now.summary, sentences.leading(now.summary)
    lines = [f"{first.title}. {first.headline}" if first else sentences.verdict(summary)]
    if stopped := now.review.awaiting and now.period in timeline.notices:
        # The labels may have come since this record was made, and be what could not be read.
        lines = lines if first or not summary.awaiting else []
        lines.append("An error stopped its latest review, so its record is an earlier one.")
    for title, status, headline in first_screen.other_tests(summary):
        label = title if status == ABSENT else f"{title}: {status}"
        lines.append(f"{label}. {headline}")
    lines += sentences.affected(summary, MOST_AFFECTED)
    if now.review.awaiting and not stopped:
        lines.append(f"It is awaiting labels: {now.review.awaiting}. A later run completes it.")
    lines += [
        analysis.headline
        for name, analysis in summary.analyses.items()
        if name == "challenger" and not (analysis.named or analysis.counts)
    ]
    lines += [*what_changed(timeline, index), *filter(None, [correction_in_use(timeline, index)])]
    if summary.correction.fitted:
        lines.append(correction_advice(summary))
    warnings = dict.fromkeys(f.code for f in summary.findings if f.severity == "warning")
    if warnings:
        lines.append(f"Warnings in its report: {joined(list(warnings))}.")
    return lines
