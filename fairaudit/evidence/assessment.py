"""Gathers all the evidence on one case: the summary's numbers, and the arrays behind figures."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr

from fairaudit.contract import Array, Case, Finding
from fairaudit.evidence import heldout, theorem
from fairaudit.evidence.bands import ALPHA
from fairaudit.evidence.bias import Bias
from fairaudit.evidence.checks import evidence_findings
from fairaudit.evidence.curves import bias_datasets
from fairaudit.evidence.decisions import decisions
from fairaudit.evidence.dependence import dependence
from fairaudit.evidence.distributions import histograms
from fairaudit.evidence.population import Population
from fairaudit.evidence.rates import scoring_rates
from fairaudit.evidence.sample_size import labels_needed
from fairaudit.fitting.outcome import CORRECTED, UNCORRECTED, Outcome
from fairaudit.inputs.people import representative
from fairaudit.inputs.settings import Settings

DEFAULT_TOLERANCE = 0.1  # of the score's standard deviation
SECTIONS = {"attribute": "attributes", "pair": "pairs", "group": "groups"}


@dataclass
class Evidence:
    summary: dict[str, Any]
    findings: list[Finding]
    nodes: dict[str, xr.Dataset] = field(default_factory=dict)


def default_tolerance(population: Population) -> float:
    return DEFAULT_TOLERANCE * float(population.case.score[population.tame].std())


def _verdicts(
    population: Population, before: Bias | None, after: Bias | None, tolerance: float
) -> dict[str, Any]:
    sections: dict[str, Any] = {name: {} for name in SECTIONS.values()}
    for family, span in population.spans():
        entry: dict[str, Any] = {
            "verdict": "not-assessed",
            "columns": list(family.columns),
            "after": None,
        }
        if before is not None:
            entry |= {"verdict": before.verdict(tolerance, span), **before.extremes(family, span)}
        if after is not None:
            entry |= {
                "after": {"verdict": after.verdict(tolerance, span), **after.extremes(family, span)}
            }
        sections[SECTIONS[family.kind]][family.title] = entry
    return {"verdict": before.verdict(tolerance) if before else "not-assessed", **sections}


def _methods(
    estimates: dict[str, Array], held: dict[str, Array], labelled: Case, population: Population
) -> dict[str, Any]:
    reference = population.case.reference
    return {
        name: {
            "heldout_rmse": None,
            "rmse_change": None,
            **(heldout.error_of(held[name], labelled) if name in held else {}),
            "w1": None if reference is None else reference.w1(values[population.tame]),
        }
        for name, values in estimates.items()
    }


def _recommendation(before: Bias | None, corrected: dict[str, Any]) -> str:
    """Lower error is not enough: merely shrinking a noisy, unbiased score also lowers it."""
    if before is None or corrected["rmse_change"] is None:
        return "unverified"
    if not before.excludes_zero.any():
        return "no-bias-shown"
    return "helps" if corrected["rmse_change"]["upper"] < 0 else "no-gain-shown"


def _correction(outcome: Outcome, labelled: Case, reason: str, coverage: float) -> dict[str, Any]:
    half_width = None
    if outcome.heldout:
        half_width = heldout.half_width(outcome.heldout[CORRECTED], labelled, coverage)
    return {
        "fitted": True,
        "verified": reason != "unverified",
        "recommended": reason == "helps",
        "reason": reason,
        "start": "estimate" if outcome.from_estimate else "score",
        "distance_weight": outcome.distance_weight,
        "shift": outcome.shift,
        "coverage": coverage,
        "half_width": half_width,
        "trade_off": outcome.trade_off,
    }


def _correction_findings(summary: dict[str, Any]) -> Iterator[Finding]:
    correction = summary["correction"]
    if correction["reason"] == "unverified":
        yield Finding(
            "correction-unverified",
            "The correction is unverified: there are too few labels to hold any out, and a "
            "distribution alone cannot say who deserves which score.",
        )
    elif correction["verified"] and np.isnan(correction["half_width"]):
        message = f"There are too few labels for {correction['coverage']:.0%} intervals."
        yield Finding("no-intervals", message, "note")
    for name, bound in summary["theorem"].items():
        if bound["status"] == "violated":
            yield Finding(
                "theorem-violated",
                f"The {name} bound is violated: a specialist beats the joint fit at its own "
                "objective, so training stopped short. Train for more epochs.",
            )


def _training(outcome: Outcome) -> dict[str, xr.Dataset]:
    terms = ("label_loss", "distance", "penalty")
    return {
        f"training/{name}": xr.Dataset(
            {term: ("step", values) for term, values in zip(terms, curve.T[1:], strict=True)},
            coords={"step": curve[:, 0].astype(int)},
        )
        for name, curve in outcome.curves.items()
    }


def _describe(
    evidence: Evidence, population: Population, corrected: Array | None, settings: Settings
) -> None:
    """Add everything that needs no labels."""
    summary, nodes = evidence.summary, evidence.nodes
    summary["scoring_rates"] = scoring_rates(population, corrected)
    summary["decisions"] = None
    crossings: dict[str, xr.Dataset] = {}
    if settings.threshold is not None:
        summary["decisions"], crossings = decisions(population, corrected, settings.threshold)
    for number, name in enumerate(population.columns):
        measures, nodes[f"dependence/{number}"] = dependence(population, name, settings.seed)
        summary["attributes"][name]["dependence"] = measures
        if crossings:
            nodes[f"decisions/{number}"] = crossings[name]
    series = {UNCORRECTED: population.case.score, CORRECTED: corrected}
    nodes["distributions"] = histograms(
        {name: values[population.tame] for name, values in series.items() if values is not None},
        population.case.reference,
    )


def assess(
    case: Case,
    population: Population,
    outcome: Outcome | None,
    settings: Settings,
    tolerance_entry: dict[str, Any],
    rows: int,
) -> Evidence:
    """`case` has every label; `population` has its representative rows, of `rows` in all."""
    labelled, seed, tolerance = case.take(case.labelled), settings.seed, tolerance_entry["value"]
    before = Bias.of(population, labelled, labelled.score, seed) if len(labelled) else None
    estimates, after = {UNCORRECTED: population.case.score}, None
    held = {UNCORRECTED: labelled.score} if len(labelled) else {}
    if outcome is not None:
        counted = slice(None) if len(population.case) == len(case) else representative(case)
        estimates = {name: values[counted] for name, values in outcome.estimates.items()}
        held |= outcome.heldout
        if outcome.heldout:
            after = Bias.of(population, labelled, held[CORRECTED], seed)
    summary = _verdicts(population, before, after, tolerance)
    summary |= {
        "confidence": 1 - ALPHA,
        "offset": before.offset if before else None,
        "labels_needed": None,
        "methods": _methods(estimates, held, labelled, population),
        "correction": {
            "fitted": False,
            "verified": False,
            "recommended": False,
            "reason": "not-fitted",
        },
        "theorem": theorem.bounds(outcome),
    }
    if before is not None and summary["verdict"] == "inconclusive":
        summary["labels_needed"] = labels_needed(before, tolerance, rows, seed)
    evidence = Evidence(
        summary, list(evidence_findings(population, labelled, before, settings.score))
    )
    if before is not None and not tolerance_entry["declared"]:
        message = "No tolerance was declared, so it is a tenth of the score's standard deviation."
        evidence.findings.append(Finding("tolerance-default", message, "note"))
    corrected = estimates.get(CORRECTED)
    if outcome is not None:
        reason = _recommendation(before, summary["methods"][CORRECTED])
        summary["correction"] = _correction(outcome, labelled, reason, settings.coverage)
        summary["correction"]["after"] = after and {
            "verdict": after.verdict(tolerance),
            "offset": after.offset,
        }
        evidence.findings += [*outcome.findings, *_correction_findings(summary)]
        evidence.nodes |= _training(outcome)
    change = None if corrected is None else corrected - population.case.score
    for number, dataset in enumerate(bias_datasets(population, before, after, change)):
        evidence.nodes[f"bias/{number}"] = dataset
    _describe(evidence, population, corrected, settings)
    return evidence
