"""The bias in every window, its simultaneous confidence band, and the verdicts that follow."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from fairaudit.contract import Array, Case, Doubt, Metric, worst_status
from fairaudit.contract.doubt import Barred
from fairaudit.contract.judging import Judgement, counts, declared_columns, judge
from fairaudit.contract.kinds import CONTRAST, TIER_SHARES, WIDE
from fairaudit.contract.population import Population
from fairaudit.contract.windows import ChanceFamily
from fairaudit.contract.wording import joined
from fairaudit.evidence.from_labels import LabelEstimator
from fairaudit.evidence.from_reference import covers, judged_windows, reference_estimates
from fairaudit.evidence.summary import (
    Aimed,
    Basis,
    ColumnVerdict,
    Contrast,
    Interval,
    Limits,
    Window,
)
from fairaudit.inputs.settings import Verdict
from fairaudit.stats import ALPHA
from fairaudit.stats.bands import Band, contrasts, critical_values
from fairaudit.stats.chances import chance_blend
from fairaudit.stats.means import Estimates

ROUNDING = 1e-9  # of the scores' size: no band is narrower, so rounding error is never a bias
DISAGREEMENT_ALPHA = 0.02  # between the labels and a broken-down reference


def contrast_factors(population: Population) -> Array:
    """Return the coefficients of the contrasts (high end − low end) / 2.

    The shape is (window + 1, contrast), and the last row is that of the offset.
    """
    columns = [np.zeros((len(population.rows) + 1, 0))]
    for family, span in population.spans():
        for low, high in family.ends():
            factors = np.zeros((len(population.rows) + 1, 1))
            for sign, windows in ((-1, low), (1, high)):
                np.add.at(factors, span.start + np.array(windows), sign / (2 * len(windows)))
            columns.append(factors)
    return np.hstack(columns)


@dataclass(frozen=True)
class ErrorBudget:
    """The probabilities of a false fail and of a false pass that one interim analysis may spend."""

    to_fail: float = ALPHA
    to_pass: float = ALPHA
    rough: bool = False  # whether a short bootstrap of fewer bundles will do


FULL_BUDGET = ErrorBudget()


def _strongest_contrasts(population: Population, band: Band, factors: Array) -> dict[str, Contrast]:
    """Return, for each attribute, the significant contrast with the highest lower bound.

    The band has the windows, the offset, and then the contrasts.
    """
    scale, strongest = population.case.scale, dict[str, Contrast]()
    for index, column in enumerate(factors.T, len(factors)):
        if np.isnan(band.lower[index]) or not column.any():
            continue
        low, high = (np.flatnonzero(sign * column > 0).tolist() for sign in (-1, 1))
        title = population.family_of(low)[0].title
        least = float(scale.least_bias(np.maximum(max(band.lower[index], -band.upper[index]), 0)))
        if least > (strongest[title].least_bias if title in strongest else 0):
            strongest[title] = Contrast(
                low=population.where(low),
                high=population.where(high),
                low_bias=np.mean(scale.bias(band.value[low])),
                high_bias=np.mean(scale.bias(band.value[high])),
                share=population.share_in(low + high),
                least_bias=least,
            )
    return strongest


@dataclass(frozen=True)
class Bias:
    """The estimated bias of every window, with a simultaneous confidence band.

    `value`, `lower` and `upper` have one entry per window and then the offset, with NaN where a
    window has too little evidence. The windows and the contrasts are judged as any analysis's rows
    are, and the `doubts` are then applied.

    `examined` marks the windows that the evidence speaks of, and `is_covered` those that a pass
    must cover. `upper_bounds` has the largest absolute bias that each window keeps from being ruled
    out.
    """

    population: Population
    value: Array
    lower: Array
    upper: Array
    upper_bounds: Array
    examined: Array
    is_covered: Array
    estimates: Estimates
    critical: Array
    contrasts: dict[str, Contrast] = field(default_factory=dict)  # the strongest, by attribute
    basis: Basis = "labels"
    doubts: tuple[Doubt, ...] = ()
    disagreement: Window | None = None  # between the labels and the reference, which was set aside
    aimed: Aimed | None = None
    # If nobody said what the labels are: each window's bias and band, were they outcomes.
    as_outcomes: Array | None = None
    reach: Array = field(default_factory=lambda: np.zeros(0))  # one-sided bounds on |bias|
    # How far each window is from its own fair scores. One by level has no such figure.
    gaps: Array = field(default_factory=lambda: np.zeros(0))
    widest: int = 0  # the window that sets the upper confidence bound, or that leaves it open

    @classmethod
    def of(
        cls,
        population: Population,
        case: Case,
        seed: int,
        *,
        by_reference: bool = True,
        outcomes: bool = False,
        selective: bool = False,
        rates: ErrorBudget = FULL_BUDGET,
    ) -> Bias | None:
        """Estimate the bias of the case's score, or return None if nothing can judge it.

        With `by_reference`, a broken-down reference is evidence too. `LabelEstimator` says what
        `outcomes` and `selective` mean.
        """
        rng = np.random.default_rng(seed)
        labelled, broken_down = case.labelled.any(), by_reference and case.breakdown is not None
        if not population.families or not (labelled or broken_down):
            return None
        if not labelled:
            return cls._of_reference(population, rng)
        labels = LabelEstimator(population, case, rng, outcomes, selective, rates.rough)
        bias = cls._of_labels(labels, broken_down, rates)
        if outcomes or selective or case.design.labelling.kind:
            return replace(bias, as_outcomes=None)
        return bias

    @classmethod
    def _of_labels(cls, labels: LabelEstimator, broken_down: bool, rates: ErrorBudget) -> Bias:
        """Estimate from the labels, pooled with a broken-down reference unless they disagree."""
        population, case, rng, by_labels = (
            labels.population,
            labels.case,
            labels.rng,
            labels.estimates(),
        )
        second = labels.second_view(by_labels)
        if not broken_down or case.strata is not None:  # a reference knows no strata
            return cls.banded(population, by_labels, second, rng, rates=rates)
        by_level = np.append(population.trait(lambda kind: kind.by_level), False)
        by_reference = reference_estimates(population, rng)[0]
        by_reference = replace(
            by_reference, solid=by_reference.solid & ~by_level
        )  # where it measures another thing
        discrepancy = cls.difference(
            population, by_labels.minus(by_reference), rng, DISAGREEMENT_ALPHA
        )
        if discrepancy.excludes_zero[:-1].any() or discrepancy.contrasts:
            bias = cls.banded(population, by_labels, second, rng, rates=rates)
            return replace(
                bias, disagreement=discrepancy.window(int(np.nanargmax(discrepancy.least_size)))
            )
        if discrepancy.excludes_zero[
            -1
        ]:  # only the level is off, which no window's bias depends on
            by_reference = replace(by_reference, solid=np.append(by_reference.solid[:-1], False))
        by_labels, second = (
            by_labels.combined(by_reference),
            second and second.combined(by_reference),
        )
        return cls.banded(population, by_labels, second, rng, "labels and reference", rates)

    @classmethod
    def _of_reference(cls, population: Population, rng: np.random.Generator) -> Bias:
        """Estimate from a broken-down reference alone, with a doubt if it lacks a column."""
        case, (estimates, second) = population.case, reference_estimates(population, rng)
        covered = {
            column
            for family in population.families
            if covers(case, family)
            for column in family.columns
        }
        missing = [column for column in declared_columns(case) if column not in covered]
        if case.strata is not None:  # so no window can be compared as was asked
            missing.append(case.design.strata or "the strata")
            blank = Estimates.absent(len(population.rows), len(estimates.influence))
            estimates, second = Estimates.joined([blank, estimates[[-1]]]), None
        bias = replace(
            cls.banded(population, estimates, second, rng, "reference"), as_outcomes=None
        )
        reason = f"the reference is not broken down by {joined(missing)}"
        doubt = Doubt("reference-partial", reason, "Get a reference for every column, or labels.")
        return replace(bias, doubts=(doubt,)) if missing else bias

    @classmethod
    def _excesses(
        cls,
        population: Population,
        estimates: Estimates,
        second: Estimates | None,
        rng: np.random.Generator,
        rates: ErrorBudget,
    ) -> Bias:
        """Return the band and the contrasts, before the scale turns excesses into biases."""
        shares, factors = np.append(population.shares, 1), contrast_factors(population)
        views = [
            Estimates.joined([view, contrasts(view, factors, shares)])
            for view in filter(None, (estimates, second))
        ]
        tiers = np.concatenate([population.tiers, [WIDE], np.full(factors.shape[1], CONTRAST)])
        critical = critical_values(views[0], tiers, TIER_SHARES, rng, rates.to_fail, rates.rough)
        band, *others = (Band.of(view, critical, rates.to_pass) for view in views)
        first_view = np.array([band.value, band.lower, band.upper])[:, : len(shares) - 1]
        band = band.agreed(others[0]) if others else band
        for family, span in population.spans():
            if isinstance(family, ChanceFamily):
                weighted = estimates[span].blended(chance_blend(family.shared(population.case)))
                band = band.spanning(Band.of(weighted, critical[span], rates.to_pass), span)
        scale, score = population.case.scale, population.case.census.spaced_scores(tame=True)[0]
        margin = ROUNDING * np.abs(score).max() / scale.mass(score).max()
        lower = np.minimum(band.lower, band.value - margin)
        upper = np.maximum(band.upper, band.value + margin)
        strongest = _strongest_contrasts(
            population, replace(band, lower=lower, upper=upper), factors
        )
        no_contrasts, examined = slice(len(shares)), population.rows > 0
        one_sided = scale.bias(np.array([band.least, band.most]))
        upper_bounds = np.abs(one_sided).max(axis=0)[: len(examined)]
        numbers = band.value[no_contrasts], lower[no_contrasts], upper[no_contrasts], upper_bounds
        bias = cls(
            population,
            *numbers,
            examined,
            examined,
            estimates,
            critical,
            strongest,
            reach=upper_bounds,
        )
        return replace(
            bias,
            as_outcomes=np.where(
                population.trait(lambda kind: kind.by_level), scale.bias(first_view), np.nan
            ),
        )

    @classmethod
    def difference(
        cls, population: Population, estimates: Estimates, rng: np.random.Generator, alpha: float
    ) -> Bias:
        """Return a band on the difference of two sets of estimates, which needs no upper bound."""
        seen = replace(estimates, unseen=0 * estimates.unseen)
        return cls._excesses(population, seen, None, rng, ErrorBudget(alpha))

    @classmethod
    def banded(
        cls,
        population: Population,
        estimates: Estimates,
        second: Estimates | None,
        rng: np.random.Generator,
        basis: Basis = "labels",
        rates: ErrorBudget = FULL_BUDGET,
    ) -> Bias:
        """Return the bias with its simultaneous band. It must show in a `second` view too."""
        bias, case = cls._excesses(population, estimates, second, rng, rates), population.case
        value, lower, upper = (
            np.array(case.scale.bias(excess)) for excess in (bias.value, bias.lower, bias.upper)
        )
        everyone = np.flatnonzero(population.rows == len(population))  # such a window is the offset
        value[everyone] = lower[everyone] = upper[everyone] = bias.reach[everyone] = 0
        examined = bias.examined
        if basis == "reference":
            examined = examined & judged_windows(population)
        gaps = case.scale.actual(value[:-1], value[-1])
        bias = replace(
            bias,
            value=value,
            lower=lower,
            upper=upper,
            gaps=np.where(population.trait(lambda kind: kind.by_level), np.nan, gaps),
            examined=examined,
            is_covered=population.is_covered & examined,
            basis=basis,
        )
        return replace(bias, widest=int(bias._upper_bounds(bias.is_covered).argmax())).cut()

    def _upper_bounds(self, is_covered: Array) -> Array:
        """Return the absolute bias that each window keeps from being ruled out.

        For a window that a pass covers, it is the one-sided upper confidence bound. Any other
        window counts only if its bias is significant, and then at its estimate.
        """
        significant = self.excludes_zero[:-1] & self.examined
        return np.where(is_covered, self.reach, np.where(significant, np.abs(self.value[:-1]), 0))

    def cut(self) -> Bias:
        """Clip the bands at the upper bound on the largest bias, to agree with the verdict."""
        upper_bounds, is_covered = self._upper_bounds(self.is_covered), self.is_covered
        widest = upper_bounds[self.widest]  # which is NaN if some window has no band
        highest = np.nanmax(upper_bounds, initial=0) if np.isnan(widest) else widest
        bound = max(highest, self.least(list(self.contrasts)))
        value, lower, upper = (
            np.where(np.append(is_covered, False), numbers.clip(-bound, bound), numbers)
            for numbers in (self.value, self.lower, self.upper)
        )
        upper_bounds = np.where(
            is_covered, np.maximum(-lower, upper)[:-1], upper_bounds.clip(max=bound)
        )
        reach = np.where(is_covered, self.reach.clip(max=bound), self.reach)
        return replace(
            self, value=value, lower=lower, upper=upper, upper_bounds=upper_bounds, reach=reach
        )

    @property
    def labels(self) -> Array:
        """The number of labels in each window, and then in all."""
        return self.estimates.count

    @property
    def excludes_zero(self) -> Array:
        return np.asarray((self.lower > 0) | (self.upper < 0))

    @property
    def least_size(self) -> Array:
        """The lower confidence bound on each window's |bias|, negative if the band holds zero."""
        return np.where(self.examined, np.fmax(self.lower, -self.upper)[:-1], np.nan)

    @property
    def shows_any(self) -> bool:
        """Whether some bias or the offset differs significantly from zero."""
        return bool(self.excludes_zero.any() or self.contrasts or self.aimed)

    @property
    def offset(self) -> Interval:
        return Interval(value=self.value[-1], lower=self.lower[-1], upper=self.upper[-1])

    def least(self, titles: list[str]) -> float:
        """Return the lower bound on |bias| along these columns from contrasts and aimed rounds."""
        bounds = [self.contrasts[title].least_bias for title in titles if title in self.contrasts]
        aimed = [self.aimed.least_bias] if self.aimed and self.aimed.along in titles else []
        return max(bounds + aimed, default=0)

    def largest(self, title: str | None = None) -> Limits:
        """Return confidence limits for the largest |bias|, anywhere or along one title."""
        titled = self.population.titled
        windows = slice(None) if title is None else titled[title]
        least = np.nanmax(
            self.least_size[windows], initial=self.least([title] if title else list(titled))
        )
        most = np.inf if self.barring("pass") else np.max(self.upper_bounds[windows], initial=least)
        return Limits(lower=0 if self.barring("fail") else least, upper=most)

    def barring(self, barred: Barred) -> list[Doubt]:
        """Return the doubts that bar a pass, a fail or a recommendation."""
        return [doubt for doubt in self.doubts if barred in doubt.bars]

    def _rows(self, tolerance: float) -> Iterator[Metric]:
        """Yield a row for each window, each significant contrast, and the aimed rounds."""
        untested = Metric("bias", None)
        test = untested.changed(least=-tolerance, most=tolerance)
        columns = (self.value, self.lower, self.upper, self.excludes_zero)
        for (along, where), examined, covered, value, lower, upper, shows in zip(
            self.population.places,
            *(column.tolist() for column in (self.examined, self.is_covered, *columns)),
            strict=False,  # The offset comes last, and is no window.
        ):
            yield (test if examined else untested).changed(
                value=value,
                lower=lower,
                upper=upper,
                along=along,
                where=where,
                required=covered,
                significant=shows,
            )
        # Each of these gives a lower bound on some window's bias, and no upper bound.
        lower_bounds = {
            ("contrast", title): contrast.least_bias for title, contrast in self.contrasts.items()
        }
        lower_bounds |= {("aimed", self.aimed.along): self.aimed.least_bias} if self.aimed else {}
        for (name, along), least in lower_bounds.items():
            yield test.changed(metric=name, value=least, lower=least, along=along, required=False)

    @cached_property
    def _judgements(self) -> dict[float, Judgement]:
        return {}

    def judgement(self, tolerance: float) -> Judgement:
        """Judge all rows against ±tolerance.

        The first rows are the windows, in order. One that was not examined has no status.
        """
        if tolerance not in self._judgements:
            rows = list(self._rows(tolerance))
            # A reference has windows of its own, and a doubt of its own if it lacks a column.
            declared = {} if self.basis == "reference" else declared_columns(self.population.case)
            self._judgements[tolerance] = judge(rows, self.doubts, declared)
        return self._judgements[tolerance]

    def verdict(self, tolerance: float, title: str | None = None) -> Verdict:
        """Return the verdict on all windows, or on those along one column or pair."""
        judgement = self.judgement(tolerance)
        if title is None:
            return judgement.status or "inconclusive"
        rows = [row for row in judgement.metrics if row.along == title and row.status]
        # Along a pair of columns, a pass may cover no window, and need none to pass.
        unneeded: Verdict = "pass" if {row.status for row in rows} == {"pass"} else "not-assessed"
        return worst_status([row.status for row in rows if counts(row)]) or unneeded

    def fails(self, tolerance: float) -> Array:
        """Return +1 where the band is above the tolerance, −1 where it is below, and else 0."""
        signs = np.select([self.lower[:-1] > tolerance, self.upper[:-1] < -tolerance], [1, -1])
        return np.zeros_like(signs) if self.barring("fail") else np.asarray(signs)

    def ruled_out(self, smallest_share: float) -> float:
        """Return the upper bound on the largest bias, were this the smallest share covered."""
        upper_bounds = self._upper_bounds(self.population.covered_from(smallest_share))
        judged = self.examined & (self.population.rows < len(self.population))
        return float(np.max(upper_bounds[judged], initial=self.least(list(self.population.titled))))

    def window(self, index: int) -> Window:
        """Return one window as the summary stores it."""
        population = self.population
        return Window(
            where=population.where([index]),
            share=population.rows[index] / len(population),
            labels=int(self.labels[index]),
            bias=self.value[index],
            lower=self.lower[index],
            upper=self.upper[index],
            gap=self.gaps[index] if len(self.gaps) else None,
        )

    def judged(self, title: str, tolerance: float) -> ColumnVerdict:
        """Return the verdict along one column or pair, with the windows that explain it."""
        along = self.population.titled[title]
        windows = along[self.is_covered[along] | (self.least_size[along] > 0)]
        lower, upper, bounds = self.lower[windows], self.upper[windows], self.upper_bounds[windows]
        judged = ColumnVerdict(
            verdict=self.verdict(tolerance, title),
            contrast=self.contrasts.get(title),
            windows=int(self.examined[along].sum()),
            unjudged_windows=int(np.isnan(lower).sum()),
        )
        if np.isnan(lower).all():
            return judged
        # Bands are clipped at the upper bound, so several may reach it. One of them set it.
        widest = self.widest if self.widest in windows else windows[np.nanargmax(bounds)]
        unsettled = bounds[np.nanargmax(self.least_size[windows])] <= tolerance < np.nanmax(bounds)
        extremes = {
            "highest": self.window(windows[np.nanargmax(lower)]),
            "lowest": self.window(windows[np.nanargmin(upper)]),
            "unsettled": self.window(widest) if unsettled else None,
            "widest": self.window(widest),
            "reach": np.nanmax(bounds),
        }
        return ColumnVerdict.model_validate(dict(judged) | extremes)
