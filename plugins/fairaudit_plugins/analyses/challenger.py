"""Another model's score against the audited one, on the same rows and labels."""

from dataclasses import dataclass, replace

import numpy as np

from fairaudit.contract import (
    Analysed,
    Array,
    Audited,
    Case,
    Chart,
    Finding,
    InputError,
    Metric,
    Options,
    Series,
    Status,
    Table,
    Text,
)
from fairaudit.contract.wording import counted, number
from fairaudit_plugins.analyses.inference import (
    ALPHA,
    Estimate,
    breakdowns,
    with_interval,
    with_unknown,
)

SLICES = 5
FEWEST_LABELS = 10  # in a window; of outcomes, this many events
MOST_PLOTTED = 12
METHOD = (
    "Both scores are judged on the same labels, so each change is paired. A window's change in "
    "bias needs no labels, since they cancel. The bands hold for all windows at once. The "
    "challenger fails if its error or its largest bias is surely greater. It passes if its error "
    "is surely no greater, and its largest bias surely rises by no more than the tolerance."
)


def _bias(case: Case, score: Array, against: Array, weight: Array, rows: Array) -> Estimate:
    """A window's excess over everyone, by the scale's own rule."""
    scale, inside = case.scale, np.zeros(len(case), dtype=bool)
    inside[rows] = True
    total, mass = weight * scale.gap(score, against), weight * scale.mass(score)
    whole, own = total.sum() / mass.sum(), total[rows].sum() / mass[rows].sum()
    level, slope = scale.level(whole)
    to_whole, excess = (total - whole * mass) / mass.sum(), (own - whole) / level
    influence = inside * (total - own * mass) / mass[rows].sum() - (1 + slope * excess) * to_whole
    return Estimate.of(excess, influence / level, case.units)


def _rmse_change(case: Case, other: Array) -> tuple[float, Estimate]:
    share = case.label_weight / case.label_weight.sum()
    ours, theirs = (case.scale.gap(score, case.fair) ** 2 for score in (case.score, other))
    before, after = np.sqrt(share @ ours), np.sqrt(share @ theirs)
    influence = share * (theirs - ours - share @ (theirs - ours)) / (before + after or 1)
    if case.scale.events(case.fair) < FEWEST_LABELS:  # the errors look far surer than they are
        return before, Estimate(after - before, np.nan)
    return before, Estimate.of(after - before, influence, case.units)


def _has_enough(labels: Array, case: Case) -> bool:
    known = labels[np.isfinite(labels)]
    return min(len(known), case.scale.events(known)) >= FEWEST_LABELS


def _largest_change(case: Case, bias: Array, change: Array) -> tuple[float, float, float]:
    """In the largest bias, from each window's (value, lower, upper) and those of its change.

    The challenger's largest is in some window, where the score's own bias is no larger than the
    score's largest. So the rise is at most that window's, wherever within its bands it lies.
    """
    ours = bias[:, 1:2] + (bias[:, 2:] - bias[:, 1:2]) * np.linspace(0, 1, 41)
    theirs = np.abs([case.scale.actual(ours, end[:, None]) for end in change.T[1:]])
    least_ours, least_theirs = np.abs(ours).min(axis=1).max(), theirs.min(axis=(0, 2)).max()
    rise = np.max(theirs - np.maximum(np.abs(ours), least_ours))
    fall = np.max(np.abs(ours) - np.maximum(theirs.min(axis=0), least_theirs))
    value = np.abs(case.scale.actual(bias[:, 0], change[:, 0])).max() - np.abs(bias[:, 0]).max()
    return float(value), float(min(-fall, value)), float(max(rise, value))


@dataclass
class Challenger:
    options: Options

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        everyone, scale = audited.case, audited.case.scale
        if everyone.challenger is None or not np.array_equal(
            everyone.score, audited.stages[0].estimate
        ):
            raise InputError("both scores must be in the labels' unit, without --calibrate.")
        both = np.isfinite(everyone.challenger)
        case, other = everyone.take(both), everyone.challenger[both]
        labelled, known = case.take(case.labelled), case.labelled
        if len(labelled) < FEWEST_LABELS:
            raise InputError(f"it needs {FEWEST_LABELS} labelled rows or more with both scores.")
        error, change = _rmse_change(labelled, other[known])
        cuts = {along: with_unknown(cut) for along, cut in breakdowns(case, SLICES).items()}
        every = [
            (along, where, rows)
            for along, cut in cuts.items()
            for where, rows in zip(cut.names, cut.members(), strict=True)
            if len(rows)
        ]
        windows = [window for window in every if _has_enough(case.fair[window[2]], case)]
        at_label, alpha = np.cumsum(known) - 1, ALPHA / 2 / max(len(windows), 1)

        def banded(estimate: Estimate) -> Array:
            return scale.bias(
                np.minimum(
                    [estimate.value, *estimate.interval(alpha)],
                    0.999 if scale.name == "ratio" else np.inf,
                )
            )

        biases = [
            banded(
                _bias(
                    labelled,
                    labelled.score,
                    labelled.fair,
                    labelled.label_weight,
                    at_label[r[known[r]]],
                )
            )
            for _, _, r in windows
        ]
        moves = [
            banded(_bias(case, other, case.score, case.weight, rows)) for _, _, rows in windows
        ]
        largest = Metric(
            "bias_change",
            *(
                _largest_change(case, np.array(biases), np.array(moves))
                if windows
                else [np.nan] * 3
            ),
        )
        by_window = [
            replace(
                Metric("bias_change", *(scale.actual(bias[0], move) - bias[0])),
                along=along,
                where=where,
            )
            for (along, where, _), bias, move in zip(windows, biases, moves, strict=True)
        ]
        status: Status = "inconclusive"
        if change.interval()[0] > 0 or (largest.lower or 0) > 0:
            status = "fail"
        elif (
            change.interval()[1] <= 0
            and len(windows) == len(every)
            and not (largest.upper or 0) > audited.tolerance
        ):
            status = "pass"

        def spelt(metric: Metric) -> str:
            return with_interval(metric, lambda value: scale.figure(value, True))

        rows = [
            [m.along, m.where, scale.figure(bias[0], True), spelt(m)]
            for m, bias in zip(by_window, biases, strict=True)
        ]
        charts = [
            Chart(
                f"challenger-{at}",
                f"The challenger's bias less the score's, by {along}.",
                along,
                "change in bias",
                [
                    Series(
                        "change, with its band",
                        [m.where for m in own],
                        *([getattr(m, part) for m in own] for part in ("value", "lower", "upper")),
                    )
                ],
                [0],
            )
            for at, along in enumerate(cuts)
            if 0 < len(own := [m for m in by_window if m.along == along]) <= MOST_PLOTTED
        ]
        findings = [
            Finding(
                "challenger-incomplete",
                f"The challenger has no score for {counted(np.sum(~both), 'row')}, which "
                "its comparison leaves out.",
            )
        ] * (not both.all())
        thin = (
            f"{counted(len(every) - len(windows), 'window')} with under {FEWEST_LABELS} labels "
            "or events could not be compared, which blocks a pass."
        )
        headline = (
            f"With the challenger, the typical error goes from {number(error, 4)} to "
            f"{number(error + change.value, 4)}, a change of "
            f"{with_interval(change.metric(''), lambda v: number(v, signed=True))}."
        )
        if windows:
            headline += f" The largest bias changes by {spelt(largest)}."
        return Analysed(
            title="The challenger",
            headline=headline,
            status=status,
            metrics=[change.metric("rmse_change"), largest, *by_window],
            findings=findings,
            blocks=[
                Text(METHOD),
                *[Text(thin)] * (len(every) > len(windows)),
                *charts,
                *[Table(["Along", "Where", "The score's bias", "Change"], rows)] * bool(rows),
            ],
        )
