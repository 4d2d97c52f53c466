"""Another model's score against the audited one, on the same rows and labels."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fairaudit.contract import (
    Analysed,
    Array,
    Audited,
    Block,
    Case,
    Chart,
    Finding,
    InputError,
    Metric,
    Options,
    Scale,
    Series,
    Status,
    Table,
    Text,
)
from fairaudit.contract.wording import counted, number
from fairaudit_plugins.analyses.inference import (
    ALPHA,
    Estimate,
    parts_of,
    with_interval,
)

SLICES = 5
FEWEST_LABELS = 10  # in a window; of outcomes, this many events
MOST_PLOTTED = 12
LARGEST_EXCESS = 0.999  # on the ratio scale, where an excess of one is an infinite bias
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


@dataclass(frozen=True)
class Window:
    """The score's own `bias`, and the challenger's `move` from it: each (value, lower, upper)."""

    along: str
    where: str
    bias: Array
    move: Array

    def change(self, scale: Scale) -> Metric:
        value, lower, upper = scale.actual(self.bias[0], self.move) - self.bias[0]
        return Metric("bias_change", value, lower, upper, self.along, self.where)


def _windows(case: Case, other: Array) -> tuple[list[Window], int]:
    """Those with enough labels, banded all at once, and how many have too few."""
    every = list(parts_of(case, SLICES))
    judged = [part for part in every if _has_enough(case.fair[part.rows], case)]
    labelled, known = case.take(case.labelled), case.labelled
    at_label, alpha = np.cumsum(known) - 1, ALPHA / 2 / max(len(judged), 1)

    def banded(estimate: Estimate) -> Array:
        most = LARGEST_EXCESS if case.scale.relative else np.inf
        return case.scale.bias(np.minimum([estimate.value, *estimate.interval(alpha)], most))

    windows = []
    for along, where, rows in judged:
        own = at_label[rows[known[rows]]]
        bias = _bias(labelled, labelled.score, labelled.fair, labelled.label_weight, own)
        move = _bias(case, other, case.score, case.weight, rows)
        windows.append(Window(along, where, banded(bias), banded(move)))
    return windows, len(every) - len(judged)


def _spelt(metric: Metric, scale: Scale) -> str:
    return with_interval(metric, lambda value: scale.figure(value, True))


def _blocks(windows: list[Window], unjudged: int, case: Case) -> Iterator[Block]:
    scale = case.scale
    yield Text(METHOD)
    if unjudged:
        yield Text(
            f"{counted(unjudged, 'window')} with under {FEWEST_LABELS} labels or events could not "
            "be compared, which blocks a pass."
        )
    for at, along in enumerate([*case.groups, *case.attribute_names]):
        own = [window.change(scale) for window in windows if window.along == along]
        if 0 < len(own) <= MOST_PLOTTED:
            numbers = zip(*((m.value, m.lower, m.upper) for m in own), strict=True)
            series = Series("change, with its band", [m.where for m in own], *numbers)
            caption = f"The challenger's bias less the score's, by {along}."
            yield Chart(f"challenger-{at}", caption, along, "change in bias", [series], [0])
    if windows:
        rows = [
            [w.along, w.where, scale.figure(w.bias[0], True), _spelt(w.change(scale), scale)]
            for w in windows
        ]
        yield Table(["Along", "Where", "The score's bias", "Change"], rows)


@dataclass
class Challenger:
    options: Options

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        everyone, scale = audited.case, audited.case.scale
        in_unit = np.array_equal(everyone.score, audited.stages[0].estimate)
        if everyone.challenger is None or not in_unit:
            raise InputError("both scores must be in the labels' unit, without --calibrate.")
        both = np.isfinite(everyone.challenger)
        case, other = everyone.take(both), everyone.challenger[both]
        if case.labelled.sum() < FEWEST_LABELS:
            raise InputError(f"it needs {FEWEST_LABELS} labelled rows or more with both scores.")
        error, change = _rmse_change(case.take(case.labelled), other[case.labelled])
        rmse = change.metric("rmse_change")
        headline = (
            f"With the challenger, the typical error goes from {number(error, 4)} to "
            f"{number(error + change.value, 4)}, a change of {_spelt(rmse, Scale())}."
        )
        windows, unjudged = _windows(case, other)
        largest = Metric("bias_change", np.nan, np.nan, np.nan)
        if windows:
            biases, moves = np.array([[w.bias, w.move] for w in windows]).swapaxes(0, 1)
            largest = Metric("bias_change", *_largest_change(case, biases, moves))
            headline += f" The largest bias changes by {_spelt(largest, scale)}."
        status: Status = "inconclusive"
        if change.interval()[0] > 0 or (largest.lower or 0) > 0:
            status = "fail"
        elif change.interval()[1] <= 0 and not (
            unjudged or (largest.upper or 0) > audited.tolerance
        ):
            status = "pass"
        incomplete = (
            f"The challenger has no score for {counted(np.sum(~both), 'row')}, which its "
            "comparison leaves out."
        )
        return Analysed(
            title="The challenger",
            headline=headline,
            status=status,
            metrics=[rmse, largest, *(window.change(scale) for window in windows)],
            findings=[Finding("challenger-incomplete", incomplete)] * (not both.all()),
            blocks=list(_blocks(windows, unjudged, case)),
        )
