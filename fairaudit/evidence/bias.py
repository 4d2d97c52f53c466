"""The bias in every window, and the verdicts that its band gives."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, repeat

import numpy as np

from fairaudit.contract import Array, Case, Doubt, Metric, worst_status
from fairaudit.contract.doubt import Barred
from fairaudit.contract.judging import Judgement, counts, declared_columns, judge
from fairaudit.contract.kinds import CONTRAST, TIER_SHARES, WIDE
from fairaudit.contract.population import Population
from fairaudit.contract.wording import joined
from fairaudit.evidence.from_labels import Labelled
from fairaudit.evidence.from_reference import covers, reference_estimates
from fairaudit.evidence.summary import Aimed, Basis, Contrast, Interval, Judged, Limits, Window
from fairaudit.inputs.settings import Verdict
from fairaudit.stats import ALPHA
from fairaudit.stats.bands import Band, contrasts, critical_values
from fairaudit.stats.means import Estimates, chance_blend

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
class ErrorBudget:
    """The chances of a false fail and of a false pass that one look at the labels may spend."""

    to_fail: float = ALPHA
    to_pass: float = ALPHA


WHOLE = ErrorBudget()


def _surest_contrasts(population: Population, band: Band, factors: Array) -> dict[str, Contrast]:
    """By attribute. The band has the windows, the offset, and then the contrasts."""
    scale, found = population.case.scale, dict[str, Contrast]()
    for at, column in enumerate(factors.T, len(factors)):
        if np.isnan(band.lower[at]) or not column.any():
            continue
        low, high = (np.flatnonzero(sign * column > 0).tolist() for sign in (-1, 1))
        title = population.family_of(low)[0].title
        least = float(scale.least_bias(np.maximum(max(band.lower[at], -band.upper[at]), 0)))
        if least > (found[title].least_bias if title in found else 0):
            found[title] = Contrast(
                low=population.where(low),
                high=population.where(high),
                low_bias=np.mean(scale.bias(band.value[low])),
                high_bias=np.mean(scale.bias(band.value[high])),
                share=population.holds(low + high).mean(),
                least_bias=least,
            )
    return found


@dataclass(frozen=True)
class Bias:
    """One entry per window, then the offset. NaN where a window has too little evidence.

    `examined` are the windows that the evidence speaks of, and `vouched` those that a pass must
    vouch for. `ceilings` has the bias that each window keeps from being ruled out. The core judges
    the windows and the contrasts, as it does any analysis's rows, and applies the `doubts`.
    """

    population: Population
    value: Array
    lower: Array
    upper: Array
    ceilings: Array
    examined: Array
    vouched: Array
    estimates: Estimates
    critical: Array
    contrasts: dict[str, Contrast] = field(default_factory=dict)  # the surest, by attribute
    basis: Basis = "labels"
    doubts: tuple[Doubt, ...] = ()
    disagreement: Window | None = None  # between the labels and the reference, which was set aside
    aimed: Aimed | None = None
    # If nobody said what the labels are: each window's bias and band, were they outcomes.
    as_outcomes: Array | None = None
    reach: Array = field(default_factory=lambda: np.zeros(0))  # each window's one-sided limit
    # How far each window is from its own fair scores. One by level has no such figure.
    gaps: Array = field(default_factory=lambda: np.zeros(0))
    widest: int = 0  # the window that sets the ceiling, or that leaves it open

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
        rates: ErrorBudget = WHOLE,
    ) -> Bias | None:
        """The bias of the case's score, if there is anything to judge it by."""
        rng = np.random.default_rng(seed)
        labelled, broken_down = case.labelled.any(), by_reference and case.breakdown is not None
        if not population.families or not (labelled or broken_down):
            return None
        if not labelled:
            return cls._of_reference(population, rng)
        labels = Labelled(population, case, rng, outcomes, selective)
        found = cls._of_labels(labels, broken_down, rates)
        return (
            replace(found, as_outcomes=None)
            if outcomes or selective or case.design.labelling.kind
            else found
        )

    @classmethod
    def _of_labels(cls, labels: Labelled, broken_down: bool, rates: ErrorBudget) -> Bias:
        population, case, rng, ours = labels.population, labels.case, labels.rng, labels.estimates()
        second = labels.second_view(ours)
        if not broken_down or case.strata is not None:  # a reference knows no strata
            return cls.banded(population, ours, second, rng, rates=rates)
        by_level = np.append(population.trait(lambda kind: kind.by_level), False)
        theirs = reference_estimates(population, rng)[0]
        theirs = replace(theirs, solid=theirs.solid & ~by_level)  # where it measures another thing
        apart = cls.difference(population, ours.minus(theirs), rng, DISAGREEMENT_ALPHA)
        if apart.excludes_zero[:-1].any() or apart.contrasts:
            found = cls.banded(population, ours, second, rng, rates=rates)
            return replace(found, disagreement=apart.window(int(np.nanargmax(apart.sure))))
        if apart.excludes_zero[-1]:  # only the level is off, which no window's bias depends on
            theirs = replace(theirs, solid=np.append(theirs.solid[:-1], False))
        ours, second = ours.combined(theirs), second and second.combined(theirs)
        return cls.banded(population, ours, second, rng, "labels and reference", rates)

    @classmethod
    def _of_reference(cls, population: Population, rng: np.random.Generator) -> Bias:
        case, (estimates, second) = population.case, reference_estimates(population, rng)
        covered = {
            c for family in population.families if covers(case, family) for c in family.columns
        }
        missing = [c for c in declared_columns(case) if c not in covered]
        if case.strata is not None:  # so no window can be compared as was asked
            missing.append(case.design.strata or "the strata")
            blank = Estimates.absent(len(population.rows), len(estimates.influence))
            estimates, second = Estimates.joined([blank, estimates[[-1]]]), None
        found = replace(
            cls.banded(population, estimates, second, rng, "reference"), as_outcomes=None
        )
        reason = f"the reference is not broken down by {joined(missing)}"
        doubt = Doubt("reference-partial", reason, "Get a reference for every column, or labels.")
        return replace(found, doubts=(doubt,)) if missing else found

    @classmethod
    def _excesses(
        cls,
        population: Population,
        estimates: Estimates,
        second: Estimates | None,
        rng: np.random.Generator,
        rates: ErrorBudget,
    ) -> Bias:
        """With the band and the contrasts, before the scale has turned excesses into biases."""
        shares, factors = np.append(population.shares, 1), contrast_factors(population)
        views = [
            Estimates.joined([view, contrasts(view, factors, shares)])
            for view in filter(None, (estimates, second))
        ]
        tiers = np.concatenate([population.tiers, [WIDE], np.full(factors.shape[1], CONTRAST)])
        critical = critical_values(views[0], tiers, TIER_SHARES, rng, rates.to_fail)
        band, *others = (Band.of(view, critical, rates.to_pass) for view in views)
        alone = np.array([band.value, band.lower, band.upper])[:, : len(shares) - 1]
        band = band.agreed(others[0]) if others else band
        for (family, span), cells in zip(population.spans(), population.cells, strict=True):
            if family.kind.estimated:
                weighted = estimates[span].blended(chance_blend(cells, population.case.weight))
                band = band.spanning(Band.of(weighted, critical[span], rates.to_pass), span)
        scale, score = population.case.scale, population.case.score[population.tame]
        margin = ROUNDING * np.abs(score).max() / scale.mass(score).max()
        lower = np.minimum(band.lower, band.value - margin)
        upper = np.maximum(band.upper, band.value + margin)
        found = _surest_contrasts(population, replace(band, lower=lower, upper=upper), factors)
        own, examined = slice(len(shares)), population.rows > 0
        ceilings = np.abs(scale.bias(np.array([band.least, band.most]))).max(axis=0)[
            : len(examined)
        ]
        numbers = band.value[own], lower[own], upper[own], ceilings
        bias = cls(
            population, *numbers, examined, examined, estimates, critical, found, reach=ceilings
        )
        return replace(
            bias,
            as_outcomes=np.where(
                population.trait(lambda kind: kind.by_level), scale.bias(alone), np.nan
            ),
        )

    @classmethod
    def difference(
        cls, population: Population, estimates: Estimates, rng: np.random.Generator, alpha: float
    ) -> Bias:
        """A band on the difference between two sets of estimates, which needs no ceiling."""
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
        rates: ErrorBudget = WHOLE,
    ) -> Bias:
        found, case = cls._excesses(population, estimates, second, rng, rates), population.case
        value, lower, upper = (
            np.array(case.scale.bias(v)) for v in (found.value, found.lower, found.upper)
        )
        everyone = np.flatnonzero(population.rows == len(case))  # such a window is the offset
        value[everyone] = lower[everyone] = upper[everyone] = found.reach[everyone] = 0
        examined = found.examined
        if basis == "reference":
            own = [covers(case, family) for family in population.families]
            examined = examined & np.repeat(own, list(map(len, population.families)))
        gaps = case.scale.actual(value[:-1], value[-1])
        found = replace(
            found,
            value=value,
            lower=lower,
            upper=upper,
            gaps=np.where(population.trait(lambda kind: kind.by_level), np.nan, gaps),
            examined=examined,
            vouched=population.vouched & examined,
            basis=basis,
        )
        return replace(found, widest=int(found._ceilings(found.vouched).argmax())).cut()

    def _ceilings(self, vouched: Array) -> Array:
        """A window that is not vouched for stands in a pass's way only if it surely has a bias."""
        shows = self.excludes_zero[:-1] & self.examined
        return np.where(vouched, self.reach, np.where(shows, np.abs(self.value[:-1]), 0))

    def cut(self) -> Bias:
        """With the bands cut at the ceiling, so that they say what the verdict does."""
        ceilings, vouched = self._ceilings(self.vouched), self.vouched
        widest = ceilings[self.widest]  # which is NaN if some window has no band
        highest = np.nanmax(ceilings, initial=0) if np.isnan(widest) else widest
        ceiling = max(highest, self.least(list(self.contrasts)))
        value, lower, upper = (
            np.where(np.append(vouched, False), numbers.clip(-ceiling, ceiling), numbers)
            for numbers in (self.value, self.lower, self.upper)
        )
        ceilings = np.where(vouched, np.maximum(-lower, upper)[:-1], ceilings.clip(max=ceiling))
        reach = np.where(vouched, self.reach.clip(max=ceiling), self.reach)
        return replace(self, value=value, lower=lower, upper=upper, ceilings=ceilings, reach=reach)

    @property
    def labels(self) -> Array:
        return self.estimates.count

    @property
    def excludes_zero(self) -> Array:
        return np.asarray((self.lower > 0) | (self.upper < 0))

    @property
    def sure(self) -> Array:
        """The bias that each window surely has. It is negative where there may be none."""
        return np.where(self.examined, np.fmax(self.lower, -self.upper)[:-1], np.nan)

    @property
    def shows_any(self) -> bool:
        """Whether some bias or the offset is surely not zero."""
        return bool(self.excludes_zero.any() or self.contrasts or self.aimed)

    @property
    def offset(self) -> Interval:
        return Interval(value=self.value[-1], lower=self.lower[-1], upper=self.upper[-1])

    def least(self, titles: list[str]) -> float:
        """The bias that some window along these columns surely has, though no band shows it."""
        found = [self.contrasts[title].least_bias for title in titles if title in self.contrasts]
        aimed = [self.aimed.least_bias] if self.aimed and self.aimed.along in titles else []
        return max(found + aimed, default=0)

    def largest(self, title: str | None = None) -> Limits:
        """For the largest bias anywhere, or along one column or pair."""
        titled = self.population.titled
        windows = slice(None) if title is None else titled[title]
        least = np.nanmax(
            self.sure[windows], initial=self.least([title] if title else list(titled))
        )
        most = np.inf if self.barring("pass") else np.max(self.ceilings[windows], initial=least)
        return Limits(lower=0 if self.barring("fail") else least, upper=most)

    def barring(self, barred: Barred) -> list[Doubt]:
        return [doubt for doubt in self.doubts if barred in doubt.bars]

    @cached_property
    def _rows(self) -> list[Metric]:
        """A row for each window, then for each sure contrast, and for the aimed rounds."""
        population, shows = self.population, self.excludes_zero
        places = [(f.title, name) for f in population.families for name in population.names(f)]
        bands = np.array([self.value, self.lower, self.upper]).T.tolist()
        rows = [
            Metric.banded(
                "bias",
                bands[at],
                *place,
                required=bool(self.vouched[at]),
                significant=bool(shows[at]),
            )
            for at, place in enumerate(places)
        ]
        # Each of these shows a size that some window's bias has at least, and no more than that.
        sure = {("contrast", title): one.least_bias for title, one in self.contrasts.items()}
        sure |= {("aimed", self.aimed.along): self.aimed.least_bias} if self.aimed else {}
        return rows + [
            Metric(name, least, least, None, along, required=False)
            for (name, along), least in sure.items()
        ]

    @cached_property
    def _judgements(self) -> dict[float, Judgement]:
        return {}

    def judgement(self, tolerance: float) -> Judgement:
        """Its first rows are the windows, in order. One that was not examined has no status."""
        if tolerance not in self._judgements:
            examined = chain(self.examined, repeat(True))
            rows = [
                replace(row, least=-tolerance, most=tolerance) if tested else row
                for row, tested in zip(self._rows, examined, strict=False)
            ]
            # A reference has windows of its own, and a doubt of its own if it lacks a column.
            declared = {} if self.basis == "reference" else declared_columns(self.population.case)
            self._judgements[tolerance] = judge(rows, self.doubts, declared)
        return self._judgements[tolerance]

    def verdict(self, tolerance: float, title: str | None = None) -> Verdict:
        found = self.judgement(tolerance)
        if title is None:
            return found.status or "inconclusive"
        rows = [row for row in found.metrics if row.along == title and row.status]
        # Along a pair of columns, a pass may vouch for no window, and need none to pass.
        unneeded: Verdict = "pass" if {row.status for row in rows} == {"pass"} else "not-assessed"
        return worst_status([row.status for row in rows if counts(row)]) or unneeded

    def fails(self, tolerance: float) -> Array:
        """+1 for each window that is surely too high, −1 for each surely too low, and else 0."""
        signs = (self.lower[:-1] > tolerance) * 1 - (self.upper[:-1] < -tolerance)
        return np.asarray(0 * signs if self.barring("fail") else signs)

    def ruled_out(self, smallest_share: float) -> float:
        """The bias that a pass could vouch for no window to exceed, were it given this share."""
        ceilings = self._ceilings(self.population.vouched_from(smallest_share))
        judged = self.examined & (self.population.rows < len(self.population.case))
        return float(np.max(ceilings[judged], initial=self.least(list(self.population.titled))))

    def window(self, at: int) -> Window:
        population = self.population
        return Window(
            where=population.where([at]),
            share=population.rows[at] / len(population.case),
            labels=int(self.labels[at]),
            bias=self.value[at],
            lower=self.lower[at],
            upper=self.upper[at],
            gap=self.gaps[at] if len(self.gaps) else None,
        )

    def judged(self, title: str, tolerance: float) -> Judged:
        every = self.population.titled[title]
        windows = every[self.vouched[every] | (self.sure[every] > 0)]
        lower, upper, ceilings = self.lower[windows], self.upper[windows], self.ceilings[windows]
        banded = not np.isnan(lower).all()
        clearest = banded and ceilings[np.nanargmax(self.sure[windows])]
        # Bands are cut at the ceiling, so several may reach it. One of them set it.
        widest = (
            self.widest if self.widest in windows else banded and windows[np.nanargmax(ceilings)]
        )
        hidden = banded and clearest <= tolerance < np.nanmax(ceilings)
        return Judged(
            verdict=self.verdict(tolerance, title),
            highest=self.window(windows[np.nanargmax(lower)]) if banded else None,
            lowest=self.window(windows[np.nanargmin(upper)]) if banded else None,
            unsettled=self.window(widest) if hidden else None,
            widest=self.window(widest) if banded else None,
            reach=np.nanmax(ceilings) if banded else None,
            contrast=self.contrasts.get(title),
            windows=int(self.examined[every].sum()),
            unjudged_windows=int(np.isnan(lower).sum()),
        )
