"""One cell of a study: fit a method through a scenario's periods, then score it on the truth."""

import time

import numpy as np

from fairaudit.contract import Array, Case, Period
from fairaudit.correction.correction import Correction, corrected_case
from fairaudit.fitting import calibration
from fairaudit.fitting.fit import fit_correction
from fairaudit.fitting.recipe import Recipe
from fairaudit.fitting.result import CORRECTED, TrainingRun
from fairaudit.registry import HOW_TO_SUPPLY
from fairaudit.studies.config import Cell
from fairaudit.studies.cube import CURVE_POINTS, NEEDS, SAMPLE_POINTS, CellResult, PeriodResult
from fairaudit.studies.scenarios import drawn_labels, periods_of


class _Method:
    """A method under study, which sees only cases and never a period's truth.

    Its correction trains on from one period to the next.
    """

    def __init__(self, recipe: Recipe | None, seed: int) -> None:
        self.recipe, self.seed = recipe, seed
        self.correction: Correction | None = None
        self.training: TrainingRun | None = None
        self.notes: set[str] = set()

    def lacks(self, case: Case) -> list[str]:
        """Return the inputs that the method needs and the case does not have."""
        if self.recipe is None:
            return []
        if not self.recipe.can_fit(case):
            return ["labels"]
        return [need for part in self.recipe.fitted() for need in part.lacks(case)]

    def estimates(self, case: Case, test: Case, calibrate: bool) -> tuple[Array, Array]:
        """Fit on `case`, and return the corrected scores of its rows and of the test rows."""
        if self.recipe is None:
            return case.score, test.score
        outcome = fit_correction(
            self.recipe,
            case,
            self.seed,
            earlier=self.correction,
            direction=calibration.direction(case) if calibrate else 0,
        )
        self.correction, self.training = outcome.correction, outcome.training
        self.notes |= {finding.code for finding in outcome.findings}
        # The paper gives a test grid its own local estimate; scattered people go row by row.
        by_row = all(part.spec.row_by_row for part in self.recipe.applied())
        on_test = corrected_case(self.correction, test, test.grid() is not None or not by_row)
        return outcome.estimates[CORRECTED], on_test["corrected"]

    def curve(self) -> tuple[list[float], list[float]]:
        """Return evenly spaced training steps, and the loss J at each."""
        if self.training is None:
            return [np.nan] * CURVE_POINTS, [np.nan] * CURVE_POINTS
        curve, weight = self.training.curves["joint"], self.training.distance_weight
        steps = [
            list(curve)[round(place)] for place in np.linspace(0, len(curve) - 1, CURVE_POINTS)
        ]
        return list(map(float, steps)), [curve[step].total(weight) for step in steps]


def _scored(method: _Method, case: Case, period: Period, order: Array) -> PeriodResult:
    started = time.perf_counter()
    estimate, on_test = method.estimates(case, period.test_case.unsupervised(), period.calibrate)
    truth = np.asarray(period.truth)[order]
    plotted = np.random.default_rng(0).integers(len(case), size=SAMPLE_POINTS)
    step, loss = method.curve()
    return PeriodResult(
        train_mse=np.mean((estimate - truth) ** 2),
        test_mse=np.mean((on_test - np.asarray(period.test_truth)) ** 2),
        w1=case.reference.w1(estimate) if case.reference else None,
        seconds=time.perf_counter() - started,
        step=step,
        loss=loss,
        truth=truth[plotted].tolist(),
        estimate=estimate[plotted].tolist(),
    )


def run_cell(cell: Cell) -> CellResult:
    """Fit and score one cell. If the method does not apply, the result has only a note."""
    method, periods = _Method(cell.recipe, cell.seed), []
    for number, period in enumerate(periods_of(cell.generator, cell.seed)):
        labels = drawn_labels(period, round(cell.label_share * len(period.case)), cell.seed, number)
        order = np.argsort(period.case.score, kind="stable")
        case = period.case.with_labels(labels).take(order)
        if lacking := method.lacks(case):
            need = HOW_TO_SUPPLY[lacking[0]].split(" (")[0]
            return CellResult(periods=[], notes=[NEEDS + need])
        periods.append(_scored(method, case, period, order))
    return CellResult(periods=periods, notes=sorted(method.notes))
