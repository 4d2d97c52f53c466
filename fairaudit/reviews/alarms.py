"""The changes that a period shows, as tests with a status. A `fail` is an alarm."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from fairaudit.contract.wording import joined, number
from fairaudit.evidence.summary import Summary
from fairaudit.reports.audit.sentences import scale_of
from fairaudit.reports.wording import digits_apart, with_band
from fairaudit.reviews.change import BiasChange, Comparison, Shift
from fairaudit.reviews.drift import Drift
from fairaudit.reviews.in_use import InUse
from fairaudit.reviews.timeline import Timeline

Kind = Literal["bias", "population", "scores", "reference", "correction"]


@dataclass(frozen=True)
class Change:
    """Against the period `since`. `words` say what changed, if anything did."""

    kind: Kind
    since: str
    alarm: bool
    words: str = ""
    value: float | None = None


def _means(shift: Shift) -> str:
    if shift.means is None or shift.means[0] == shift.means[1]:
        return ""
    before, after = (number(mean, digits_apart(*shift.means)) for mean in shift.means)
    return f" (mean from {before} to {after})"


def _bias_words(summary: Summary, bias: BiasChange) -> Iterator[str]:
    scale, offset = scale_of(summary), bias.offset
    if moved := bias.clearest:
        before, after = scale.figure(moved.before, True, 2), scale.amount(moved.after, True, 2)
        yield f"the bias changed, from {before} to {after} at {summary.words(moved.where)}"
    elif windows := [f.clearest for f in bias.families.values() if f.changed and f.clearest]:
        yield (
            f"the bias changed, by {with_band(scale, windows[0])} at "
            f"{summary.words(windows[0].where)}"
        )
    if offset and offset.changed:
        yield f"everyone's average gap moved by {scale.amount(offset.value, True, 2)}"


def _drift_words(drift: Drift) -> str:
    what = (
        f"the bias for {drift.column} {drift.where}"
        if drift.where
        else f"the bias along {drift.column}"
    )
    return (
        f"{what if drift.column else 'the average gap'} has drifted, taking the periods from "
        f"{drift.since} on together"
    )


def _of_comparison(summary: Summary, one: Comparison, drift: Drift | None) -> Iterator[Change]:
    if one.bias.changed is not None or drift:
        words, moved = list(_bias_words(summary, one.bias)), one.bias.clearest
        words += [_drift_words(drift)] if drift and not words else []
        value = (
            None
            if moved is None or moved.after is None
            else round(moved.after - (moved.before or 0), 9)
        )
        yield Change("bias", one.period, bool(words), "; ".join(words), value)
    if (changed := one.population.changed) is not None:
        columns = [
            name + _means(shift) for name, shift in one.population.columns.items() if shift.changed
        ]
        yield Change(
            "population",
            one.period,
            changed,
            f"the population changed in {joined(columns)}" * changed,
        )
    if (changed := one.scores.changed) is not None:
        moved_scores = f"the scores of like people changed{_means(one.scores)}" * changed
        yield Change("scores", one.period, changed, moved_scores, one.scores.mean_change)
    if (changed := one.reference.changed) is not None:
        how = (
            "was added or removed"
            if one.reference.p_value is None
            else f"changed{_means(one.reference)}"
        )
        yield Change(
            "reference",
            one.period,
            changed,
            f"the reference {how}" * changed,
            one.reference.mean_change,
        )


def why_stale(summary: Summary, in_use: InUse) -> str:
    scale, offset, change, causes = scale_of(summary), in_use.offset, in_use.rmse_change, []
    if at := in_use.worst:
        causes.append(
            f"leaves a bias of {scale.amount(at.bias, True)} at {summary.words(at.where)}"
        )
    elif in_use.verdict == "fail":
        causes.append("leaves a bias beyond the tolerance")
    if offset and max(offset.lower or 0, -(offset.upper or 0)) > summary.tolerance.value:
        causes.append(f"leaves everyone off by {scale.amount(offset.value, True)} on average")
    if change and (change.lower or 0) > 0:
        causes.append(f"raises the typical error by {scale.in_unit(number(change.value))}")
    return joined(causes)


def shown_stale(timeline: Timeline, at: int) -> tuple[str, str] | None:
    """The period that last showed this one's correction in use to be stale, and why it is."""
    own = timeline.periods[at].standing.correction_in_use
    for one in timeline.periods[at::-1] if own else ():
        in_use = one.standing.correction_in_use
        if own is None or in_use is None or in_use.period != own.period or in_use.status == "works":
            break
        if in_use.status == "stale":
            return one.period, why_stale(one.summary, in_use)
    return None


def changes(timeline: Timeline, at: int) -> list[Change]:
    """Every change that could be tested."""
    now, drift = timeline.periods[at], timeline.drift(at)
    found = [
        change
        for one in now.standing.comparisons
        for change in _of_comparison(
            now.summary, one, drift if drift and drift.against == one.period else None
        )
    ]
    in_use, stale = now.standing.correction_in_use, shown_stale(timeline, at)
    if in_use and in_use.was_recommended and (stale or in_use.status != "not-assessed"):
        words = f"its correction is stale: it {stale[1]}" if stale else ""
        found.append(Change("correction", in_use.period, bool(stale), words))
    return found
