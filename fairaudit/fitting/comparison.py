"""Fits the correction, its specialists and the baselines, then each again inside every fold."""

from dataclasses import replace
from typing import Any

import numpy as np

from fairaudit.contract import Array, Case, Finding
from fairaudit.fitting.correction import Correction
from fairaudit.fitting.fitter import Fit, Fitter
from fairaudit.fitting.folds import folds_of, reference_without
from fairaudit.fitting.outcome import CORRECTED, LABELS_ONLY, UNCORRECTED, Outcome
from fairaudit.fitting.recipe import Recipe
from fairaudit.fitting.runtime import seeded, single_threaded
from fairaudit.progress import tracked
from fairaudit.registry import Component

FOLD_ROWS = 100_000  # inside a fold, a baseline sees the labelled rows and about this many others
TRADE_OFF_FACTORS = (0.25, 4.0, 16.0)


def fit_baseline(baseline: Component, case: Case, seed: int) -> Any:
    fitted = baseline.create()
    with baseline.blamed(), single_threaded(), seeded(seed) as rng:
        fitted.fit(case, rng)
    return fitted


def baseline_findings(baseline: Component, fitted: Any) -> list[Finding]:
    with baseline.blamed():
        found = fitted.findings() if hasattr(fitted, "findings") else ()
        return [Finding(str(f.code), str(f.message), f.severity) for f in found]


def _ours(fitter: Fitter, fit: Fit, rows: Array | slice) -> dict[str, Array]:
    corrections = {CORRECTED: fitter.correction(fit)}
    if fit.label_specialist is not None:
        corrections[LABELS_ONLY] = fitter.correction(fit, fit.label_specialist)
    return {name: fitter.corrected(correction, rows) for name, correction in corrections.items()}


def _baseline_on_fold(baseline: Component, training: Case, held: Array, seed: int) -> Array:
    if "grid" in baseline.spec.needs or not baseline.spec.row_by_row:
        return np.asarray(baseline.estimate(fit_baseline(baseline, training, seed), training)[held])
    seen = training.labelled
    seen[:: max(len(training) // FOLD_ROWS, 1)] = True
    fitted = fit_baseline(baseline, training.take(seen), seed)
    return baseline.estimate(fitted, training.take(held))


def _held_out(fitter: Fitter, baselines: dict[str, Component]) -> dict[str, Array]:
    case = fitter.case
    rows = np.flatnonzero(case.labelled)
    folds = folds_of(case.take(rows), fitter.seed)
    heldout = {UNCORRECTED: case.score[rows]} if folds else {}
    for held in tracked(folds, "Checking on held-out labels"):
        reference = reference_without(case.reference, case.fair[rows], held)
        fit = fitter.with_label_specialist(fitter.fit(rows[~held], reference))
        estimates = _ours(fitter, fit, rows[held])
        fair = case.fair.copy()
        fair[rows[held]] = np.nan
        training = replace(case.with_labels(fair), reference=reference)
        for name, baseline in baselines.items():
            estimates[name] = _baseline_on_fold(baseline, training, rows[held], fitter.seed)
        for name, values in estimates.items():
            heldout.setdefault(name, np.empty(len(rows)))[held] = values
    return heldout


def _trade_off(fitter: Fitter, fit: Fit, started_from_specialist: bool) -> list[dict[str, float]]:
    """L and W along λ. Other λ are tried only where a closed-form start makes that cheap."""
    if fit.label_specialist is None or fit.weight == 0:
        return []
    trained = {0.0: fit.label_specialist, 1.0: fit.joint}
    if started_from_specialist:
        trained |= {f: fitter.with_weight(fit, f * fit.weight) for f in TRADE_OFF_FACTORS}
    unit = fitter.scaling.unit
    return [
        {
            "distance_weight": factor * fit.weight * unit,
            "label_loss": trained[factor].terms[0] * unit**2,
            "distance": trained[factor].terms[1] * unit,
        }
        for factor in sorted(trained)
    ]


def fit_and_compare(
    recipe: Recipe, case: Case, seed: int, earlier: Correction | None = None
) -> Outcome:
    """`case` is sorted by score, and has labels, a reference, or both."""
    baselines = recipe.usable_baselines(case)
    fitter = Fitter(recipe, case, seed, earlier=earlier)
    fit = fitter.fit(np.flatnonzero(case.labelled), case.reference)
    started_from_specialist = fit.label_specialist is not None
    fit = fitter.with_label_specialist(fit)
    trained = {"joint": fit.joint}
    if fit.label_specialist is not None and fit.weight > 0:
        trained["labels"] = fit.label_specialist
        trained["distribution"] = fitter.distribution_specialist(fit)
    estimates = {UNCORRECTED: case.score, **_ours(fitter, fit, slice(None))}
    findings = []
    for name, baseline in baselines.items():
        fitted = fit_baseline(baseline, case, seed)
        estimates[name] = baseline.estimate(fitted, case)
        findings += baseline_findings(baseline, fitted)
    return Outcome(
        estimates=estimates,
        heldout=_held_out(fitter, baselines),
        curves={name: fitter.in_score_units(part.curve) for name, part in trained.items()},
        trade_off=_trade_off(fitter, fit, started_from_specialist),
        distance_weight=fit.weight * fitter.scaling.unit,
        started_from_specialist=started_from_specialist,
        from_estimate=fit.from_estimate,
        shift=fit.shift * fitter.scaling.unit,
        out_of_range=fitter.scaling.out_of_range(case),
        state=fitter.correction(fit).state(),
        findings=findings,
    )
