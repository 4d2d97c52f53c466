"""Gathers all the evidence on one case: its summary, and the arrays behind the figures."""

from collections.abc import Iterator
from dataclasses import dataclass

import xarray as xr

from fairaudit.contract import Case, Finding
from fairaudit.correction.description import StoredScale
from fairaudit.evidence import advice, blindness, heldout, theorem
from fairaudit.evidence.affected import affected
from fairaudit.evidence.analyses import Analyses
from fairaudit.evidence.bands import ALPHA
from fairaudit.evidence.bias import Bias
from fairaudit.evidence.checks import evidence_findings
from fairaudit.evidence.curves import bias_datasets
from fairaudit.evidence.distributions import histograms
from fairaudit.evidence.question import Question
from fairaudit.evidence.sample_size import Needed, labels_needed
from fairaudit.evidence.summary import (
    Along,
    CorrectionSummary,
    Judged,
    Limits,
    MethodError,
    Summary,
    Tolerance,
)
from fairaudit.fitting.outcome import CORRECTED, UNCORRECTED, Outcome, Terms, TrainingRun
from fairaudit.inputs.breakdown import is_distribution
from fairaudit.inputs.people import People
from fairaudit.inputs.settings import Settings
from fairaudit.version import FORMAT_VERSION, METHOD_VERSION


@dataclass(frozen=True)
class Evidence:
    summary: Summary
    nodes: dict[str, xr.Dataset]


def _families(
    question: Question, before: Bias | None, after: Bias | None, tolerance: float, done: Analyses
) -> dict[str, dict[str, Along]]:
    """By the summary's key, and title."""
    found: dict[str, dict[str, Along]] = {"attributes": {}, "pairs": {}, "groups": {}}
    dependence = done.summaries["dependence"].details if "dependence" in done.summaries else {}
    for title, columns in {f.title: f.columns for f in question.population.families}.items():
        first, later = (bias and bias.judged(title, tolerance) for bias in (before, after))
        own = {"columns": columns, "after": later, "dependence": dependence.get(title)}
        key = (
            "pairs"
            if len(columns) > 1
            else "groups"
            if title in question.case.groups
            else "attributes"
        )
        found[key][title] = Along.model_validate(dict(first or Judged()) | own)
    return found


def _methods(question: Question, outcome: Outcome | None) -> dict[str, MethodError]:
    labelled, everyone, tame = question.labelled, question.population.case, question.population.tame
    held = {UNCORRECTED: labelled.score} if len(labelled) and not question.other_unit else {}
    held |= outcome.heldout if outcome else {}
    reference = everyone.reference if is_distribution(everyone) else None
    methods = {}
    for name, values in (
        outcome.estimates if outcome else {UNCORRECTED: question.case.score}
    ).items():
        error = MethodError()
        if name in held:
            error = heldout.error_of(held[name], labelled.with_score(held[UNCORRECTED]))
        weight = everyone.weight[tame] if everyone.weighted else None
        methods[name] = error.model_copy(
            update={"w1": reference and reference.w1(question.counted(values)[tame], weight)}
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


def _nodes(
    question: Question, outcome: Outcome | None, before: Bias | None, after: Bias | None
) -> dict[str, xr.Dataset]:
    population, everyone, tame = (
        question.population,
        question.population.case,
        question.population.tame,
    )
    shown = {UNCORRECTED: everyone.score}
    if outcome is not None:
        shown[CORRECTED] = question.counted(outcome.estimates[CORRECTED])
    datasets = bias_datasets(population, before, after, shown.get(CORRECTED))
    reference = everyone.reference if is_distribution(everyone) else None
    return {
        **{f"bias/{at}": dataset for at, dataset in enumerate(datasets)},
        "distributions": histograms(
            {n: v[tame] for n, v in shown.items()}, everyone.weight[tame], reference
        ),
        **(_training_nodes(outcome.training) if outcome and outcome.training else {}),
    }


def _findings(
    question: Question, labelled: Case, before: Bias | None, tolerance: Tolerance, score: str
) -> Iterator[Finding]:
    if question.other_unit and len(labelled):
        yield Finding(
            "labels-scale",
            f"The labels {question.other_unit}. So no gap was taken, and no correction fitted. If "
            "the score only orders people, as points and deciles do, --calibrate maps it "
            "to the labels' unit.",
        )
        return
    yield from evidence_findings(question.population, labelled, before, score)
    if before is not None and not tolerance.declared:
        rule = labelled.scale.default_rule.replace(
            "score's", "labels'" if question.direction else "score's"
        )
        yield Finding("tolerance-default", f"No tolerance was declared, so it is {rule}.", "note")


def assess(
    people: People,
    question: Question,
    outcome: Outcome | None,
    done: Analyses,
    settings: Settings,
    tolerance: Tolerance,
) -> Evidence:
    case, labelled, seed, limit = question.case, question.labelled, settings.seed, tolerance.value
    before, after = question.bias(seed), None
    methods, bounds = (
        _methods(question, outcome),
        theorem.bounds(outcome.training if outcome else None),
    )
    findings = [*people.findings, *_findings(question, labelled, before, tolerance, settings.score)]
    correction = CorrectionSummary()
    if outcome is not None:
        after = question.bias_left(outcome.unseen(case), seed) if outcome.heldout else None
        correction = advice.correction_summary(
            outcome, labelled, before, after, methods[CORRECTED], limit
        )
        findings += [*outcome.findings, *advice.correction_findings(correction, bounds, labelled)]
        if outcome.blind is not None:
            blind = blindness.blind_summary(question, outcome, outcome.blind)
            correction = correction.model_copy(update={"blind": blind})
            findings += blindness.proxy_findings(blind)
    rows = people.totals or {"read": len(people.case), "used": len(case)}
    verdict = before.verdict(limit) if before else "not-assessed"
    needed = (
        labels_needed(before, limit, rows["used"], seed)
        if before and verdict == "inconclusive"
        else Needed()
    )
    details = {name: one.details for name, one in done.summaries.items()}
    sampled = {"sampled": len(question.population.case)} if people.totals else {}
    families = _families(question, before, after, limit, done)
    summary = Summary(
        format_version=FORMAT_VERSION,
        method_version=METHOD_VERSION,
        verdict=verdict,
        basis=before and before.basis,
        unassessed=question.unassessed,
        largest_bias=before.largest() if before else Limits(),
        affected=tuple(affected(before, limit, question.harmful)) if before else (),
        score=settings.score,
        calibration={0: None, 1: "rising", -1: "falling"}[question.direction],
        scale=StoredScale.of(case.scale),
        tolerance=tolerance,
        confidence=1 - ALPHA,
        rows={**rows, "labelled": len(labelled), **sampled},
        reference=people.reference_description,
        attributes=families["attributes"],
        pairs=families["pairs"],
        groups=families["groups"],
        offset=before and before.offset,
        labels_needed=needed.total,
        near_tolerance=needed.too_near,
        methods=methods,
        correction=correction,
        theorem=bounds,
        analyses=done.summaries,
        # The first release stored these analyses under names of their own, which stay.
        scoring_rates=details.get("impact", {}).get("scoring_rates", []),
        decisions=details.get("decisions"),
        findings=tuple(sorted(findings + done.findings, key=lambda f: f.severity != "warning")),
    )
    return Evidence(summary, done.nodes | _nodes(question, outcome, before, after))
