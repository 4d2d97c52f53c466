"""Whether the correction is to be recommended, and why."""

from collections.abc import Iterator, Sequence

import numpy as np

from fairaudit.contract import Case, Finding, Scale
from fairaudit.correction.correction import described
from fairaudit.evidence.bias import ROUNDING, Bias
from fairaudit.evidence.label_source import label_source
from fairaudit.evidence.summary import (
    BiasLeft,
    Bound,
    CorrectionSummary,
    GroupChange,
    Interval,
    MethodError,
    Reason,
    TradeOff,
)
from fairaudit.fitting.harm import GroupGap
from fairaudit.fitting.result import FitResult


def _newly_biased_window(before: Bias, after: Bias, tolerance: float) -> int | None:
    """Return a window with a significant bias that is new: larger, or on the other side."""
    lower, upper, was_lower, was_upper = (
        limit[:-1] for limit in (after.lower, after.upper, before.lower, before.upper)
    )
    beyond = np.fmax(lower - np.fmax(was_upper, 0), np.fmin(was_lower, 0) - upper)
    failing_sign = after.fails(tolerance)
    was = before.value[:-1]
    newly_fails = (
        (failing_sign != 0)
        & np.isfinite(was)
        & (failing_sign * np.nan_to_num(was) <= tolerance / 2)
    )
    opened = (beyond > 0) | newly_fails
    if not opened.any():
        return None
    return int(np.argmax(np.where(opened, np.fmax(lower, -upper), -np.inf)))


def _bias_left(before: Bias, after: Bias, tolerance: float) -> BiasLeft:
    """Summarise the bias that remains after the correction."""
    worst = _newly_biased_window(before, after, tolerance)
    if worst is None and after.fails(tolerance).any():
        worst = int(np.nanargmax(after.least_size))
    return BiasLeft(
        verdict=after.verdict(tolerance),
        offset=after.offset,
        largest_bias=after.largest(),
        worst=None if worst is None else after.window(worst),
    )


def _group_change(gap: GroupGap, scale: Scale) -> GroupChange:
    additive = np.array([gap.before, gap.after, gap.change.value, *gap.change.interval()])
    # A shift changes nothing, and its rounding error must not read as a change.
    additive[np.abs(additive) < ROUNDING * np.abs(additive[:2]).max()] = 0
    before, after, change, lower, upper = scale.from_additive(additive)
    return GroupChange(
        along=gap.along,
        where=gap.where,
        labels=gap.labels,
        before=before,
        after=after,
        change=Interval(value=change, lower=lower, upper=upper),
        widened=gap.widened,
    )


def _reason(
    outcome: FitResult, before: Bias, after: Bias, error: MethodError, tolerance: float
) -> Reason:
    """Return the reason to recommend the correction, or the first one against it.

    Lower error is not enough: merely shrinking a noisy, unbiased score also lowers it.
    """
    if not before.shows_any:
        return "no-bias-shown"
    if _newly_biased_window(before, after, tolerance) is not None:
        return "opens-bias"
    if after.verdict(tolerance) == "fail":
        return "bias-left"
    if outcome.refusal:
        return outcome.refusal
    if any(gap.widened for gap in outcome.gaps):
        return "widens-gap"
    return "helps" if error.rmse_change and (error.rmse_change.upper or 0) < 0 else "no-gain-shown"


def correction_summary(
    outcome: FitResult,
    labelled: Case,
    before: Bias | None,
    after: Bias | None,
    error: MethodError,
    tolerance: float,
    objections: Sequence[str],
) -> CorrectionSummary:
    """Summarise a fitted correction, with the bias `before` it and on held-out labels `after`."""
    run, description = outcome.training, described(outcome.correction)
    source, reason, left = label_source(labelled), "unverified", None
    if before is not None and after is not None:
        reason = _reason(outcome, before, after, error, tolerance)
        left = _bias_left(before, after, tolerance)
        if source:
            reason = "label-from-input"
        elif after.barring("recommendation"):
            reason = "labels-in-doubt"
        elif objections:
            reason = "breaks-rule"
    first_component = outcome.components[0]
    return CorrectionSummary(
        fitted=True,
        verified=reason != "unverified",
        recommended=reason == "helps",
        reason=reason,
        method=first_component.name if first_component.kind == "baseline" else "default",
        candidate=outcome.candidate,
        start=run and ("estimate" if run.from_estimate else "score"),
        distance_weight=run and run.distance_weight,
        shift=run and run.shift,
        coverage=description.coverage,
        half_width=description.half_width,
        trade_off=tuple(
            TradeOff(distance_weight=weight, label_loss=terms.label_loss, distance=terms.distance)
            for weight, terms in (run.trade_off.items() if run else ())
        ),
        after=left,
        uses=description.columns.protected,
        at_equal_label=tuple(_group_change(gap, labelled.scale) for gap in outcome.gaps),
        label_source=source,
        objections=tuple(objections),
    )


def correction_findings(
    correction: CorrectionSummary, bounds: dict[str, Bound], labelled: Case
) -> Iterator[Finding]:
    """Yield the findings on an unverified correction, missing intervals and violated bounds."""
    if correction.reason == "unverified":
        yield Finding(
            "correction-unverified",
            "The correction is unverified: it could not be checked for bias on fair scores that "
            "it had not seen.",
        )
    elif correction.half_width is None:
        message = f"There are too few labels for {correction.coverage:.0%} intervals."
        if labelled.scale.is_outcome(labelled.fair).any():
            message = "The labels are outcomes, which no useful interval around a score can hold."
        yield Finding("no-intervals", message, "note")
    for name, bound in bounds.items():
        if bound.status == "violated":
            yield Finding(
                "theorem-violated",
                f"The {name} bound is violated: a specialist beats the joint fit at its own "
                "objective, so training stopped short. Train for more epochs.",
            )
