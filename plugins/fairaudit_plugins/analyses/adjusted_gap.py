"""Gaps by group and along each attribute, raw and among people alike in the controls."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fairaudit.contract import (
    Analysed,
    Array,
    Audited,
    Case,
    Categorical,
    Finding,
    InputError,
    Metric,
    Stage,
    Status,
    worst_status,
)
from fairaudit.contract.wording import counted
from fairaudit_plugins.analyses import AdjustedGapOptions
from fairaudit_plugins.analyses.adjusted_gap_report import (
    FEWEST_ROWS,
    Term,
    View,
    blocks_of,
    headline_of,
)
from fairaudit_plugins.analyses.inference import Estimate, with_unknown
from fairaudit_plugins.analyses.regression import Gaps, gaps_of

MOST_CATEGORIES = 50  # of a group; the smaller ones are taken together
MOST_CELLS = 100_000_000  # rows × columns of one regression, which is held several times over
OTHERS = "(smaller categories)"
ENDS = (0.1, 0.9)  # an attribute's slope is judged by the gap between these quantiles


def _dummies(cut: Categorical, most: int | None = None) -> tuple[dict[str, Array], str]:
    cut = with_unknown(cut)
    counts = np.bincount(cut.codes, minlength=len(cut.names))
    largest, *others = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    columns = {cut.names[code]: cut.codes == code for code in sorted(others[:most])}
    if rest := others[len(columns) :]:
        columns[OTHERS] = np.isin(cut.codes, rest)
    return columns, cut.names[largest]


def _terms(case: Case) -> Iterator[Term]:
    for name, group in case.groups.items():
        columns, largest = _dummies(group, MOST_CATEGORIES)
        yield from (
            Term(name, where, column, largest, rows=int(column.sum()))
            for where, column in columns.items()
        )
    for name, values in zip(case.attribute_names, case.attributes.T, strict=True):
        yield Term(
            name, "", values, reach=float(np.diff(np.quantile(values, ENDS))[0] or np.ptp(values))
        )


def _controls(case: Case) -> dict[str, Array]:
    blocks: dict[str, Array] = {}
    for name, values in case.controls.items():
        width = len(values.names) if isinstance(values, Categorical) else 1
        if (width + sum(block.shape[1] for block in blocks.values())) * len(case) > MOST_CELLS:
            raise InputError(
                "the controls have too many categories for this many rows. Merge the rare ones."
            )
        columns = _dummies(values)[0].values() if isinstance(values, Categorical) else [values]
        blocks[name] = np.column_stack([np.empty((len(case), 0)), *columns])
    return blocks


def _standardised(term: Term, gap: Estimate, outcome: Array, case: Case) -> Estimate:
    """A gap over the outcome's deviation within categories, or a slope per deviation."""

    def deviation(values: Array) -> float:
        return float(np.sqrt(np.cov(values, aweights=case.weight)))

    factor = deviation(term.column) / deviation(outcome)
    if term.against:
        codes = with_unknown(case.groups[term.along]).codes
        means = np.bincount(codes, case.weight * outcome) / np.maximum(
            np.bincount(codes, case.weight), 1e-300
        )
        spare = len(outcome) - len(np.unique(codes))
        factor = 1 / (
            deviation(outcome - means[codes]) * np.sqrt((len(outcome) - 1) / max(spare, 1))
            or np.nan
        )
    return replace(gap, value=gap.value * factor, error=gap.error * factor)


def _views(case: Case, stages: list[Stage], terms: list[Term]) -> Iterator[View]:
    first, controls = np.column_stack([term.column for term in terms]) * 1.0, _controls(case)
    scale, by_ratio = case.scale, case.scale.relative

    def regressed(outcome: Array, weight: Array, blocks: dict[str, Array]) -> Gaps | None:
        rows = np.isfinite(outcome)
        if rows.sum() <= 1 + first.shape[1] + sum(block.shape[1] for block in blocks.values()):
            return None
        unit = case.units[rows] if case.clustered else None
        return gaps_of(
            outcome[rows], first[rows], {n: b[rows] for n, b in blocks.items()}, weight[rows], unit
        )

    def axis(values: Array) -> Array:
        return scale.link(np.abs(values)) if by_ratio else values

    for stage in stages:
        if gaps := regressed(axis(stage.score), case.weight, controls):
            caption = "The score" if stage.name == "before" else "The corrected score"
            yield View(caption, "", stage.name, gaps)
        elif stage.name == "before":
            raise InputError("there are fewer rows than terms in its regression.")
    estimate, fair = stages[0].estimate, case.fair
    if by_ratio and (fair <= 0).any():  # a loss of zero has no logarithm
        gap, label = scale.gap(estimate, fair) / np.nanmean(estimate), fair
    else:
        gap, label = axis(estimate) - axis(fair), axis(fair)
    if gaps := regressed(gap, case.label_weight, controls):
        yield View("The bias: the score less its label", "_of_bias", "before", gaps)
    outcome = np.where(case.labelled, axis(case.score), np.nan)
    alike = {"the label": np.nan_to_num(label)[:, None]} | controls
    if gaps := regressed(outcome, case.label_weight, alike):
        yield View("The score, among people with the same label", "_given_label", "before", gaps)


def _metrics(view: View, at: int, term: Term, status: Status | None) -> Iterator[Metric]:
    gaps, where = view.gaps, term.where
    if view.suffix != "_given_label":
        yield gaps.raw[at].metric(f"raw_gap{view.suffix}", term.along, where, view.stage)
    name = f"adjusted_gap{view.suffix}"
    yield gaps.adjusted[at].metric(name, term.along, where, view.stage, status)
    for control, part in gaps.explained[at].items():
        place = f"{where}: {control}" if where else control
        yield part.metric(f"explained{view.suffix}", term.along, place, view.stage)


def _complete(case: Case) -> Array:
    """The rows with every attribute and numeric control, and by ratio, with a logarithm."""
    numeric = [c for c in case.controls.values() if not isinstance(c, Categorical)]
    known = np.isfinite([case.score, *case.attributes.T, *numeric]).all(axis=0)
    return np.asarray(known & (case.score > 0) if case.scale.relative else known)


def _acceptable(limit: float | None, case: Case) -> list[float]:
    """The least and the most gap, on the regression's axis."""
    if limit is None:
        return []
    return list(np.log1p([-min(limit, 0.999), limit])) if case.scale.relative else [-limit, limit]


def _statuses(
    terms: list[Term], gaps: Gaps, ends: list[float], rows: int
) -> Iterator[Status | None]:
    for term, gap in zip(terms, gaps.adjusted, strict=True):
        if not ends:
            yield None
        elif term.rows < FEWEST_ROWS:
            yield "inconclusive"
        else:
            own = replace(gap, freedom=min(gap.freedom, term.rows - 1 if term.against else rows))
            yield own.status(ends[0] / term.reach, ends[1] / term.reach, len(terms))


@dataclass
class AdjustedGap:
    options: AdjustedGapOptions

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        whole = _complete(audited.case)
        case, stages = audited.case.take(whole), [stage.take(whole) for stage in audited.stages]
        if not whole.any() or not (terms := list(_terms(case))):
            raise InputError("it needs an attribute, or a group with two categories.")
        views, limit = list(_views(case, stages, terms)), self.options.limit
        if limit is None and np.array_equal(stages[0].score, stages[0].estimate):
            limit = audited.tolerance  # which is in the score's unit unless that was calibrated
        ours, ends = views[0].gaps, _acceptable(limit, case)
        statuses = list(_statuses(terms, ours, ends, len(case)))
        metrics = [
            metric
            for view in views
            for at, term in enumerate(terms)
            for metric in _metrics(view, at, term, statuses[at] if view is views[0] else None)
        ]
        outcome = case.scale.link(case.score) if case.scale.relative else case.score
        sizes = [
            _standardised(term, gap, outcome, case).metric("smd", term.along, term.where)
            for term, gap in zip(terms, ours.raw, strict=True)
        ]
        lost = (
            f"The adjusted gaps leave out {counted(int(np.sum(~whole)), 'row')} with no value for "
            "an attribute or a control, or with no logarithm."
        )
        return Analysed(
            title="Adjusted gaps",
            headline=headline_of(views, terms, statuses, case, limit),
            status=worst_status(statuses),
            metrics=metrics + sizes,
            findings=[Finding("rows-not-adjusted", lost)] * (not whole.all()),
            blocks=list(blocks_of(views, terms, statuses, sizes, case, ends)),
        )
