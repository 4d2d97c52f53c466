"""The changes that a period shows, as tests with a status. A `fail` is an alarm."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from fairaudit.contract.wording import joined, number
from fairaudit.evidence.distributions import COMPARED_ROWS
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
    """The result of one test of change, against the period `since`.

    `what` says what changed, and is empty if nothing did. `sample` says if it was tested on one.
    """

    kind: Kind
    since: str
    alarm: bool
    what: str = ""
    value: float | None = None
    sample: str = ""

    @property
    def words(self) -> str:
        return f"{self.what}, {self.sample}" if self.what and self.sample else self.what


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


def _bias_test(summary: Summary, comparison: Comparison, drift: Drift | None) -> Change:
    words = list(_bias_words(summary, comparison.bias))
    if drift and not words:
        words.append(_drift_words(drift))
    moved, value = comparison.bias.clearest, None
    if moved is not None and moved.after is not None:
        value = round(moved.after - (moved.before or 0), 9)
    return Change("bias", comparison.period, bool(words), "; ".join(words), value)


def _tests_of(
    summary: Summary, comparison: Comparison, drift: Drift | None, sample: str
) -> Iterator[Change]:
    """Yield the tests of one comparison that could be made. `sample` has its `sampling`."""
    since, population = comparison.period, comparison.population
    scores, reference = comparison.scores, comparison.reference
    if comparison.bias.changed is not None or drift:
        yield _bias_test(summary, comparison, drift)
    if population.changed is not None:
        columns = [
            name + _means(shift) for name, shift in population.columns.items() if shift.changed
        ]
        words = f"the population changed in {joined(columns)}" if population.changed else ""
        yield Change("population", since, population.changed, words, sample=sample)
    if scores.changed is not None:
        words = f"the scores of like people changed{_means(scores)}" if scores.changed else ""
        yield Change("scores", since, scores.changed, words, scores.mean_change, sample)
    if reference.changed is not None:
        how = "was added or removed" if reference.p_value is None else f"changed{_means(reference)}"
        words = f"the reference {how}" if reference.changed else ""
        yield Change("reference", since, reference.changed, words, reference.mean_change)


def sampling(timeline: Timeline, index: int, since: str) -> str:
    """Return the words that two periods were compared on samples, or nothing if they were not."""
    periods = [timeline.periods[index], *(p for p in timeline.periods if p.period == since)]
    sizes = [
        size
        for rows in (recorded.summary.rows for recorded in periods)
        if (size := min(rows.get("sampled", rows["used"]), COMPARED_ROWS)) < rows["used"]
    ]
    return f"in a random sample of {min(sizes):,} rows" if sizes else ""


def why_stale(summary: Summary, in_use: InUse) -> str:
    """Return, in words, what shows that a correction is stale."""
    scale, offset, change, causes = scale_of(summary), in_use.offset, in_use.rmse_change, []
    if worst := in_use.worst:
        causes.append(
            f"leaves a bias of {scale.amount(worst.bias, True)} at {summary.words(worst.where)}"
        )
    elif in_use.verdict == "fail":
        causes.append("leaves a bias beyond the tolerance")
    if offset and max(offset.lower or 0, -(offset.upper or 0)) > summary.tolerance.value:
        causes.append(f"leaves everyone off by {scale.amount(offset.value, True)} on average")
    if change and (change.lower or 0) > 0:
        causes.append(f"raises the typical error by {scale.in_unit(number(change.value))}")
    return joined(causes)


def shown_stale(timeline: Timeline, index: int) -> tuple[str, str] | None:
    """Return the period that last showed this period's correction in use to be stale, and why."""
    current = timeline.periods[index].standing.correction_in_use
    if current is None:
        return None
    for recorded in timeline.periods[index::-1]:
        in_use = recorded.standing.correction_in_use
        if in_use is None or in_use.period != current.period or in_use.status == "works":
            break
        if in_use.status == "stale":
            return recorded.period, why_stale(recorded.summary, in_use)
    return None


def changes(timeline: Timeline, index: int) -> list[Change]:
    """Return every test of change that could be made for the period at `index`."""
    now, drift = timeline.periods[index], timeline.drift(index)
    tests: list[Change] = []
    for comparison in now.standing.comparisons:
        has_drifted = drift is not None and drift.against == comparison.period
        sample = sampling(timeline, index, comparison.period)
        tests += _tests_of(now.summary, comparison, drift if has_drifted else None, sample)
    in_use, stale = now.standing.correction_in_use, shown_stale(timeline, index)
    if in_use and in_use.was_recommended and (stale or in_use.status != "not-assessed"):
        words = f"its correction is stale: it {stale[1]}" if stale else ""
        tests.append(Change("correction", in_use.period, bool(stale), words))
    return tests
