"""The bias in every window, and the verdicts that its band gives."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fairaudit.contract import Array, Case
from fairaudit.evidence import bands
from fairaudit.evidence.population import Population
from fairaudit.evidence.summary import Interval, Judged, Window
from fairaudit.evidence.windows import Family
from fairaudit.inputs.settings import VERDICTS, Verdict

ROUNDING = 1e-9  # of the scores' size: no band is narrower, so rounding error is never a bias


def worst_of(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=VERDICTS.index)


@dataclass(frozen=True)
class Bias:
    """One entry per window, then the offset. NaN where a window has too few labels."""

    population: Population
    estimates: bands.Estimates
    critical: Array
    value: Array
    lower: Array
    upper: Array

    @classmethod
    def of(cls, population: Population, labelled: Case, scores: Array, seed: int) -> Bias:
        """The bias of `scores`, one per labelled row, against the labels."""
        rng = np.random.default_rng(seed)
        gap = labelled.scale.gap(scores, labelled.fair)
        estimates = bands.estimate(labelled, gap, population.families, rng)
        return cls.banded(population, estimates, rng)

    @classmethod
    def banded(
        cls,
        population: Population,
        estimates: bands.Estimates,
        rng: np.random.Generator,
        alpha: float = bands.ALPHA,
    ) -> Bias:
        shares = np.append(population.rows / len(population.case), 1)
        lower, upper, critical = bands.band(estimates, shares, rng, alpha)
        value = np.where(np.isnan(lower), np.nan, estimates.bias)
        value[-1] = estimates.bias[-1]
        margin = ROUNDING * np.abs(population.case.score[population.tame][[0, -1]]).max()
        lower, upper = np.minimum(lower, value - margin), np.maximum(upper, value + margin)
        everyone = np.append(population.rows == len(population.case), False)
        value[everyone] = lower[everyone] = upper[everyone] = 0  # such a window is the offset
        return cls(population, estimates, critical, value, lower, upper)

    @property
    def excludes_zero(self) -> Array:
        return np.asarray((self.lower > 0) | (self.upper < 0))

    @property
    def offset(self) -> Interval:
        return Interval(value=self.value[-1], lower=self.lower[-1], upper=self.upper[-1])

    def verdict(self, tolerance: float, windows: slice = slice(-1)) -> Verdict:
        lower, upper = self.lower[windows], self.upper[windows]
        if ((lower > tolerance) | (upper < -tolerance)).any():
            return "fail"
        inside = (lower >= -tolerance) & (upper <= tolerance)
        nobody = np.append(self.population.rows == 0, False)[windows]
        return "pass" if (inside | nobody).all() else "inconclusive"

    def _window(self, family: Family, span: slice, index: int) -> Window:
        at = span.start + index
        where = [family.names[index]]
        if family.kind != "group":
            where = self.population.extents(family)[index].tolist()
        return Window(
            where=dict(zip(family.columns, where, strict=True)),
            share=self.population.rows[at] / len(self.population.case),
            labels=int(self.estimates.labels[at]),
            bias=self.value[at],
            lower=self.lower[at],
            upper=self.upper[at],
        )

    def judged(self, family: Family, span: slice, tolerance: float) -> Judged:
        lower, upper = self.lower[span], self.upper[span]
        unjudged = np.isnan(lower) & (self.population.rows[span] > 0)
        banded = not np.isnan(lower).all()
        return Judged(
            verdict=self.verdict(tolerance, span),
            highest=self._window(family, span, int(np.nanargmax(lower))) if banded else None,
            lowest=self._window(family, span, int(np.nanargmin(upper))) if banded else None,
            reach=np.nanmax(np.abs([lower, upper])) if banded else None,
            windows=len(lower),
            unjudged_windows=int(unjudged.sum()),
        )
