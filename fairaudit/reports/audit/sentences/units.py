"""The unit of a bias, and amounts and shares in words."""

from fairaudit.contract import Scale
from fairaudit.contract.wording import number
from fairaudit.evidence.summary import Summary

BIAS = "Bias is how far some people's scores are from their fair scores, beyond everyone's average"


def scale_of(summary: Summary) -> Scale:
    """Return the scale of the amounts, which is the labels' if the score was calibrated to them."""
    scale = summary.scale.restored()
    return scale.of_labels() if summary.calibration else scale


def worth(summary: Summary, amount: float | None) -> str:
    """Return a clause that gives an amount in the score's points, or "" if there is none."""
    if not (points := summary.in_points(amount)):
        return ""
    unit = summary.scale.unit or "points"
    return f"worth about {number(points, 2)} {unit} of {summary.score}"


def with_worth(summary: Summary, text: str, amount: float | None) -> str:
    """Return the text, followed by the amount's worth in the score's points if it has one."""
    return f"{text}, which is {points}" if (points := worth(summary, amount)) else text


def outcome_words(summary: Summary) -> str:
    return f"the outcome {summary.label!r}" if summary.label else "the outcome"


def meaning(summary: Summary) -> str:
    """Return the definition of bias, with its unit."""
    scale = scale_of(summary)
    if summary.calibration:
        unit = "percent" if scale.relative else scale.bias_unit.removesuffix(" of the label")
        side = "low" if summary.calibration == "falling" else "high"
        return (
            f"Bias is how much more of {outcome_words(summary)} the scores predict for some people "
            f"than they turn out to have, in {unit} of that outcome. Above zero, {summary.score} "
            f"is too {side} for them."
        )
    unit = (
        "percent of the fair score" if scale.relative else f"{scale.bias_unit} of {summary.score}"
    )
    return f"{BIAS}, in {unit}."


def share_words(share: float) -> str:
    """Return a share of the people in words, such as "a tenth"."""
    return {0.5: "half", 0.25: "a quarter", 0.1: "a tenth"}.get(share, f"{100 * share:g}%")
