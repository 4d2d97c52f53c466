"""The IAAO's ratio study: the level, uniformity and vertical equity of estimates against prices."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fairaudit.contract import (
    Analysed,
    Array,
    Audited,
    Block,
    Case,
    Categorical,
    Chart,
    Finding,
    InputError,
    Metric,
    Series,
    Table,
    Text,
    worst_status,
)
from fairaudit.contract.wording import count, counted, joined, number
from fairaudit_plugins.analyses import RatioStudyOptions
from fairaudit_plugins.analyses.inference import (
    STAGES,
    STATUS_RULE,
    Estimate,
    breakdowns,
    weighted_median,
    with_interval,
    with_unknown,
)

NAMES = {"median_ratio": "Median ratio", "cod": "COD", "prd": "PRD", "prb": "PRB"}
IN_WORDS = {
    "median_ratio": "the level",
    "cod": "the scatter (COD)",
    "prd": "the balance of cheap and dear (PRD)",
    "prb": "the trend with value (PRB)",
}
DECIMALS = {"median_ratio": 3, "cod": 2, "prd": 3, "prb": 3}
FEWEST_SALES = 10  # in a category that gets measures of its own
PLOTTED_SLICES, SALES_PER_SLICE = 15, 30
METHOD = (
    "A ratio is an estimate over its price. The median ratio is the level. COD is "
    "the mean distance "
    "of a ratio from the median, in percent of it. PRD above 1, or PRB below 0, means that cheap "
    "properties are estimated higher for their price than dear ones; PRB is the change in the "
    "ratio when the value doubles. Corrected estimates are from fits that had not seen the price."
)


def measures(estimate: Array, price: Array, weight: Array, unit: Array) -> dict[str, Estimate]:
    """Errors are by the delta method: each expression is what a sale adds to the measure."""
    ratio, share = estimate / price, weight / weight.sum()
    median = weighted_median(ratio, weight)
    # The ratios' density at their median, over the span that the median's own interval has.
    half = min(np.sqrt(share @ share), 0.5)
    ends = np.quantile(ratio, [0.5 - half, 0.5 + half], weights=weight, method="inverted_cdf")
    side = np.sign(ratio - median) - share @ np.sign(ratio - median)
    to_median = side / 2 * (ends[1] - ends[0]) / (2 * half)
    spread = np.abs(ratio - median) / median
    cod = share @ spread
    mean, estimates, prices = share @ ratio, share @ estimate, share @ price
    prd = mean * prices / estimates
    value, relative = np.log2((estimate / median + price) / 2), ratio / median - 1
    value, relative = value - share @ value, relative - share @ relative
    variance = share @ value**2 or np.nan
    prb = share @ (value * relative) / variance
    leverage = np.minimum(share * (1 + value**2 / variance), 0.9)
    return {
        "median_ratio": Estimate.of(median, share * to_median, unit),
        "cod": Estimate.of(
            100 * cod, 100 * share * (spread - cod - cod * to_median / median), unit, by_factor=True
        ),
        "prd": Estimate.of(
            prd,
            share
            * prd
            * (ratio / mean + price / prices - estimate / estimates - 1)
            / (1 - leverage),
            unit,
        ),
        "prb": Estimate.of(
            prb, share * value * (relative - prb * value) / variance / (1 - leverage), unit
        ),
    }


def _spelt(metric: Metric) -> str:
    return with_interval(
        metric, lambda value: f"{value:.{DECIMALS[metric.metric]}f}".replace("-", "−")
    )


def _parts(sold: Case, slices: int) -> Iterator[tuple[str, str, Array]]:
    yield "", "", np.arange(len(sold))
    for along, cut in breakdowns(sold, slices).items():
        cut = with_unknown(cut)
        yield from (
            (along, where, rows)
            for where, rows in zip(cut.names, cut.members(), strict=True)
            if len(rows)
        )


def _against_value(sold: Case, estimates: dict[str, Array]) -> Chart:
    weight = sold.label_weight
    members = Categorical.ranges(
        sold.fair, int(np.clip(len(sold) // SALES_PER_SLICE, 2, PLOTTED_SLICES))
    ).members()
    prices = [float(np.average(sold.fair[rows], weights=weight[rows])) for rows in members]
    series = []
    for stage, estimate in estimates.items():
        medians = [
            measures(estimate[at], sold.fair[at], weight[at], sold.units[at])["median_ratio"]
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
    return Chart(
        "ratio-study",
        caption,
        "price",
        "estimate over price",
        series,
        [1],
        log_x=max(prices) > 5 * min(prices),
    )


@dataclass
class RatioStudy:
    options: RatioStudyOptions

    def _outside(self, metric: Metric) -> float:
        least, most = getattr(self.options, metric.metric)
        return float(max(least - (metric.value or 0), (metric.value or 0) - most, 0))

    def _worsened(self, whole: dict[str, list[Metric]]) -> Iterator[Finding]:
        worse = [
            f"{NAMES[before.metric]} from {number(before.value)} to {number(after.value)}"
            for before, after in zip(whole["before"], whole.get("after", ()), strict=False)
            if self._outside(after) > self._outside(before)
        ]
        if worse:
            yield Finding(
                "correction-worsens-ratios",
                f"The correction worsens {joined(worse)}, outside the acceptable range.",
            )

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        case, before = audited.case, audited.stages[0].estimate
        usable = (case.fair > 0) & (before > 0)
        if usable.sum() < max(FEWEST_SALES, case.labelled.sum() / 2):
            raise InputError(
                f"it needs estimates and prices above zero, in one unit, for {FEWEST_SALES} "
                "sales or more."
            )
        sold, findings = case.take(usable), []
        # A correction on the difference scale may go below zero, where no ratio is defined.
        estimates = {
            s.name: s.estimate[usable]
            for s in audited.stages
            if np.mean(s.estimate[usable] > 0) > 0.99
        }
        parts = list(_parts(sold, self.options.slices))
        small = sum(len(rows) for _, _, rows in parts if len(rows) < FEWEST_SALES)
        parts = [part for part in parts if len(part[2]) >= FEWEST_SALES]
        whole: dict[str, list[Metric]] = {}
        metrics, blocks = [], list[Block]([Text(f"{METHOD} {STATUS_RULE}")])
        ranges = [
            "{:g} to {:g}".format(*getattr(self.options, name)).replace("-", "−") for name in NAMES
        ]
        for stage, estimate in estimates.items():
            rows = []
            for along, where, at in parts:
                at = at[estimate[at] > 0]
                found = measures(estimate[at], sold.fair[at], sold.label_weight[at], sold.units[at])
                own = [
                    one.metric(
                        name,
                        along,
                        where,
                        stage,
                        one.status(
                            getattr(self.options, name)[0],
                            getattr(self.options, name)[1],
                            len(NAMES) * len(parts),
                        ),
                    )
                    for name, one in found.items()
                ]
                whole.setdefault(stage, own)
                metrics += own
                cells = [_spelt(m) + (": fail" if m.status == "fail" else "") for m in own]
                rows.append([f"{along} {where}" if along else "All sales", count(len(at)), *cells])
            failing = [
                at + 1
                for at, row in enumerate(rows)
                if any(cell.endswith("fail") for cell in row[2:])
            ]
            caption = (
                f"The estimates {STAGES[stage]}."
                + f" Categories of under {FEWEST_SALES} sales are not shown apart." * bool(small)
            )
            blocks.append(
                Table(
                    ["Sales", "Count", *NAMES.values()],
                    [["Acceptable", "", *ranges], *rows],
                    caption,
                    failing,
                )
            )
        if len(sold) >= 2 * FEWEST_SALES:
            blocks.append(
                _against_value(
                    sold, {s: np.maximum(e, 1e-9 * e.max()) for s, e in estimates.items()}
                )
            )
        if lost := case.labelled.sum() - len(sold):
            findings.append(
                Finding(
                    "sales-left-out",
                    f"The ratio study leaves out {counted(lost, 'sale')} with an estimate "
                    "or a price of zero or less.",
                )
            )
        failing_parts = [m for m in metrics if m.stage == "before" and m.status == "fail"]
        status = (
            "fail" if failing_parts else worst_status([metric.status for metric in whole["before"]])
        )
        broken = list(
            dict.fromkeys(
                IN_WORDS[m.metric] + (f" by {m.along}" if m.along else "") for m in failing_parts
            )
        )
        overall = [name for name in broken if name in IN_WORDS.values()]
        ending = {
            "fail": f"Surely outside the acceptable range: {joined(overall or broken)}.",
            "pass": (
                "All four measures are within the acceptable ranges, and no part of the sales "
                "is surely outside."
            ),
        }.get(
            str(status),
            "The sales are too few to tell whether all four measures are within the "
            "acceptable ranges.",
        )
        level, scatter = (_spelt(Metric(m.metric, m.value)) for m in whole["before"][:2])
        figures = (
            f"Over {counted(len(sold), 'sale')}, the typical estimate is {level} of its price, and "
            f"estimates stray from that level by {scatter}% on average."
        )
        return Analysed(
            title="Ratio study",
            headline=f"{figures} {ending}",
            status=status,
            metrics=metrics,
            findings=[*findings, *self._worsened(whole)],
            blocks=blocks,
        )
