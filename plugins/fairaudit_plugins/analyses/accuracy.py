"""Is the score much less accurate for some people? The verdict cannot see noise."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from fairaudit.contract import (
    Analysed,
    Array,
    Audited,
    Block,
    Case,
    Categorical,
    Chart,
    Clause,
    Metric,
    Series,
    Table,
    Text,
    worst_status,
)
from fairaudit.contract.analysis import Status
from fairaudit.contract.comparison import sample_of
from fairaudit.contract.scale import FEWEST_EVENTS
from fairaudit.contract.wording import count, number
from fairaudit.stats import ALPHA
from fairaudit.stats.bands import Band
from fairaudit.stats.estimate import auc
from fairaudit.stats.means import Estimates, means
from fairaudit_plugins.analyses import AccuracyOptions
from fairaudit_plugins.analyses.parts import comparator_of, several

FEWEST_LABELS = 20  # in a window, with fewer of which its error is hardly known
# An attribute is cut into as many ranges as the labels allow. The finest are only searched.
RANGES = (2, 10, 40)
MOST_CATEGORIES = 50  # of a group, the largest
TITLE = "Accuracy"
METHODS = {
    "mean_absolute_error": (
        "A score can be right on average and still tell little about some people. The mean "
        "absolute error is how far scores lie from their labels, once the window's own mean gap "
        "is taken out. A window fails if its error is surely over {0.most_ratio:g} times the "
        "others', and larger by more than the tolerance. Labels that are noisier for some people "
        "would look the same."
    ),
    "auc": (
        "A score can be right on average and still tell little about some people. AUC is the "
        "chance that, of two people in a window, the one with the outcome ranks higher: 0.5 is a "
        "guess. A window fails if its AUC is surely more than {0.auc_shortfall:g} below the other "
        "windows'."
    ),
}


@dataclass(frozen=True)
class Window:
    metric: Metric
    labels: int
    others: float
    against: str
    fine: bool  # whether it is so narrow that it need not be shown to pass


def _partitions(case: Case, labels: int) -> Iterator[tuple[str, Categorical, bool]]:
    yield from ((name, cut.with_unknown().pooled(), False) for name, cut in case.categories.items())
    for name in case.attribute_names:
        for ranges in (n for n in RANGES if n == RANGES[0] or labels >= 2 * FEWEST_LABELS * n):
            yield name, case.slices(name, ranges).with_unknown(), ranges == RANGES[-1]


def _values(score: Array, labelled: Case, cut: Categorical, binary: bool) -> Array:
    """A value per row whose mean over a window is that window's accuracy. NaN in small windows."""
    values, weight, label = np.full(len(score), np.nan), labelled.label_weight, labelled.fair
    for rows in sorted(cut.members(), key=len)[-MOST_CATEGORIES:]:
        if binary and min(label[rows].sum(), np.sum(1 - label[rows])) >= FEWEST_EVENTS:
            area, influence = auc(score[rows], label[rows], weight[rows])
            values[rows] = area + influence * weight[rows].sum() / weight[rows]
        elif not binary and len(rows) >= FEWEST_LABELS:
            gap = labelled.scale.additive(score[rows]) - labelled.scale.additive(label[rows])
            values[rows] = np.abs(gap - np.average(gap, weights=weight[rows]))
    return values


@dataclass
class Accuracy:
    options: AccuracyOptions

    def _statuses(
        self, own: Estimates, other: Estimates, tolerance: float | None, tests: int
    ) -> list[Status]:
        """Without a `tolerance`, the estimates are of AUC."""
        critical = np.full(len(own.value), -ndtri(ALPHA / 2 / tests))
        if tolerance is None:
            beyond = [(other.minus(own, same_units=True), self.options.auc_shortfall)]
        else:
            factors = ((self.options.most_ratio, 0.0), (1.0, tolerance))
            beyond = [(own.minus(other.scaled(f), same_units=True), most) for f, most in factors]
        # There are two ways to pass, so each has half of the error rate.
        bands = [(Band.of(apart, critical, ALPHA / 2), most) for apart, most in beyond]
        fails = np.all([band.lower > most + 1e-9 for band, most in bands], axis=0)
        passes = np.any([band.most <= most + 1e-9 for band, most in bands], axis=0)
        return list(np.select([fails, passes], ["fail", "pass"], "inconclusive").tolist())

    def _windows(
        self, audited: Audited, score: Array, binary: bool, rng: np.random.Generator
    ) -> Iterator[Window]:
        known = audited.case.labelled
        labelled = audited.case.take(known)
        thinned = audited.case if len(audited.case) < 10 * len(labelled) + 50_000 else labelled
        every = list(_partitions(thinned, len(labelled)))
        tests = sum(min(len(cut.names), MOST_CATEGORIES) for _, cut, _ in every)
        for along, whole, fine in every:
            cut = whole if thinned is labelled else Categorical(whole.codes[known], whole.names)
            values = _values(score[known], labelled, cut, binary)
            filled, cell = np.unique(cut.codes[rows := np.isfinite(values)], return_inverse=True)
            if len(filled) < 2:
                continue
            case = labelled if rows.all() else labelled.take(rows)
            names = [cut.names[at] for at in filled]
            sample = sample_of(
                case, case.label_weight * values[rows], np.array(case.label_weight), rng
            )
            own, against = means(sample, cell, np.eye(len(names))), "the others"
            other = means(sample, cell, 1 - np.eye(len(names)))
            if case.comparators.get(along) in names:
                top = comparator_of(case, along, names, own.count)
                other, against = own[[top] * len(names)], names[top]
            statuses = self._statuses(own, other, None if binary else audited.tolerance, tests)
            limits = own.value + np.outer([0, 1, -1], ndtri(ALPHA / 2) * own.error)
            for at, name in enumerate(names):
                numbers = limits[:, at].clip(0, 1 if binary else None)
                metric = Metric.banded(
                    "auc" if binary else "mean_absolute_error",
                    numbers,
                    along,
                    name,
                    "before",
                    statuses[at],
                )
                if not fine or metric.status == "fail":
                    yield Window(metric, int(own.count[at]), other.value[at], against, fine)

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        case, stage = audited.case, audited.stages[0]
        case = replace(case, scale=case.scale.of_labels()) if audited.calibrated else case
        label = case.fair[case.labelled]
        binary, score = bool(np.isin(label, (0, 1)).all()), stage.estimate
        if binary:  # only the order matters, which a calibration may have reversed
            falling = (
                audited.calibrated
                and auc(stage.score[case.labelled], label, np.ones(len(label)))[0] < 0.5
            )
            score = stage.score * (-1 if falling else 1)
        elif np.mean(label == 0) > 0.5 or (case.scale.relative and (label <= 0).any()):
            return Analysed(
                title=TITLE,
                headline="Accuracy is not judged: the labels are losses that are often zero.",
            )
        windows = [] if np.isnan(score).any() else list(self._windows(audited, score, binary, rng))
        if not windows:
            headline = "The labels are too few to compare the score's accuracy between people."
            return Analysed(title=TITLE, headline=headline, status="inconclusive")
        windows = list({(w.metric.along, w.metric.where): w for w in windows}.values())
        status = worst_status([w.metric.status for w in windows])
        columns = {w.metric.along for w in windows}
        unjudged = columns != {*case.categories, *case.attribute_names} or not audited.covered
        status = "inconclusive" if status == "pass" and unjudged else status
        limit = (
            f"{self.options.auc_shortfall:g} less AUC"
            if binary
            else f"{self.options.most_ratio:g} times the error"
        )
        return Analysed(
            title=TITLE,
            headline=_headline(windows, status, case, audited.judging),
            status=status,
            metrics=[w.metric for w in windows],
            blocks=[
                Text(METHODS[windows[0].metric.metric].format(self.options)),
                *_blocks(windows, case),
            ],
            clauses=[Clause("Accuracy overall and by group", "EU AI Act, Annex IV 3, Art. 15")],
            limits=[("Worst acceptable accuracy, beside the others", limit)],
        )


def _headline(windows: list[Window], status: Status | None, case: Case, judging: bool) -> str:
    binary = windows[0].metric.metric == "auc"

    def spelt(value: float | None) -> str:
        return number(value, 2) if binary else case.scale.amount(value, digits=2)

    failing = [w for w in windows if w.metric.status == "fail"]
    failing = [w for w in failing if not w.fine] or failing
    worst = max(
        failing or windows, key=lambda w: ((w.metric.value or 0) - w.others) * (-1 if binary else 1)
    )
    who = f"{worst.metric.along} {worst.metric.where}"
    figures = (
        f"its {'AUC' if binary else 'mean error'} is {spelt(worst.metric.value)}, against "
        f"{spelt(worst.others)} for {worst.against}"
    )
    if failing:
        others = [f"{w.metric.along} {w.metric.where}" for w in failing if w is not worst]
        return (
            f"The score is much less accurate for {who}: {figures}."
            + f" So it is for {several(others)}." * bool(others)
        )
    ending = {
        "pass": " That is within the limit.",
        "inconclusive": " The labels cannot show that all is within the limit.",
    }
    return (
        f"The score looks least accurate for {who}: {figures}." + ending[status or "pass"] * judging
    )


def _blocks(windows: list[Window], case: Case) -> Iterator[Block]:
    binary = windows[0].metric.metric == "auc"
    title = "AUC" if binary else "Mean absolute error"
    unit = (
        "AUC"
        if binary
        else f"mean error ({'logarithm' if case.scale.relative else case.scale.score_unit})"
    )
    failing = dict.fromkeys(w.metric.along for w in windows if w.metric.status == "fail")
    for at, along in enumerate(failing):
        own = [w.metric.rounded() for w in windows if w.metric.along == along and not w.fine][-12:]
        columns = zip(*((m.where, m.value, m.lower, m.upper) for m in own), strict=True)
        yield Chart(
            f"accuracy-{at}",
            f"{title} by {along}, with 95% intervals.",
            along,
            unit,
            [Series(title, *columns)],
        )
    rows = [
        [
            w.metric.along,
            w.metric.where,
            count(w.labels),
            w.metric.rounded().words(),
            number(w.others, 2),
        ]
        for w in windows
    ]
    marked = [at for at, w in enumerate(windows) if w.metric.status == "fail"]
    caption = "Brackets give 95% intervals." + " Marked rows fail." * bool(marked)
    yield Table(["Along", "Where", "Labels", title, "The others'"], rows, caption, marked)
