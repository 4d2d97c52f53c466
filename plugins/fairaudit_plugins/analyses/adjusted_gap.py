"""Gaps by group and along each attribute: raw, and among people alike in the controls."""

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
    Finding,
    InputError,
    Metric,
    Scale,
    Stage,
    worst_status,
)
from fairaudit.contract.analysis import Status
from fairaudit.contract.population import VOUCHED_SHARE
from fairaudit.contract.privacy import FEWEST_PEOPLE
from fairaudit.contract.wording import counted
from fairaudit.stats.estimate import Estimate
from fairaudit.stats.least_squares import Gaps, gaps_of
from fairaudit_plugins.analyses import AdjustedGapOptions
from fairaudit_plugins.analyses import adjusted_gap_report as report
from fairaudit_plugins.analyses.adjusted_gap_report import STRATUM, Term, View
from fairaudit_plugins.analyses.parts import comparator_of

MOST_CATEGORIES = 50  # of a group; the smaller ones are taken together
OTHERS = "(smaller categories)"
ENDS = (0.1, 0.9)  # an attribute's slope is judged by the gap between these quantiles
NO_GAP = Estimate(np.nan, np.nan)


def _against_one(
    case: Case, along: str, columns: dict[str, Array], estimated: bool = False
) -> list[Term]:
    names, rows = list(columns), np.array([np.nansum(c) for c in columns.values()])
    top = names[comparator_of(case, along, names, rows)]
    return [
        Term(along, name, columns[name], top, columns[top], rows=int(own), estimated=estimated)
        for name, own in zip(names, rows, strict=True)
        if name != top
    ]


def _regressions(case: Case) -> Iterator[list[Term]]:
    """The terms of each column, which gets a regression of its own."""
    for along, group in case.categories.items():
        cut = group.with_unknown().pooled()
        kept = {*np.argsort(-cut.counts, kind="stable")[: MOST_CATEGORIES + 1]}
        kept |= {comparator_of(case, along, cut.names, cut.counts)}
        columns = {cut.names[code]: cut.codes == code for code in sorted(kept)}
        columns |= {OTHERS: ~np.isin(cut.codes, list(kept))} if len(kept) < len(cut.names) else {}
        yield _against_one(case, along, columns)
    for along, chances in case.chances.items():
        yield _against_one(case, along, chances, estimated=True)
    for name, values in zip(case.attribute_names, case.attributes.T, strict=True):
        if len(known := values[np.isfinite(values)]) and name not in case.cuts:
            extent = float(np.diff(np.quantile(known, ENDS))[0] or np.ptp(known) or 1)
            yield [Term(name, "", values, extent=extent, rows=len(known))]


def _controls(case: Case) -> dict[str, Array]:
    """Categories as integers, which the regression takes as fixed effects."""
    own = case.controls | ({} if case.strata is None else {STRATUM: case.strata})
    return {n: c.codes.astype(int) if isinstance(c, Categorical) else c for n, c in own.items()}


def _regressed(
    case: Case,
    regressions: list[list[Term]],
    outcome: Array,
    weight: Array,
    controls: dict[str, Array],
) -> Gaps | None:
    found, units = Gaps([], [], []), case.units if case.clustered else None
    for terms in regressions:
        first = np.column_stack([term.column for term in terms]) * 1.0
        rows = np.isfinite(outcome) & np.isfinite(first).all(axis=1)
        gaps = Gaps(
            [NO_GAP] * len(terms),
            [NO_GAP] * len(terms),
            [dict.fromkeys(controls, NO_GAP)] * len(terms),
        )
        if rows.sum() > 1 + len(terms) + len(controls):
            own = {name: values[rows] for name, values in controls.items()}
            gaps = gaps_of(
                outcome[rows],
                first[rows],
                own,
                weight[rows],
                None if units is None else units[rows],
            )
        for at, term in enumerate(terms):
            # A gap of very few people would be their own.
            sizes = [
                np.sum(c[rows])
                for c in (term.column, term.other)
                if term.other is not None and c is not None
            ]
            shown = min(sizes, default=FEWEST_PEOPLE) >= FEWEST_PEOPLE
            found.raw.append(gaps.raw[at] if shown else NO_GAP)
            found.adjusted.append(gaps.adjusted[at] if shown else NO_GAP)
            found.explained.append(gaps.explained[at] if shown else dict.fromkeys(controls, NO_GAP))
    return found if any(np.isfinite(gap.value) for gap in found.raw) else None


def _views(case: Case, stages: list[Stage], regressions: list[list[Term]]) -> Iterator[View]:
    controls, scale = _controls(case), case.scale
    for stage in stages:
        if gaps := _regressed(
            case, regressions, scale.additive(stage.score), case.weight, controls
        ):
            yield View(
                "The score" if stage.name == "before" else "The corrected score",
                "",
                stage.name,
                gaps,
            )
        elif stage.name == "before":
            raise InputError("there are too few rows for its regression.")
    estimate, fair = stages[0].estimate, case.fair
    if scale.relative and (fair <= 0).any():  # a loss of zero has no logarithm
        gap, label = scale.gap(estimate, fair) / np.nanmean(estimate), fair
    else:
        gap, label = scale.additive(estimate) - scale.additive(fair), scale.additive(fair)
    if gaps := _regressed(case, regressions, gap, case.label_weight, controls):
        yield View("The bias: the score less its label", "_of_bias", "before", gaps)
    outcome = np.where(case.labelled, scale.additive(case.score), np.nan)
    if gaps := _regressed(
        case, regressions, outcome, case.label_weight, {"the label": label} | controls
    ):
        yield View("The score, among people with the same label", "_given_label", "before", gaps)


def _standardised(term: Term, gap: Estimate, case: Case) -> Metric:
    """A gap over the outcome's deviation within categories, or a slope per deviation."""
    known = np.isfinite(term.column)
    outcome, weight = case.scale.additive(case.score)[known], case.weight[known]

    def deviation(values: Array) -> float:
        return float(np.sqrt(np.cov(values, aweights=weight))) or np.nan

    factor = (1 if term.against else deviation(term.column[known])) / deviation(outcome)
    if term.against and not term.estimated:
        codes = case.categories[term.along].with_unknown().pooled().codes
        means = np.bincount(codes, weight * outcome) / np.bincount(codes, weight)
        spare = max(len(outcome) - len(means), 1)
        factor = np.sqrt(spare / (len(outcome) - 1)) / deviation(outcome - means[codes])
    return Metric.of("smd", gap.scaled(factor), term.along, term.where)


def _weighted_gap(term: Term, case: Case) -> Metric:
    """Between the means that are weighted by the chances, which understates the gap."""
    outcome = case.scale.additive(case.score)
    own, other = (
        np.average(outcome, weights=case.weight * np.nan_to_num(np.asarray(c)))
        for c in (term.column, term.other)
    )
    return Metric("weighted_gap", own - other, along=term.along, where=term.where)


def _metrics(view: View, at: int, term: Term, status: Status | None) -> Iterator[Metric]:
    gaps, along, where = view.gaps, term.along, term.where
    if view.suffix != "_given_label":
        yield Metric.of(f"raw_gap{view.suffix}", gaps.raw[at], along, where, view.stage)
    yield Metric.of(
        f"adjusted_gap{view.suffix}", gaps.adjusted[at], along, where, view.stage, status
    )
    for control, part in gaps.explained[at].items():
        place = f"{where}: {control}" if where else control
        yield Metric.of(f"explained{view.suffix}", part, along, place, view.stage)


def _complete(case: Case) -> Array:
    """The rows with every numeric control, and by ratio, with a logarithm."""
    numeric = [c for c in case.controls.values() if not isinstance(c, Categorical)]
    known = np.isfinite([case.score, *numeric]).all(axis=0)
    return np.asarray(known & (case.score > 0) if case.scale.relative else known)


def _acceptable(limit: float | None, case: Case) -> list[float]:
    """The least and the most gap, on the regression's axis."""
    if limit is None:
        return []
    return list(np.log1p([-min(limit, 0.999), limit])) if case.scale.relative else [-limit, limit]


def _statuses(terms: list[Term], gaps: Gaps | None, ends: list[float]) -> list[Status | None]:
    if not ends or gaps is None:
        return [None] * len(terms)
    return [
        replace(gap, df=min(gap.df, term.rows - 1))
        .scaled(term.extent)
        .status(ends[0], ends[1], len(terms))
        for term, gap in zip(terms, gaps.adjusted, strict=True)
    ]


@dataclass
class AdjustedGap:
    options: AdjustedGapOptions

    def analyse(self, audited: Audited, rng: np.random.Generator) -> Analysed:
        whole = _complete(audited.case)
        case, stages = audited.case.take(whole), [stage.take(whole) for stage in audited.stages]
        if audited.calibrated and not case.scale.relative:  # the gaps are in the user's own points
            case = replace(case, scale=Scale(unit=case.scale.unit))
        if not whole.any() or not (regressions := list(filter(None, _regressions(case)))):
            raise InputError("it needs an attribute, or a group with two categories.")
        terms = [t for own in regressions for t in own]
        views = list(_views(case, stages, regressions))
        limit = self.options.limit
        if limit is None and not audited.calibrated:  # or the tolerance is in the labels' unit
            limit = audited.tolerance
        ends = _acceptable(limit, case) if audited.judging else []
        statuses = _statuses(terms, views[0].gaps, ends)
        metrics = [
            metric
            for view in views
            for at, term in enumerate(terms)
            for metric in _metrics(view, at, term, statuses[at] if view is views[0] else None)
        ]
        sizes = [
            _standardised(t, gap, case) for t, gap in zip(terms, views[0].gaps.raw, strict=True)
        ]
        metrics += sizes + [_weighted_gap(term, case) for term in terms if term.estimated]
        status = worst_status(statuses)
        headline = report.headline_of(views, terms, statuses, case, limit)
        pooled = None
        if case.strata is not None:
            controls = {name: c for name, c in _controls(case).items() if name != STRATUM}
            pooled = _regressed(
                case, regressions, case.scale.additive(case.score), case.weight, controls
            )
            pairs = zip(terms, pooled.adjusted if pooled else (), strict=False)
            metrics += [Metric.of("pooled_gap", gap, term.along, term.where) for term, gap in pairs]
            if (other := worst_status(_statuses(terms, pooled, ends))) != status and "fail" in (
                other,
                status,
            ):
                headline += (
                    f" Pooled over the strata, the figures disagree, and would give {other}."
                )
        lost = (
            f"The adjusted gaps leave out {counted(int(np.sum(~whole)), 'row')} with no value for "
            "a control"
        )
        lost += ", or with no logarithm." if case.scale.relative else "."
        if status == "pass" and np.mean(~whole) >= VOUCHED_SHARE:
            status, headline = "inconclusive", f"{headline} {lost} That is too many for a pass."
        default = ", a default" * (self.options.limit is None and not audited.tolerance_declared)
        return Analysed(
            title="Adjusted gaps",
            headline=headline,
            status=status,
            metrics=metrics,
            findings=[Finding("rows-not-adjusted", lost)] * (not whole.all()),
            blocks=list(report.blocks_of(views, terms, statuses, sizes, pooled, case, ends)),
            details={"comparators": {term.along: term.against for term in terms if term.against}},
            clauses=[
                Clause("Gaps with controls, and their drivers", "New York DFS Circular Letter 7")
            ],
            limitations=[report.CAUTION] * bool(case.controls),
            limits=[
                ("Largest acceptable adjusted gap", case.scale.amount(limit, digits=6) + default)
            ]
            * bool(ends),
        )
