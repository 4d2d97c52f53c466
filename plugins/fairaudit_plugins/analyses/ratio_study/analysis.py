"""The IAAO's ratio study: the level, uniformity and vertical equity of estimates against prices."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fairaudit.contract import (
    Analysed,
    Array,
    Audited,
    Case,
    Categorical,
    Clause,
    Doubt,
    Finding,
    InputError,
    Metric,
    Text,
)
from fairaudit.contract.metric import StageName
from fairaudit.contract.presenting import BRACKETS
from fairaudit.contract.splits import Split
from fairaudit.contract.wording import counted, several
from fairaudit.stats.basics import weighted_quantiles
from fairaudit.stats.estimate import ABSENT, median
from fairaudit_plugins.analyses import RatioStudyOptions
from fairaudit_plugins.analyses.ratio_study import chasing, report

FEWEST_SALES = 10  # in a window that gets measures of its own
PLOTTED_SLICES, SALES_PER_SLICE = 10, 30
MOSTLY_POSITIVE = 0.99  # a correction on the difference scale may go below zero, and have no ratio
FENCE = 3  # interquartile ranges beyond a quartile
MOST_TRIMMED = 0.1  # of the sales: with more, the rest no longer stand for the roll
FEW_TRIMMED = 3  # sales that any window may lose, however small it is
VEI_GROUPS = {20: 2, 51: 4, 501: 10}  # from so many sales, so many groups

Measured = dict[str, tuple[float, Array]]  # each measure's value, and each sale's influence on it


def _quantiles(values: Array, weight: Array, levels: list[float]) -> Array:
    """Return weighted quantiles. Without weights they are interpolated, as a spreadsheet's are."""
    if np.ptp(weight):
        return weighted_quantiles(values, weight, levels)
    return np.quantile(values, levels)


def fences(ratio: Array, weight: Array) -> tuple[float, float]:
    """Return Tukey's outer fences, beyond which a ratio is trimmed."""
    low, high = _quantiles(ratio, weight, [0.25, 0.75])
    reach = FENCE * (high - low) or np.inf
    return low - reach, high + reach


def _vei(ratio: Array, value: Array, weight: Array) -> Measured:
    """Return the vertical equity indicator: the dearest group's median ratio less the cheapest's.

    `ratio` is already divided by its median. Too few sales give nothing.
    """
    groups = max((count for fewest, count in VEI_GROUPS.items() if len(ratio) >= fewest), default=0)
    if not groups:
        return {}
    low, high = _quantiles(value, weight, [1 / groups, 1 - 1 / groups])
    dearest = value > high if high < value.max() else value == high
    difference, influence = 0.0, 0 * ratio
    for sign, rows in ((-100, value <= low), (100, dearest)):
        level, group_influence = median(ratio[rows], weight[rows])
        difference += sign * level
        influence[rows] += sign * group_influence
    return {"vei": (difference, influence)}


def measures(estimate: Array, price: Array, weight: Array) -> Measured:
    """Return the median ratio, COD, PRD, PRB and VEI, each with the sales' influence values.

    Those are by the delta method.
    """
    ratio, share = estimate / price, weight / weight.sum()
    level, level_influence = median(ratio, weight)
    spread = np.abs(ratio - level) / level
    cod = share @ spread
    mean_ratio, mean_estimate, mean_price = share @ ratio, share @ estimate, share @ price
    prd = mean_ratio * mean_price / mean_estimate
    value, relative = np.log2((estimate / level + price) / 2), ratio / level - 1
    value, relative = value - share @ value, relative - share @ relative
    variance = share @ value**2 or np.nan
    prb = share @ (value * relative) / variance
    leverage = np.minimum(share * value**2 / variance, 0.9)  # in the regression on value
    leveraged_share = share / (1 - leverage)
    return {
        "median_ratio": (level, level_influence),
        "cod": (100 * cod, 100 * (share * (spread - cod) - cod * level_influence / level)),
        "prd": (
            prd,
            leveraged_share
            * prd
            * (ratio / mean_ratio + price / mean_price - estimate / mean_estimate - 1),
        ),
        "prb": (prb, leveraged_share * value * (relative - prb * value) / variance),
        **_vei(ratio / level, value, weight),
    }


def _stratum(rows: Case) -> Array:
    return np.asarray(rows.stratum)


def _by_price(audited: Audited, ratios: dict[StageName, Array]) -> Iterator[Metric]:
    """Yield the median ratio in each range of prices."""
    price = np.where(np.isfinite(ratios["before"]), audited.case.fair, np.nan)
    slices = int(np.clip(np.isfinite(price).sum() // SALES_PER_SLICE, 2, PLOTTED_SLICES))
    split = Split.of(audited.case, "price", Categorical.ranges(price, slices)).pooled()
    for stage, ratio in ratios.items():
        yield from split.metrics(
            "ratio_by_price", split.medians(ratio), stage=stage, overlapping=True
        )


def _trimming_doubts(metrics: list[Metric]) -> Iterator[Doubt]:
    """Yield a doubt if so many sales were trimmed that the rest may not stand for a window."""
    scored = [row for row in metrics if row.stage == "before"]
    sales = {row.who: row.value or 0 for row in scored if row.metric == "sales"}
    thinned = []
    for row in (row for row in scored if row.metric == "trimmed" and row.required):
        allowed = MOST_TRIMMED * sales[row.who]
        if row.along:
            allowed = max(allowed, FEW_TRIMMED)
        if (row.value or 0) > allowed:
            thinned.append(row.who or "the whole study")
    if thinned:
        reason = f"over a tenth of the sales were trimmed for {several(thinned)}"
        yield Doubt("sales-trimmed", reason)


def _unsampled_doubts(strata: Split) -> Iterator[Doubt]:
    """Yield a doubt if a sample of the sales left too few of a stratum that could have failed."""
    sold, kept = strata.sums(lambda rows: rows.had_label), strata.sums(strata.case.labelled)
    if lost := int(np.sum((sold >= FEWEST_SALES) & (kept < FEWEST_SALES))):
        reason = f"the sample of the sales is too small to judge {lost:,} of the strata"
        yield Doubt(
            "strata-unsampled",
            reason,
            f"To use every sale, raise --sample-rows to {int(sold.sum())}.",
        )


@dataclass
class RatioStudy:
    """The `ratio-study` analysis."""

    options: RatioStudyOptions

    def _limits(self, name: str) -> dict[str, float]:
        return dict(zip(("least", "most"), getattr(self.options, name), strict=True))

    def _window_measures(self, split: Split, ratio: Array, stage: StageName) -> Iterator[Metric]:
        """Yield every measure of each window.

        Each is trimmed by its own quartiles, since everyone's would trim a biased window away.
        """
        price, step = split.case.fair, split.case.label_step

        def measured(rows: Array, weight: Array) -> Measured:
            low, high = fences(ratio[rows], weight) if self.options.trim else (-np.inf, np.inf)
            untrimmed = (ratio[rows] >= low) & (ratio[rows] <= high)
            results = measures(
                (ratio * price)[rows][untrimmed], price[rows][untrimmed], weight[untrimmed]
            )
            results["trimmed"] = float(step[rows][~untrimmed].sum()), np.zeros(untrimmed.sum())
            positions = np.flatnonzero(untrimmed)  # a trimmed sale has no influence
            return {
                name: (value, np.bincount(positions, influence, len(rows)))
                for name, (value, influence) in results.items()
            }

        known = np.isfinite(ratio)
        by_window, sales = (
            split.measures(measured, known, FEWEST_SALES),
            split.sums(known * step).round(),
        )
        for index, results in enumerate(by_window):
            for name in report.NAMES:
                estimate = replace(results.get(name, ABSENT), by_factor=name == "cod")
                # Too few sales have no VEI, and the standard then asks for none.
                is_lacking = not results and split.required[index] and name != "vei"
                if name in results or is_lacking:
                    fields = {"decimals": report.DECIMALS[name], "neutral": np.nan}
                    yield split.metric(
                        index, name, estimate, stage=stage, **self._limits(name) | fields
                    )
            if results:
                yield split.metric(index, "sales", sales[index], stage=stage, overlapping=False)
                if not split.kind.estimated:
                    yield split.metric(
                        index, "trimmed", results["trimmed"].value, stage=stage, overlapping=False
                    )

    def _levels(self, split: Split, ratio: Array, level: float) -> Iterator[Metric]:
        """Yield the median ratio of the searched windows, and of every window within the strata."""
        fields = {**self._limits("median_ratio"), "neutral": level}
        searched = split.only(np.flatnonzero(~split.listed))
        yield from searched.metrics("median_ratio", searched.medians(ratio), **fields)
        if split.case.strata is not None:
            logs = np.log(ratio)
            known = logs[np.isfinite(logs)]
            logs = logs.clip(*fences(known, np.ones(len(known))))
            for index, excess in enumerate(split.estimate(logs, against="everyone")):
                value = level * np.exp(excess.value)
                yield split.metric(
                    index, "stratified_ratio", replace(excess.scaled(value), value=value), **fields
                )

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        case = audited.case
        usable = (case.fair > 0) & (audited.stages[0].estimate > 0)
        hint = " If a price of 0 means unsold, give --missing 0." if (case.fair == 0).any() else ""
        if usable.sum() < max(FEWEST_SALES, case.labelled.sum() / 2):
            raise InputError(
                f"it needs estimates and prices above zero, in one unit, for {FEWEST_SALES} "
                f"sales or more.{hint}"
            )
        price = np.where(usable, case.fair, np.nan)
        ratios = {
            stage.name: np.where(stage.estimate > 0, stage.estimate / price, np.nan)
            for stage in audited.stages
            if np.mean(stage.estimate[usable] > 0) > MOSTLY_POSITIVE
        }
        splits = audited.windows([self.options.slices, 10, 40, 160], int(usable.sum()))
        parts = [
            audited.everyone(),
            *(split.only(np.flatnonzero(split.listed)) for split in splits),
        ]
        doubts = list[Doubt]()
        if case.strata is not None:  # any stratum can fail, but a pass does not cover each
            tally = case.census.tally(_stratum, case.strata.names)
            strata = Split.of_everyone(case, case.design.strata or "stratum", tally, _stratum)
            parts.append(replace(strata, required=~strata.required))
            doubts += _unsampled_doubts(strata)
        metrics = list[Metric]()
        for stage, ratio in ratios.items():
            for part in parts:
                metrics += self._window_measures(part, ratio, stage)
        level = metrics[0].value or 1  # everyone's median ratio
        for split in splits:
            metrics += self._levels(split, ratios["before"], level)
        if usable.sum() >= 2 * FEWEST_SALES:
            metrics += _by_price(audited, ratios)
        signs = chasing.signs(audited, ratios["before"], self.options.previous)
        metrics += [replace(row, least=None, most=None) for row in signs]
        doubts += [*report.objections(metrics), *chasing.doubts(signs), *_trimming_doubts(metrics)]
        findings = []
        if lost := case.labelled.sum() - usable.sum():
            message = (
                f"The ratio study leaves out {counted(lost, 'sale')} with an estimate or a price "
                f"of zero or less.{hint}"
            )
            findings.append(Finding("sales-left-out", message))
            cause = "with an estimate or a price of zero or less"
            unusable = audited.lacking(
                case.labelled & ~usable, "sales-left-out", cause, labelled=True
            )
            doubts += [doubt for doubt in unusable if doubt.bars]
        judged = audited.judge(metrics, doubts)
        method = f"{report.METHOD} {report.TRIMMING}" if self.options.trim else report.METHOD
        return Analysed(
            title="Ratio study",
            headline=report.headline(judged, case.design.strata),
            metrics=metrics,
            doubts=doubts,
            findings=findings,
            blocks=[
                Text(f"{method} {BRACKETS}"),
                *(report.table(judged, stage, self.options) for stage in ratios),
                *report.chart(judged),
                *chasing.blocks(judged, self.options.previous),
            ],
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
        )
