"""The monotone map from the score's distribution to the reference."""

import numpy as np

from fairaudit.contract import Case, InputError, Options
from fairaudit.contract.formula import Formula
from fairaudit_plugins.baselines.quantiles import levels, quantiles, transported
from fairaudit_plugins.stateful import ByFormula

KNOTS = 2000


class QuantileMapping(ByFormula[Options]):
    def fit(self, case: Case, rng: np.random.Generator) -> None:
        if case.reference is None:
            raise InputError("it needs a reference.")
        count = min(len(case), KNOTS)
        target = case.reference.quantile(levels(count))
        self.learnt = {
            "source": quantiles(case.score, count, case.weight if case.weighted else None),
            "target": target,
        }

    def formula(self) -> Formula:
        return lambda rows: transported(rows.score, self.learnt["source"], self.learnt["target"])
