"""The monotone map from the score's distribution to the reference."""

import numpy as np

from fairaudit.contract import Case, InputError, Options, WeightedSample
from fairaudit.contract.formula import Formula
from fairaudit_plugins.baselines.quantiles import quantiles, transported
from fairaudit_plugins.stateful import ByFormula

KNOTS = 500
MOST_ROWS = 150_000  # which leave each knot hundreds


class QuantileMapping(ByFormula[Options]):
    ignores = ("labels",)

    def fit(self, case: Case, rng: np.random.Generator) -> None:
        if (reference := case.reference) is None:
            raise InputError("it needs a reference.")
        case = case.take(slice(None, None, len(case) // MOST_ROWS + 1))
        scores = WeightedSample.of(case.score, case.weight if case.weighted else None)
        self.learnt = {"source": quantiles(scores, KNOTS), "target": quantiles(reference, KNOTS)}

    def formula(self) -> Formula:
        return lambda rows: transported(rows.score, self.learnt["source"], self.learnt["target"])
