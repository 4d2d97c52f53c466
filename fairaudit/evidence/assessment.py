"""Gathers all the evidence on one case: its summary, and the arrays behind the figures."""

from dataclasses import dataclass

import xarray as xr

from fairaudit.contract import Array, Case, Finding
from fairaudit.correction.description import StoredScale
from fairaudit.evidence import advice, heldout, theorem
from fairaudit.evidence.analyses import Analyses
from fairaudit.evidence.bands import ALPHA
from fairaudit.evidence.bias import Bias
from fairaudit.evidence.checks import evidence_findings
from fairaudit.evidence.curves import bias_datasets
from fairaudit.evidence.distributions import histograms
from fairaudit.evidence.population import Population
from fairaudit.evidence.sample_size import labels_needed
from fairaudit.evidence.summary import (
    Along,
    CorrectionSummary,
    Judged,
    MethodError,
    Summary,
    Tolerance,
)
from fairaudit.fitting.outcome import CORRECTED, UNCORRECTED, Outcome, Terms, TrainingRun
from fairaudit.inputs.people import People
from fairaudit.inputs.settings import Settings
from fairaudit.version import FORMAT_VERSION, METHOD_VERSION

DEFAULT_TOLERANCE = 0.1  # of the score's standard deviation


@dataclass(frozen=True)
class Evidence:
    summary: Summary
    nodes: dict[str, xr.Dataset]


def default_tolerance(population: Population) -> float:
    return DEFAULT_TOLERANCE * float(population.case.score[population.tame].std())


def _families(
    population: Population,
    before: Bias | None,
    after: Bias | None,
    tolerance: float,
    done: Analyses,
) -> dict[str, dict[str, Along]]:
    """By kind and title."""
    found: dict[str, dict[str, Along]] = {"attribute": {}, "pair": {}, "group": {}}
    dependence = done.summaries["dependence"].details if "dependence" in done.summaries else {}
    for family, span in population.spans():
        first, later = (bias and bias.judged(family, span, tolerance) for bias in (before, after))
        own = {
            "columns": family.columns,
            "after": later,
            "dependence": dependence.get(family.title),
        }
        found[family.kind][family.title] = Along.model_validate(dict(first or Judged()) | own)
    return found


def _methods(
    estimates: dict[str, Array], held: dict[str, Array], labelled: Case, population: Population
) -> dict[str, MethodError]:
    reference, methods = population.case.reference, {}
    for name, values in estimates.items():
        error = heldout.error_of(held[name], labelled) if name in held else MethodError()
        methods[name] = error.model_copy(
            update={"w1": reference and reference.w1(values[population.tame])}
        )
    return methods


def _training_nodes(run: TrainingRun) -> dict[str, xr.Dataset]:
    return {
        f"training/{name}": xr.Dataset(
            {
                term: ("step", [getattr(at, term) for at in curve.values()])
                for term in Terms._fields
            },
            coords={"step": list(curve)},
        )
        for name, curve in run.curves.items()
    }


def assess(
    people: People,
    case: Case,
    population: Population,
    outcome: Outcome | None,
    done: Analyses,
    settings: Settings,
    tolerance: Tolerance,
) -> Evidence:
    """`case` has the usable rows of `people`, and `population` the representative ones of those."""
    labelled, seed = case.take(case.labelled), settings.seed
    rows = {
        **(people.totals or {"read": len(people.case), "used": len(case)}),
        "labelled": len(labelled),
    }
    before = Bias.of(population, labelled, labelled.score, seed) if len(labelled) else None
    estimates, after = {UNCORRECTED: population.case.score}, None
    held = {UNCORRECTED: labelled.score} if len(labelled) else {}
    if outcome is not None:
        counted = slice(None) if len(population.case) == len(case) else case.representative
        estimates = {name: values[counted] for name, values in outcome.estimates.items()}
        held |= outcome.heldout
        if outcome.heldout:
            after = Bias.of(population, labelled, held[CORRECTED], seed)
    methods = _methods(estimates, held, labelled, population)
    bounds = theorem.bounds(outcome and outcome.training)
    findings = [*people.findings, *evidence_findings(population, labelled, before, settings.score)]
    if before is not None and not tolerance.declared:
        message = "No tolerance was declared, so it is a tenth of the score's standard deviation."
        findings.append(Finding("tolerance-default", message, "note"))
    correction, nodes = CorrectionSummary(), dict(done.nodes)
    if outcome is not None:
        correction = advice.correction_summary(
            outcome, before, after, methods[CORRECTED], tolerance.value
        )
        findings += [*outcome.findings, *advice.correction_findings(correction, bounds)]
        nodes |= _training_nodes(outcome.training) if outcome.training else {}
    corrected = estimates.get(CORRECTED)
    change = None if corrected is None else corrected - population.case.score
    nodes |= {
        f"bias/{at}": one for at, one in enumerate(bias_datasets(population, before, after, change))
    }
    shown = {n: estimates[n][population.tame] for n in (UNCORRECTED, CORRECTED) if n in estimates}
    nodes["distributions"] = histograms(shown, population.case.reference)
    verdict = before.verdict(tolerance.value) if before else "not-assessed"
    needed = None
    if before is not None and verdict == "inconclusive":
        needed = labels_needed(before, tolerance.value, rows["used"], seed)
    families = _families(population, before, after, tolerance.value, done)
    details = {name: one.details for name, one in done.summaries.items()}
    summary = Summary(
        format_version=FORMAT_VERSION,
        method_version=METHOD_VERSION,
        verdict=verdict,
        score=settings.score,
        scale=StoredScale.of(case.scale),
        tolerance=tolerance,
        confidence=1 - ALPHA,
        rows=rows | ({"sampled": len(population.case)} if people.totals else {}),
        reference=people.reference_description,
        attributes=families["attribute"],
        pairs=families["pair"],
        groups=families["group"],
        offset=before and before.offset,
        labels_needed=needed,
        methods=methods,
        correction=correction,
        theorem=bounds,
        analyses=done.summaries,
        # The first release stored these analyses under names of their own, which stay.
        scoring_rates=details.get("impact", {}).get("scoring_rates", []),
        decisions=details.get("decisions"),
        findings=tuple(sorted(findings + done.findings, key=lambda f: f.severity != "warning")),
    )
    return Evidence(summary, nodes)
