"""One audit of people: the correction, the analyses, the evidence, the record."""

import platform
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from fairaudit.contract import Array, Case
from fairaudit.contract.windows import Family
from fairaudit.cores import single_blas_thread
from fairaudit.correction.correction import (
    Correction,
    amended,
    corrected_case,
    described,
    works_row_by_row,
)
from fairaudit.correction.model import prefixed
from fairaudit.correction.schema import Schema
from fairaudit.evidence.analyses import run_analyses
from fairaudit.evidence.assessment import assess
from fairaudit.evidence.cohort import Cohort
from fairaudit.evidence.grounds import grounds_of
from fairaudit.evidence.stages import audited
from fairaudit.evidence.stored_windows import StoredFamily
from fairaudit.evidence.summary import AnalysisSummary, Tolerance
from fairaudit.fitting.fit import fit_correction
from fairaudit.fitting.result import CORRECTED, UNCORRECTED, FitResult
from fairaudit.inputs import labels
from fairaudit.inputs.files import InputFile
from fairaudit.inputs.limits import FEWEST_ROWS
from fairaudit.inputs.people import People, usable
from fairaudit.inputs.reader import is_path
from fairaudit.inputs.settings import Computing, Settings
from fairaudit.inputs.withheld import storable
from fairaudit.results.record import EARLIER, Context, Provenance, Record, Stamp
from fairaudit.results.rows import Estimated, row_nodes, scores_node
from fairaudit.version import METHOD_VERSION, __version__
from fairaudit.workflows.alternative_cost import assess_alternative
from fairaudit.workflows.job import Job

LIBRARIES = ("numpy", "scipy", "pandas", "xarray", "torch", "matplotlib")


@dataclass(frozen=True)
class Inherited:
    """What a review takes over from earlier periods, or a rerun from the stored audit."""

    windows: list[Family] | None = None
    tolerance: Tolerance | None = None
    correction: Correction | None = None
    stamp: Stamp | None = None
    created: str | None = None  # of an audit that is being recomputed
    analyses: dict[str, AnalysisSummary] | None = None  # of that audit, which need its model


@cache
def installed_versions() -> dict[str, str]:
    versions = {"fairaudit": __version__, "python": platform.python_version()}
    return versions | {name: metadata.version(name) for name in LIBRARIES}


def stored_settings(settings: Settings) -> dict[str, Any]:
    """Return the settings as JSON. A file is known by its name and hash, never by its folder."""

    def named(source: object) -> str | None:
        if source is None:
            return None
        return Path(str(source)).name if is_path(source) else "in memory"

    sources = {
        "data": named(settings.data),
        "labels": [named(source) for source in labels.sources(settings)] or None,
        "reference": named(settings.reference),
        "model": named(settings.model),
    }
    others = Settings.model_fields.keys() - {*sources, *Computing.model_fields}
    return sources | settings.model_dump(mode="json", include=others)


def can_fit(job: Job[Settings], cohort: Cohort) -> bool:
    """Whether there are enough complete rows, and labels or a reference, to fit a correction."""
    case, complete = cohort.raw, cohort.complete
    enough = complete.sum() >= FEWEST_ROWS and not cohort.uncalibrated
    return bool(enough and job.recipe.can_fit(case if complete.all() else case.take(complete)))


def fit_people(
    people: People,
    cohort: Cohort,
    job: Job[Settings],
    earlier: Correction | None,
    tolerance: Tolerance,
    compare: bool,
) -> FitResult:
    """Fit the correction on the complete rows. With `compare`, the baselines are fitted too."""
    settings = job.settings
    case = cohort.raw.alone() if cohort.complete.all() else cohort.raw.take(cohort.complete)
    columns = Schema.of(case, settings.score, settings.id, people.coding)
    reading = storable(settings, people.shared_codes)
    outcome = fit_correction(
        job.recipe,
        case,
        settings.seed,
        columns=columns.within(cohort.coverage.ranges).read_as(reading),
        earlier=earlier,
        direction=cohort.direction,
        coverage=settings.coverage,
        compare=compare,
        grounds=grounds_of(cohort, settings, tolerance.value),
    )
    return outcome.placed(cohort.case, cohort.complete)


def _in_input_order(case: Case, order: Array, outcome: FitResult | None) -> Estimated:
    """Return each method's estimates for every row that was read, with NaN where it has none."""
    fitted = {UNCORRECTED: case.score[order]} if outcome is None else outcome.estimates
    values, position = np.empty((len(fitted), len(case))), np.full(len(case), -1)
    position[order] = np.arange(len(order))
    for placed, estimate in zip(values, fitted.values(), strict=True):
        estimate.take(position, out=placed, mode="clip")  # which is twice as fast as scattering
    values[:, np.flatnonzero(position < 0)] = np.nan
    if outcome is None:
        return Estimated(list(fitted), values, np.zeros(len(case), dtype=bool))
    correction, corrected = outcome.correction, values[list(fitted).index(CORRECTED)]
    columns = described(correction).columns
    _, lacking, out_of_range, unchanged = columns.rows(columns.given(case))
    values[np.ix_(np.array(list(fitted)) != UNCORRECTED, ~usable(case))] = np.nan
    # A row of weight zero can be corrected, as can one without an attribute that is not read.
    if (others := (np.isnan(corrected) | unchanged) & ~lacking).any() and works_row_by_row(
        correction
    ):
        corrected[others] = corrected_case(correction, case.take(others))["corrected"]
    return Estimated(list(fitted), values, out_of_range)


@single_blas_thread()
def audit_people(
    people: People,
    job: Job[Settings],
    inputs: list[InputFile],
    inherited: Inherited | None = None,
) -> Record:
    """Fit the correction, run the analyses, judge the bias, and gather all that in a record."""
    settings, inherited = job.settings, inherited or Inherited()
    cohort = Cohort.of(people, settings, inherited.windows)
    outcome, tolerance = None, inherited.tolerance or cohort.tolerance(settings)
    if settings.correct and can_fit(job, cohort):
        outcome = fit_people(people, cohort, job, inherited.correction, tolerance, compare=True)
    created = inherited.created or datetime.now(UTC).isoformat(timespec="seconds")
    model = people.model.of_rows(cohort.order) if people.model else None
    for_analyses = audited(cohort, outcome, settings, created[:10], tolerance, model)
    if people.totals and not people.case.rest:  # as when a stored sample is audited again
        for_analyses = replace(for_analyses, sampled_from=people.totals["used"])
    recurring = inherited.stamp is not None
    awaiting = bool(inherited.stamp and inherited.stamp.awaiting and cohort.unassessed)
    bias = cohort.bias(settings.seed)
    doubts = cohort.reading_doubts(bias, tolerance.value, settings.seed) if bias else ()
    # Copies would mislead any test. What the labels are matters to each test in its own way.
    shared_doubts = tuple(doubt for doubt in doubts if "recommendation" in doubt.bars)
    for_analyses = replace(for_analyses, doubts=shared_doubts, recurring=recurring)
    has_verdict = awaiting or bias is not None
    analyses = run_analyses(
        job.analyses,
        for_analyses,
        cohort,
        settings.seed,
        has_verdict,
        inherited.analyses,
    )
    if bias is not None:
        bias = replace(bias, doubts=(*bias.doubts, *doubts))
    alternative = assess_alternative(
        analyses, people, cohort, for_analyses, settings, inherited.windows, bias
    )
    evidence = assess(
        people, cohort, bias, outcome, analyses, settings, tolerance, awaiting, recurring
    )
    summary = evidence.summary
    state, correction, earlier = {}, None, None
    if outcome is not None:
        advice = summary.correction
        correction = amended(
            outcome.correction, recommended=advice.recommended, reason=advice.reason
        )
        earlier = inherited.correction
        state = correction._state | (prefixed(EARLIER, earlier._state) if earlier else {})
    provenance = Provenance(
        created=created,
        method_version=METHOD_VERSION,
        versions=installed_versions(),
        seed=settings.seed,
        config=stored_settings(storable(settings, people.shared_codes)),
        components=(*(outcome.components if outcome else ()), *analyses.components),
        inputs=tuple(inputs),
    )
    breakdown = people.case.breakdown
    context = Context(
        windows=tuple(
            StoredFamily.of(family) for family in cohort.population.families if family.widths
        ),
        inherited=inherited.windows is not None,
        design=people.case.design,
        codebook=people.case.codebook,
        coding=people.coding,
        input_findings=tuple(people.findings),
        reference_description=people.reference_description,
        totals=people.totals,
        index_name=None if people.index.name is None else str(people.index.name),
        correction=described(correction) if correction else None,
        earlier=described(earlier) if earlier else None,
        warm=bool(outcome and outcome.warm),
        review=inherited.stamp,
        breakdown=None if breakdown is None or breakdown.people else breakdown.partitions,
        sections=analyses.sections,
        alternative=alternative,
    )
    estimated = _in_input_order(people.case, cohort.order, outcome)
    nodes = row_nodes(people, estimated, cohort.order, outcome.heldout if outcome else {})
    if analyses.scores and people.totals is None:
        nodes["scores"] = scores_node(analyses.scores, cohort.order, len(people.case))
    return Record.of(summary, provenance, context, nodes | evidence.nodes, state)
