"""Labels that can be read in two ways. The verdict is found both ways, and may not differ."""

from collections.abc import Iterator

import numpy as np

from fairaudit.contract import Case, Doubt
from fairaudit.contract.doubt import Barred
from fairaudit.contract.wording import percent
from fairaudit.evidence.bias import Bias
from fairaudit.evidence.summary import in_words
from fairaudit.stats.basics import noisy_side

DECIDES = "label-kind-decides"  # an audit that does not fail anyway stops at this, and asks
KINDS = (
    "If the labels are what happened later, such as a sale or a job rating, give --label-kind "
    "outcome (label_kind='outcome'). If they are what the score should have been, give "
    "--label-kind fair-score (label_kind='fair-score')."
)
COPIES = (
    "If the score was filled in where there was no label, leave those blank. If all labels were "
    "made without sight of the score, as outcomes are, give --independent-labels "
    "(independent_labels=True)."
)


def kind_doubts(bias: Bias, labelled: Case, tolerance: float) -> Iterator[Doubt]:
    """Yield a doubt if labels of unknown kind show a bias only when read as outcomes.

    Against outcomes, the gap at an equal score is a bias, with no second view to excuse it.
    """
    if bias.as_outcomes is None:
        return
    value, sure = np.abs(bias.as_outcomes[0]), np.fmax(bias.as_outcomes[1], -bias.as_outcomes[2])
    suspect = (value > tolerance) & (sure > 0) & (bias.least_size <= 0) | (sure > tolerance)
    if suspect.any() and bias.verdict(tolerance) != "fail":
        window, population = int(np.argmax(np.where(suspect, sure, -1))), bias.population
        who = in_words(population.where([window]), population.open_ends)
        reason = f"the labels show a bias for those with {who} only if they are outcomes"
        if sure[window] > tolerance:
            yield Doubt("label-kind-decides", reason, KINDS)
        elif noisy_side(labelled.score, labelled.fair) != "score":
            yield Doubt("label-kind-unknown", reason, KINDS)


def mean_doubts(bias: Bias, as_means: Bias, tolerance: float) -> Iterator[Doubt]:
    """Yield a doubt if the verdict depends on whether a label is a mean.

    In a table of counts, `as_means` takes each label for one mean of its people's outcomes.
    """
    verdict, alternative = bias.verdict(tolerance), as_means.verdict(tolerance)
    if verdict not in (alternative, "inconclusive"):
        reason = (
            f"the verdict is {verdict} if each label holds for all its people, "
            f"and else {alternative}"
        )
        yield Doubt(DECIDES, reason, KINDS, bars=("pass", "fail", "recommendation"))


def hidden_copy_doubts(bias: Bias, share: float, tolerance: float) -> Iterator[Doubt]:
    """Yield a doubt if a pass is so narrow that this share of rounded copies could have made it."""
    if share and bias.verdict(tolerance) == "pass" != bias.verdict(tolerance * (1 - share)):
        reason = (
            f"up to {percent(share)} of the labels could be the rounded score, "
            "which would hide enough of a bias to matter"
        )
        yield Doubt("labels-partly-copied", reason, COPIES)


def copy_doubts(
    bias: Bias, without: Bias, share: float, rounded: bool, tolerance: float
) -> Iterator[Doubt]:
    """Yield a doubt if the verdict depends on the labels that equal their score, `rounded` or not.

    `share` is the share of those labels, and `without` is the bias by the others.
    """
    with_copies, without_copies = bias.verdict(tolerance), without.verdict(tolerance)
    if with_copies == "fail" and (bias.fails(tolerance) * without.value[:-1] > tolerance).any():
        without_copies = "fail"  # the fewer labels show as much, if less surely
    if with_copies == "fail" and not bias.fails(tolerance).any() and without_copies != "pass":
        without_copies = "fail"  # a contrast failed, which copies can only weaken
    score = "rounded score" if rounded else "score"
    matching = f"{percent(share)} of the labels equal their row's {score}"
    reason = f"{matching}, and the verdict is {with_copies} with them but {without_copies} without"
    if with_copies != without_copies and (with_copies, without_copies) != ("inconclusive", "pass"):
        bars: tuple[Barred, ...] = ("pass", "fail") if with_copies == "fail" else ("pass",)
        yield Doubt("labels-partly-copied", reason, COPIES, bars=(*bars, "recommendation"))
    elif with_copies == "fail":
        reason = f"{matching}, so the bias may be larger"
        yield Doubt("labels-partly-copied", reason, COPIES, bars=())
