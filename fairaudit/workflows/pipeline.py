"""One audit from people to record: fitting, then evidence, then the stored result."""

import platform
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from fairaudit.contract import Array, Case, State
from fairaudit.evidence.assessment import assess, default_tolerance
from fairaudit.evidence.population import Population
from fairaudit.evidence.windows import Family
from fairaudit.fitting.outcome import Outcome
from fairaudit.fitting.recipe import Recipe
from fairaudit.inputs import labels
from fairaudit.inputs.people import People, representative
from fairaudit.inputs.reader import is_path
from fairaudit.inputs.settings import Computing, Settings
from fairaudit.results.record import Record, build_tree
from fairaudit.version import __version__

LIBRARIES = ("numpy", "scipy", "pandas", "xarray", "torch")
EARLIER = "earlier."  # in a record's state, marks the correction that this one was refitted from


@dataclass(frozen=True)
class Inherited:
    """What a scheduled review takes over from earlier periods."""

    windows: list[Family] | None = None
    tolerance: dict[str, Any] | None = None
    state: State = field(default_factory=dict)


def sorted_case(
    people: People, windows: list[Family] | None = None
) -> tuple[Case, Population, Array]:
    """The usable rows in canonical order, their population, and their places in the input."""
    order = people.sorted_rows()
    case = people.case.take(order)
    for variable in case.dataset.data_vars.values():
        variable.values.flags.writeable = False  # components share these arrays
    counted = representative(case)
    population = Population(
        case if counted.all() else case.take(counted), people.categories, windows
    )
    return case, population, order


def stored_settings(settings: Settings) -> dict[str, Any]:
    """The settings as JSON. A file is known by its name and hash, never by where it lay."""

    def named(source: Any) -> str | None:
        return Path(source).name if is_path(source) else None if source is None else "in memory"

    sources = {
        "data": named(settings.data),
        "labels": [named(source) for source in labels.sources(settings)] or None,
        "reference": named(settings.reference),
    }
    kept = Settings.model_fields.keys() - {*sources, *Computing.model_fields}
    return sources | settings.model_dump(mode="json", include=kept)


def _provenance(
    settings: Settings, recipe: Recipe, outcome: Outcome | None, inputs: list[dict[str, str]]
) -> dict[str, Any]:
    components = []
    if outcome is not None:
        baselines = [part for name, part in recipe.baselines.items() if name in outcome.estimates]
        components = [recipe.estimator, recipe.refiner, recipe.distance, *baselines]
    versions = {"fairaudit": __version__, "python": platform.python_version()}
    return {
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": versions | {name: metadata.version(name) for name in LIBRARIES},
        "seed": settings.seed,
        "config": stored_settings(settings),
        "components": [component.describe() for component in components],
        "inputs": inputs,
    }


def _fit(recipe: Recipe, case: Case, seed: int, state: State) -> Outcome:
    # Imported here, so that an audit that only measures never loads torch.
    from fairaudit.fitting.comparison import fit_and_compare
    from fairaudit.fitting.correction import Correction

    earlier = None
    if state:
        earlier = Correction.restored(state, recipe.estimator, recipe.refiner, seed, "cpu")
    return fit_and_compare(recipe, case, seed, earlier)


def audit_people(
    people: People,
    settings: Settings,
    recipe: Recipe,
    inputs: list[dict[str, str]],
    inherited: Inherited | None = None,
) -> Record:
    inherited = inherited or Inherited()
    case, population, order = sorted_case(people, inherited.windows)
    labelled = int(np.sum(case.labelled))
    outcome, state = None, {}
    if settings.correct and (labelled or case.reference is not None):
        outcome = _fit(recipe, case, settings.seed, inherited.state)
        state = outcome.state | {EARLIER + name: value for name, value in inherited.state.items()}
    declared = settings.tolerance is not None
    tolerance = inherited.tolerance or {
        "value": settings.tolerance if declared else default_tolerance(population),
        "declared": declared,
    }
    rows = {
        **(people.totals or {"read": len(people.case), "used": len(case)}),
        "labelled": labelled,
    }
    evidence = assess(case, population, outcome, settings, tolerance, rows["used"])
    findings = sorted(people.findings + evidence.findings, key=lambda f: f.severity != "warning")
    evidence.summary |= {
        "score": settings.score,
        "tolerance": tolerance,
        "rows": rows | ({"sampled": len(population.case)} if people.totals else {}),
        "reference": people.reference_description,
        "findings": [asdict(finding) for finding in findings],
    }
    context = {
        "windows": [family.to_json() for family in population.families if family.kind != "group"],
        "inherited": inherited.windows is not None,
    }
    provenance = _provenance(settings, recipe, outcome, inputs)
    return Record(build_tree(people, order, outcome, evidence, provenance, context), state)
