"""A baseline as a method of correction."""

from dataclasses import replace

import numpy as np

from fairaudit.contract import Array, Case, WeightedSample
from fairaudit.correction.model import BaselineModel, fit_component
from fairaudit.fitting.result import Learnt
from fairaudit.registry import Component

FOLD_ROWS = 20_000  # inside a fold, a baseline sees the labelled rows and about this many others


class BaselineLearner:
    """Fits a baseline on any subset of a case's labels.

    A baseline's `ignores` may name "labels" and "reference". It is then not given them, so folds
    that differ in nothing else share one fit.
    """

    def __init__(self, baseline: Component, case: Case, seed: int) -> None:
        self.baseline, self.seed = baseline, seed
        self.by_row = baseline.spec.row_by_row and "grid" not in baseline.spec.needs
        self.ignores = getattr(baseline.create(), "ignores", ())
        self.case, self.labels = case, int(case.labelled.sum())
        self._by_reference: dict[WeightedSample | None, Learnt] = {}

    def learn(self, label_rows: Array, reference: WeightedSample | None) -> Learnt:
        reference = None if "reference" in self.ignores else reference
        if "labels" in self.ignores:
            if reference not in self._by_reference:
                self._by_reference[reference] = self._learnt(self.case.with_labels(None), reference)
            return self._by_reference[reference]
        is_fold = len(label_rows) < self.labels
        return self._learnt(self._fold(label_rows) if is_fold else self.case, reference)

    def _fold(self, label_rows: Array) -> Case:
        """Return the case with only these rows' labels, and fewer of the other rows."""
        case = self.case
        included = np.zeros(len(case), dtype=bool)
        included[label_rows] = True
        included[:: max(len(case) // FOLD_ROWS, 1) if self.by_row else 1] = True
        rows = np.flatnonzero(included)
        fair = np.full(len(rows), np.nan)
        fair[np.searchsorted(rows, label_rows)] = case.fair[label_rows]
        return case.take(rows).with_labels(fair)

    def _learnt(self, training: Case, reference: WeightedSample | None) -> Learnt:
        baseline, case = self.baseline, self.case
        fitted = fit_component(baseline, replace(training, reference=reference), self.seed)

        def scores(rows: Array | slice) -> Array:
            if self.by_row:
                return case.scale.bounded(baseline.estimate(fitted, case.take(rows)))
            return case.scale.bounded(baseline.estimate(fitted, case)[rows])

        return Learnt(BaselineModel(baseline, fitted), scores, lambda: baseline.findings(fitted))
