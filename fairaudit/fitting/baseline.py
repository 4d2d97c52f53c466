"""A baseline as a method of correction."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fairaudit.contract import Array, Case, WeightedSample
from fairaudit.correction.model import BaselineModel, fit_component
from fairaudit.fitting.result import Learnt
from fairaudit.registry import Component

FOLD_ROWS = 20_000  # inside a fold, a baseline sees the labelled rows and about this many others


@dataclass(frozen=True)
class BaselineLearner:
    """Fits a baseline on any subset of a case's labels."""

    baseline: Component
    case: Case
    seed: int

    @cached_property
    def _labels(self) -> int:
        return int(self.case.labelled.sum())

    def learn(self, label_rows: Array, reference: WeightedSample | None) -> Learnt:
        baseline, case = self.baseline, self.case
        by_row = baseline.spec.row_by_row and "grid" not in baseline.spec.needs
        training = replace(case, reference=reference)
        if len(label_rows) < self._labels:
            included = np.zeros(len(case), dtype=bool)
            included[label_rows] = True
            included[:: max(len(case) // FOLD_ROWS, 1) if by_row else 1] = True
            rows = np.flatnonzero(included)
            fair = np.full(len(rows), np.nan)
            fair[np.searchsorted(rows, label_rows)] = case.fair[label_rows]
            training = training.take(rows).with_labels(fair)
        fitted = fit_component(baseline, training, self.seed)

        def scores(rows: Array | slice) -> Array:
            if by_row:
                return case.scale.bounded(baseline.estimate(fitted, case.take(rows)))
            return case.scale.bounded(baseline.estimate(fitted, case)[rows])

        return Learnt(BaselineModel(baseline, fitted), scores, lambda: baseline.findings(fitted))
