"""One audit of people: the correction, the analyses, the evidence, the record."""

import platform
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from fairaudit.contract import Array, Case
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
from fairaudit.evidence.question import Question
from fairaudit.evidence.stages import EveryRow, audited
from fairaudit.evidence.summary import Tolerance
from fairaudit.evidence.windows import Family, StoredFamily
from fairaudit.fitting.door import fit_correction
from fairaudit.fitting.outcome import CORRECTED, UNCORRECTED, Outcome
from fairaudit.inputs import labels
from fairaudit.inputs.files import InputFile
from fairaudit.inputs.people import People
from fairaudit.inputs.reader import is_path
from fairaudit.inputs.settings import Computing, Settings
from fairaudit.results.record import EARLIER, Context, Provenance, Record, Stamp
from fairaudit.results.rows import Estimated, row_nodes
from fairaudit.version import METHOD_VERSION, __version__
from fairaudit.workflows.job import Job

LIBRARIES = ("numpy", "scipy", "pandas", "xarray", "torch", "matplotlib")


@dataclass(frozen=True)
class Inherited:
    """What a scheduled review takes over from earlier periods."""

    windows: list[Family] | None = None
    tolerance: Tolerance | None = None
    correction: Correction | None = None
    stamp: Stamp | None = None


@cache
def installed_versions() -> dict[str, str]:
    ours = {"fairaudit": __version__, "python": platform.python_version()}
    return ours | {name: metadata.version(name) for name in LIBRARIES}


def stored_settings(settings: Settings) -> dict[str, Any]:
    """The settings as JSON. A file is known by its name and hash, never by where it lay."""

    def named(source: object) -> str | None:
        return (
            Path(str(source)).name if is_path(source) else None if source is None else "in memory"
        )

    sources = {
        "data": named(settings.data),
        "labels": [named(source) for source in labels.sources(settings)] or None,
        "reference": named(settings.reference),
    }
    kept = Settings.model_fields.keys() - {*sources, *Computing.model_fields}
    return sources | settings.model_dump(mode="json", include=kept)


def fit_people(
    people: People,
    question: Question,
    job: Job[Settings],
    earlier: Correction | None,
    compare: bool,
) -> Outcome:
    settings = job.settings
    columns = Schema.of(question.raw, settings.score, settings.id, people.coding)
    return fit_correction(
        job.recipe,
        question.raw,
        settings.seed,
        columns=columns.missing_as(settings.missing, people.codes),
        earlier=earlier,
        direction=question.direction,
        coverage=settings.coverage,
        compare=compare,
    )


def _in_input_order(case: Case, order: Array, outcome: Outcome | None) -> Estimated:
    fitted = {UNCORRECTED: case.score[order]} if outcome is None else outcome.estimates
    values = np.full((len(fitted), len(case)), np.nan)
    for placed, own in zip(values, fitted.values(), strict=True):
        placed[order] = own
    if outcome is None:
        return Estimated(list(fitted), values, np.zeros(len(case), dtype=bool))
    correction, corrected = outcome.correction, values[list(fitted).index(CORRECTED)]
    columns = described(correction).columns
    _, lacking, out_of_range = columns.rows(columns.given(case))
    # A row of weight zero can be corrected, as can one without an attribute that is not read.
    if (others := np.isnan(corrected) & ~lacking).any() and works_row_by_row(correction):
        corrected[others] = corrected_case(correction, case.take(others))["corrected"]
    return Estimated(list(fitted), values, out_of_range)


def audit_people(
    people: People,
    job: Job[Settings],
    inputs: list[InputFile],
    inherited: Inherited | None = None,
    every_row: EveryRow | None = None,
) -> Record:
    settings, inherited = job.settings, inherited or Inherited()
    question = Question.of(people, settings.calibrate, inherited.windows)
    outcome = None
    if settings.correct and job.recipe.can_fit(question.raw) and not question.other_unit:
        outcome = fit_people(people, question, job, inherited.correction, compare=True)
    tolerance = inherited.tolerance or question.tolerance(settings)
    given = audited(question, outcome, settings, tolerance.value, every_row)
    done = run_analyses(job.analyses, given, settings.seed)
    evidence = assess(people, question, outcome, done, settings, tolerance)
    state, correction, earlier = {}, None, None
    if outcome is not None:
        correction = amended(
            outcome.correction, recommended=evidence.summary.correction.recommended
        )
        earlier = inherited.correction
        state = correction._state | (prefixed(EARLIER, earlier._state) if earlier else {})
    provenance = Provenance(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        method_version=METHOD_VERSION,
        versions=installed_versions(),
        seed=settings.seed,
        config=stored_settings(settings),
        components=(*(outcome.components if outcome else ()), *done.components),
        inputs=tuple(inputs),
    )
    breakdown = people.case.breakdown
    context = Context(
        windows=tuple(StoredFamily.of(f) for f in question.population.families if f.slides),
        inherited=inherited.windows is not None,
        **{"categories": {}} | people.case.dataset.attrs,
        coding=people.coding,
        input_findings=tuple(people.findings),
        reference_description=people.reference_description,
        totals=people.totals,
        index_name=None if people.index.name is None else str(people.index.name),
        correction=correction and described(correction),
        earlier=earlier and described(earlier),
        warm=bool(outcome and outcome.warm),
        review=inherited.stamp,
        breakdown=None if breakdown is None or breakdown.people else breakdown.partitions,
        sections=done.sections,
    )
    estimated = _in_input_order(people.case, question.order, outcome)
    nodes = row_nodes(people, estimated, question.order, outcome.heldout if outcome else {})
    return Record.of(evidence.summary, provenance, context, nodes | evidence.nodes, state)
