"""Gaps by group and along each attribute: raw, and among people alike in the controls."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fairaudit.contract import (
    Analysed,
    Array,
    Audited,
    Case,
    Categorical,
    Clause,
    Doubt,
    InputError,
    Metric,
    Scale,
    Stage,
)
from fairaudit.contract.census import Census, PerRow, for_rows
from fairaudit.contract.metric import StageName
from fairaudit.contract.ordered import Ordered
from fairaudit.contract.pieces import RowFunction
from fairaudit.contract.regressing import Controls
from fairaudit.contract.splits import Split
from fairaudit.stats.basics import finite
from fairaudit.stats.estimate import Estimate
from fairaudit.stats.least_squares import Gaps
from fairaudit_plugins.analyses import AdjustedGapOptions
from fairaudit_plugins.analyses.adjusted_gap import report
from fairaudit_plugins.analyses.common.comparators import require_an_answer

TESTS = ("adjusted_gap", "window_gap")  # the metrics that have limits
MOST_CATEGORIES = 51  # of a group, the largest
RANGES = (10, 40, 160)  # side by side along an attribute
ENDS = (0.1, 0.9)  # an attribute's slope is judged by the gap between these quantiles


class View(NamedTuple):
    """An outcome to find gaps in. `suffix` ends its metrics' names."""

    suffix: str
    stage: StageName
    outcome: PerRow
    controls: Controls


def _views(audited: Audited, scale: Scale) -> Iterator[View]:
    """Yield the score at each stage and, with labels, the bias and the score given the label.

    Everyone has a score. The views that need a label are arrays, since those rows are all held.
    """
    case, controls, before = audited.case, list(audited.case.controls), audited.stages[0]

    def additive(values: Array) -> Array:
        return np.where(values > 0, scale.additive(values), np.nan) if scale.relative else values

    def score_at(stage: Stage) -> RowFunction:
        return lambda rows: additive(stage.of(rows).score)

    yield from (View("", stage.name, score_at(stage), controls) for stage in audited.stages)
    if not case.labelled.any():
        return
    label = additive(case.fair)
    gap = additive(before.estimate) - label
    if scale.relative and (case.fair <= 0).any():  # a loss of zero has no logarithm
        total = case.census.total(lambda rows: np.nan_to_num(before.of(rows).estimate))
        people = case.census.total(lambda rows: np.isfinite(before.of(rows).estimate))
        mean = total / people if people else np.nan
        gap, label = scale.gap(before.estimate, case.fair) / mean, case.fair
    yield View("_of_bias", "before", gap, controls)
    given = {"the label": label, **case.controls}
    yield View("_given_label", "before", additive(case.score) + 0 * label, given)


def _interdecile_range(values: Ordered) -> float:
    """Return the distance between the `ENDS`, or the whole range if they tie."""
    ranks, fractions = np.divmod(np.multiply(ENDS, len(values) - 1), 1)
    below, above = values[ranks], values[ranks + (fractions > 0)]
    low, high = below + fractions * (above - below)
    return float(high - low or np.ptp(values[[0, -1]]) or 1)


@np.errstate(invalid="ignore", divide="ignore")
def _deviation(census: Census, values: RowFunction) -> float:
    """Return the weighted standard deviation of everyone's values, or NaN if they are all alike."""
    held = values(census.case)
    centre = held[np.isfinite(held)][:1].sum()  # taking a value out keeps the squares exact

    def sums_of(rows: Case) -> Array:
        apart = (values(rows) if rows.piece else held) - centre
        mass, apart = rows.counted(rows.weight * np.isfinite(apart)), finite(apart)
        return np.array([mass.sum(), mass @ rows.weight, mass @ apart, mass @ apart**2])

    mass, weight_squares, total, squares = census.summed(sums_of)
    return float(np.sqrt((squares - total**2 / mass) / (mass - weight_squares / mass))) or np.nan


@dataclass(frozen=True)
class ColumnGaps:
    """One column's gaps: each category against the comparator, or else an attribute's slope.

    `distance` is an attribute's interdecile range, and None for categories.
    """

    split: Split
    distance: float | None = None

    def _attribute(self, rows: Case) -> Array:
        return rows.attribute(self.split.along)

    def gaps(self, outcome: PerRow, controls: Controls) -> Gaps:
        if self.distance is None:
            return self.split.gaps(outcome, controls, "comparator")
        return self.split.slope(outcome, self._attribute, controls)

    def rows(self, name: str, gaps: list[Estimate], stage: StageName = "before") -> list[Metric]:
        """Return a row for the attribute's slope, or for each category but the comparator."""
        split, comparator = self.split, self.split.comparator
        if self.distance is not None or comparator is None:
            people = len(split.case.census.attribute(split.along))
            return [Metric.of(name, gaps[0], split.along, stage=stage, rows=people)]
        rows = split.metrics(name, gaps, stage=stage, against=split.names[comparator])
        return [row for row in rows if row.where != row.against]

    def metrics(self, view: View, limits: list[float]) -> Iterator[Metric]:
        """Yield the raw and adjusted gaps, and the part that each control explains (Gelbach)."""
        gaps, stage = self.gaps(view.outcome, view.controls), view.stage
        if view.suffix != "_given_label":
            yield from self.rows(f"raw_gap{view.suffix}", gaps.raw, stage)
        distance = self.distance or 1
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
        split, census = self.split, self.split.case.census

        def outcome(rows: Case) -> Array:
            return for_rows(view.outcome, rows)

        def means() -> Array:
            totals = split.sums(lambda rows: rows.weight * finite(outcome(rows)))
            return finite(
                totals / split.sums(lambda rows: rows.weight * np.isfinite(outcome(rows)))
            )

        if self.distance is not None:
            spread = _deviation(census, lambda rows: self._attribute(rows) + 0 * outcome(rows))
            factor = spread / _deviation(census, outcome)
        elif split.kind.estimated:
            factor, levels = 1 / _deviation(census, outcome), means()
            differences = [Estimate(level - levels[split.comparator], np.nan) for level in levels]
            yield from self.rows("weighted_gap", differences)
        else:  # the deviation within categories
            by_cell = np.where(split.membership.sum(axis=1), split.membership @ means(), np.nan)
            within = _deviation(census, lambda rows: outcome(rows) - by_cell[split.cells(rows)])
            people = census.total(lambda rows: np.isfinite(outcome(rows)))
            factor = np.sqrt(max(people - len(split), 1) / max(people - 1, 1)) / within
        pooled = replace(self, split=split.pooled()).gaps(
            view.outcome, view.controls if split.case.strata else ()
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
            yield ColumnGaps(split, _interdecile_range(case.census.attribute(split.along)))


def _left_out(outcome: PerRow, rows: Case) -> Array:
    """Return True for the rows that lack the outcome or a numeric control."""
    numeric = (column for column in rows.controls.values() if not isinstance(column, Categorical))
    return np.asarray(np.isnan(sum(numeric, for_rows(outcome, rows))))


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
        splits = audited.windows(RANGES)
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
            gaps = split.gaps(scored.outcome, scored.controls, decompose=False).adjusted
            metrics += split.metrics(
                "window_gap", gaps, least=limits[0], most=limits[1], listed=False
            )
        cause = "with no value for a control"
        if scale.relative:
            cause += ", or with no logarithm,"
        doubts = audited.lacking(partial(_left_out, scored.outcome), "rows-not-adjusted", cause)
        if case.design.labelling.sampled_from:
            reason = (
                "the gaps that need a label are those of a weighted random sample of the labels"
            )
            doubts = [*doubts, Doubt("labels-sampled", reason, bars=())]
        distances = {term.split.along: term.distance for term in terms if term.distance is not None}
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
            details={
                "comparators": {row.along: row.against for row in metrics if row.against},
                "in_percent": [*TESTS] if scale.in_percent else [],
                "in_logarithms": [*TESTS] if scale.relative else [],
            },
            clauses=[
                Clause("Gaps with controls, and their drivers", "New York DFS Circular Letter 7")
            ],
            limitations=[report.CAUTION] if case.controls else [],
            limits=stated_limits,
        )
