"""What one run has to tell: the periods that matter now, each with its tests against the gate."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from fairaudit.reports.audit.sentences import headline
from fairaudit.reports.junit import JUnitCase, outcomes
from fairaudit.reviews import sentences
from fairaudit.reviews.alarms import changes
from fairaudit.reviews.answer import Reviewed
from fairaudit.reviews.calendar import end_of, in_order, today
from fairaudit.reviews.timeline import Timeline


@dataclass(frozen=True)
class News:
    """What a run reports about one period of one model.

    Its `words` open the summary if it `leads`, as a change that could be missed does.
    """

    model: str
    period: str
    standing: str
    outcomes: list[JUnitCase]
    details: list[str]
    words: str = ""
    leads: bool = False

    @property
    def trips(self) -> bool:
        """Whether any of its tests trips the gate."""
        return any(outcome.kind == "failure" for outcome in self.outcomes)


def _waits(timeline: Timeline, index: int, labels_due: int | None) -> bool:
    """Return whether the period awaits labels that are not yet overdue."""
    now = timeline.periods[index]
    if not now.summary.awaiting or labels_due is None:
        return False
    due = end_of(now.period, labels_due)
    return today() < due if due else len(timeline.periods) - 1 - index < labels_due


def _of_period(
    timeline: Timeline,
    index: int,
    reviewed: Reviewed | None,
    gate: Collection[str],
    labels_due: int | None,
) -> News:
    now = timeline.periods[index]
    waits = _waits(timeline, index, labels_due)
    standing = sentences.standing(timeline, index)
    tests = outcomes(now.summary, {*gate} - {"not-assessed"} if waits else gate)
    tests += [
        JUnitCase(
            f"{change.kind} since {change.since}",
            "failure" if change.alarm else "",
            f"alarm: since {change.since}, {change.words}.",
        )
        for change in changes(timeline, index)
    ]
    details = sentences.period_sentences(timeline, index)
    if overdue := now.summary.awaiting and labels_due is not None and not waits:
        details.insert(0, "Its labels are overdue.")
    if reviewed and reviewed.shrunk:
        details.insert(0, "The data now holds less of this period, so its record was kept.")
    elif reviewed and reviewed.unchanged:
        details.insert(0, "It was already reviewed with these inputs, so nothing was added.")
    added = bool(reviewed and not reviewed.unchanged)
    was = sentences.outcome(now.was) if now.was else None
    changed = added and was is not None and was != sentences.outcome(now.summary)
    words = f"{timeline.model}, {now.period}: {standing}"
    if changed:
        words += f", where it was {was}"
    words += ". " + ("Its labels are overdue." if overdue else headline(now.summary))
    backdated = index < len(timeline.periods) - 1 and any(test.kind == "failure" for test in tests)
    return News(
        timeline.model,
        now.period,
        standing,
        tests,
        details,
        words,
        changed or (backdated and (added or overdue)),
    )


def news_of(
    timeline: Timeline,
    reviewed: list[Reviewed],
    gate: Collection[str],
    labels_due: int | None,
    missed: list[str],
) -> Iterator[News]:
    """Yield news of the new records and the latest one, so an old failure trips no later run.

    `missed` are the periods without data that are news in this run.
    """
    by_period = {outcome.period: outcome for outcome in reviewed}
    with_record = {period for period, outcome in by_period.items() if outcome.folder}
    periods = timeline.periods
    seen = [index for index, recorded in enumerate(periods) if recorded.period in with_record]
    added = [index for index in seen if not by_period[periods[index].period].unchanged]
    reported = {*added, *seen[-1:]}
    if labels_due is not None and seen:
        # Also the latest period that no longer waits, and those whose labels are overdue.
        due = [index for index in range(seen[-1] + 1) if not _waits(timeline, index, labels_due)]
        reported.update(due[-1:])
        for index in due:
            is_recent = index in seen or seen[-1] - index <= labels_due + 1
            if is_recent and periods[index].summary.awaiting:
                reported.add(index)
    for index in sorted(reported):
        yield _of_period(timeline, index, by_period.get(periods[index].period), gate, labels_due)
    for failed in (failed for failed in reviewed if failed.notice):
        yield News(
            failed.model,
            failed.period,
            "error",
            [JUnitCase("review", "error", failed.notice or "")],
            [],
        )
    if missed:
        words = sentences.missing(in_order(missed))
        outcome = JUnitCase(
            "data", "failure" if "not-assessed" in gate else "skipped", f"not-assessed: {words}"
        )
        yield News(
            timeline.model,
            missed[-1],
            "data missing",
            [outcome],
            [words],
            f"{timeline.model}: {words}",
            True,
        )
