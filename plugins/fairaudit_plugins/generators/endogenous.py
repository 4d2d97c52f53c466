"""Scenarios with instruments: a valid design, and the paper's recipe."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from fairaudit.contract import Array, Case, Period
from fairaudit_plugins.generators import EndogenousOptions, LineOptions
from fairaudit_plugins.generators.paper import line, period_of

PAPER_SPREAD = 1.853


@dataclass
class Endogenous:
    settings: EndogenousOptions

    def generate(self, rng: np.random.Generator) -> list[Period]:
        if self.settings.design == "valid":
            return [period_of(self._valid(rng), self._valid(rng))]
        reach = LineOptions().shift
        return [period_of(self._paper(0, rng), self._paper(rng.uniform(-reach, reach), rng))]

    def _valid(self, rng: np.random.Generator) -> tuple[Case, Array]:
        """x loads equally on k instruments and a confounder, with one variance for every k."""
        rows, count = self.settings.rows, self.settings.instruments
        instruments, confounder = rng.uniform(-2, 2, (count, rows)), rng.uniform(-1, 1, rows)
        x = (instruments.sum(axis=0) + confounder) * np.sqrt(5 / (4 * count + 1))
        score = x**2 + 3 * confounder + 0.3 * rng.normal(size=rows)
        return Case.of({"x": x}, score, instruments=_named(instruments)), x**2

    def _paper(self, shift: float, rng: np.random.Generator) -> tuple[Case, Array]:
        """Section 4.1, with its misprints mended: start from Φ(−1), and let τ_j average e_l."""
        rows, count = self.settings.rows, self.settings.instruments
        case, truth = line(LineOptions(points=rows), shift, rng)
        means = rng.uniform(size=(count, rows)).cumsum(axis=0) / np.arange(1, count + 1)[:, None]
        instruments = ndtri(ndtr(-1) + means * (ndtr(1) - ndtr(-1))) * PAPER_SPREAD
        x = case.attributes[:, 0]
        return Case.of({"x": x}, case.score, instruments=_named(instruments)), truth


def _named(instruments: Array) -> dict[str, Array]:
    return {f"z{number:02}": values for number, values in enumerate(instruments, 1)}
