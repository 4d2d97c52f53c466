"""Gaps by group and along each attribute, raw and among people alike in the controls."""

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
    Finding,
    InputError,
    Metric,
    Stage,
    StageName,
    Text,
    worst_status,
)
from fairaudit.contract.wording import counted, signed
from fairaudit_plugins.analyses import AdjustedGapOptions
from fairaudit_plugins.analyses.adjusted_gap_report import (
    FEWEST_ROWS,
    Term,
    View,
    chart_of,
    gap_in_words,
    headline_of,
    tables_of,
)
from fairaudit_plugins.analyses.inference import STATUS_RULE, Estimate, with_interval, with_unknown
from fairaudit_plugins.analyses.regression import Gaps, gaps_of

MOST_CATEGORIES = 50  # of a group; the smaller ones are taken together
MOST_CELLS = 100_000_000  # rows × columns of one regression, which is held several times over
OTHERS = "(smaller categories)"
ENDS = (0.1, 0.9)  # an attribute's slope is judged by the gap between these quantiles
FEW_ROWS = "A status also allows for a small category that looks calm by chance."
CAUTION = (
    "A control can itself carry bias, as rank may in pay. So what it explains is not thereby "
    "shown to be fair."
)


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
    scale, by_ratio = case.scale, case.scale.name == "ratio"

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

    found: list[tuple[str, str, StageName, Gaps | None]] = []
    for stage in stages:
        what = "score" if stage.name == "before" else "corrected score"
        found.append(
            (f"The {what}", "", stage.name, regressed(axis(stage.score), case.weight, controls))
        )
    if case.labelled.any():
        estimate, fair = stages[0].estimate, case.fair
        by_logs = not by_ratio or not (fair <= 0).any()
        gap = (
            axis(estimate) - axis(fair)
            if by_logs
            else scale.gap(estimate, fair) / np.nanmean(estimate)
        )
        found.append(
            (
                "The bias: the score less its label",
                "_of_bias",
                "before",
                regressed(gap, case.label_weight, controls),
            )
        )
        label = {"the label": np.nan_to_num(axis(fair) if by_logs else fair)[:, None]}
        outcome = np.where(case.labelled, axis(case.score), np.nan)
        found.append(
            (
                "The score, among people with the same label",
                "_given_label",
                "before",
                regressed(outcome, case.label_weight, label | controls),
            )
        )
    if found[0][3] is None:
        raise InputError("there are fewer rows than terms in its regression.")
    yield from (
        View(caption, suffix, stage, gaps) for caption, suffix, stage, gaps in found if gaps
    )


def _metrics(view: View, at: int, term: Term) -> Iterator[Metric]:
    gaps, where = view.gaps, term.where
    if view.suffix != "_given_label":
        yield gaps.raw[at].metric(f"raw_gap{view.suffix}", term.along, where, view.stage)
    yield gaps.adjusted[at].metric(f"adjusted_gap{view.suffix}", term.along, where, view.stage)
    for control, part in gaps.explained[at].items():
        yield part.metric(
            f"explained{view.suffix}",
            term.along,
            f"{where}: {control}" if where else control,
            view.stage,
        )


@dataclass
class AdjustedGap:
    options: AdjustedGapOptions

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        everyone, by_ratio = audited.case, audited.case.scale.name == "ratio"
        numeric = [c for c in everyone.controls.values() if not isinstance(c, Categorical)]
        whole = np.isfinite([everyone.score, *everyone.attributes.T, *numeric]).all(axis=0)
        whole &= everyone.score > 0 if by_ratio else True
        whole = np.asarray(whole)
        case, stages = everyone.take(whole), [stage.take(whole) for stage in audited.stages]
        if not whole.any() or not (terms := list(_terms(case))):
            raise InputError("it needs an attribute, or a group with two categories.")
        views = list(_views(case, stages, terms))
        ours, limit = views[0].gaps, self.options.limit
        if limit is None and np.array_equal(stages[0].score, stages[0].estimate):
            limit = audited.tolerance  # which is in the score's unit unless that was calibrated
        ends = (
            (0, 0)
            if limit is None
            else np.log1p([-min(limit, 0.999), limit])
            if by_ratio
            else (-limit, limit)
        )
        statuses = [
            None
            if limit is None
            else "inconclusive"
            if term.rows < FEWEST_ROWS
            else replace(
                gap, freedom=min(gap.freedom, term.rows - 1 if term.against else len(case))
            ).status(ends[0] / term.reach, ends[1] / term.reach, len(terms))
            for term, gap in zip(terms, ours.adjusted, strict=True)
        ]
        outcome = case.scale.link(case.score) if by_ratio else case.score
        sizes = [
            _standardised(t, gap, outcome, case).metric("smd", t.along, t.where)
            for t, gap in zip(terms, ours.raw, strict=True)
        ]
        metrics = [
            replace(metric, status=statuses[at])
            if view is views[0] and metric.metric == "adjusted_gap"
            else metric
            for view in views
            for at, term in enumerate(terms)
            for metric in _metrics(view, at, term)
        ]
        extra = {"Raw, in standard deviations": [with_interval(size, signed) for size in sizes]}
        extra |= {"Status": list(map(str, statuses))} if limit is not None else {}
        method = (
            "Each gap is a coefficient of one regression on all groups and attributes, without and "
            "then with the controls. An attribute is judged by the gap between its 10th and 90th "
            "percentiles. " + "Gaps are in logarithms, so 0.05 is about 5%. " * by_ratio
        )
        blocks: list[Block] = [Text(f"{method}{STATUS_RULE} {FEW_ROWS}")]
        blocks += [Text(CAUTION)] * bool(case.controls)
        blocks.append(chart_of(ours, terms, case, [] if limit is None else list(ends)))
        blocks += [
            table
            for view in views
            for table in tables_of(view, terms, extra if view is views[0] else {})
        ]
        status = worst_status(statuses)
        shown = max(
            (at for at in range(len(terms)) if statuses[at] == status),
            key=lambda at: np.nan_to_num(abs(ours.adjusted[at].value) * terms[at].reach, nan=-1),
        )
        lost = (
            f"The adjusted gaps leave out {counted(int(np.sum(~whole)), 'row')} with no value for "
            "an attribute or a control, or with no logarithm."
        )
        headline = headline_of(
            terms[shown], ours.raw[shown], ours.adjusted[shown], case, limit, status
        )
        for view in (view for view in views if view.suffix == "_given_label"):
            gap = gap_in_words(view.gaps.adjusted[shown].metric(""), terms[shown], case)
            headline += f" Among people with the same label, the gap is {gap}."
        return Analysed(
            title="Adjusted gaps",
            headline=headline,
            status=status,
            metrics=metrics + sizes,
            findings=[Finding("rows-not-adjusted", lost)] * (not whole.all()),
            blocks=blocks,
        )
