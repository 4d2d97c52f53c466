"""No smoothing: makes a refiner start from the raw score."""

import numpy as np

from fairaudit.contract import Array, Case, Options
from fairaudit_plugins.stateful import Stateful


class Identity(Stateful[Options]):
    def fit(self, case: Case, rng: np.random.Generator) -> None:
        """There is nothing to learn."""

    def estimate(self, case: Case) -> Array:
        return case.score
