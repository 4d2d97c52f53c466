"""The verdict and the headline: which test leads, and what it found."""

from fairaudit.contract.windows import LEVEL
from fairaudit.contract.wording import counted, joined, number, percent
from fairaudit.evidence.doubts import OF_SAMPLES
from fairaudit.evidence.summary import AnalysisSummary, Scope, Summary
from fairaudit.reports.audit.sentences.units import (
    scale_of,
    share_words,
)

UNASSESSED = {
    "no-labels": "no row has a fair score",
    "other-unit": "the labels are too few to calibrate the score",
    "nothing-to-compare": "no attribute or group was named",
}


def leading(summary: Summary) -> AnalysisSummary | None:
    """Return the analysis that gave the audit its status, or None if the test for bias did."""
    first = next(name for name, status in summary.counting().items() if status == summary.status)
    return None if first == "bias" else summary.analyses[first]


def failing(summary: Summary) -> list[str]:
    """Return the columns and pairs along which the report says that the score is biased."""
    named = [" × ".join(people.where) for people in summary.affected]
    named_columns = {column for people in summary.affected for column in people.where}
    failed = [(name, along) for name, along in summary.families() if along.verdict == "fail"]
    named += [
        name for name, along in failed if len(along.columns) == 1 and name not in named_columns
    ]
    return list(dict.fromkeys(named)) or [name for name, _ in failed]


def _pass_sentence(summary: Summary, tolerance: str) -> str:
    scope, columns = summary.scope, joined([*summary.attributes, *summary.groups])
    if scope is None or not (summary.levels or summary.pairs or summary.rows["labelled"]):
        return (
            f"In every window that was examined along {columns}, the mean bias is within "
            f"{tolerance}."
        )
    text = (
        f"Along {columns}, the mean bias is within {tolerance} for every category, and for every "
        f"range or combination that holds {share_words(scope.smallest_share)} of the people"
    )
    if scope.within:
        text += f", on average over the comparisons within each {scope.within}"
    if scope.too_small:
        smaller = counted(scope.too_small, "smaller one was", "smaller ones were")
        text += f"; {smaller} too small to judge"
    else:
        text += "; smaller ones are not vouched for"
    if scope.unseen:
        text += f", and up to {number(100 * scope.unseen, 2)}% of people could be far off unseen"
    return f"{text}."


def verdict(summary: Summary) -> str:
    """Return the verdict on the bias, with whom it covers, and whether it is that of a sample."""
    reasons = summary.scope.reasons if summary.scope else ()
    notes = [
        doubt.sentence
        for doubt in reasons
        if doubt.code in OF_SAMPLES or (summary.verdict == "pass" and not doubt.bars)
    ]
    return " ".join([_verdict_alone(summary), *notes])


def _verdict_alone(summary: Summary) -> str:
    tolerance = f"the tolerance of {scale_of(summary).amount(summary.tolerance.value)}"
    scope = summary.scope or Scope()
    if summary.awaiting:
        return "The labels of this period have not come yet, so its bias is not assessed."
    if summary.verdict == "not-assessed":
        return f"The bias could not be assessed: {UNASSESSED[summary.unassessed or 'no-labels']}."
    if summary.verdict == "pass":
        return _pass_sentence(summary, tolerance)
    coverage = (
        f"the labels cover only {percent(scope.covered)} of the people, and nobody with "
        f"{', or with '.join(scope.uncovered)}"
    )
    if summary.verdict == "fail":
        along = joined([name.replace(LEVEL, "the score's level") for name in failing(summary)])
        text = f"The score is biased along {along}, by more than {tolerance}"
        return f"{text}; {coverage}." if scope.uncovered else f"{text}."
    cause = "; ".join(doubt.reason for doubt in scope.reasons if "pass" in doubt.bars)
    if scope.any_bias is False and not cause:
        return (
            f"No bias was found, but the {summary.basis} cannot rule out one beyond {tolerance} in "
            f"{share_words(scope.smallest_share)} of the people. This is not a pass."
        )
    text = f"The {summary.basis} cannot tell whether the bias is within {tolerance}"
    if cause:
        text += f": {cause}"
    return f"{text}. This is not a pass."


def headline(summary: Summary) -> str:
    """Return the headline of the test that gave the audit its status."""
    return analysis.headline if (analysis := leading(summary)) else verdict(summary)
