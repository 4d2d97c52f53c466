"""What one run has to tell: the periods that matter now, each with its tests against the gate."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from fairaudit.reports.audit.sentences import headline
from fairaudit.reports.junit import JUnitCase, outcomes
from fairaudit.reviews import sentences
from fairaudit.reviews.alarms import changes
from fairaudit.reviews.calendar import end_of, in_order, today
from fairaudit.reviews.model import Reviewed
from fairaudit.reviews.timeline import Timeline


@dataclass(frozen=True)
class News:
    """Its `words` open the summary if it `leads`: if it is a change that could be missed."""

    model: str
    period: str
    standing: str
    outcomes: list[JUnitCase]
    details: list[str]
    words: str = ""
    leads: bool = False

    @property
    def trips(self) -> bool:
        return any(one.kind == "failure" for one in self.outcomes)


def _waits(timeline: Timeline, at: int, labels_due: int | None) -> bool:
    """Whether the period awaits labels that are not yet overdue."""
    now = timeline.periods[at]
    if not now.summary.awaiting or labels_due is None:
        return False
    due = end_of(now.period, labels_due)
    return today() < due if due else len(timeline.periods) - 1 - at < labels_due


def _of_period(
    timeline: Timeline, at: int, own: Reviewed | None, gate: Collection[str], labels_due: int | None
) -> News:
    now = timeline.periods[at]
    waits = _waits(timeline, at, labels_due)
    standing = sentences.standing(timeline, at)
    found = outcomes(now.summary, {*gate} - {"not-assessed"} if waits else gate)
    found += [
        JUnitCase(
            f"{c.kind} since {c.since}",
            "failure" if c.alarm else "",
            f"alarm: since {c.since}, {c.words}.",
        )
        for c in changes(timeline, at)
    ]
    details = sentences.period_sentences(timeline, at)
    if overdue := now.summary.awaiting and labels_due is not None and not waits:
        details.insert(0, "Its labels are overdue.")
    if own and own.unchanged:
        kept = "The data now holds less of this period, so its record was kept."
        details.insert(
            0,
            kept
            if own.shrunk
            else "It was already reviewed with these inputs, so nothing was added.",
        )
    added, was = bool(own and not own.unchanged), now.was and sentences.outcome(now.was)
    changed = added and was is not None and was != sentences.outcome(now.summary)
    words = f"{timeline.model}, {now.period}: {standing}" + f", where it was {was}" * changed
    words += ". " + ("Its labels are overdue." if overdue else headline(now.summary))
    backdated = at < len(timeline.periods) - 1 and any(one.kind == "failure" for one in found)
    return News(
        timeline.model,
        now.period,
        standing,
        found,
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
    """The new records and the latest one. An old failure does not trip every later run.

    `missed` are the periods without data that are news in this run.
    """
    own = {one.period: one for one in reviewed}
    seen = [
        at
        for at, one in enumerate(timeline.periods)
        if one.period in own and own[one.period].folder
    ]
    told = {at for at in seen if not own[timeline.periods[at].period].unchanged} | {*seen[-1:]}
    if labels_due is not None and seen:
        earlier = range(seen[-1] + 1)
        told |= {*[at for at in earlier if not _waits(timeline, at, labels_due)][-1:]}
        recent = [at for at in earlier if at in seen or seen[-1] - at <= labels_due + 1]
        told |= {
            at
            for at in recent
            if timeline.periods[at].summary.awaiting and not _waits(timeline, at, labels_due)
        }
    for at in sorted(told):
        yield _of_period(timeline, at, own.get(timeline.periods[at].period), gate, labels_due)
    for one in (one for one in reviewed if one.notice):
        yield News(
            one.model, one.period, "error", [JUnitCase("review", "error", one.notice or "")], []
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
