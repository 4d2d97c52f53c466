"""How large the bias is: its confidence bounds, and the mean gap."""

from fairaudit.contract.wording import joined
from fairaudit.evidence.summary import Scope, Summary
from fairaudit.reports.audit.sentences.units import (
    scale_of,
    share_words,
)


def largest(summary: Summary) -> str | None:
    """Return the confidence bounds on the largest bias, or None if it was not assessed."""
    scale, bounds = scale_of(summary), summary.largest_bias
    least, most = bounds.lower, bounds.upper
    if summary.verdict == "not-assessed":
        return None
    low, high = (
        f"{scale.amount(limit)} (at {place})" if place else scale.amount(limit)
        for limit, place in ((least, bounds.lower_at), (most, bounds.upper_at))
    )
    if most is None:
        sure = f"is at least {low}, and" if least else "is unknown:"
        return f"The largest bias {sure} the evidence puts no ceiling on it."
    if bounds.upper_is_estimate and summary.verdict != "pass":
        sure = f"is at least {low}, and " if least else ""
        return f"The largest bias {sure}may be about {high}, where the people are few."
    scope = summary.scope or Scope()
    caveat = ""
    if scope.too_small:
        caveat = (
            " That leaves out ranges and combinations with under "
            f"{share_words(scope.smallest_share)} of the people, which may have more."
        )
    if not least:
        return f"The largest bias is at most {high}, and there may be none.{caveat}"
    return f"The largest bias is at least {low}, and at most {high}.{caveat}"


def ruled_out(summary: Summary) -> str | None:
    """Return the upper bounds that an inconclusive verdict gives, for wide and narrow ranges."""
    known = [bound for bound in (summary.scope or Scope()).ruled_out if bound.most is not None]
    if summary.verdict != "inconclusive" or not known:
        return None
    narrowest = {bound.most: bound.share for bound in known}  # of those that rule out the same
    parts = [
        f"{scale_of(summary).amount(most)} for {share_words(share)}"
        for most, share in narrowest.items()
    ]
    return (
        f"In any category, or any range of the people, the bias is at most {joined(parts)} of "
        "them. A window's likely range guards against a false fail too, so it can reach further."
    )


def average(summary: Summary) -> str | None:
    """Return a sentence on the mean gap over everyone, if it is significant."""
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
