"""Whether to use the correction, in sentences."""

from fairaudit.contract import Scale
from fairaudit.contract.wording import joined, number
from fairaudit.evidence.summary import BiasLeft, Summary
from fairaudit.fitting.result import CORRECTED, UNCORRECTED
from fairaudit.reports.audit.sentences import scale_of
from fairaudit.reports.wording import digits_apart
from fairaudit.results.record import Record

SLIGHT = 0.01  # of the error: a smaller gain would read as "from 1,375 to 1,375"


def is_detailed(record: Record) -> bool:
    """Return whether the report shows the correction in full.

    One that is not recommended gets only a sentence, unless it was asked for.
    """
    correction, settings = record.summary.correction, record.settings
    asked = settings.correction != "default" or settings.blind or settings.baselines
    return correction.fitted and bool(correction.recommended or asked)


def _errors(summary: Summary) -> tuple[str, str]:
    """Return the held-out RMSE before and after, with enough digits to tell them apart."""
    before, after = (summary.methods[name].heldout_rmse for name in (UNCORRECTED, CORRECTED))
    digits = digits_apart(before, after)
    return number(before, digits), scale_of(summary).in_unit(number(after, digits))


def bias_left(scale: Scale, left: BiasLeft) -> str:
    """Return the verdict on the corrected score's bias, as a sentence."""
    least, most = left.largest_bias.lower, left.largest_bias.upper
    if left.verdict == "pass":
        return "The bias that it leaves is within the tolerance."
    if left.verdict == "fail":
        size = f": at least {scale.amount(least)}" if least else ""
        return f"It leaves a bias beyond the tolerance{size}."
    size = "" if most is None else f": it may be up to {scale.amount(most)}"
    return f"The bias that it leaves is not shown to be within the tolerance{size}."


def _widening(summary: Summary) -> str:
    """Return a clause on the group whose gap the correction widens most."""
    scale, changes = scale_of(summary), summary.correction.at_equal_label
    widened = [group for group in changes if group.widened]
    if not widened:
        return "every correction that would remove the bias widens a group's gap"
    worst = max(widened, key=lambda group: abs(group.change.value or 0))
    if worst.widened == "average":
        return f"it widens the average gap between {worst.along} {worst.where} and everyone else"
    return (
        f"it widens a gap between people with the same label, from "
        f"{scale.figure(worst.before, True)} to {scale.amount(worst.after, True)} for "
        f"{worst.along} {worst.where}"
    )


def legal_note(summary: Summary) -> str:
    """Return a sentence on which protected attributes the correction reads."""
    if summary.correction.candidate == "shift":
        return "It is one shift for everyone, and reads no attribute or group."
    if uses := summary.correction.uses:
        return f"It adjusts scores by {joined(uses)}, so using it needs legal review."
    return "It reads no attribute, but it was trained with them, so using it needs legal review."


def correction_advice(summary: Summary) -> str:
    """Return whether the correction is recommended, and why."""
    correction, scale = summary.correction, scale_of(summary)
    left, refused = correction.after, "A correction was fitted but is not recommended:"
    if not correction.fitted:
        return "No correction was fitted."
    if left is None or not correction.verified:
        return (
            f"{refused} it is unverified, since its bias could not be checked on unseen fair "
            "scores."
        )
    before, after = _errors(summary)
    worst = ""
    if left.worst:
        worst = f" ({scale.amount(left.worst.bias, True)} at {summary.words(left.worst.where)})"
    rmse_before, rmse_after = (
        summary.methods[name].heldout_rmse or 0 for name in (UNCORRECTED, CORRECTED)
    )
    gain = f"from {before} to {after}"
    if rmse_before - rmse_after < SLIGHT * rmse_before:
        drop = number(rmse_before - rmse_after, 2)
        gain = f"only slightly, by {drop} of {scale.in_unit(number(rmse_before))}"
    if correction.recommended:
        return (
            "A correction was fitted and is recommended: on labels that it had not seen, it "
            f"lowered the typical error {gain}. {bias_left(scale, left)} {legal_note(summary)}"
        )
    causes = {
        "no-bias-shown": "no bias or average gap was shown for it to correct",
        "offset-only": "only an average gap was shown, and that calls for a shift and no more",
        "widens-gap": _widening(summary),
        "slight-gain": (
            "it gains too little to be worth more than a shift, and mends no bias that is beyond "
            "the tolerance"
        ),
        "no-gain-shown": (
            "on labels that it had not seen, it was not clearly better than the score "
            f"(a typical error of {after}, against {before})"
        ),
        "bias-left": f"it leaves a bias beyond the tolerance{worst}",
        "opens-bias": f"it opens a bias that the score did not have{worst}",
        "label-from-input": f"the labels follow from {correction.label_source}, which it reads",
        "labels-in-doubt": "the labels that it was checked on cannot speak for everyone",
        "breaks-rule": "the labels and another rule disagree. "
        + " ".join(correction.objections).removesuffix("."),
    }
    return f"{refused} {causes[correction.reason]}."
