"""Scattered people whose fair score is mostly their own merit."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from fairaudit.contract import Array, Case, InputError, Period, WeightedSample
from fairaudit_plugins.generators import PopulationOptions

# Each attribute as a function of a standard normal.
ATTRIBUTES = {
    "age": lambda z: 18 + 62 * ndtr(z) ** 1.4,
    "income": lambda z: 42 * np.exp(0.6 * z),
    "minority_share": lambda z: ndtr(1.2 * z - 0.7),
    "savings": lambda z: 10 * np.exp(z),
    "tenure": lambda z: -6 * np.log(ndtr(-z)),
}


@dataclass
class Population:
    settings: PopulationOptions

    def generate(self, rng: np.random.Generator) -> list[Period]:
        (case, truth), (test_case, test_truth) = self._people(rng), self._people(rng)
        # The reference comes from other people, as a real one would.
        case = Case(case.dataset, WeightedSample.of(self._people(rng)[1]))
        labels = rng.normal(truth, self.settings.label_noise)
        return [
            Period(
                case=case, truth=truth, test_case=test_case, test_truth=test_truth, labels=labels
            )
        ]

    def _people(self, rng: np.random.Generator) -> tuple[Case, Array]:
        rows, count, shared = (
            self.settings.rows,
            self.settings.attributes,
            self.settings.correlation,
        )
        latent = np.sqrt(shared) * rng.normal(size=rows)
        latent = latent + np.sqrt(1 - shared) * rng.normal(size=(count, rows))
        fair = 50 + 3 * np.tanh(latent[0]) + 10 * rng.normal(size=rows)
        bias = self.settings.strength * self._bias(2 * ndtr(latent) - 1)
        columns = {name: ATTRIBUTES[name](z) for name, z in zip(ATTRIBUTES, latent, strict=False)}
        return Case.of(columns, rng.normal(fair + bias, self.settings.score_noise)), fair

    def _bias(self, ranks: Array) -> Array:
        """The bias's shape, from each attribute's rank on [−1, 1]."""
        age = ranks[0]
        if self.settings.bias == "interaction":
            if len(ranks) < 2:
                raise InputError("an interaction needs two attributes or more.")
            return np.asarray(2 * age * ranks[1])
        shapes = {
            "none": 0 * age,
            "smooth": np.sin(1.5 * age),
            "step": age > 0.3,
            "dip": -np.exp(-(((age - 0.2) / 0.2) ** 2)),
        }
        return np.asarray(shapes[self.settings.bias], dtype=float)
