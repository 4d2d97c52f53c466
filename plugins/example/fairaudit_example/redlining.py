"""Credit scores with a penalty on districts, where income is a legitimate factor."""

from dataclasses import dataclass, replace

import numpy as np

from fairaudit.contract import Array, Case, Period, WeightedSample
from fairaudit_example import RedliningOptions


@dataclass
class Redlining:
    options: RedliningOptions

    def generate(self, rng: np.random.Generator) -> list[Period]:
        now, later, elsewhere = (self._applicants(rng) for _ in range(3))
        case = replace(now[0], reference=WeightedSample.of(elsewhere[1]))
        return [Period(case=case, truth=now[1], test_case=later[0], test_truth=later[1])]

    def _applicants(self, rng: np.random.Generator) -> tuple[Case, Array]:
        """Return simulated applicants, and their fair scores."""
        share = rng.beta(0.8, 1.4, self.options.rows)
        income = rng.lognormal(4 - 0.5 * share, 0.4)
        fair = rng.normal(500 + 45 * np.log(income), 50)
        score = rng.normal(fair - self.options.penalty * (share > self.options.cutoff), 15)
        return Case.of({"minority_share": share, "income": income}, score), fair
