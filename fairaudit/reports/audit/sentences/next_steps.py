"""What the reader should do about the result."""

from fairaudit.contract.judging import UNJUDGED
from fairaudit.contract.wording import count
from fairaudit.evidence.summary import Scope, Summary
from fairaudit.reports.audit.sentences.units import (
    share_words,
)
from fairaudit.reports.audit.sentences.verdicts import leading

PLAN = "The command fairaudit plan chooses whom to label."


def _coarser_pass(summary: Summary) -> str:
    """Return advice on a larger `smallest_share` that these labels would pass, if there is one."""
    scope = summary.scope or Scope()
    passing = [
        bound.share
        for bound in scope.ruled_out
        if bound.most is not None and bound.most <= summary.tolerance.value
    ]
    if not passing or min(passing) <= scope.smallest_share:
        return ""
    return (
        f" Or promise less: with --smallest-share {min(passing):g}, these labels give a pass that "
        f"vouches for every category, and for ranges that hold "
        f"{share_words(min(passing))} of the people."
    )


def _how_to_settle(summary: Summary) -> str:
    """Return what would settle an inconclusive verdict."""
    doubts = [doubt for doubt in (summary.scope or Scope()).reasons if "pass" in doubt.bars]
    if doubts := [doubt for doubt in doubts if doubt.code != UNJUDGED]:
        return (
            f"{doubts[0].advice} {PLAN}" if "recommendation" in doubts[0].bars else doubts[0].advice
        )
    if summary.basis == "reference":
        return "A larger reference, or fair scores for some of these people, could settle it."
    if (rounds := summary.rounds) and rounds.done < rounds.most:
        more = summary.labels_needed and summary.labels_needed - summary.rows["labelled"]
        likely = f" About {count(more)} more labels are likely to be needed." if more else ""
        return (
            f"Go on with round {rounds.done + 1} of {rounds.most}: fairaudit plan draws it.{likely}"
        )
    if given := summary.rows.get("had_label"):
        return f"To use every label, raise --sample-rows to {given}."
    if summary.labels_needed:
        return (
            f"About {count(summary.labels_needed)} labels in all would probably settle it. {PLAN}"
        )
    if summary.offset is None or summary.offset.lower is None:
        return f"To judge the bias, get fair scores for a hundred rows or more. {PLAN}"
    if summary.near_tolerance and (summary.scope or Scope()).any_bias is not False:
        return "The bias is so near the tolerance that more labels would probably not settle it."
    if summary.rows["labelled"] == summary.rows["used"]:
        return "Every row has a label, so only more rows could settle it."
    return (
        "More labels from these rows would probably not settle it: a part of the population is "
        "too small, or the labels are too noisy for this tolerance."
    )


def next_step(summary: Summary) -> str:
    """Return what the reader should do next."""
    settled = ""
    if summary.rounds and summary.verdict != "inconclusive":
        settled = "That settles it, so no further round is needed. "
    if summary.status == "fail":
        return (
            f"{settled}Find the cause, and review the decisions that were made about those "
            "affected."
        )
    if summary.status == "pass":
        return f"{settled}Audit again when the model or the people change."
    if summary.awaiting:
        return "A later review completes this period once its labels have come."
    if leading(summary):
        return "This is not a pass. More people may settle it."
    if summary.status == "inconclusive":
        return _how_to_settle(summary) + _coarser_pass(summary)
    return {
        "other-unit": "Get more labels, so that the score can be calibrated.",
        "nothing-to-compare": "Name the attributes or groups to compare by.",
        "no-labels": f"To judge the bias, get fair scores for a hundred rows or more. {PLAN}",
    }[summary.unassessed or "no-labels"]
