"""The monotone map from the score's distribution to the reference."""

import numpy as np

from fairaudit.contract import Case, InputError, Options, WeightedSample
from fairaudit.contract.formula import Formula
from fairaudit_plugins.baselines.quantiles import quantiles, transported
from fairaudit_plugins.stateful import ByFormula

KNOTS = 500


class QuantileMapping(ByFormula[Options]):
    def fit(self, case: Case, rng: np.random.Generator) -> None:
        if case.reference is None:
            raise InputError("it needs a reference.")
        own = WeightedSample.of(case.score, case.weight if case.weighted else None)
        self.learnt = {"source": quantiles(own, KNOTS), "target": quantiles(case.reference, KNOTS)}

    def formula(self) -> Formula:
        return lambda rows: transported(rows.score, self.learnt["source"], self.learnt["target"])
