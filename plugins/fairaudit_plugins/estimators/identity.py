"""No smoothing: makes a refiner start from the raw score."""

import numpy as np

from fairaudit.contract import Case, Options
from fairaudit.contract.formula import Formula
from fairaudit_plugins.stateful import ByFormula


class Identity(ByFormula[Options]):
    def fit(self, case: Case, rng: np.random.Generator) -> None:
        """There is nothing to learn."""

    def formula(self) -> Formula:
        return lambda rows: rows.score
