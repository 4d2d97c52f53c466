"""Are the labels sound, and does the score agree with them as well as the raters do?

The limits are those of Williamson, Xi and Breyer (2012), and PRMSE is Loukina and others' (2020).
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fairaudit.contract import (
    Analysed,
    Array,
    Audited,
    Case,
    Finding,
    InputError,
    Metric,
    worst_status,
)
from fairaudit.contract.analysis import StageName
from fairaudit.stats import ALPHA
from fairaudit.stats.estimate import Estimate, jackknife
from fairaudit.stats.least_squares import gaps_of
from fairaudit_plugins.analyses import AgreementOptions, agreement_report

FEWEST_ROWS = 10
MOST_CATEGORIES = 20  # of a group, the largest
TENTH_TO_TENTH = 0.9  # in ranks, from the middle of the lowest tenth to that of the highest


def qwk(first: Array, second: Array, weight: Array) -> float:
    """1 − observed over expected squared difference, which on whole numbers is Cohen's."""
    share = weight / weight.sum()
    by_chance = share @ first**2 + share @ second**2 - 2 * (share @ first) * (share @ second)
    return float(1 - share @ (first - second) ** 2 / by_chance)


def pooled_deviation(score: Array, label: Array, weight: Array) -> float:
    return float(np.sqrt(np.mean([np.cov(values, aweights=weight) for values in (score, label)])))


def smd(score: Array, label: Array, weight: Array) -> float:
    return float(np.average(score - label, weights=weight) / pooled_deviation(score, label, weight))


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

    def measures(self, score: Array, rng: np.random.Generator) -> dict[str, Estimate]:
        label, labels = self.case.fair, self.case.labels
        paired = labels.row[self.pairs[0]]

        def statistics(weight: Array) -> Array:
            found = [qwk(score, label, weight), smd(score, label, weight)]
            if len(paired) >= FEWEST_ROWS:
                first, second = labels.value[self.pairs]
                raters = qwk(first, second, (weight / np.maximum(self.counts - 1, 1))[paired])
                with_one = qwk(score[labels.row], labels.value, (weight / self.counts)[labels.row])
                found += [self.prmse(score, weight), raters, raters - with_one]
            return np.array(found)

        estimates = jackknife(statistics, self.case.label_weight, self.case.units, rng)
        return dict(zip(agreement_report.NAMES, estimates, strict=False))


def _by_group(case: Case, score: Array) -> Iterator[tuple[str, str, Estimate]]:
    """Each category's mean difference, in everyone's deviations and not in its own."""
    weight, units = case.label_weight, case.units
    apart = (score - case.fair) / pooled_deviation(score, case.fair, weight)
    for along, group in case.categories.items():
        cut = group.with_unknown().pooled()
        members = sorted(zip(cut.names, cut.members(), strict=True), key=lambda pair: -len(pair[1]))
        for where, rows in members[:MOST_CATEGORIES]:
            if len(rows) >= FEWEST_ROWS:
                yield along, where, Estimate.mean(apart[rows], weight[rows], units[rows])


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
    for rater, own in zip(labels.rater.names, labels.rater.members(), strict=True):
        own = own[others[own] > 0]
        if len(own) < FEWEST_ROWS:
            continue
        rows, weight = labels.row[own], case.label_weight[labels.row[own]]
        yield "", rater, Estimate.mean(apart[own], weight, case.units[rows])
        for name, rank in ranks.items():
            if (known := np.isfinite(rank[rows])).sum() >= FEWEST_ROWS:
                at = rows[known]
                gaps = gaps_of(apart[own][known], rank[at, None], {}, weight[known], case.units[at])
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
        self, ratings: Ratings, score: Array, stage: StageName, rng: np.random.Generator
    ) -> Iterator[Metric]:
        options = self.options
        limits = {
            "qwk": (options.least_qwk, np.inf),
            "smd": (-options.smd, options.smd),
            "qwk_shortfall": (-np.inf, options.shortfall),
        }
        whole, groups = ratings.measures(score, rng), list(_by_group(ratings.case, score))
        tests = len(limits) + len(groups)
        for name, one in whole.items():
            if (name, stage) != ("rater_qwk", "after"):
                status = one.status(*limits[name], tests) if name in limits else None
                yield Metric.of(name, one, stage=stage, status=status)
        for along, where, one in groups:
            status = one.status(-options.group_smd, options.group_smd, tests)
            yield Metric.of("smd", one, along, where, stage, status)

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        labelled = audited.case.labelled
        case, before = audited.case.take(labelled), audited.stages[0].estimate[labelled]
        if len(case) < FEWEST_ROWS or np.isnan(before).any() or not np.ptp(case.fair):
            raise InputError(
                f"it needs {FEWEST_ROWS} labels or more, not all alike and in the score's unit."
            )
        ratings, metrics = Ratings.of(case), list[Metric]()
        for stage in audited.stages:
            if not (absent := np.isnan(stage.estimate[labelled])).all():
                score = np.where(absent, before, stage.estimate[labelled])
                metrics += self._metrics(ratings, score, stage.name, rng)
        leans = list(_leans(ratings))
        leaning = [Metric.of("rater_lean", lean, along, rater) for along, rater, lean in leans]
        scored = [metric for metric in metrics if metric.stage == "before"]
        status = worst_status([metric.status for metric in scored])
        return Analysed(
            title="Agreement",
            headline=agreement_report.headline(scored, status if audited.judging else None),
            status=status,
            metrics=metrics + leaning,
            findings=list(_disagreements(leans, audited)),
            blocks=list(agreement_report.blocks(metrics, leaning, self.options, audited.judging)),
            limits=[("Least acceptable agreement (QWK)", f"{self.options.least_qwk:g}")],
        )
