"""The IAAO's ratio study: the level, uniformity and vertical equity of estimates against prices."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fairaudit.contract import (
    Analysed,
    Array,
    Audited,
    Block,
    Case,
    Categorical,
    Chart,
    Clause,
    Finding,
    InputError,
    Metric,
    Series,
    Text,
    worst_status,
)
from fairaudit.contract.analysis import StageName
from fairaudit.contract.wording import counted
from fairaudit.stats import weighted_median
from fairaudit.stats.estimate import Estimate
from fairaudit_plugins.analyses import RatioStudyOptions
from fairaudit_plugins.analyses import ratio_study_report as report
from fairaudit_plugins.analyses.parts import STAGES, STATUS_RULE, Part, parts_of
from fairaudit_plugins.analyses.ratio_study_report import FEWEST_SALES, Studied

PLOTTED_SLICES, SALES_PER_SLICE = 15, 30
MOSTLY_POSITIVE = 0.99  # a correction on the difference scale may go below zero, and have no ratio


FENCE = 3  # interquartile ranges beyond a quartile
MOST_TRIMMED = 0.1  # of the sales: with more, the rest no longer stand for the roll
VEI_GROUPS = {20: 2, 51: 4, 501: 10}  # from so many sales, so many groups


def untrimmed(ratio: Array, weight: Array) -> Array:
    quartiles = np.quantile(ratio, [0.25, 0.75])
    if np.ptp(weight):
        quartiles = np.quantile(ratio, [0.25, 0.75], weights=weight, method="inverted_cdf")
    fence = FENCE * np.ptp(quartiles) or np.inf
    return np.asarray((ratio >= quartiles[0] - fence) & (ratio <= quartiles[1] + fence))


def _median(ratio: Array, share: Array) -> tuple[float, Array]:
    """With what each sale adds to it, from the ratios' density over the median's own interval."""
    median, half = weighted_median(ratio, share), min(np.sqrt(share @ share), 0.5)
    ends = np.quantile(ratio, [0.5 - half, 0.5 + half], weights=share, method="inverted_cdf")
    side = np.sign(ratio - median) - share @ np.sign(ratio - median)
    return median, side / 2 * (ends[1] - ends[0]) / (2 * half)


def _vei(ratio: Array, value: Array, weight: Array, unit: Array) -> Estimate:
    """The dearest group's median ratio less the cheapest one's. `ratio` is over its own median."""
    groups = max((n for fewest, n in VEI_GROUPS.items() if len(ratio) >= fewest), default=0)
    if not groups:
        return Estimate(np.nan, np.nan)
    members = Categorical.ranges(value, groups).members()
    apart = 0.0
    influence = np.zeros(len(ratio))
    for sign, rows in ((-100, members[0]), (100, members[-1])):
        median, pull = _median(ratio[rows], share := weight[rows] / weight[rows].sum())
        apart += sign * median
        influence[rows] += sign * share * pull
    return Estimate.of(apart, influence, unit)


def measures(estimate: Array, price: Array, weight: Array, unit: Array) -> dict[str, Estimate]:
    """Errors are by the delta method: each expression is what a sale adds to the measure."""
    ratio, share = estimate / price, weight / weight.sum()
    median, to_median = _median(ratio, share)
    spread = np.abs(ratio - median) / median
    cod = share @ spread
    mean, estimates, prices = share @ ratio, share @ estimate, share @ price
    prd = mean * prices / estimates
    value, relative = np.log2((estimate / median + price) / 2), ratio / median - 1
    value, relative = value - share @ value, relative - share @ relative
    variance = share @ value**2 or np.nan
    prb = share @ (value * relative) / variance
    leverage = np.minimum(share * (1 + value**2 / variance), 0.9)
    to_cod = spread - cod - cod * to_median / median
    to_prd = prd * (ratio / mean + price / prices - estimate / estimates - 1) / (1 - leverage)
    to_prb = value * (relative - prb * value) / variance / (1 - leverage)
    return {
        "median_ratio": Estimate.of(median, share * to_median, unit),
        "cod": replace(Estimate.of(100 * cod, 100 * share * to_cod, unit), by_factor=True),
        "prd": Estimate.of(prd, share * to_prd, unit),
        "prb": Estimate.of(prb, share * to_prb, unit),
        "vei": _vei(ratio / median, value, weight, unit),
    }


def _against_value(sold: Case, estimates: dict[StageName, Array]) -> Chart:
    weight, slices = sold.label_weight, np.clip(len(sold) // SALES_PER_SLICE, 2, PLOTTED_SLICES)
    members = Categorical.ranges(sold.fair, int(slices)).members()
    prices = [float(np.average(sold.fair[rows], weights=weight[rows])) for rows in members]
    series = []
    for stage, estimate in estimates.items():
        positive = np.maximum(estimate, 1e-9 * estimate.max())
        medians = [
            measures(positive[at], sold.fair[at], weight[at], sold.units[at])["median_ratio"]
            for at in members
        ]
        lower, upper = zip(*(median.interval() for median in medians), strict=True)
        series.append(
            Series(STAGES[stage], prices, [median.value for median in medians], lower, upper)
        )
    caption = (
        "The median ratio against the price. Some fall toward dear sales comes from the noise "
        "of prices alone."
    )
    wide = max(prices) > 5 * min(prices)
    return Chart("ratio-study", caption, "price", "estimate over price", series, [1], log_x=wide)


@dataclass
class RatioStudy:
    options: RatioStudyOptions

    def _studied(
        self, sold: Case, estimate: Array, stage: StageName, parts: list[Part]
    ) -> Iterator[Studied]:
        for along, where, rows in parts:
            positive, metrics = rows[estimate[rows] > 0], []
            at = positive
            if self.options.trim:  # each part by its own quartiles, or a biased one would vanish
                at = at[untrimmed(estimate[at] / sold.fair[at], sold.label_weight[at])]
            found = measures(estimate[at], sold.fair[at], sold.label_weight[at], sold.units[at])
            for name, one in found.items():
                least, most = getattr(self.options, name)
                status = one.status(least, most, len(found) * len(parts))
                metrics.append(
                    Metric.of(
                        name,
                        one,
                        along,
                        where,
                        stage,
                        None if name == "vei" and np.isnan(one.value) else status,
                    )
                )
            yield Studied(
                f"{along} {where}" if along else "All sales",
                len(at),
                len(positive) - len(at),
                metrics,
            )

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        case = audited.case
        usable = (case.fair > 0) & (audited.stages[0].estimate > 0)
        if usable.sum() < max(FEWEST_SALES, case.labelled.sum() / 2):
            raise InputError(
                f"it needs estimates and prices above zero, in one unit, for {FEWEST_SALES} "
                "sales or more."
            )
        sold = case.take(usable)
        estimates = {
            stage.name: stage.estimate[usable]
            for stage in audited.stages
            if np.mean(stage.estimate[usable] > 0) > MOSTLY_POSITIVE
        }
        every = [Part("", "", np.arange(len(sold))), *parts_of(sold, self.options.slices)]
        if (strata := sold.strata) is not None:
            every += map(Part, ["stratum"] * len(strata.names), strata.names, strata.members())
        parts = [part for part in every if len(part.rows) >= FEWEST_SALES]
        studied = {s: list(self._studied(sold, e, s, parts)) for s, e in estimates.items()}
        blocks: list[Block] = [
            Text(f"{report.METHOD}{report.TRIMMING * self.options.trim} {STATUS_RULE}")
        ]
        for stage, own in studied.items():
            blocks.append(report.table_of(stage, own, self.options, len(parts) < len(every)))
        if len(sold) >= 2 * FEWEST_SALES:
            blocks.append(_against_value(sold, estimates))
        scored, findings = studied["before"], []
        if lost := case.labelled.sum() - len(sold):
            message = (
                f"The ratio study leaves out {counted(lost, 'sale')} with an estimate or a price "
                "of zero or less."
            )
            findings.append(Finding("sales-left-out", message))
        objection = report.objection(scored[0], studied.get("after", scored)[0], self.options)
        findings += [Finding("correction-worsens-ratios", objection or "")] * bool(objection)
        # Any part can fail, but only the whole must be shown to pass.
        decisive = [*scored[0].metrics, *(metric for part in scored for metric in part.failing)]
        status = worst_status([metric.status for metric in decisive])
        headline = report.headline(scored, status)
        if status == "pass" and scored[0].trimmed > MOST_TRIMMED * len(sold):
            status = "inconclusive"
            headline = f"{headline} So many were trimmed that this is no pass."
        return Analysed(
            title="Ratio study",
            headline=headline,
            status=status,
            metrics=[
                m
                for own in studied.values()
                for part in own
                for m in (*part.metrics, part.trimming)
            ],
            findings=findings,
            blocks=blocks,
            clauses=[
                Clause("Level, uniformity and vertical equity", "IAAO Standard on Ratio Studies")
            ],
            limitations=[
                "A ratio study takes the sales as typical of all properties, and their prices as "
                "market values."
            ],
            limits=[
                (f"Acceptable {title}", report.acceptable(self.options, name))
                for name, title in report.NAMES.items()
            ],
            objection=objection,
        )
