"""The IAAO's ratio study: the level, uniformity and vertical equity of estimates against prices."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fairaudit.contract import (
    Analysed,
    Array,
    Audited,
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
from fairaudit.contract.splits import ABSENT, Split
from fairaudit.contract.wording import counted, several
from fairaudit.stats.basics import weighted_quantiles
from fairaudit.stats.estimate import median
from fairaudit_plugins.analyses import RatioStudyOptions
from fairaudit_plugins.analyses.ratio_study import chasing, report

FEWEST_SALES = 10  # in a window that gets measures of its own
PLOTTED_SLICES, SALES_PER_SLICE = 10, 30
MOSTLY_POSITIVE = 0.99  # a correction on the difference scale may go below zero, and have no ratio
FENCE = 3  # interquartile ranges beyond a quartile
MOST_TRIMMED = 0.1  # of the sales: with more, the rest no longer stand for the roll
VEI_GROUPS = {20: 2, 51: 4, 501: 10}  # from so many sales, so many groups

Measured = dict[str, tuple[float, Array]]  # each measure's value, and each sale's influence on it


def _quantiles(values: Array, weight: Array, levels: list[float]) -> Array:
    """Without weights they are interpolated, as a spreadsheet's are."""
    if np.ptp(weight):
        return weighted_quantiles(values, weight, levels)
    return np.quantile(values, levels)


def fences(ratio: Array, weight: Array) -> tuple[float, float]:
    low, high = _quantiles(ratio, weight, [0.25, 0.75])
    reach = FENCE * (high - low) or np.inf
    return low - reach, high + reach


def _vei(ratio: Array, value: Array, weight: Array) -> Measured:
    """The dearest group's median ratio less the cheapest one's. `ratio` is over its own median."""
    if not (
        groups := max((n for fewest, n in VEI_GROUPS.items() if len(ratio) >= fewest), default=0)
    ):
        return {}
    low, high = _quantiles(value, weight, [1 / groups, 1 - 1 / groups])
    dearest = value > high if high < value.max() else value == high
    apart, influence = 0.0, 0 * ratio
    for sign, rows in ((-100, value <= low), (100, dearest)):
        level, pull = median(ratio[rows], weight[rows])
        apart += sign * level
        influence[rows] += sign * pull
    return {"vei": (apart, influence)}


def measures(estimate: Array, price: Array, weight: Array) -> Measured:
    """Influence values are by the delta method."""
    ratio, share = estimate / price, weight / weight.sum()
    level, to_level = median(ratio, weight)
    spread = np.abs(ratio - level) / level
    cod = share @ spread
    mean, estimates, prices = share @ ratio, share @ estimate, share @ price
    prd = mean * prices / estimates
    value, relative = np.log2((estimate / level + price) / 2), ratio / level - 1
    value, relative = value - share @ value, relative - share @ relative
    variance = share @ value**2 or np.nan
    prb = share @ (value * relative) / variance
    pull = share / (1 - np.minimum(share * value**2 / variance, 0.9))  # by leverage in value
    return {
        "median_ratio": (level, to_level),
        "cod": (100 * cod, 100 * (share * (spread - cod) - cod * to_level / level)),
        "prd": (prd, pull * prd * (ratio / mean + price / prices - estimate / estimates - 1)),
        "prb": (prb, pull * value * (relative - prb * value) / variance),
        **_vei(ratio / level, value, weight),
    }


def _by_price(audited: Audited, ratios: dict[StageName, Array]) -> Iterator[Metric]:
    """The median ratio in each range of prices."""
    price = np.where(np.isfinite(ratios["before"]), audited.case.fair, np.nan)
    slices = int(np.clip(np.isfinite(price).sum() // SALES_PER_SLICE, 2, PLOTTED_SLICES))
    split = Split.of(audited.case, "price", Categorical.ranges(price, slices)).pooled()
    for stage, ratio in ratios.items():
        yield from split.metrics(
            "ratio_by_price", split.medians(ratio), stage=stage, overlapping=True
        )


@dataclass
class RatioStudy:
    options: RatioStudyOptions

    def _limits(self, name: str) -> dict[str, float]:
        return dict(zip(("least", "most"), getattr(self.options, name), strict=True))

    def _studied(self, split: Split, ratio: Array, stage: StageName) -> Iterator[Metric]:
        """Each window is trimmed by its own quartiles, or a biased one would vanish."""
        price = split.case.fair

        def measured(rows: Array, weight: Array) -> Measured:
            low, high = fences(ratio[rows], weight) if self.options.trim else (-np.inf, np.inf)
            kept = (ratio[rows] >= low) & (ratio[rows] <= high)
            found = measures((ratio * price)[rows][kept], price[rows][kept], weight[kept])
            found["trimmed"], places = (
                (float(np.sum(~kept)), np.zeros(kept.sum())),
                np.flatnonzero(kept),
            )
            return {
                n: (value, np.bincount(places, pull, len(rows)))
                for n, (value, pull) in found.items()
            }

        known = np.isfinite(ratio)
        every, sales = split.measures(measured, known, FEWEST_SALES), split.sums(known).round()
        for at, found in enumerate(every):
            for name in report.NAMES:
                estimate = replace(found.get(name, ABSENT), by_factor=name == "cod")
                # Too few sales have no VEI, and the standard then asks for none.
                if split.required[at] if name != "vei" and not found else name in found:
                    fields = {"decimals": report.DECIMALS[name], "neutral": np.nan}
                    yield split.metric(
                        at, name, estimate, stage=stage, **self._limits(name) | fields
                    )
            if found:
                yield split.metric(at, "sales", sales[at], stage=stage, overlapping=False)
                if not split.kind.estimated:
                    yield split.metric(
                        at, "trimmed", found["trimmed"].value, stage=stage, overlapping=False
                    )

    def _levels(self, split: Split, ratio: Array, level: float) -> Iterator[Metric]:
        """Of the windows that are only searched, and of every window within the strata."""
        fields = {**self._limits("median_ratio"), "neutral": level}
        searched = split.only(np.flatnonzero(~split.listed))
        yield from searched.metrics("median_ratio", searched.medians(ratio), **fields)
        if split.case.strata is not None:
            logs = np.log(ratio)
            known = logs[np.isfinite(logs)]
            logs = logs.clip(*fences(known, np.ones(len(known))))
            for at, excess in enumerate(split.estimate(logs, against="everyone")):
                value = level * np.exp(excess.value)
                yield split.metric(
                    at, "stratified_ratio", replace(excess.scaled(value), value=value), **fields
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
        if case.strata is not None:  # any stratum can fail, but a pass does not vouch for each
            strata = Split.of(case, case.design.strata or "stratum", case.strata)
            parts.append(replace(strata, required=~strata.required))
        metrics = [
            row for s in ratios for part in parts for row in self._studied(part, ratios[s], s)
        ]
        metrics += [
            row for s in splits for row in self._levels(s, ratios["before"], metrics[0].value or 1)
        ]
        if usable.sum() >= 2 * FEWEST_SALES:
            metrics += _by_price(audited, ratios)
        signs = chasing.signs(audited, ratios["before"], self.options.previous)
        metrics += [replace(row, least=None, most=None) for row in signs]
        doubts, findings = [*report.objections(metrics), *chasing.doubts(signs)], []
        sales = {
            row.who: row.value or 0
            for row in metrics
            if (row.metric, row.stage) == ("sales", "before")
        }
        if thinned := [
            row.who or "the whole study"
            for row in metrics
            if (row.metric, row.stage) == ("trimmed", "before")
            and row.required
            and (row.value or 0) > max(MOST_TRIMMED * sales[row.who], 3 * bool(row.along))
        ]:
            doubts.append(
                Doubt(
                    "sales-trimmed",
                    f"over a tenth of the sales were trimmed for {several(thinned)}",
                )
            )
        if lost := case.labelled.sum() - usable.sum():
            message = (
                f"The ratio study leaves out {counted(lost, 'sale')} with an estimate or a price "
                f"of zero or less.{hint}"
            )
            findings.append(Finding("sales-left-out", message))
            cause = "with an estimate or a price of zero or less"
            unusable = audited.lacking(~usable, "sales-left-out", cause, labelled=True)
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
