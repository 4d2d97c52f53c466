"""Are the labels sound, and does the score agree with them as well as the raters do?

The limits are those of Williamson, Xi and Breyer (2012), and PRMSE is Loukina and others' (2020).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fairaudit.contract import Analysed, Array, Audited, Case, Finding, InputError, Metric
from fairaudit.contract.metric import StageName
from fairaudit.contract.splits import Split
from fairaudit.stats import ALPHA
from fairaudit.stats.estimate import Estimate, jackknife
from fairaudit.stats.least_squares import gaps_of
from fairaudit_plugins.analyses import AgreementOptions
from fairaudit_plugins.analyses.agreement import report as agreement_report

FEWEST_ROWS = 10
TENTH_TO_TENTH = 0.9  # in ranks, from the middle of the lowest tenth to that of the highest


def qwk(first: Array, second: Array, weight: Array) -> float:
    """Return the quadratic weighted kappa: 1 − observed over expected squared difference.

    On whole numbers it is Cohen's.
    """
    share = weight / weight.sum()
    by_chance = share @ first**2 + share @ second**2 - 2 * (share @ first) * (share @ second)
    return float(1 - share @ (first - second) ** 2 / by_chance)


def _kappa(score: Array, rating: Array, case: Case, rng: np.random.Generator) -> Estimate:
    """Return the QWK of a score with one rating per row, with its jackknife error."""

    def statistic(weight: Array) -> Array:
        return np.array([qwk(score, rating, weight)])

    return jackknife(statistic, case.label_weight, case.units, rng)[0]


def moments(values: Array, weight: Array) -> tuple[float, float]:
    """Return the weighted mean and standard deviation."""
    mean, variance = np.average(values, weights=weight), np.cov(values, aweights=weight)
    return float(mean), float(np.sqrt(variance))


@dataclass(frozen=True)
class Ratings:
    """The ratings of the labelled rows.

    Attributes:
        case: The labelled rows.
        counts: How many ratings each row has.
        scatter: Each row's sum of squares about its mean rating.
        pairs: Shape (2, pair): the positions of every two ratings of one row.
    """

    case: Case
    counts: Array
    scatter: Array
    pairs: Array

    @classmethod
    def of(cls, labelled: Case) -> "Ratings":
        labels = labelled.labels
        counts = np.bincount(labels.row)
        scatter = np.bincount(labels.row, (labels.value - labelled.fair[labels.row]) ** 2)
        pairs = [np.zeros((2, 0), dtype=int)]
        for lag in range(1, counts.max()):  # a row's ratings are adjacent
            first = np.flatnonzero(labels.row[:-lag] == labels.row[lag:])
            pairs.append(np.array([first, first + lag]))
        return cls(labelled, counts, scatter, np.hstack(pairs))

    def prmse(self, score: Array, weight: Array) -> float:
        """Return the proportional reduction in mean squared error for the true score.

        The raters' error variance comes from the rows that were rated more than once.
        """
        weight = weight * np.count_nonzero(weight) / weight.sum()
        label, rating_weight, rows = self.case.fair, weight * self.counts, weight.sum()
        error_variance = weight @ self.scatter / (weight @ (self.counts - 1))
        between = rating_weight @ (label - rating_weight @ label / rating_weight.sum()) ** 2
        true_variance = (between - (rows - 1) * error_variance) / (
            rating_weight.sum() - rating_weight @ self.counts / rating_weight.sum()
        )
        return float(
            1
            - (rating_weight @ (label - score) ** 2 - rows * error_variance)
            / rating_weight.sum()
            / true_variance
        )

    def singly(self, score: Array, weight: Array) -> tuple[Array, Array, Array]:
        """Return, for each rating, its row's score, its value, and its share of the row's weight.

        The raters' mean is steadier than any of them, and the limits are for a single rater.
        """
        labels = self.case.labels
        return score[labels.row], labels.value, (weight / self.counts)[labels.row]

    def measures(self, score: Array, rng: np.random.Generator) -> dict[str, Estimate]:
        """Return the measures over everyone, by name, with their jackknife errors."""
        labels = self.case.labels
        paired = labels.row[self.pairs[0]]

        def statistics(weight: Array) -> Array:
            scores, values, share = self.singly(score, weight)
            means, deviations = np.transpose([moments(scores, share), moments(values, share)])
            score_qwk = qwk(scores, values, share)
            figures = [score_qwk, (means[0] - means[1]) / np.sqrt(np.mean(deviations**2))]
            if len(paired) >= FEWEST_ROWS:
                first, second = labels.value[self.pairs]
                rater_qwk = qwk(first, second, (weight / np.maximum(self.counts - 1, 1))[paired])
                figures += [self.prmse(score, weight), rater_qwk, rater_qwk - score_qwk]
            return np.array(figures)

        estimates = jackknife(statistics, self.case.label_weight, self.case.units, rng)
        return dict(zip(agreement_report.NAMES, estimates, strict=False))

    def raters(self) -> Iterator[tuple[str, Array, Array]]:
        """Yield each rater of a tenth of the rows or more, with those rows and their ratings."""
        case, labels = self.case, self.case.labels
        if labels.rater is None:
            return
        for rater, places in zip(labels.rater.names, labels.rater.members(), strict=True):
            if len(places) >= max(FEWEST_ROWS, case.design.smallest_share * len(case)):
                yield rater, labels.row[places], labels.value[places]


def _differences(split: Split, differences: Array, rater: str, **fields: Any) -> Iterator[Metric]:
    """Yield the mean difference from one rater, in each listed window where they rated enough."""
    rated = split.sums(np.isfinite(differences)).round()
    for index, estimate in enumerate(split.estimate(differences, "mean")):
        if split.listed[index] and rated[index] >= FEWEST_ROWS:
            where = " × ".join(filter(None, [split.names[index], rater]))
            place = {"where": where, "support": int(rated[index]), "cells": None, "required": False}
            yield split.metric(index, "smd_with_rater", estimate, **place | fields)


def _leans(ratings: Ratings) -> Iterator[tuple[str, str, Estimate]]:
    """Yield each rater's mean distance from the others, and its slope along each attribute.

    Each item has the attribute (empty for the mean), the rater, and the estimate.
    """
    case, labels = ratings.case, ratings.case.labels
    if labels.rater is None:
        return
    other_ratings = ratings.counts[labels.row] - 1
    distance = (
        (labels.value - case.fair[labels.row]) * (other_ratings + 1) / np.maximum(other_ratings, 1)
    )
    distance = distance / np.mean(case.scale.mass(case.fair))
    ranks = {}
    for name, values in zip(case.attribute_names, case.attributes.T, strict=True):
        ordered = np.sort(values[np.isfinite(values)])
        midrank = (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")) / 2
        ranks[name] = np.where(np.isfinite(values), midrank / len(ordered) / TENTH_TO_TENTH, np.nan)
    for rater, places in zip(labels.rater.names, labels.rater.members(), strict=True):
        shared = places[other_ratings[places] > 0]
        if len(shared) < FEWEST_ROWS:
            continue
        rows, weight = labels.row[shared], case.label_weight[labels.row[shared]]
        yield "", rater, Estimate.mean(distance[shared], weight, case.units[rows])
        for name, rank in ranks.items():
            if (known := np.isfinite(rank[rows])).sum() >= FEWEST_ROWS:
                known_rows = rows[known]
                gaps = gaps_of(
                    distance[shared][known],
                    rank[known_rows, None],
                    {},
                    weight[known],
                    case.census.cluster_of(case)[known_rows],
                )
                yield name, rater, gaps.raw[0]


def _disagreements(leans: list[tuple[str, str, Estimate]], audited: Audited) -> Iterator[Finding]:
    """Yield a finding where a lean along an attribute is significant and beyond the tolerance."""
    scale = audited.case.scale
    for name in audited.case.attribute_names:
        sure = [
            (abs(lean.value), rater)
            for along, rater, lean in leans
            if along == name
            and abs(lean.value) > audited.tolerance
            and np.prod(lean.interval(ALPHA / len(leans))) > 0
        ]
        if sure:
            size, rater = max(sure)
            yield Finding(
                "raters-disagree",
                f"The raters disagree along {name!r}: from its lowest tenth to its highest, "
                f"{rater!r} moves by {scale.amount(size)} against the others, which is more than "
                "the tolerance. The verdict depends on who rated.",
            )


@dataclass
class Agreement:
    """The `agreement` analysis."""

    options: AgreementOptions

    def _metrics(
        self,
        ratings: Ratings,
        everyone: Split,
        splits: list[Split],
        score: Array,
        stage: StageName,
        rng: np.random.Generator,
    ) -> Iterator[Metric]:
        """Yield one stage's rows.

        `score` has a place for every row, and a value in those that `ratings` has.
        """
        options, labelled = self.options, ratings.case
        limits: dict[str, dict[str, Any]] = {
            "qwk": {"least": options.least_qwk},
            "smd": {"least": -options.smd, "most": options.smd},
            "qwk_shortfall": {"most": options.shortfall},
        }
        rated = np.isfinite(score)
        for name, estimate in ratings.measures(score[rated], rng).items():
            if (name, stage) != ("rater_qwk", "after"):
                yield Metric.of(
                    name,
                    estimate,
                    stage=stage,
                    rows=len(labelled),
                    decimals=3,
                    **limits.get(name, {}),
                )
        # One rater cannot make up for another. So each can fail, though none has to pass alone.
        for rater, rows, rating in ratings.raters():
            rater_scores, case = score[rated][rows], labelled.take(rows)
            fields = {"rows": len(rows), "required": False, **limits["qwk"]}
            kappa = _kappa(rater_scores, rating, case, rng)
            yield Metric.of("qwk_with_rater", kappa, where=rater, stage=stage, **fields)
            if len(rows) == len(labelled.labels.row):  # the only rater has the rows below
                continue
            variances = [
                moments(side, case.label_weight)[1] ** 2 for side in (rater_scores, rating)
            ]
            gaps = np.full(len(score), np.nan)
            gaps[np.flatnonzero(rated)[rows]] = (rater_scores - rating) / np.sqrt(
                np.mean(variances)
            )
            for split in (everyone, *splits):
                most = options.group_smd if split.along else options.smd
                yield from _differences(split, gaps, rater, stage=stage, least=-most, most=most)
        # A window's differences are in everyone's deviations, and not in its own.
        scores, values, share = ratings.singly(score[rated], labelled.label_weight)
        score_mean, score_sd = moments(scores, share)
        label_mean, label_sd = moments(values, share)
        pooled_sd = np.sqrt((score_sd**2 + label_sd**2) / 2)
        for split in splits:
            label, most = split.case.fair, options.group_smd
            differences = split.estimate((score - label) / pooled_sd, "mean")
            yield from split.metrics("smd", differences, stage=stage, least=-most, most=most)
            standard = (score - score_mean) / (score_sd or np.nan) - (label - label_mean) / label_sd
            yield from split.metrics("dsm", split.estimate(standard, "mean"), stage=stage)

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        labelled = audited.case.labelled
        case, before = audited.case.take(labelled), audited.stages[0].estimate[labelled]
        if len(case) < FEWEST_ROWS or np.isnan(before).any() or not np.ptp(case.fair):
            raise InputError(
                f"it needs {FEWEST_ROWS} labels or more, not all alike and in the score's unit."
            )
        ratings, metrics = Ratings.of(case), list[Metric]()
        everyone, splits = audited.everyone().pooled(), audited.windows(observations=len(case))
        for stage in audited.stages:
            if not (absent := np.isnan(stage.estimate))[labelled].all():
                score = np.where(absent, audited.stages[0].estimate, stage.estimate)
                metrics += self._metrics(
                    ratings, everyone, splits, np.where(labelled, score, np.nan), stage.name, rng
                )
        leans = list(_leans(ratings))
        metrics += [Metric.of("rater_lean", lean, along, rater) for along, rater, lean in leans]
        judged = audited.judge(metrics)
        return Analysed(
            title="Agreement",
            headline=agreement_report.headline(judged, case.design.strata),
            metrics=metrics,
            findings=list(_disagreements(leans, audited)),
            blocks=list(agreement_report.blocks(judged, case.design.strata)),
            limits=[("Least acceptable agreement (QWK)", f"{self.options.least_qwk:g}")],
        )
