"""What an analyst would do in a spreadsheet: one offset per tenth of each attribute."""

import numpy as np

from fairaudit.contract import Array, Case, Options, State

PRIOR_LABELS = 3  # draws a tenth with few labels toward the overall offset


class DecileOffsets:
    """A baseline: a ridge regression of the labels' gaps on each attribute's deciles."""

    def __init__(self, options: Options) -> None:
        self.edges, self.offsets = np.zeros((0, 9)), np.zeros(1)

    def fit(self, case: Case, rng: np.random.Generator) -> None:
        self.edges = np.quantile(case.attributes, np.arange(1, 10) / 10, axis=0).T
        labelled = case.take(case.labelled)
        design = self._tenths(labelled)
        ridge = np.diag([0] + [PRIOR_LABELS] * (design.shape[1] - 1))
        gaps = labelled.score - labelled.fair
        self.offsets = np.linalg.solve(design.T @ design + ridge, design.T @ gaps)

    def estimate(self, case: Case) -> Array:
        return np.asarray(case.score - self._tenths(case) @ self.offsets)

    def state(self) -> State:
        return {"edges": self.edges, "offsets": self.offsets}

    def restore(self, state: State) -> None:
        self.edges, self.offsets = state["edges"], state["offsets"]

    def _tenths(self, case: Case) -> Array:
        """Return the design matrix: an intercept, and ten indicators for each attribute."""
        pairs = zip(self.edges, case.attributes.T, strict=True)
        indicators = [np.eye(10)[np.searchsorted(edges, values)] for edges, values in pairs]
        return np.column_stack([np.ones(len(case)), *indicators])
