"""Is the score much less accurate for some people? The verdict cannot see noise.

The windows are everyone's, and only the labelled rows are measured in them. Values are given as
functions, whose errors come from sums and so do not depend on the order of the rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fairaudit.contract import (
    Analysed,
    Array,
    Audited,
    Case,
    Clause,
    Doubt,
    Metric,
    Text,
)
from fairaudit.contract.families import covered_width
from fairaudit.contract.judging import Judgement
from fairaudit.contract.presenting import BRACKETS, Column, Format, chart_of, table_of
from fairaudit.contract.splits import Fixed, Split
from fairaudit.contract.splitting import FEWEST_SEARCHED, category_splits, range_splits
from fairaudit.contract.wording import is_absent, number, several
from fairaudit.cores import over_rows
from fairaudit.stats.basics import FEWEST_UNITS, finite, noisy_side
from fairaudit.stats.estimate import ABSENT, auc
from fairaudit.stats.overlap import share_within
from fairaudit_plugins.analyses import AccuracyOptions
from fairaudit_plugins.analyses.accuracy.ranking import areas_of, explained
from fairaudit_plugins.analyses.accuracy.terms import (
    FEWEST_LABELS,
    failing_rows,
    levels_of,
    set_against,
)

LEAST_NOISE = 0.7  # of the variance of the gaps in small strata, that must lie within them
TITLE = "Accuracy"
OPENING = "A score can be right on average and still tell little about some people."
METHODS = {
    "mean_absolute_error": (
        "The mean absolute error is how far scores lie from their labels, once the window's own "
        "mean gap is taken out. A window fails if its error is surely over {0.most_ratio:g} times "
        "the others', and larger by more than the tolerance. Outcomes are compared at an equal "
        "score. Outcomes that scatter more for some people look the same, so they give no fail."
    ),
    "auc": (
        "AUC is the chance that, of two people in a window, the one with the outcome ranks higher: "
        "0.5 is a guess. A window fails if its AUC is surely more than {0.auc_shortfall:g} below "
        "the other windows'."
    ),
}


def _labelled(case: Case) -> Case:
    """Return only the labelled rows, each weighted by what its label counts for."""
    rows = case.take(case.labelled)
    return rows.with_weight(rows.label_weight).with_inclusion_probability(np.ones(len(rows)))


def _splits(case: Case, labels: int) -> Iterator[Split]:
    """Yield splits whose windows do not overlap, as a row's error is from its window's mean."""
    yield from category_splits(case)
    finest = round(1 / covered_width(case.design.smallest_share))
    listed_count = finest if labels >= 2 * FEWEST_LABELS * finest else 2
    for count in sorted({2, 10, 40, 160, finest}):
        if count <= finest or labels >= FEWEST_SEARCHED * count:
            for split in range_splits(case, [count], labels, promised=False):
                yield replace(split, listed=split.listed & (count == listed_count))


def _mean_gaps(split: Split, gap: Array) -> Array:
    """Return each window's mean gap, or NaN where too few have one."""
    case = split.case
    is_plain = case.stratum is None and not (case.clustered or np.ptp(case.weight))
    if split.second_estimator or not is_plain:
        return np.array([mean.value for mean in split.estimate(Fixed(gap), "mean")])
    labels = split.sums(np.isfinite(gap))  # Alike people's mean needs no errors to tell that.
    return split.sums(finite(gap)) / np.where(labels >= FEWEST_UNITS, labels, np.nan)


def _residuals(split: Split, gap: Array) -> Array:
    """Return each gap less its window's mean, and less its stratum's where that is well known."""
    means, everyone, stratum = _mean_gaps(split, gap), float(np.nanmean(gap)), split.case.stratum
    residual = gap - split.spread(np.nan_to_num(means, nan=everyone), everyone)
    if stratum is None:
        return residual
    labels, total = (
        np.bincount(stratum, values) for values in (np.isfinite(residual), np.nan_to_num(residual))
    )
    return np.asarray(
        residual - np.where(labels >= FEWEST_LABELS, total / labels.clip(1), 0)[stratum]
    )


def _small_strata_doubts(case: Case, gap: Array) -> list[Doubt]:
    """Return a doubt if the offsets of small strata would hide the noise.

    A small stratum's offset cannot be estimated and taken out, and a large offset drowns the noise.
    """
    if case.stratum is None:
        return []
    known = np.isfinite(gap)
    small = known & (np.bincount(case.stratum, known)[case.stratum] < FEWEST_LABELS)
    if (
        small.sum() < known.sum() / 10
        or share_within(gap[small], case.stratum[small]) > LEAST_NOISE
    ):
        return []
    reason = (
        "the strata's own offsets hide the noise, and they have too few labels to take those out"
    )
    return [Doubt("strata-too-small", reason)]


def _outcome_scatter_doubts(
    splits: list[Split], rows: list[Metric], score: Array, known: Array
) -> Iterator[Doubt]:
    """Yield a doubt for each failing column where the score is not plainly the noisy side.

    Even a perfect score errs more where outcomes scatter more, as over a short exposure.
    """
    failing = {(row.along, row.where) for row in failing_rows(rows)}
    columns = {along for along, _ in failing}
    noisy = {
        split.along
        for split in splits
        if split.along in columns
        for name, (members, _) in zip(split.names, split.members(known), strict=True)
        if (split.along, name) in failing
        and noisy_side(score[members], split.case.fair[members]) == "score"
    }
    for along in sorted(columns - noisy):
        reason = (
            f"the larger errors along {along} may come from outcomes that scatter more, or from a "
            "score that misses what matters"
        )
        yield Doubt("accuracy-explained", reason, bars=("pass", "fail"), along=along)


@dataclass
class Accuracy:
    """The `accuracy` analysis.

    A row's interval allows for the error in its limit too, which comes from the other people.
    """

    options: AccuracyOptions

    def _errors(
        self, split: Split, gap: Array, tolerance: float, level: Array | None
    ) -> Iterator[Metric]:
        """Yield each window's mean absolute error.

        Given each row's `level` of the score, windows are compared at an equal one.
        """
        known, errors = np.isfinite(gap), Fixed(np.abs(_residuals(split, gap)))
        alike = split if level is None else split.within(level)
        means = split.estimate(errors, "mean")
        differences = alike.estimate(errors, against=set_against(split))
        against = "" if split.named_comparator is None else split.names[split.named_comparator]
        for index, labels in enumerate(split.sums(known)):
            difference = differences[index]
            others = max(means[index].value - difference.value, 0)
            if (self.options.most_ratio - 1) * others > tolerance:  # so the limit is a multiple
                others_variance = max(difference.error**2 - means[index].error ** 2, 0)
                difference = replace(
                    difference,
                    error=np.sqrt(
                        difference.error**2 + (self.options.most_ratio**2 - 1) * others_variance
                    ),
                )
            if index == split.named_comparator:  # which is no test
                yield split.metric(index, "mean_absolute_error", means[index], neutral=others)
                continue
            yield split.metric(
                index,
                "mean_absolute_error",
                replace(difference, value=means[index].value)
                if labels >= FEWEST_LABELS
                else ABSENT,
                most=np.fmax(self.options.most_ratio * others, others + tolerance) + 1e-9,
                neutral=others,
                against=against,
            )

    def _errors_and_doubts(
        self, audited: Audited, case: Case, splits: list[Split], estimate: Array, gap: Array
    ) -> tuple[list[Metric], list[Doubt]]:
        """Return the errors' rows and doubts, by whether the labels are outcomes or fair scores.

        `case` has the labelled rows. Outcomes spread more as their mean grows, so they are compared
        at an equal score.
        """
        known = np.isfinite(gap)

        def measured(at_equal_score: bool) -> list[Metric]:
            level = levels_of(np.where(known, estimate, np.nan)) if at_equal_score else None
            by_split = over_rows(
                len(case),
                lambda split: list(self._errors(split, gap, audited.tolerance, level)),
                splits,
            )
            return [row for rows in by_split for row in rows]

        def fails(rows: list[Metric]) -> bool:
            is_beyond = any(row.excess > 0 for row in rows)
            return is_beyond and replace(audited, judging=True).judge(rows).status == "fail"

        if audited.label_kind == "fair-score" or known.sum() < FEWEST_LABELS:
            return measured(False), []
        if audited.label_kind or noisy_side(estimate[known], case.fair[known]) == "label":
            rows = measured(True)
            return rows, list(_outcome_scatter_doubts(splits, rows, estimate, known))
        if not fails(rows := measured(False)):
            return rows, []
        reason = "some people's errors are larger only because their scores are higher or lower"
        if case.design.labelling.may_be_means:
            reason = "some people's errors are larger only if each label holds for all its people"
        elif fails(measured(True)):
            return rows, []
        advice = (
            "For outcomes that is no fault. Give --label-kind outcome, or --label-kind fair-score."
        )
        return rows, [Doubt("label-kind-decides", reason, advice, bars=("pass", "fail"))]

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        case, stage = _labelled(audited.case), audited.stages[0].take(audited.case.labelled)
        scale, label = case.scale.of_labels() if audited.calibrated else case.scale, case.fair
        splits = [split.on(case) for split in _splits(audited.case, len(case)) if len(split)]
        if binary := bool(np.isin(label, (0, 1)).all()):
            # Only the order matters, which a calibration may have reversed.
            reverse = audited.calibrated and auc(stage.score, label, np.ones(len(case)))[0] < 0.5
            score = -stage.score if reverse else stage.score
            metrics = [
                row
                for split in splits
                for row in areas_of(split, score, self.options.auc_shortfall)
            ]
            doubts = explained(case, splits, metrics, score)
        elif np.mean(label == 0) > 0.5 or (scale.relative and (label <= 0).any()):
            return Analysed(
                title=TITLE,
                headline="Accuracy is not judged for losses that are often zero.",
                status="inconclusive",
            )
        else:
            gap = scale.additive(stage.estimate) - scale.additive(label)
            metrics, doubts = self._errors_and_doubts(audited, case, splits, stage.estimate, gap)
            doubts += _small_strata_doubts(case, gap)
        name, title = ("auc", "AUC") if binary else ("mean_absolute_error", "Mean absolute error")
        judged, formatted = audited.judge(metrics, doubts), Format()
        rows = [row for row in judged.named(name) if not is_absent(row.value)]
        if binary:
            axis, unit = "AUC", ""
        elif scale.relative:
            axis, unit = "mean error (logarithm)", " in logarithms"
        else:
            axis, unit = f"mean error ({scale.score_unit})", f" {scale.score_unit}"
        charts = []
        failing_columns = dict.fromkeys(row.along for row in rows if row.status == "fail")
        for index, along in enumerate(failing_columns):
            series = {title: [row for row in rows if row.along == along]}
            charts += chart_of(f"accuracy-{index}", series, f"{title} by {along}.", axis)
        columns: dict[str, Column] = {
            title: (rows, formatted),
            "The others'": (rows, lambda row: formatted.figure(row, row.neutral)),
            "Limit": (
                [row for row in rows if row.is_test],
                lambda row: formatted.figure(row, row.most or row.least),
            ),
        }
        limit = (
            f"{self.options.auc_shortfall:g} less AUC"
            if binary
            else f"{self.options.most_ratio:g} times the error"
        )
        return Analysed(
            title=TITLE,
            headline=_headline(judged, rows, unit),
            status=None if metrics else "inconclusive",
            metrics=metrics,
            doubts=doubts,
            blocks=[
                Text(f"{OPENING} {METHODS[name].format(self.options)}"),
                *charts,
                table_of(columns, BRACKETS),
            ],
            clauses=[Clause("Accuracy overall and by group", "EU AI Act, Annex IV 3, Art. 15")],
            limits=[("Worst acceptable accuracy, beside the others", limit)],
        )


def _headline(judged: Judgement, rows: list[Metric], unit: str) -> str:
    if not (rows := [row for row in rows if not is_absent(row.neutral)]):
        return "The labels are too few to compare the score's accuracy between people."
    sign, measure = (-1, "AUC") if rows[0].metric == "auc" else (1, "mean error")
    worst, *rest = (
        judged.deciding
        if judged.status == "fail"
        else [max(rows, key=lambda row: sign * ((row.value or 0) - row.neutral))]
    )
    value, others_value = (number(figure, 2) for figure in (worst.value, worst.neutral))
    figures = f"its {measure} is {value}{unit}, against {others_value} for the others"
    if judged.status == "fail":
        also = f" So it is for {several([row.who for row in rest])}." if rest else ""
        return f"The score is much less accurate for {worst.who}: {figures}.{also}"
    ending = {
        "pass": " That is within the limit.",
        "inconclusive": " The labels cannot show that all is within the limit.",
        None: "",
    }
    return f"The score looks least accurate for {worst.who}: {figures}.{ending[judged.status]}"
