"""The sentences that people act on. The page, the terminal and a history print the same ones."""

from operator import itemgetter

from fairaudit.contract import Scale
from fairaudit.contract.judging import UNJUDGED
from fairaudit.contract.windows import LEVEL
from fairaudit.contract.wording import count, counted, joined, number, percent
from fairaudit.evidence.summary import Affected, AnalysisSummary, Contrast, Scope, Summary
from fairaudit.reports.wording import band

UNASSESSED = {
    "no-labels": "no row has a fair score",
    "other-unit": "the labels are too few to calibrate the score",
    "nothing-to-compare": "no attribute or group was named",
}
BIAS = "Bias is how far some people's scores are from their fair scores, beyond everyone's average"
PLAN = "The command fairaudit plan chooses whom to label."


def scale_of(summary: Summary) -> Scale:
    """The scale of the amounts: the labels' own, if the score was calibrated to them."""
    scale = summary.scale.restored()
    return scale.of_labels() if summary.calibration else scale


def leading(summary: Summary) -> AnalysisSummary | None:
    """The analysis that gave the audit its status, unless the test for bias did."""
    first = next(name for name, status in summary.counting().items() if status == summary.status)
    return None if first == "bias" else summary.analyses[first]


def worth(summary: Summary, amount: float | None) -> str:
    """A clause that gives an amount in the user's own points."""
    if not (points := summary.in_points(amount)):
        return ""
    own = summary.scale.unit or "points"
    return f"worth about {number(points, 2)} {own} of {summary.score}"


def _with_worth(summary: Summary, text: str, amount: float | None) -> str:
    return f"{text}, which is {points}" if (points := worth(summary, amount)) else text


def _outcome(summary: Summary) -> str:
    return f"the outcome {summary.label!r}" if summary.label else "the outcome"


def meaning(summary: Summary) -> str:
    """What a bias is, and what its unit is of."""
    scale = scale_of(summary)
    if summary.calibration:
        unit = "percent" if scale.relative else scale.bias_unit.removesuffix(" of the label")
        side = "low" if summary.calibration == "falling" else "high"
        return (
            f"Bias is how much more of {_outcome(summary)} the scores predict for some people than "
            f"they turn out to have, in {unit} of that outcome. Above zero, {summary.score} is too "
            f"{side} for them."
        )
    unit = (
        "percent of the fair score" if scale.relative else f"{scale.bias_unit} of {summary.score}"
    )
    return f"{BIAS}, in {unit}."


def failing(summary: Summary) -> list[str]:
    """The columns and pairs that the bias is named along."""
    named = [" × ".join(one.where) for one in summary.affected]
    alone = [
        name for name, one in summary.families() if one.verdict == "fail" and len(one.columns) == 1
    ]
    columns = {column for one in summary.affected for column in one.where}
    others = [name for name, one in summary.families() if one.verdict == "fail"]
    return list(dict.fromkeys(named + [name for name in alone if name not in columns])) or others


def share_words(share: float) -> str:
    return {0.5: "half", 0.25: "a quarter", 0.1: "a tenth"}.get(share, f"{100 * share:g}%")


def _passed(summary: Summary, tolerance: str) -> str:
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
    text += (
        f"; {counted(scope.too_small, 'smaller one was', 'smaller ones were')} too small to judge"
        * bool(scope.too_small)
    )
    text += "; smaller ones are not vouched for" * (not scope.too_small)
    if scope.unseen:
        text += f", and up to {number(100 * scope.unseen, 2)}% of people could be far off unseen"
    return f"{text}."


def verdict(summary: Summary) -> str:
    """The verdict on the bias, with whom it covers."""
    tolerance = f"the tolerance of {scale_of(summary).amount(summary.tolerance.value)}"
    scope = summary.scope or Scope()
    if summary.awaiting:
        return "The labels of this period have not come yet, so its bias is not assessed."
    if summary.verdict == "not-assessed":
        return f"The bias could not be assessed: {UNASSESSED[summary.unassessed or 'no-labels']}."
    if summary.verdict == "pass":
        notes = [doubt.sentence for doubt in scope.reasons if not doubt.bars]
        return " ".join([_passed(summary, tolerance), *notes])
    whom = (
        f"the labels cover only {percent(scope.covered)} of the people, and nobody with "
        f"{', or with '.join(scope.uncovered)}"
    )
    if summary.verdict == "fail":
        along = joined([name.replace(LEVEL, "the score's level") for name in failing(summary)])
        return (
            f"The score is biased along {along}, by more than {tolerance}"
            + f"; {whom}" * bool(scope.uncovered)
            + "."
        )
    cause = "; ".join(doubt.reason for doubt in scope.reasons if "pass" in doubt.bars)
    if scope.any_bias is False and not cause:
        return (
            f"No bias was found, but the {summary.basis} cannot rule out one beyond {tolerance} in "
            f"{share_words(scope.smallest_share)} of the people. This is not a pass."
        )
    return (
        f"The {summary.basis} cannot tell whether the bias is within {tolerance}"
        + f": {cause}" * bool(cause)
        + ". This is not a pass."
    )


def headline(summary: Summary) -> str:
    """Of the test that gave the status."""
    return first.headline if (first := leading(summary)) else verdict(summary)


def largest(summary: Summary) -> str | None:
    scale, found = scale_of(summary), summary.largest_bias
    least, most = found.lower, found.upper
    if summary.verdict == "not-assessed":
        return None
    low, high = (
        scale.amount(limit) + f" (at {at})" * bool(at)
        for limit, at in ((least, found.lower_at), (most, found.upper_at))
    )
    if most is None:
        sure = f"is at least {low}, and" if least else "is unknown:"
        return f"The largest bias {sure} the evidence puts no ceiling on it."
    if found.upper_is_estimate and summary.verdict != "pass":
        sure = f"is at least {low}, and " * bool(least)
        return f"The largest bias {sure}may be about {high}, where the people are few."
    scope = summary.scope or Scope()
    small = (
        f" That leaves out ranges and combinations with under {share_words(scope.smallest_share)} "
        "of the people, which may have more."
    ) * bool(scope.too_small)
    if not least:
        return f"The largest bias is at most {high}, and there may be none.{small}"
    return f"The largest bias is at least {low}, and at most {high}.{small}"


def ruled_out(summary: Summary) -> str | None:
    """What an inconclusive verdict does show, for wide ranges and for narrow ones."""
    known = [one for one in (summary.scope or Scope()).ruled_out if one.most is not None]
    if summary.verdict != "inconclusive" or not known:
        return None
    narrowest = {one.most: one.share for one in known}  # of those that rule out the same
    parts = [
        f"{scale_of(summary).amount(most)} for {share_words(share)}"
        for most, share in narrowest.items()
    ]
    return (
        f"In any category, or any range of the people, the bias is at most {joined(parts)} of "
        "them. A window's likely range guards against a false fail too, so it can reach further."
    )


def _coarser_promise(summary: Summary) -> str:
    scope = summary.scope or Scope()
    passing = [
        one.share
        for one in scope.ruled_out
        if one.most is not None and one.most <= summary.tolerance.value
    ]
    if not passing or min(passing) <= scope.smallest_share:
        return ""
    return (
        f" Or promise less: with --smallest-share {min(passing):g}, these labels give a pass that "
        f"vouches for every category, and for ranges that hold "
        f"{share_words(min(passing))} of the people."
    )


def _affected(summary: Summary, one: Affected) -> str:
    scale, at = scale_of(summary), one.clearest
    high = (one.direction == "high") != (summary.calibration == "falling")
    effect = {None: "", True: ", which harms them", False: ", which favours them"}[one.harmed]
    others = "the others at that level" if LEVEL in one.where else "everyone"
    text = (
        f"Those with {summary.words(one.where)} ({number(100 * one.share, 2)}% of "
        f"all) are scored too {'high' if high else 'low'} relative to {others}{effect}. "
    )
    limits = f"({band(scale, at.lower, at.upper)})"
    where = "" if at.where == one.where else f"It is clearest at {summary.words(at.where)}. "
    if summary.calibration:
        size = (
            f"The scores predict {'more' if one.direction == 'high' else 'less'} of "
            f"{_outcome(summary)} than these people turn out to have: a bias of"
        )
    else:
        size = "There the bias is" if where else "Their bias is"
    text += _with_worth(
        summary, f"{where}{size} about {scale.amount(at.bias, True)} {limits}", at.bias
    )
    if (
        at.gap is None
        or summary.calibration
        or abs(at.gap - (at.bias or 0)) < abs(at.bias or 0) / 10
    ):
        return f"{text}."
    return f"{text}; against their own fair scores the gap is {scale.amount(at.gap, True)}."


def _bearers(summary: Summary) -> list[str]:
    """If only the favoured are beyond the tolerance, who pays for it."""
    if not summary.affected or any(one.harmed is not False for one in summary.affected):
        return []
    first, scale = summary.affected[0], scale_of(summary)
    along = dict(summary.families()).get(" × ".join(first.where))
    other = None if along is None else along.lowest if first.direction == "high" else along.highest
    text = "Everyone else bears that bias"
    if other and other.sure > 0 and (other.bias or 0) * (first.clearest.bias or 0) < 0:
        text += (
            f", most clearly those with {summary.words(other.where)}: about "
            f"{scale.amount(other.bias, True)}"
        )
    return [f"{text}."]


def _contrast(summary: Summary, ends: Contrast) -> str:
    scale = scale_of(summary)
    sides = sorted(
        [(ends.low_bias or 0, ends.low), (ends.high_bias or 0, ends.high)], key=itemgetter(0)
    )
    (low, under), (high, over) = ((scale.amount(b, True), summary.words(at)) for b, at in sides)
    falling, end = summary.calibration == "falling", summary.scale.favourable
    too_low, too_high = (over, under) if falling else (under, over)
    text = f"Those with {too_low} are scored too low relative to those with {too_high}"
    if end is not None:
        text += f", which harms the {'former' if end == 'high' else 'latter'}"
    sizes = f"The bias is about {low} at {under}, and about {high} at {over}"
    if summary.calibration:
        sizes = (
            f"The scores predict too much of {_outcome(summary)} at {over} (a bias of about "
            f"{high}), and too little at {under} ({low})"
        )
    size = (
        f"{text}. {sizes}. Which of the two is beyond the tolerance is not sure, but one is off by "
        f"at least {scale.amount(ends.least_bias)}"
    )
    return f"{_with_worth(summary, size, ends.least_bias)}."


def affected(summary: Summary, most: int = 12) -> list[str]:
    """The harmed first. Those beyond the `most` that fit are counted."""
    scale, sentences = scale_of(summary), [_affected(summary, one) for one in summary.affected]
    named = {column for one in summary.affected for column in one.where}
    tolerance = summary.tolerance.value
    for name, along in summary.families():
        if (ends := along.contrast) and name not in named and ends.least_bias > tolerance:
            sentences.append(_contrast(summary, ends))
    if not sentences and (aimed := summary.aimed) and aimed.least_bias > tolerance:
        sentences.append(
            f"The rounds of labels, aimed last at {aimed.words}, show that some of the people "
            f"aimed at have a bias of at least {scale.amount(aimed.least_bias)}."
        )
    if rest := len(sentences[most:]):
        more = counted(rest, "more range or category", "more ranges or categories")
        return [*sentences[:most], f"And {more}: the report's evidence lists them all."]
    return sentences + _bearers(summary)


def average(summary: Summary) -> str | None:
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


def rounds(summary: Summary) -> str | None:
    """How many were done, and at whom they aimed."""
    if not (found := summary.rounds):
        return None
    text = (
        f"{found.done} of at most {counted(found.most, 'round')} of labels "
        f"{'was' if found.done == 1 else 'were'} done."
    )
    by_aim: dict[str, list[str]] = {}
    for at, aim in enumerate(found.aims, 1):
        by_aim.setdefault(aim, []).append(str(at))
    for aim, numbers in by_aim.items():
        did = f"aimed at {aim}" if aim else "drew from everyone, and tested nobody in particular"
        text += f" Round{'s' * (len(numbers) > 1)} {joined(numbers)} {did}."
    return text


def certainty(summary: Summary) -> str | None:
    """Of the verdict on the bias, if there is one."""
    if summary.verdict == "not-assessed":
        return None
    labels = f"{count(summary.rows['labelled'])} labelled rows"
    drawn = (
        "those are right"
        if summary.rows["labelled"] == summary.rows["used"]
        else "those were drawn at random and are right"
    )
    rests, given = {
        "labels": (labels, "those are right" if summary.rounds else drawn),
        "reference": ("the reference alone", "it describes these very people's fair scores"),
        "labels and reference": (f"{labels} and the reference", "both are right for these people"),
    }[summary.basis or "labels"]
    text = (
        f"The verdict on the bias rests on {rests}. If {given}, a false fail or a false pass has "
        f"at most about a {percent(1 - summary.confidence)} chance"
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
    return text + " No tolerance was declared, so a default was used." * (
        not summary.tolerance.declared
    )


def _unsettled(summary: Summary) -> str:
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
    settled = "That settles it, so no further round is needed. " * bool(
        summary.rounds and summary.verdict != "inconclusive"
    )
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
        return _unsettled(summary) + _coarser_promise(summary)
    return {
        "other-unit": "Get more labels, so that the score can be calibrated.",
        "nothing-to-compare": "Name the attributes or groups to compare by.",
        "no-labels": f"To judge the bias, get fair scores for a hundred rows or more. {PLAN}",
    }[summary.unassessed or "no-labels"]
