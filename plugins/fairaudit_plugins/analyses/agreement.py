"""Are the labels sound, and does the score agree with them as well as the raters do?

The limits are those of Williamson, Xi and Breyer (2012), and PRMSE is Loukina and others' (2020).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from fairaudit.contract import (
    Analysed,
    Array,
    Audited,
    Block,
    Case,
    Finding,
    InputError,
    Metric,
    Table,
    Text,
    worst_status,
)
from fairaudit.contract.wording import ABSENT, joined, number, signed
from fairaudit_plugins.analyses import AgreementOptions
from fairaudit_plugins.analyses.inference import (
    ALPHA,
    STATUS_RULE,
    Estimate,
    jackknife,
    with_interval,
    with_unknown,
)
from fairaudit_plugins.analyses.regression import gaps_of

FEWEST_ROWS = 10
MOST_CATEGORIES = 20  # of a group, the largest
TENTH_TO_TENTH = 0.9  # in ranks, from the middle of the lowest tenth to that of the highest
NAMES = {
    "qwk": "The score's QWK with the label",
    "smd": "Its standardised mean difference",
    "prmse": "Its PRMSE",
    "rater_qwk": "The raters' QWK with each other",
    "qwk_shortfall": "That, less the score's QWK with one rater",
}
METHOD = (
    "A row's label is the mean of its raters'. QWK, the quadratic weighted kappa, is 1 for perfect "
    "agreement and 0 for that of chance. The standardised mean difference is the mean score less "
    "the mean label, over their pooled standard deviation. PRMSE is the share of the true score's "
    "variance that the score explains, once the raters' own error is taken out."
)


def qwk(first: Array, second: Array, weight: Array) -> float:
    """1 − observed over expected squared difference, which on whole numbers is Cohen's."""
    share = weight / weight.sum()
    by_chance = share @ first**2 + share @ second**2 - 2 * (share @ first) * (share @ second)
    return float(1 - share @ (first - second) ** 2 / by_chance)


def smd(score: Array, label: Array, weight: Array) -> float:
    share = weight / weight.sum()
    variances = [share @ (v - share @ v) ** 2 / (1 - share @ share) for v in (score, label)]
    return float(share @ (score - label) / np.sqrt(np.mean(variances)))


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
                raters = qwk(
                    labels.value[self.pairs[0]],
                    labels.value[self.pairs[1]],
                    weight=(weight / np.maximum(self.counts - 1, 1))[paired],
                )
                with_one = qwk(score[labels.row], labels.value, (weight / self.counts)[labels.row])
                found += [self.prmse(score, weight), raters, raters - with_one]
            return np.array(found)

        return dict(
            zip(
                NAMES,
                jackknife(statistics, self.case.label_weight, self.case.units, rng),
                strict=False,
            )
        )


def _smd_alone(score: Array, label: Array, weight: Array) -> Array:
    return np.array([smd(score, label, weight)])


def _by_group(
    case: Case, score: Array, rng: np.random.Generator
) -> Iterator[tuple[str, str, Estimate]]:
    for along, group in case.groups.items():
        cut = with_unknown(group)
        members = sorted(zip(cut.names, cut.members(), strict=True), key=lambda pair: -len(pair[1]))
        for where, rows in members[:MOST_CATEGORIES]:
            if len(rows) >= FEWEST_ROWS:
                own = case.take(rows)
                statistic = partial(_smd_alone, score[rows], own.fair)
                yield along, where, jackknife(statistic, own.label_weight, own.units, rng)[0]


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
        mean = np.average(apart[own], weights=weight)
        yield (
            "",
            rater,
            Estimate.of(mean, weight * (apart[own] - mean) / weight.sum(), case.units[rows]),
        )
        for name, rank in ranks.items():
            if (known := np.isfinite(rank[rows])).sum() >= FEWEST_ROWS:
                at = rows[known]
                yield (
                    name,
                    rater,
                    gaps_of(
                        apart[own][known], rank[at, None], {}, weight[known], case.units[at]
                    ).raw[0],
                )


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

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        labelled, options = audited.case.labelled, self.options
        case, before = audited.case.take(labelled), audited.stages[0].estimate[labelled]
        if len(case) < FEWEST_ROWS or np.isnan(before).any() or not np.ptp(case.fair):
            raise InputError(
                f"it needs {FEWEST_ROWS} labels or more, not all alike and in the score's unit."
            )
        ratings, metrics = Ratings.of(case), []
        limits = {
            "qwk": (options.least_qwk, np.inf),
            "smd": (-options.smd, options.smd),
            "qwk_shortfall": (-np.inf, options.shortfall),
        }
        for stage in audited.stages:
            score = np.where(np.isnan(stage.estimate[labelled]), before, stage.estimate[labelled])
            if np.isnan(stage.estimate[labelled]).all():
                continue
            whole, groups = ratings.measures(score, rng), list(_by_group(case, score, rng))
            tests = len(limits) + len(groups)
            metrics += [
                one.metric(
                    name,
                    stage=stage.name,
                    status=one.status(*limits[name], tests) if name in limits else None,
                )
                for name, one in whole.items()
                if (name, stage.name) != ("rater_qwk", "after")
            ]
            metrics += [
                one.metric(
                    "smd",
                    along,
                    where,
                    stage.name,
                    one.status(-options.group_smd, options.group_smd, tests),
                )
                for along, where, one in groups
            ]
        leans = list(_leans(ratings))
        scored = [metric for metric in metrics if metric.stage == "before"]
        status = worst_status([metric.status for metric in scored])
        return Analysed(
            title="Agreement",
            headline=self._headline(scored, status),
            status=status,
            metrics=metrics
            + [lean.metric("rater_lean", along, rater) for along, rater, lean in leans],
            findings=list(_disagreements(leans, audited)),
            blocks=self._blocks(metrics, leans),
        )

    @staticmethod
    def _title(metric: Metric) -> str:
        return NAMES[metric.metric] + (
            f" for {metric.along} {metric.where}" if metric.along else ""
        )

    def _headline(self, metrics: list[Metric], status: str | None) -> str:
        value = {m.metric: number(m.value) for m in metrics if not m.along}
        raters = (
            f", and the raters with each other at {value['rater_qwk']}"
            if "rater_qwk" in value
            else ""
        )
        short = {
            "qwk": "the agreement",
            "smd": "the mean difference",
            "qwk_shortfall": "the shortfall from the raters",
        }
        named = joined(
            list(
                dict.fromkeys(
                    short[m.metric] + (f" by {m.along}" if m.along else "")
                    for m in metrics
                    if m.status and m.status == status
                )
            )
        )
        ending = {"fail": f"Surely outside the limits: {named}.", "pass": "Every limit is met."}
        return (
            "On a scale where 1 is perfect, the score agrees with the labels at "
            f"{value['qwk']}{raters}. "
            + ending.get(str(status), f"The labels are too few to judge {named}.")
        )

    def _blocks(self, metrics: list[Metric], leans: list[tuple[str, str, Estimate]]) -> list[Block]:
        options = self.options
        limits = {
            "qwk": f"at least {options.least_qwk:g}",
            "smd": f"±{options.smd:g}",
            "qwk_shortfall": f"at most {options.shortfall:g}",
        }
        after = {self._title(m): m for m in metrics if m.stage == "after"}
        scored = [metric for metric in metrics if metric.stage == "before"]
        rows = [
            [
                self._title(m),
                with_interval(m),
                *[with_interval(after.get(self._title(m)))] * bool(after),
                f"±{options.group_smd:g}" if m.along else limits.get(m.metric, ABSENT),
                m.status or ABSENT,
            ]
            for m in scored
        ]
        failing = [at for at, metric in enumerate(scored) if metric.status == "fail"]
        columns = ["Measure", "As scored", *["Corrected"] * bool(after), "Limit", "Status"]
        blocks: list[Block] = [
            Text(f"{METHOD} {STATUS_RULE}"),
            Table(columns, rows, marked=failing),
        ]
        if leans:
            cells = [
                [
                    rater,
                    f"From the lowest tenth of {along} to the highest" if along else "On average",
                    with_interval(lean.metric(""), signed),
                ]
                for along, rater, lean in leans
            ]
            blocks.append(
                Table(
                    ["Rater", "Where", "Lean"],
                    cells,
                    "How far each rater lies above the others, on the rows that they share.",
                )
            )
        return blocks
