"""One period of a history in sentences, for its page, its summary and the terminal."""

from fairaudit.contract import Scale
from fairaudit.contract.wording import joined, number
from fairaudit.evidence.summary import Summary, in_words
from fairaudit.reports.audit import sentences
from fairaudit.reports.wording import digits_apart, with_band
from fairaudit.reviews.change import BiasChange, Comparison, Shift
from fairaudit.reviews.in_use import InUse
from fairaudit.reviews.timeline import Recorded, Timeline

MOST_AFFECTED = 3


def _means(shift: Shift) -> str:
    if shift.means is None:
        return ""
    before, after = (number(mean, digits_apart(*shift.means)) for mean in shift.means)
    return f" (mean from {before} to {after})"


def _bias_changes(scale: Scale, bias: BiasChange) -> list[str]:
    found, offset = [], bias.offset
    if moved := bias.clearest:
        before, after = scale.figure(moved.before, True), scale.amount(moved.after, True)
        found.append(f"the bias changed, from {before} to {after} at {in_words(moved.where)}")
    elif windows := [f.clearest for f in bias.families.values() if f.changed and f.clearest]:
        # Format 1 stored only the differences.
        found.append(
            f"the bias changed, by {with_band(scale, windows[0])} at {in_words(windows[0].where)}"
        )
    if offset and offset.changed:
        how = f"by {with_band(scale, offset)}"
        if moved := offset.moved:
            how = f"from {scale.figure(moved.before, True)} to {scale.amount(moved.after, True)}"
        found.append(f"everyone's average gap moved {how}")
    return found


def changes(scale: Scale, comparison: Comparison) -> str:
    population, since = comparison.population, f"Since {comparison.period}:"
    if population.changed is None:
        return f"{since} not compared, because this period's rows were forgotten first."
    found = _bias_changes(scale, comparison.bias)
    if population.changed:
        columns = [name + _means(one) for name, one in population.columns.items() if one.changed]
        found.append(f"the population changed in {joined(columns)}")
    if comparison.scores.changed:
        found.append(f"the scores of like people changed{_means(comparison.scores)}")
    if (reference := comparison.reference).changed:
        how = "was added or removed" if reference.p_value is None else f"changed{_means(reference)}"
        found.append(f"the reference {how}")
    untested = ["too few labels to compare the bias"] if comparison.bias.changed is None else []
    return f"{since} {'; '.join((found or ['no change found']) + untested)}."


def status_of(in_use: InUse) -> str:
    """Format 1 said `works` of a correction that was merely not shown to fail."""
    return "unclear" if in_use.status == "works" and in_use.verdict != "pass" else in_use.status


def _why_stale(summary: Summary, in_use: InUse) -> str:
    scale, offset, change, causes = (
        sentences.scale_of(summary),
        in_use.offset,
        in_use.rmse_change,
        [],
    )
    if at := in_use.worst:
        causes.append(f"leaves a bias of {scale.amount(at.bias, True)} at {in_words(at.where)}")
    elif in_use.verdict == "fail":
        causes.append("leaves a bias beyond the tolerance")
    if offset and max(offset.lower or 0, -(offset.upper or 0)) > summary.tolerance.value:
        causes.append(f"leaves everyone off by {scale.amount(offset.value, True)} on average")
    if change and (change.lower or 0) > 0:
        causes.append(f"raises the typical error by {scale.in_unit(number(change.value))}")
    return joined(causes)


def correction_in_use(summary: Summary, in_use: InUse) -> str:
    scale, most = sentences.scale_of(summary), in_use.largest_bias.upper
    doubt = "that it lowers the error and leaves the average within the tolerance"
    if in_use.verdict != "pass":
        doubt = "that the bias it leaves is within the tolerance"
        doubt += "" if most is None else f": it may be up to {scale.amount(most)}"
    ending = {
        "works": "still works: it lowers the error, and leaves only a tolerable bias.",
        "stale": f"no longer works: it {_why_stale(summary, in_use)}.",
        "unclear": f"is not shown to work. The new labels do not show {doubt}.",
        "not-assessed": f"could not be checked in this period. {in_use.cause or ''}".strip(),
    }[status_of(in_use)]
    if not in_use.was_recommended:
        ending = ending.replace("still works", "works").replace("no longer works", "does not work")
    never = "" if in_use.was_recommended else ", which was never recommended,"
    return f"The correction of {in_use.period}{never} {ending}"


def what_changed(timeline: Timeline, at: int) -> list[str]:
    now, found = timeline.periods[at], []
    for before in timeline.periods[max(at - 1, 0) : at]:
        for what, old, new in (
            ("score's column", before.summary.score, now.summary.score),
            ("system's version", before.version, now.version),
        ):
            if old != new:
                found.append(f"The {what} changed from {old or 'none'} to {new or 'none'}.")
    return found + [changes(sentences.scale_of(now.summary), c) for c in now.standing.comparisons]


def outcome(now: Recorded) -> str:
    waits = now.review.awaiting and now.summary.verdict == "not-assessed"
    return "awaiting labels" if waits else now.summary.verdict


def period_sentences(timeline: Timeline, at: int) -> list[str]:
    now = timeline.periods[at]
    summary, in_use = now.summary, now.standing.correction_in_use
    found = [sentences.headline(summary), *sentences.affected(summary, MOST_AFFECTED)]
    if now.review.awaiting:
        found.append(f"It is awaiting labels: {now.review.awaiting}. A later run completes it.")
    found += [
        f"{one.title}: {one.status}. {one.headline}"
        if one.status
        else f"{one.title}. {one.headline}"
        for name, one in summary.analyses.items()
        if one.named or name == "challenger"
    ]
    found += what_changed(timeline, at)
    found += [correction_in_use(summary, in_use)] if in_use else []
    found += [sentences.correction_advice(summary)] * summary.correction.fitted
    warnings = dict.fromkeys(f.code for f in summary.findings if f.severity == "warning")
    return found + [f"Warnings in its report: {joined(list(warnings))}."] * bool(warnings)
