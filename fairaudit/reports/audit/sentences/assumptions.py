"""What the verdict rests on, and how often it would be wrong."""

from fairaudit.contract.wording import count, counted, joined, percent
from fairaudit.evidence.summary import Scope, Summary
from fairaudit.reports.audit.sentences.units import (
    worth,
)


def rounds(summary: Summary) -> str | None:
    """Return how many rounds of labels were done, and at whom they aimed."""
    if not (plan := summary.rounds):
        return None
    text = (
        f"{plan.done} of at most {counted(plan.most, 'round')} of labels "
        f"{'was' if plan.done == 1 else 'were'} done."
    )
    by_aim: dict[str, list[str]] = {}
    for round_number, aim in enumerate(plan.aims, 1):
        by_aim.setdefault(aim, []).append(str(round_number))
    for aim, numbers in by_aim.items():
        action = f"aimed at {aim}" if aim else "drew from everyone, and tested nobody in particular"
        noun = "Rounds" if len(numbers) > 1 else "Round"
        text += f" {noun} {joined(numbers)} {action}."
    return text


def certainty(summary: Summary) -> str | None:
    """Return the evidence, assumptions and error rate of the verdict, if there is one."""
    if summary.verdict == "not-assessed":
        return None
    labels = f"{count(summary.rows['labelled'])} labelled rows"
    label_assumption = (
        "those are right"
        if summary.rows["labelled"] == summary.rows["used"]
        else "those were drawn at random and are right"
    )
    evidence, assumption = {
        "labels": (labels, "those are right" if summary.rounds else label_assumption),
        "reference": ("the reference alone", "it describes these very people's fair scores"),
        "labels and reference": (f"{labels} and the reference", "both are right for these people"),
    }[summary.basis or "labels"]
    text = (
        f"The verdict on the bias rests on {evidence}. If {assumption}, a false fail or a "
        f"false pass has at most about a {percent(1 - summary.confidence)} chance"
    )
    text += f", over all {summary.rounds.most} planned rounds." if summary.rounds else "."
    if pooled := (summary.scope or Scope()).pooled:
        text += " A category needs five people to be judged alone, and "
        text += f"{counted(pooled, 'category', 'categories')} of fewer had to be pooled."
    if summary.looks > 1:
        text += f" This is look {summary.looks} at these people's labels, so its bands are wider."
    if within := (summary.scope or Scope()).within:
        text += f" People were compared only with others of the same {within}."
    if points := worth(summary, summary.tolerance.value):
        text += f" The tolerance is {points}."
    if not summary.tolerance.declared:
        text += " No tolerance was declared, so a default was used."
    return text
