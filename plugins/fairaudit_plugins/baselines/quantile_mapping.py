"""The monotone map from the score's distribution to the reference."""

import numpy as np

from fairaudit.contract import Array, Case, InputError, Options
from fairaudit_plugins.baselines.quantiles import levels, quantiles, transported
from fairaudit_plugins.stateful import Stateful

KNOTS = 2000


class QuantileMapping(Stateful[Options]):
    def fit(self, case: Case, rng: np.random.Generator) -> None:
        if case.reference is None:
            raise InputError("it needs a reference.")
        count = min(len(case), KNOTS)
        target = case.reference.quantile(levels(count))
        self.learnt = {"source": quantiles(case.score, count), "target": target}

    def estimate(self, case: Case) -> Array:
        return transported(case.score, self.learnt["source"], self.learnt["target"])
