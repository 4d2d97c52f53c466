"""Scattered people whose fair score is mostly their own merit."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, ndtr

from fairaudit.contract import Array, Case, InputError, Period, WeightedSample
from fairaudit.contract.scale import Probability, Ratio
from fairaudit_plugins.generators import PopulationOptions

# Each attribute as a function of a standard normal.
ATTRIBUTES = {
    "age": lambda z: 18 + 62 * ndtr(z) ** 1.4,
    "income": lambda z: 42 * np.exp(0.6 * z),
    "minority_share": lambda z: ndtr(1.2 * z - 0.7),
    "savings": lambda z: 10 * np.exp(z),
    "tenure": lambda z: -6 * np.log(ndtr(-z)),
}
CLAIMS_A_YEAR = 0.3  # so that most losses are zero


def _risk(points: Array) -> Array:
    return np.asarray(expit((points - 50) / 12 - 1.5))


def _premium(points: Array) -> Array:
    return np.asarray(300 * np.exp((points - 50) / 25))


@dataclass
class PopulationGenerator:
    settings: PopulationOptions

    def generate(self, rng: np.random.Generator) -> list[Period]:
        (case, truth), (test_case, test_truth) = self._people(rng), self._people(rng)
        period = Period(case=case, truth=truth, test_case=test_case, test_truth=test_truth)
        if self.settings.kind != "difference":
            return [self._of_another_kind(period, rng)]
        # The reference comes from other people, as a real one would.
        case = replace(case, reference=WeightedSample.of(self._people(rng)[1]))
        return [replace(period, case=case, labels=rng.normal(truth, self.settings.label_noise))]

    def _of_another_kind(self, period: Period, rng: np.random.Generator) -> Period:
        """The same people, with their points turned into a premium or a risk."""
        kind, cases = self.settings.kind, (period.case, period.test_case)
        unit, scale = (_premium, Ratio()) if kind == "ratio" else (_risk, Probability())
        truth, test_truth = unit(period.truth), unit(period.test_truth)
        if kind == "points":  # as in credit, more points mean less risk
            scores = [np.round(1000 - 8 * case.score) for case in cases]
        else:
            scores = [unit(case.score) for case in cases]
        case, test_case = (
            replace(c.with_score(s), scale=scale) for c, s in zip(cases, scores, strict=True)
        )
        labels = (rng.random(len(truth)) < truth).astype(float)
        if kind == "ratio":
            exposure = rng.uniform(0.2, 1, len(truth))
            claims = rng.gamma(2 * rng.poisson(CLAIMS_A_YEAR * exposure), truth / CLAIMS_A_YEAR / 2)
            case, labels = case.with_weight(exposure), claims / exposure
        return Period(
            case=case,
            truth=truth,
            test_case=test_case,
            test_truth=test_truth,
            labels=labels,
            calibrate=kind == "points",
        )

    def _people(self, rng: np.random.Generator) -> tuple[Case, Array]:
        rows = self.settings.rows
        count = self.settings.attributes
        shared = self.settings.correlation
        latent = np.sqrt(shared) * rng.normal(size=rows)
        latent = latent + np.sqrt(1 - shared) * rng.normal(size=(count, rows))
        fair = 50 + 3 * np.tanh(latent[0]) + 10 * rng.normal(size=rows)
        bias = self.settings.strength * self._bias(2 * ndtr(latent) - 1)
        columns = {name: ATTRIBUTES[name](z) for name, z in zip(ATTRIBUTES, latent, strict=False)}
        score = rng.normal(fair + bias, self.settings.score_noise)
        if self.settings.group_bias is None:
            return Case.of(columns, score), fair
        sex = rng.choice(["F", "M"], rows)
        grade = np.round(rng.normal(fair, 3) / 5)  # which shows merit, with some error
        score += self.settings.group_bias * (sex == "F")
        return Case.of(columns, score, groups={"sex": sex}, controls={"grade": grade}), fair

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
