"""A nearest-neighbour mean. Its state holds sampled rows, so store it as you would the data."""

import numpy as np
from scipy.spatial import KDTree

from fairaudit.contract import Array, Case, State
from fairaudit_example import NeighboursOptions

KEPT_ROWS = 20_000


class Neighbours:
    def __init__(self, options: NeighboursOptions) -> None:
        self.count = options.count
        self.kept: State = {}

    def fit(self, case: Case, rng: np.random.Generator) -> None:
        kept = case.take(rng.permutation(len(case))[:KEPT_ROWS])
        scale = case.attributes.std(axis=0)
        self.kept = {"points": kept.attributes / scale, "scores": kept.score, "scale": scale}

    def estimate(self, case: Case) -> Array:
        ranks = range(1, min(self.count, len(self.kept["scores"])) + 1)
        nearest = KDTree(self.kept["points"]).query(case.attributes / self.kept["scale"], ranks)[1]
        return np.asarray(self.kept["scores"][nearest].mean(axis=1))

    def state(self) -> State:
        return self.kept

    def restore(self, state: State) -> None:
        self.kept = state
