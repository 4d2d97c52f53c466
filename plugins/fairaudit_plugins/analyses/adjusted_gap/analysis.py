"""Gaps by group and along each attribute: raw, and among people alike in the controls."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fairaudit.contract import (
    Analysed,
    Array,
    Audited,
    Case,
    Categorical,
    Clause,
    InputError,
    Metric,
    Scale,
)
from fairaudit.contract.metric import StageName
from fairaudit.contract.splits import Split
from fairaudit.stats.estimate import Estimate
from fairaudit.stats.least_squares import Gaps
from fairaudit_plugins.analyses import AdjustedGapOptions
from fairaudit_plugins.analyses.adjusted_gap import report
from fairaudit_plugins.analyses.common.comparators import require_an_answer

MOST_CATEGORIES = 51  # of a group, the largest
MOST_NUMBERS = 20_000_000  # in the columns of one regression, which limits the finest ranges
ENDS = (0.1, 0.9)  # an attribute's slope is judged by the gap between these quantiles

Controls = Mapping[str, Array | Categorical]


class View(NamedTuple):
    """An outcome to find gaps in. `suffix` ends its metrics' names."""

    suffix: str
    stage: StageName
    outcome: Array
    controls: Controls


def _views(audited: Audited, scale: Scale) -> Iterator[View]:
    """Yield the score at each stage and, with labels, the bias and the score given the label."""
    case, controls = audited.case, audited.case.controls

    def additive(values: Array) -> Array:
        return np.where(values > 0, scale.additive(values), np.nan) if scale.relative else values

    yield from (View("", stage.name, additive(stage.score), controls) for stage in audited.stages)
    if not case.labelled.any():
        return
    estimate, label = audited.stages[0].estimate, additive(case.fair)
    gap = additive(estimate) - label
    if scale.relative and (case.fair <= 0).any():  # a loss of zero has no logarithm
        gap, label = scale.gap(estimate, case.fair) / np.nanmean(estimate), case.fair
    yield View("_of_bias", "before", gap, controls)
    yield View("_given_label", "before", additive(case.score), {"the label": label, **controls})


def _interdecile_range(values: Array) -> float:
    """Return the distance between the `ENDS`, or the whole range if they tie."""
    return float(
        np.diff(np.nanquantile(values, ENDS))[0] or np.nanmax(values) - np.nanmin(values) or 1
    )


@dataclass(frozen=True)
class ColumnGaps:
    """One column's gaps: each category against the comparator, or else an attribute's slope."""

    split: Split
    attribute: Array | None = None

    def gaps(self, outcome: Array, controls: Controls) -> Gaps:
        if self.attribute is None:
            return self.split.gaps(outcome, controls, "comparator")
        return self.split.slope(outcome, self.attribute, controls)

    def rows(self, name: str, gaps: list[Estimate], stage: StageName = "before") -> list[Metric]:
        """Return a row for the attribute's slope, or for each category but the comparator."""
        split, comparator = self.split, self.split.comparator
        if self.attribute is not None or comparator is None:
            people = int(np.isfinite(split.case.attribute(split.along)).sum())
            return [Metric.of(name, gaps[0], split.along, stage=stage, rows=people)]
        rows = split.metrics(name, gaps, stage=stage, against=split.names[comparator])
        return [row for row in rows if row.where != row.against]

    def metrics(self, view: View, limits: list[float]) -> Iterator[Metric]:
        """Yield the raw and adjusted gaps, and the part that each control explains (Gelbach)."""
        gaps, stage = self.gaps(view.outcome, view.controls), view.stage
        if view.suffix != "_given_label":
            yield from self.rows(f"raw_gap{view.suffix}", gaps.raw, stage)
        distance = 1 if self.attribute is None else _interdecile_range(self.attribute)
        for row in self.rows(f"adjusted_gap{view.suffix}", gaps.adjusted, stage):
            yield (
                replace(row, least=limits[0] / distance, most=limits[1] / distance)
                if limits
                else row
            )
        for control in gaps.explained[0]:
            parts = [explained[control] for explained in gaps.explained]
            for row in self.rows(f"explained{view.suffix}", parts, stage):
                yield replace(row, where=f"{row.where}: {control}" if row.where else control)

    def companions(self, view: View) -> Iterator[Metric]:
        """Yield the raw gap in standard deviations, and the gap by the other method, if any."""
        split, known = self.split, np.isfinite(view.outcome)
        outcome, weight = np.nan_to_num(view.outcome), split.case.weight * known

        def deviation(values: Array) -> float:
            rows = known & np.isfinite(values)
            return float(np.sqrt(np.cov(values[rows], aweights=weight[rows]))) or np.nan

        means = np.nan_to_num(split.sums(weight * outcome) / split.sums(weight))
        if self.attribute is not None:
            factor = deviation(self.attribute) / deviation(outcome)
        elif split.kind.estimated:
            factor = 1 / deviation(outcome)
            differences = [Estimate(mean - means[split.comparator], np.nan) for mean in means]
            yield from self.rows("weighted_gap", differences)
        else:  # the deviation within categories
            freedom = max(known.sum() - len(split), 1) / (known.sum() - 1)
            factor = np.sqrt(freedom) / deviation(outcome - split.spread(means, np.nan))
        pooled = replace(self, split=split.pooled()).gaps(
            view.outcome, view.controls if split.case.strata else {}
        )
        yield from self.rows("smd", [gap.scaled(factor) for gap in pooled.raw])
        if split.case.strata:
            yield from self.rows("pooled_gap", pooled.adjusted)


def _column_gaps(case: Case, splits: list[Split]) -> Iterator[ColumnGaps]:
    for split in splits:
        if split.kind.categorical and split.comparator is not None and len(split) > 1:
            require_an_answer(split, split.comparator)
            yield ColumnGaps(split.largest(MOST_CATEGORIES))
        elif split.along in case.attribute_names and split.along not in case.cuts:
            yield ColumnGaps(split, case.attribute(split.along))


@dataclass
class AdjustedGap:
    """The `adjusted-gap` analysis."""

    options: AdjustedGapOptions

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        case, scale, limit = audited.case, audited.case.scale, self.options.limit
        if audited.calibrated and not scale.relative:  # the gaps are in the user's own points
            scale = Scale(unit=scale.unit)
        if limit is None and not audited.calibrated:  # or the tolerance is in the labels' unit
            limit = audited.tolerance
        limits = [-limit, limit] if limit is not None and audited.judging else []
        limits = list(np.log1p(np.maximum(limits, -0.999))) if scale.relative else limits
        splits = audited.windows(
            [count for count in (10, 40, 160) if count == 10 or count * len(case) <= MOST_NUMBERS]
        )
        if not (terms := list(_column_gaps(case, splits))):
            raise InputError("it needs an attribute, or a group with two categories.")
        scored, *other_views = _views(audited, scale)
        metrics = [
            row
            for term in terms
            for row in (*term.metrics(scored, limits), *term.companions(scored))
        ]
        metrics += [row for view in other_views for term in terms for row in term.metrics(view, [])]
        # A slope is blind to a step or a hump, and single columns are blind to an intersection.
        for split in (split for split in splits if limits and not split.kind.categorical):
            gaps = split.gaps(scored.outcome, scored.controls).adjusted
            metrics += split.metrics(
                "window_gap", gaps, least=limits[0], most=limits[1], listed=False
            )
        numeric = [
            control for control in case.controls.values() if not isinstance(control, Categorical)
        ]
        cause = "with no value for a control"
        if scale.relative:
            cause += ", or with no logarithm,"
        doubts = audited.lacking(np.isnan(sum(numeric, scored.outcome)), "rows-not-adjusted", cause)
        distances = {
            term.split.along: _interdecile_range(term.attribute)
            for term in terms
            if term.attribute is not None
        }
        wording = report.GapReport(audited.judge(metrics, doubts), case, scale, distances)
        stated_limits = []
        if limits:
            amount = scale.amount(limit, digits=6)
            if self.options.limit is None and not audited.tolerance_declared:
                amount += ", a default"
            stated_limits.append(("Largest acceptable adjusted gap", amount))
        return Analysed(
            title="Adjusted gaps",
            headline=wording.headline(limit),
            metrics=[*metrics, *wording.in_units()],
            doubts=doubts,
            blocks=list(wording.blocks()),
            details={"comparators": {row.along: row.against for row in metrics if row.against}},
            clauses=[
                Clause("Gaps with controls, and their drivers", "New York DFS Circular Letter 7")
            ],
            limitations=[report.CAUTION] if case.controls else [],
            limits=stated_limits,
        )
