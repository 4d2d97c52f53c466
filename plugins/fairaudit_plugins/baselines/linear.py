"""A linear regression on the labels."""

import numpy as np

from fairaudit.contract import Array, Case, Options
from fairaudit_plugins.stateful import Stateful


def _inputs(case: Case) -> Array:
    return np.column_stack([case.score, case.attributes, case.features])


class Linear(Stateful[Options]):
    def fit(self, case: Case, rng: np.random.Generator) -> None:
        labelled = case.take(case.labelled)
        inputs, mean = _inputs(labelled), labelled.fair.mean()
        centre = inputs.mean(axis=0)
        scale = np.where(np.ptp(inputs, axis=0) > 0, inputs.std(axis=0), np.inf)
        slopes = np.linalg.lstsq((inputs - centre) / scale, labelled.fair - mean, rcond=1e-9)[0]
        self.learnt = {"centre": centre, "slopes": slopes / scale, "mean": np.array(mean)}

    def estimate(self, case: Case) -> Array:
        centred = _inputs(case) - self.learnt["centre"]
        return np.asarray(self.learnt["mean"] + centred @ self.learnt["slopes"])
