"""Whether the correction is to be recommended, and why."""

from collections.abc import Iterator

from fairaudit.contract import Finding
from fairaudit.correction.correction import described
from fairaudit.evidence.bias import Bias
from fairaudit.evidence.summary import Bound, CorrectionSummary, Left, MethodError, Reason, TradeOff
from fairaudit.fitting.outcome import Outcome


def _reason(before: Bias | None, error: MethodError) -> Reason:
    """Lower error is not enough: merely shrinking a noisy, unbiased score also lowers it."""
    if before is None or error.rmse_change is None:
        return "unverified"
    if not before.excludes_zero.any():
        return "no-bias-shown"
    return "helps" if (error.rmse_change.upper or 0) < 0 else "no-gain-shown"


def correction_summary(
    outcome: Outcome, before: Bias | None, after: Bias | None, error: MethodError, tolerance: float
) -> CorrectionSummary:
    reason, run, stored = _reason(before, error), outcome.training, described(outcome.correction)
    return CorrectionSummary(
        fitted=True,
        verified=reason != "unverified",
        recommended=reason == "helps",
        reason=reason,
        method="default" if run else outcome.components[0].name,
        start=run and ("estimate" if run.from_estimate else "score"),
        distance_weight=run and run.distance_weight,
        shift=run and run.shift,
        coverage=stored.coverage,
        half_width=stored.half_width,
        trade_off=tuple(
            TradeOff(distance_weight=weight, label_loss=terms.label_loss, distance=terms.distance)
            for weight, terms in (run.trade_off.items() if run else ())
        ),
        after=after and Left(verdict=after.verdict(tolerance), offset=after.offset),
    )


def correction_findings(
    correction: CorrectionSummary, bounds: dict[str, Bound]
) -> Iterator[Finding]:
    if correction.reason == "unverified":
        yield Finding(
            "correction-unverified",
            "The correction is unverified: there are too few labels to hold any out, and a "
            "distribution alone cannot say who deserves which score.",
        )
    elif correction.verified and correction.half_width is None:
        message = f"There are too few labels for {correction.coverage:.0%} intervals."
        yield Finding("no-intervals", message, "note")
    for name, bound in bounds.items():
        if bound.status == "violated":
            yield Finding(
                "theorem-violated",
                f"The {name} bound is violated: a specialist beats the joint fit at its own "
                "objective, so training stopped short. Train for more epochs.",
            )
