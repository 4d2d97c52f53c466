"""One cell of a study: fit a method through a scenario's periods, then score it on the truth."""

import time
from typing import Any

import numpy as np

from fairaudit.contract import Array, Case, Period
from fairaudit.fitting.comparison import baseline_findings, fit_baseline
from fairaudit.fitting.correction import Correction
from fairaudit.fitting.fitter import Fitter
from fairaudit.fitting.recipe import Recipe
from fairaudit.registry import HOW_TO_SUPPLY, Component
from fairaudit.results.cube import CURVE_POINTS, SAMPLE_POINTS
from fairaudit.workflows.study.config import Cell
from fairaudit.workflows.study.scenarios import drawn_labels, periods_of


class _Method:
    """Sees cases only, never a period with its truth. A correction trains on through periods."""

    def __init__(self, fitted: Recipe | Component | None, seed: int) -> None:
        self.fitted, self.seed = fitted, seed
        self.correction: Correction | None = None
        self.curve = np.full((CURVE_POINTS, 2), np.nan)
        self.notes: list[str] = []

    def lacks(self, case: Case) -> list[str]:
        if not isinstance(self.fitted, Recipe):
            return [] if self.fitted is None else [*self.fitted.lacks(case)]
        if case.reference is None and not case.labelled.any():
            return ["labels"]
        parts = (self.fitted.estimator, self.fitted.refiner, self.fitted.distance)
        return [need for part in parts for need in part.lacks(case)]

    def estimates(self, case: Case, test: Case) -> tuple[Array, Array]:
        if self.fitted is None:
            return case.score, test.score
        if isinstance(self.fitted, Component):
            baseline = fit_baseline(self.fitted, case, self.seed)
            self.notes += [found.code for found in baseline_findings(self.fitted, baseline)]
            return self.fitted.estimate(baseline, case), self.fitted.estimate(baseline, test)
        fitter = Fitter(self.fitted, case, self.seed, earlier=self.correction)
        fit = fitter.fit(np.flatnonzero(case.labelled), case.reference)
        self.correction = fitter.correction(fit)
        curve = fitter.in_score_units(fit.joint.curve)
        curve = curve[np.linspace(0, len(curve) - 1, CURVE_POINTS).round().astype(int)]
        self.curve = np.column_stack(
            [curve[:, 0], curve[:, 1:] @ [1, fit.weight * fitter.scaling.unit, 1]]
        )
        by_row = self.fitted.estimator.spec.row_by_row and self.fitted.refiner.spec.row_by_row
        # The paper gives a test grid its own local estimate; scattered people go row by row.
        reestimate = test.grid() is not None or not by_row
        return fitter.corrected(self.correction, slice(None)), self.correction.correct(
            test, reestimate
        )


def _scored(method: _Method, case: Case, period: Period, order: Array) -> dict[str, Any]:
    started = time.perf_counter()
    estimate, on_test = method.estimates(case, Case(period.test_case.with_labels(None).dataset))
    truth = np.asarray(period.truth)[order]
    shown = np.random.default_rng(0).integers(len(case), size=SAMPLE_POINTS)
    return {
        "train_mse": np.mean((estimate - truth) ** 2),
        "test_mse": np.mean((on_test - np.asarray(period.test_truth)) ** 2),
        "w1": np.nan if case.reference is None else case.reference.w1(estimate),
        "seconds": time.perf_counter() - started,
        "step": method.curve[:, 0],
        "loss": method.curve[:, 1],
        "truth": truth[shown],
        "estimate": estimate[shown],
    }


def run_cell(cell: Cell) -> dict[str, Any]:
    method, periods = _Method(cell.fitted, cell.seed), []
    for number, period in enumerate(periods_of(cell.generator, cell.seed)):
        labels = drawn_labels(period, round(cell.label_share * len(period.case)), cell.seed, number)
        order = np.argsort(period.case.score, kind="stable")
        case = period.case.with_labels(labels).take(order)
        if lacking := method.lacks(case):
            return {"periods": [], "notes": [f"needs {HOW_TO_SUPPLY[lacking[0]].split(' (')[0]}"]}
        periods.append(_scored(method, case, period, order))
    return {"periods": periods, "notes": sorted(set(method.notes))}
