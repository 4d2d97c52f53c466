"""The mean score of the nearest neighbourhood. Only means are kept, so the state holds nobody."""

import numpy as np
from scipy.spatial import KDTree

from fairaudit.contract import Array, Case, State
from fairaudit_example import NeighboursOptions

MOST_NEIGHBOURHOODS = 200
FEWEST_ROWS = 5  # in a neighbourhood


class Neighbours:
    """An estimator that gives each row the mean score of the nearest neighbourhood."""

    def __init__(self, options: NeighboursOptions) -> None:
        self.count = options.count
        self.arrays: State = {}

    def fit(self, case: Case, rng: np.random.Generator) -> None:
        scale = case.attributes.std(axis=0)
        points, size = case.attributes / scale, min(len(case) // self.count, MOST_NEIGHBOURHOODS)
        nearest = KDTree(rng.choice(points, max(size, 1), replace=False)).query(points)[1]
        rows = np.bincount(nearest)
        sums = np.column_stack([np.bincount(nearest, column) for column in (case.score, *points.T)])
        means = sums[rows >= FEWEST_ROWS] / rows[rows >= FEWEST_ROWS, None]
        self.arrays = {"points": means[:, 1:].copy(), "scores": means[:, 0].copy(), "scale": scale}

    def estimate(self, case: Case) -> Array:
        nearest = KDTree(self.arrays["points"]).query(case.attributes / self.arrays["scale"])[1]
        return np.asarray(self.arrays["scores"][nearest])

    def state(self) -> State:
        return self.arrays

    def restore(self, state: State) -> None:
        self.arrays = state
