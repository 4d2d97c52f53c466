"""The sentences that people act on. The page, the terminal and a history print the same ones."""

from fairaudit.contract import Scale
from fairaudit.contract.wording import count, counted, joined, number, percent
from fairaudit.evidence.summary import Affected, AnalysisSummary, Left, Summary, in_words
from fairaudit.fitting.outcome import CORRECTED, UNCORRECTED
from fairaudit.inputs.settings import VERDICTS
from fairaudit.reports.wording import band, digits_apart

SLIGHT = 0.01  # of the error: a smaller gain would read as "from 1,375 to 1,375"
UNASSESSED = {
    "no-labels": "no row has a fair score",
    "other-unit": "the score and the labels are not in one unit",
    "nothing-to-compare": "no attribute or group was named",
}


def scale_of(summary: Summary) -> Scale:
    return summary.scale.restored()


def failing(summary: Summary) -> list[str]:
    """Without the pairs that only repeat an attribute's failure."""
    failed = {name: one.columns for name, one in summary.families() if one.verdict == "fail"}
    alone = {columns[0] for columns in failed.values() if len(columns) == 1}
    return [n for n, columns in failed.items() if len(columns) == 1 or not alone & set(columns)]


def headline(summary: Summary) -> str:
    tolerance = f"the tolerance of {scale_of(summary).amount(summary.tolerance.value)}"
    return {
        "fail": f"The score is biased along {joined(failing(summary))}, by more than {tolerance}.",
        "pass": f"Everywhere that was examined, the bias is within {tolerance}.",
        "inconclusive": (
            f"The {summary.basis or 'labels'} cannot tell whether the bias is within {tolerance}. "
            "This is not a pass."
        ),
        "not-assessed": (
            f"The bias could not be assessed: {UNASSESSED[summary.unassessed or 'no-labels']}."
        ),
    }[summary.verdict]


def leading(summary: Summary) -> AnalysisSummary | None:
    """Without a verdict on the bias, an audit leads with the worst of its other tests."""
    tested = [one for one in summary.analyses.values() if one.status]
    if summary.unassessed not in ("no-labels", "nothing-to-compare") or not tested:
        return None
    return max(tested, key=lambda one: (one.named, VERDICTS.index(one.status or "pass")))


def largest(summary: Summary) -> str | None:
    scale, (least, most) = scale_of(summary), dict(summary.largest_bias).values()
    if summary.verdict == "not-assessed":
        return None
    # Enough digits that a limit never reads as the tolerance, or as the other limit.
    digits = max(
        digits_apart(*pair)
        for pair in ((least, most), *((limit, summary.tolerance.value) for limit in (least, most)))
    )
    low, high = (scale.amount(limit, digits=digits) for limit in (least, most))
    if most is None:
        sure = f"is at least {low}, and" if least else "is unknown:"
        return f"The largest bias {sure} the evidence puts no ceiling on it."
    if not least:
        return f"The largest bias is at most {high}, and there may be none."
    return f"The largest bias is between {scale.figure(least, digits=digits)} and {high}."


def _affected(summary: Summary, one: Affected) -> str:
    scale, at = scale_of(summary), one.clearest
    who = "Some of those" if len(one.where) > 1 else "Those"
    scored = "get a calibrated score that is" if summary.calibration else "are scored"
    effect = {None: "", True: ", which harms them", False: ", which favours them"}[one.harmed]
    where = "Their bias is" if at.where == one.where else f"At {in_words(at.where)} it is clearest:"
    text = (
        f"{who} with {in_words(one.where)} ({percent(one.share, int(one.share < 0.01))} of all) "
        f"{scored} too {one.direction} relative to everyone{effect}. {where} about "
        f"{scale.amount(at.bias, True)} ({band(scale, at.lower, at.upper)})"
    )
    if at.gap is None or scale.figure(at.gap, digits=2) == scale.figure(at.bias, digits=2):
        return f"{text}."
    return f"{text}; against their own fair scores the gap is {scale.amount(at.gap, True)}."


def affected(summary: Summary, most: int = 12) -> list[str]:
    """The harmed first. Those beyond the `most` that fit are counted."""
    scale, sentences = scale_of(summary), [_affected(summary, one) for one in summary.affected]
    named = {column for one in summary.affected for column in one.where}
    for name, along in summary.families():
        ends = along.contrast
        if ends and name not in named and ends.least_bias > summary.tolerance.value:
            sentences.append(
                f"Those with {in_words(ends.low)} are scored about "
                f"{scale.amount(ends.low_bias, True)} relative to everyone, and those with "
                f"{in_words(ends.high)} about {scale.amount(ends.high_bias, True)}. Which end is "
                "beyond the tolerance is not sure, but one is off by at least "
                f"{scale.amount(ends.least_bias)}."
            )
    if rest := len(sentences[most:]):
        more = counted(rest, "more range or category", "more ranges or categories")
        return [*sentences[:most], f"And {more}: the report's evidence lists them all."]
    return sentences


def average(summary: Summary) -> str | None:
    offset = summary.offset
    if offset is None or offset.value is None or not offset.excludes_zero:
        return None
    text = (
        f"Averaged over everyone, the score is {scale_of(summary).amount(abs(offset.value))} "
        f"{'above' if offset.value > 0 else 'below'} the fair score."
    )
    if summary.verdict == "fail":
        return f"{text} That is not shared equally."
    return f"{text} The verdict does not judge that average."


def certainty(summary: Summary) -> str:
    if summary.verdict == "not-assessed":
        return "The verdict says neither that the score is unbiased, nor that it is biased."
    labels = f"{count(summary.rows['labelled'])} labelled rows"
    rests, given = {
        "labels": (labels, "those were drawn at random and are right"),
        "reference": ("the reference alone", "it describes these very people's fair scores"),
        "labels and reference": (f"{labels} and the reference", "both are right for these people"),
    }[summary.basis or "labels"]
    text = (
        f"The verdict rests on {rests}. If {given}, a false fail or a false pass has at most "
        f"about a {percent(1 - summary.confidence)} chance."
    )
    if summary.calibration:
        text += " The score was first mapped to the labels' unit, in which all amounts are."
    if not summary.tolerance.declared:
        text += " No tolerance was declared, so a default was used."
    return text


def _errors(summary: Summary) -> tuple[str, str]:
    before, after = (summary.methods[name].heldout_rmse for name in (UNCORRECTED, CORRECTED))
    digits = digits_apart(before, after)
    return number(before, digits), scale_of(summary).in_unit(number(after, digits))


def bias_left(scale: Scale, left: Left) -> str:
    least, most = left.largest_bias.lower, left.largest_bias.upper
    if left.verdict == "pass":
        return "The bias that it leaves is within the tolerance."
    if left.verdict == "fail":
        size = f": at least {scale.amount(least)}" if least else ""
        return f"It leaves a bias beyond the tolerance{size}."
    size = "" if most is None else f": it may be up to {scale.amount(most)}"
    return f"The bias that it leaves is not shown to be within the tolerance{size}."


def legal_note(summary: Summary) -> str:
    known = summary.correction.uses  # format 1 did not say, and used the attributes
    if uses := list(summary.attributes if known is None else known):
        return f"It adjusts scores by {joined(uses)}, so using it needs legal review."
    return "It reads no attribute, but it was trained with them, so using it needs legal review."


def correction_advice(summary: Summary) -> str:
    correction, scale = summary.correction, scale_of(summary)
    left, refused = correction.after, "A correction was fitted but is not recommended:"
    if not correction.fitted:
        return "No correction was fitted."
    if left is None or not correction.verified:
        return f"{refused} it is unverified, since its bias could not be checked on unseen labels."
    before, after = _errors(summary)
    worst = ""
    if left.worst:
        worst = f" ({scale.amount(left.worst.bias, True)} at {in_words(left.worst.where)})"
    raw, now = (summary.methods[name].heldout_rmse or 0 for name in (UNCORRECTED, CORRECTED))
    gain = f"from {before} to {after}"
    if raw - now < SLIGHT * raw:
        gain = f"only slightly, by {number(raw - now, 2)} of {scale.in_unit(number(raw))}"
    if correction.recommended:
        return (
            "A correction was fitted and is recommended: on labels that it had not seen, it "
            f"lowered the typical error {gain}. {bias_left(scale, left)} {legal_note(summary)}"
        )
    causes = {
        "no-bias-shown": "no bias or average gap was shown for it to correct",
        "no-gain-shown": (
            "on labels that it had not seen, it was not clearly better than the score "
            f"(a typical error of {after}, against {before})"
        ),
        "bias-left": f"it leaves a bias beyond the tolerance{worst}",
        "opens-bias": f"it opens a bias that the score did not have{worst}",
        "label-from-input": f"the labels follow from {correction.label_source}, which it reads",
    }
    return f"{refused} {causes[correction.reason]}."


def next_step(summary: Summary) -> str:
    plan = "The command fairaudit plan chooses whom to label."
    if summary.verdict == "fail":
        return "Find the cause in the model, and review the decisions made about those affected."
    if summary.verdict == "pass":
        if "fail" in summary.gated().values():
            return (
                "Look into the test that failed. Audit again when the model or the people change."
            )
        return "Audit again when the model or the people change."
    if first := leading(summary):
        return {
            "fail": "Find the cause of the failed test, and review the decisions that were made.",
            "inconclusive": "Test again with more rows. This is not a pass.",
            "pass": "Test again when the model or the people change.",
        }[first.status or "pass"] + " That test alone does not say whether the score is biased."
    if summary.unassessed == "other-unit":
        return "Give labels in the score's unit, or enough of them to calibrate the score."
    if summary.unassessed == "nothing-to-compare":
        return "Name the attributes or groups to compare by."
    if summary.labels_needed:
        return (
            f"About {count(summary.labels_needed)} labels in all would probably settle it. {plan}"
        )
    if not summary.rows["labelled"] or summary.offset is None or summary.offset.lower is None:
        return f"To judge the bias, get fair scores for a hundred rows or more. {plan}"
    if any(finding.code == "labels-copy-scores" for finding in summary.findings):
        return f"Get labels that are made without sight of the score. {plan}"
    if summary.near_tolerance:
        return "The bias is so near the tolerance that more labels would probably not settle it."
    if summary.rows["labelled"] == summary.rows["used"]:
        return "Every row has a label, so only more rows could settle it."
    return (
        "More labels from these rows would probably not settle it: a part of the population is "
        "too small, or the labels are too noisy for this tolerance."
    )
