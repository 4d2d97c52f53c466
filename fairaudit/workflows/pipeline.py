"""One audit of people: the correction, the analyses, the evidence, the record."""

import platform
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from fairaudit.contract import Array, Audited, Case, Stage
from fairaudit.correction.correction import Correction, amended, described
from fairaudit.correction.model import prefixed
from fairaudit.correction.schema import Schema
from fairaudit.evidence.analyses import run_analyses
from fairaudit.evidence.assessment import assess, default_tolerance
from fairaudit.evidence.population import Population
from fairaudit.evidence.summary import Tolerance
from fairaudit.evidence.windows import Family, StoredFamily
from fairaudit.fitting.door import fit_correction
from fairaudit.fitting.outcome import CORRECTED, Outcome
from fairaudit.inputs import labels
from fairaudit.inputs.files import InputFile
from fairaudit.inputs.people import People, usable
from fairaudit.inputs.reader import is_path
from fairaudit.inputs.settings import Computing, Settings
from fairaudit.results.record import EARLIER, Context, Provenance, Record
from fairaudit.results.rows import row_nodes
from fairaudit.version import METHOD_VERSION, __version__
from fairaudit.workflows.job import Job

LIBRARIES = ("numpy", "scipy", "pandas", "xarray", "torch")


@dataclass(frozen=True)
class Inherited:
    """What a scheduled review takes over from earlier periods."""

    windows: list[Family] | None = None
    tolerance: Tolerance | None = None
    correction: Correction | None = None


@dataclass(frozen=True)
class Arranged:
    """The rows in canonical order. `order` has the input position of each row of `case`."""

    scored: Case  # every row with a score
    used: Array  # which of those have all that the verdict and the correction need
    case: Case
    order: Array
    population: Population

    @classmethod
    def of(cls, people: People, windows: list[Family] | None = None) -> "Arranged":
        order = people.sorted_rows()
        scored = people.case.take(order)
        used = usable(scored)
        case = scored if used.all() else scored.take(used)
        for part in (scored, case):
            for variable in part.dataset.data_vars.values():
                variable.values.flags.writeable = False  # components share these arrays
        counted = case if case.representative.all() else case.take(case.representative)
        return cls(scored, used, case, order[used], Population(counted, windows))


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
    people: People, case: Case, job: Job[Settings], earlier: Correction | None, compare: bool
) -> Outcome:
    settings = job.settings
    return fit_correction(
        job.recipe,
        case,
        settings.seed,
        columns=Schema.of(case, settings.score, settings.id, people.coding).missing_as(
            settings.missing, people.codes
        ),
        earlier=earlier,
        coverage=settings.coverage,
        compare=compare,
    )


def _audited(
    rows: Arranged, outcome: Outcome | None, settings: Settings, tolerance: float
) -> Audited:
    scored = rows.scored
    cut = np.nan if settings.threshold is None else settings.threshold
    columns = {"before": (scored.score, scored.score, np.zeros(len(scored)))}
    if outcome is not None:
        corrected = np.full(len(scored), np.nan)
        corrected[rows.used] = outcome.estimates[CORRECTED]
        unseen = corrected.copy()
        unseen[rows.used & scored.labelled] = outcome.heldout.get(CORRECTED, np.nan)
        columns["after"] = corrected, unseen, corrected - scored.score
    counted = slice(None) if scored.representative.all() else scored.representative
    stages = tuple(Stage(name, *(c[counted] for c in own), cut) for name, own in columns.items())
    return Audited(scored.take(counted), stages, tolerance, settings.score)


def audit_people(
    people: People, job: Job[Settings], inputs: list[InputFile], inherited: Inherited | None = None
) -> Record:
    settings, inherited = job.settings, inherited or Inherited()
    rows = Arranged.of(people, inherited.windows)
    outcome = None
    if settings.correct and job.recipe.can_fit(rows.case):
        outcome = fit_people(people, rows.case, job, inherited.correction, compare=True)
    tolerance = inherited.tolerance or Tolerance(
        value=default_tolerance(rows.population)
        if settings.tolerance is None
        else settings.tolerance,
        declared=settings.tolerance is not None,
    )
    done = run_analyses(
        job.analyses, _audited(rows, outcome, settings, tolerance.value), settings.seed
    )
    evidence = assess(people, rows.case, rows.population, outcome, done, settings, tolerance)
    state, outside = {}, np.zeros(len(people.case), dtype=bool)
    correction = earlier = None
    if outcome is not None:
        correction = amended(
            outcome.correction, recommended=evidence.summary.correction.recommended
        )
        columns, earlier = described(correction).columns, inherited.correction
        outside = columns.rows(columns.given(people.case))[2]
        state = correction._state | (prefixed(EARLIER, earlier._state) if earlier else {})
    versions = {"fairaudit": __version__, "python": platform.python_version()}
    provenance = Provenance(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        method_version=METHOD_VERSION,
        versions=versions | {name: metadata.version(name) for name in LIBRARIES},
        seed=settings.seed,
        config=stored_settings(settings),
        components=(*(outcome.components if outcome else ()), *done.components),
        inputs=tuple(inputs),
    )
    context = Context(
        windows=tuple(StoredFamily.of(f) for f in rows.population.families if f.kind != "group"),
        inherited=inherited.windows is not None,
        **{"categories": {}} | people.case.dataset.attrs,
        coding=people.coding,
        input_findings=tuple(people.findings),
        reference_description=people.reference_description,
        totals=people.totals,
        index_name=None if people.index.name is None else str(people.index.name),
        correction=correction and described(correction),
        earlier=earlier and described(earlier),
        sections=done.sections,
    )
    nodes = row_nodes(people, rows.order, outcome, outside) | evidence.nodes
    return Record.of(evidence.summary, provenance, context, nodes, state)
