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
    """1 − observed over expected squared difference, which on whole numbers is Cohen's."""
    share = weight / weight.sum()
    by_chance = share @ first**2 + share @ second**2 - 2 * (share @ first) * (share @ second)
    return float(1 - share @ (first - second) ** 2 / by_chance)


def _kappa(score: Array, rating: Array, case: Case, rng: np.random.Generator) -> Estimate:
    def statistic(weight: Array) -> Array:
        return np.array([qwk(score, rating, weight)])

    return jackknife(statistic, case.label_weight, case.units, rng)[0]


def moments(values: Array, weight: Array) -> tuple[float, float]:
    """The mean and the standard deviation."""
    mean, variance = np.average(values, weights=weight), np.cov(values, aweights=weight)
    return float(mean), float(np.sqrt(variance))


@dataclass(frozen=True)
class Ratings:
    """By row: how many ratings, their squares about the mean, and all their pairs."""

    case: Case
    counts: Array
    scatter: Array
    pairs: Array  # positions of two ratings of one row

    @classmethod
    def of(cls, labelled: Case) -> "Ratings":
        labels = labelled.labels
        counts = np.bincount(labels.row)
        scatter = np.bincount(labels.row, (labels.value - labelled.fair[labels.row]) ** 2)
        firsts = {
            k: np.flatnonzero(labels.row[:-k] == labels.row[k:]) for k in range(1, counts.max())
        }
        pairs = [np.zeros((2, 0), dtype=int), *(np.array([at, at + k]) for k, at in firsts.items())]
        return cls(labelled, counts, scatter, np.hstack(pairs))

    def prmse(self, score: Array, weight: Array) -> float:
        weight = weight * np.count_nonzero(weight) / weight.sum()
        label, each, rows = self.case.fair, weight * self.counts, weight.sum()
        error = weight @ self.scatter / (weight @ (self.counts - 1))
        between = each @ (label - each @ label / each.sum()) ** 2
        true = (between - (rows - 1) * error) / (each.sum() - each @ self.counts / each.sum())
        return float(1 - (each @ (label - score) ** 2 - rows * error) / each.sum() / true)

    def singly(self, score: Array, weight: Array) -> tuple[Array, Array, Array]:
        """By rating: its row's score, its value, and its share of the row's weight.

        The raters' mean is steadier than any of them, and the limits are for a single rater.
        """
        labels = self.case.labels
        return score[labels.row], labels.value, (weight / self.counts)[labels.row]

    def measures(self, score: Array, rng: np.random.Generator) -> dict[str, Estimate]:
        labels = self.case.labels
        paired = labels.row[self.pairs[0]]

        def statistics(weight: Array) -> Array:
            scores, values, share = self.singly(score, weight)
            means, deviations = np.transpose([moments(scores, share), moments(values, share)])
            with_one = qwk(scores, values, share)
            found = [with_one, (means[0] - means[1]) / np.sqrt(np.mean(deviations**2))]
            if len(paired) >= FEWEST_ROWS:
                first, second = labels.value[self.pairs]
                raters = qwk(first, second, (weight / np.maximum(self.counts - 1, 1))[paired])
                found += [self.prmse(score, weight), raters, raters - with_one]
            return np.array(found)

        estimates = jackknife(statistics, self.case.label_weight, self.case.units, rng)
        return dict(zip(agreement_report.NAMES, estimates, strict=False))

    def raters(self) -> Iterator[tuple[str, Array, Array]]:
        """Each rater of a tenth of the rows or more, with those rows and their ratings."""
        case, labels = self.case, self.case.labels
        if labels.rater is None:
            return
        for rater, places in zip(labels.rater.names, labels.rater.members(), strict=True):
            if len(places) >= max(FEWEST_ROWS, case.design.smallest_share * len(case)):
                yield rater, labels.row[places], labels.value[places]


def _differences(split: Split, apart: Array, rater: str, **fields: Any) -> Iterator[Metric]:
    """The mean difference from one rater, in each listed window where they rated enough."""
    rated = split.sums(np.isfinite(apart)).round()
    for at, estimate in enumerate(split.estimate(apart, "mean")):
        if split.listed[at] and rated[at] >= FEWEST_ROWS:
            where = " × ".join(filter(None, [split.names[at], rater]))
            place = {"where": where, "support": int(rated[at]), "cells": None, "required": False}
            yield split.metric(at, "smd_with_rater", estimate, **place | fields)


def _leans(ratings: Ratings) -> Iterator[tuple[str, str, Estimate]]:
    """Each rater's mean distance from the others, and how it changes along each attribute."""
    case, labels = ratings.case, ratings.case.labels
    if labels.rater is None:
        return
    others = ratings.counts[labels.row] - 1
    apart = (labels.value - case.fair[labels.row]) * (others + 1) / np.maximum(others, 1)
    apart = apart / np.mean(case.scale.mass(case.fair))
    ranks = {}
    for name, values in zip(case.attribute_names, case.attributes.T, strict=True):
        ordered = np.sort(values[np.isfinite(values)])
        middle = (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")) / 2
        ranks[name] = np.where(np.isfinite(values), middle / len(ordered) / TENTH_TO_TENTH, np.nan)
    for rater, places in zip(labels.rater.names, labels.rater.members(), strict=True):
        shared = places[others[places] > 0]
        if len(shared) < FEWEST_ROWS:
            continue
        rows, weight = labels.row[shared], case.label_weight[labels.row[shared]]
        yield "", rater, Estimate.mean(apart[shared], weight, case.units[rows])
        for name, rank in ranks.items():
            if (known := np.isfinite(rank[rows])).sum() >= FEWEST_ROWS:
                at = rows[known]
                gaps = gaps_of(
                    apart[shared][known], rank[at, None], {}, weight[known], case.units[at]
                )
                yield name, rater, gaps.raw[0]


def _disagreements(leans: list[tuple[str, str, Estimate]], audited: Audited) -> Iterator[Finding]:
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
        """`score` has a place for every row, and a value in those that `ratings` has."""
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
            own, case = score[rated][rows], labelled.take(rows)
            fields = {"rows": len(rows), "required": False, **limits["qwk"]}
            kappa = _kappa(own, rating, case, rng)
            yield Metric.of("qwk_with_rater", kappa, where=rater, stage=stage, **fields)
            if len(rows) == len(labelled.labels.row):  # the only rater has the rows below
                continue
            variances = [moments(one, case.label_weight)[1] ** 2 for one in (own, rating)]
            gaps = np.full(len(score), np.nan)
            gaps[np.flatnonzero(rated)[rows]] = (own - rating) / np.sqrt(np.mean(variances))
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
            apart = split.estimate((score - label) / pooled_sd, "mean")
            yield from split.metrics("smd", apart, stage=stage, least=-most, most=most)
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
