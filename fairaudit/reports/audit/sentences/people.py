"""Who is affected by the bias."""

from operator import itemgetter

from fairaudit.contract.windows import LEVEL
from fairaudit.contract.wording import counted, number
from fairaudit.evidence.summary import Affected, Contrast, Summary
from fairaudit.reports.audit.sentences.units import (
    outcome_words,
    scale_of,
    with_worth,
)
from fairaudit.reports.wording import band


def _affected_sentence(summary: Summary, people: Affected) -> str:
    """Return who these people are, the direction of their bias, and its size."""
    scale, window = scale_of(summary), people.clearest
    high = (people.direction == "high") != (summary.calibration == "falling")
    effect = {None: "", True: ", which harms them", False: ", which favours them"}[people.harmed]
    others = "the others at that level" if LEVEL in people.where else "everyone"
    text = (
        f"Those with {summary.words(people.where)} ({number(100 * people.share, 2)}% of "
        f"all) are scored too {'high' if high else 'low'} relative to {others}{effect}. "
    )
    limits = f"({band(scale, window.lower, window.upper)})"
    where = (
        "" if window.where == people.where else f"It is clearest at {summary.words(window.where)}. "
    )
    if summary.calibration:
        size = (
            f"The scores predict {'more' if people.direction == 'high' else 'less'} of "
            f"{outcome_words(summary)} than these people turn out to have: a bias of"
        )
    else:
        size = "There the bias is" if where else "Their bias is"
    text += with_worth(
        summary, f"{where}{size} about {scale.amount(window.bias, True)} {limits}", window.bias
    )
    if (
        window.gap is None
        or summary.calibration
        or abs(window.gap - (window.bias or 0)) < abs(window.bias or 0) / 10
    ):
        return f"{text}."
    return f"{text}; against their own fair scores the gap is {scale.amount(window.gap, True)}."


def _bearers(summary: Summary) -> list[str]:
    """Return who bears the bias, if only favoured people are beyond the tolerance."""
    if not summary.affected or any(people.harmed is not False for people in summary.affected):
        return []
    first, scale = summary.affected[0], scale_of(summary)
    along = dict(summary.families()).get(" × ".join(first.where))
    opposite = None
    if along is not None:
        opposite = along.lowest if first.direction == "high" else along.highest
    text = "Everyone else bears that bias"
    if (
        opposite
        and opposite.least_size > 0
        and (opposite.bias or 0) * (first.clearest.bias or 0) < 0
    ):
        text += (
            f", most clearly those with {summary.words(opposite.where)}: about "
            f"{scale.amount(opposite.bias, True)}"
        )
    return [f"{text}."]


def _contrast_sentence(summary: Summary, ends: Contrast) -> str:
    """Return the sentences for a fail that rests on the difference between two windows."""
    scale = scale_of(summary)
    sides = sorted(
        [(ends.low_bias or 0, ends.low), (ends.high_bias or 0, ends.high)], key=itemgetter(0)
    )
    (low, under), (high, over) = (
        (scale.amount(bias, True), summary.words(where)) for bias, where in sides
    )
    falling, end = summary.calibration == "falling", summary.scale.favourable
    too_low, too_high = (over, under) if falling else (under, over)
    text = f"Those with {too_low} are scored too low relative to those with {too_high}"
    if end is not None:
        text += f", which harms the {'former' if end == 'high' else 'latter'}"
    sizes = f"The bias is about {low} at {under}, and about {high} at {over}"
    if summary.calibration:
        sizes = (
            f"The scores predict too much of {outcome_words(summary)} at {over} (a bias of about "
            f"{high}), and too little at {under} ({low})"
        )
    size = (
        f"{text}. {sizes}. Which of the two is beyond the tolerance is not sure, but one is off by "
        f"at least {scale.amount(ends.least_bias)}"
    )
    return f"{with_worth(summary, size, ends.least_bias)}."


def affected(summary: Summary, most: int = 12) -> list[str]:
    """Return who is affected, the harmed first. Those beyond the first `most` are only counted."""
    scale, sentences = (
        scale_of(summary),
        [_affected_sentence(summary, people) for people in summary.affected],
    )
    named = {column for people in summary.affected for column in people.where}
    tolerance = summary.tolerance.value
    for name, along in summary.families():
        if (ends := along.contrast) and name not in named and ends.least_bias > tolerance:
            sentences.append(_contrast_sentence(summary, ends))
    if not sentences and (aimed := summary.aimed) and aimed.least_bias > tolerance:
        sentences.append(
            f"The rounds of labels, aimed last at {aimed.words}, show that some of the people "
            f"aimed at have a bias of at least {scale.amount(aimed.least_bias)}."
        )
    if rest := len(sentences[most:]):
        more = counted(rest, "more range or category", "more ranges or categories")
        return [*sentences[:most], f"And {more}: the report's evidence lists them all."]
    return sentences + _bearers(summary)
