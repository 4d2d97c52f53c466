"""The bias in every window, and the verdicts that its band gives."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from fairaudit.contract import Array, Case
from fairaudit.evidence import bands
from fairaudit.evidence.estimates import Estimates
from fairaudit.evidence.from_labels import label_estimates
from fairaudit.evidence.from_reference import covers, reference_estimates
from fairaudit.evidence.population import Population
from fairaudit.evidence.summary import Basis, Contrast, Interval, Judged, Limits, Window
from fairaudit.inputs.settings import Verdict

ROUNDING = 1e-9  # of the scores' size: no band is narrower, so rounding error is never a bias
DISAGREEMENT_ALPHA = 0.02  # between the labels and a broken-down reference


def contrast_factors(population: Population) -> Array:
    """Shape (window + 1, contrast). Each column is half of (high end − low end)."""
    columns = [np.zeros((len(population.rows) + 1, 0))]
    for family, span in population.spans():
        for low, high in family.ends():
            factors = np.zeros((len(population.rows) + 1, 1))
            for sign, windows in ((-1, low), (1, high)):
                np.add.at(factors, span.start + np.array(windows), sign / (2 * len(windows)))
            columns.append(factors)
    return np.hstack(columns)


@dataclass(frozen=True)
class Bias:
    """One entry per window, then the offset. NaN where a window has too little evidence.

    `examined` are the windows that a pass must vouch for. `doubt` bars a pass whatever they show.
    """

    population: Population
    labels: Array
    value: Array
    lower: Array
    upper: Array
    examined: Array
    contrasts: dict[str, Contrast] = field(default_factory=dict)  # the surest, by attribute
    basis: Basis = "labels"
    doubt: bool = False
    disagreement: Window | None = None  # between the labels and the reference, which was set aside
    estimates: Estimates | None = None
    critical: Array | None = None

    @classmethod
    def of(
        cls, population: Population, case: Case, seed: int, by_reference: bool = True
    ) -> Bias | None:
        """The bias of the case's score, if there is anything to judge it by."""
        rng = np.random.default_rng(seed)
        labelled, broken_down = case.labelled.any(), by_reference and case.breakdown is not None
        if not population.families or not (labelled or broken_down):
            return None
        if not labelled:
            found = cls.banded(population, reference_estimates(population, rng), rng, "reference")
            covered = {c for f in population.families if covers(case, f) for c in f.columns}
            return replace(found, doubt=not covered >= {*case.attribute_names, *case.groups})
        ours = label_estimates(population, case, rng)
        if not broken_down:
            return cls.banded(population, ours, rng)
        theirs = reference_estimates(population, rng)
        apart = cls.difference(population, ours.minus(theirs), rng, DISAGREEMENT_ALPHA)
        if apart.excludes_zero[:-1].any() or apart.least(list(apart.contrasts)) > 0:
            surest = np.nanargmax(np.fmax(apart.lower, -apart.upper)[:-1])
            return replace(
                cls.banded(population, ours, rng), disagreement=apart.window(int(surest))
            )
        if apart.excludes_zero[-1]:  # only the level is off, which no window's bias depends on
            theirs = replace(theirs, solid=np.append(theirs.solid[:-1], False))
        return cls.banded(population, ours.pooled(theirs), rng, "labels and reference")

    @classmethod
    def _limited(
        cls, population: Population, estimates: Estimates, rng: np.random.Generator, alpha: float
    ) -> Bias:
        """With the simultaneous band and the contrasts, still as excesses."""
        shares, factors = np.append(population.shares, 1), contrast_factors(population)
        every = Estimates.joined([estimates, bands.contrasts(estimates, factors, shares)])
        bonus = np.append(
            bands.WIDE_BONUS * (shares >= bands.WIDE_SHARE),
            np.full(factors.shape[1], bands.CONTRAST_BONUS),
        )
        critical = bands.critical_values(every, bonus, rng, alpha)
        (lower, upper), (sure_lower, sure_upper) = (
            bands.simultaneous(every, critical),
            bands.one_sided(every),
        )
        scale, score = population.case.scale, population.case.score[population.tame]
        margin = ROUNDING * np.abs(score).max() / scale.mass(score).max()
        lower = np.minimum(np.minimum(lower, sure_lower), every.excess - margin)
        upper = np.maximum(np.maximum(upper, sure_upper), every.excess + margin)
        # Too few labels can bound a bias, but never show one.
        lower, upper = np.where(
            every.solid, (lower, upper), (np.minimum(lower, 0), np.maximum(upper, 0))
        )
        found: dict[str, Contrast] = {}
        for at, column in enumerate(factors.T, len(shares)):
            if np.isnan(lower[at]) or not column.any():
                continue
            low, high = (np.flatnonzero(sign * column > 0).tolist() for sign in (-1, 1))
            title = population.family_of(low[0])[0].title
            least = float(scale.least_bias(np.maximum(max(lower[at], -upper[at]), 0)))
            if least > (found[title].least_bias if title in found else 0):
                ends = [np.mean(scale.bias(estimates.excess[windows])) for windows in (low, high)]
                found[title] = Contrast(
                    low=population.where(low),
                    high=population.where(high),
                    low_bias=ends[0],
                    high_bias=ends[1],
                    share=population.share_of(low + high),
                    least_bias=least,
                )
        own = slice(len(shares))
        value = np.array(estimates.excess)
        return cls(
            population,
            estimates.labels,
            value,
            lower[own],
            upper[own],
            population.rows > 0,
            found,
            estimates=estimates,
            critical=critical,
        )

    @classmethod
    def difference(
        cls, population: Population, estimates: Estimates, rng: np.random.Generator, alpha: float
    ) -> Bias:
        """A band on the difference between two sets of estimates, which needs no ceiling."""
        return cls._limited(population, replace(estimates, unseen=0 * estimates.unseen), rng, alpha)

    @classmethod
    def banded(
        cls,
        population: Population,
        estimates: Estimates,
        rng: np.random.Generator,
        basis: Basis = "labels",
    ) -> Bias:
        found, scale = cls._limited(population, estimates, rng, bands.ALPHA), population.case.scale
        value, lower, upper = (
            np.array(scale.bias(v)) for v in (found.value, found.lower, found.upper)
        )
        everyone = np.append(population.rows == len(population.case), False)
        value[everyone] = lower[everyone] = upper[everyone] = 0  # such a window is the offset
        examined = found.examined
        if basis == "reference":
            own = [[covers(population.case, f)] * len(f.names) for f in population.families]
            examined = examined & np.concatenate(own)
        # Cut at the ceiling, so that the bands say what the verdict does.
        farthest = np.abs(scale.bias(bands.one_sided(estimates))[:, :-1][:, ~everyone[:-1]])
        ceiling = max(np.nanmax(farthest, initial=0), found.least(list(found.contrasts)))
        lower[:-1], upper[:-1] = (limit[:-1].clip(-ceiling, ceiling) for limit in (lower, upper))
        return replace(found, value=value, lower=lower, upper=upper, examined=examined, basis=basis)

    @property
    def excludes_zero(self) -> Array:
        return np.asarray((self.lower > 0) | (self.upper < 0))

    @property
    def shows_any(self) -> bool:
        """Whether some bias or the offset is surely not zero."""
        return bool(self.excludes_zero.any() or self.contrasts)

    @property
    def offset(self) -> Interval:
        return Interval(value=self.value[-1], lower=self.lower[-1], upper=self.upper[-1])

    def least(self, titles: list[str]) -> float:
        """The bias that some window surely has, by the contrasts along these attributes."""
        return max((self.contrasts[t].least_bias for t in titles if t in self.contrasts), default=0)

    def largest(self, title: str | None = None) -> Limits:
        """For the largest bias anywhere, or along one attribute, pair or group."""
        titled = self.population.titled()
        windows = np.arange(len(self.examined)) if title is None else titled[title]
        lower, upper = (
            limit[windows[self.examined[windows]]] for limit in (self.lower, self.upper)
        )
        sure = np.nanmax(np.fmax(lower, -upper), initial=0)
        ceiling = (
            np.inf if self.doubt and title is None else np.max(np.abs([lower, upper]), initial=0)
        )
        return Limits(
            lower=max(sure, self.least([title] if title else list(titled))), upper=ceiling
        )

    def verdict(self, tolerance: float, title: str | None = None) -> Verdict:
        if title is not None and not self.examined[self.population.titled()[title]].any():
            return "not-assessed"
        largest = self.largest(title)
        if (largest.lower or 0) > tolerance:
            return "fail"
        return (
            "pass" if largest.upper is not None and largest.upper <= tolerance else "inconclusive"
        )

    def fails(self, tolerance: float) -> Array:
        """+1 for each window that is surely too high, −1 for each surely too low, and else 0."""
        return np.asarray((self.lower[:-1] > tolerance) * 1 - (self.upper[:-1] < -tolerance))

    def window(self, at: int) -> Window:
        population = self.population
        return Window(
            where=population.where([at]),
            share=population.rows[at] / len(population.case),
            labels=int(self.labels[at]),
            bias=self.value[at],
            lower=self.lower[at],
            upper=self.upper[at],
            gap=float(population.case.scale.actual(self.value[at], self.value[-1])),
        )

    def judged(self, title: str, tolerance: float) -> Judged:
        windows = self.population.titled()[title]
        windows = windows[self.examined[windows]]
        lower, upper = self.lower[windows], self.upper[windows]
        banded, reach = not np.isnan(lower).all(), np.fmax(-lower, upper)
        hidden = banded and reach[np.nanargmax(np.fmax(lower, -upper))] <= tolerance < np.nanmax(
            reach
        )
        return Judged(
            verdict=self.verdict(tolerance, title),
            highest=self.window(windows[np.nanargmax(lower)]) if banded else None,
            lowest=self.window(windows[np.nanargmin(upper)]) if banded else None,
            unsettled=self.window(windows[np.nanargmax(reach)]) if hidden else None,
            reach=np.nanmax(reach) if banded else None,
            contrast=self.contrasts.get(title),
            windows=len(windows),
            unjudged_windows=int(np.isnan(lower).sum()),
        )
