"""Whom the labels cover, and whether they are like those people."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import ndtr

from fairaudit.contract import Array, Case, WeightedSample
from fairaudit.contract.population import Population
from fairaudit.contract.privacy import extents, open_ends
from fairaudit.contract.sample import ascending
from fairaudit.contract.wording import span
from fairaudit.evidence.distributions import COMPARED_ROWS, difference, thinned
from fairaudit.evidence.propensity import Propensity
from fairaudit.evidence.summary import in_words
from fairaudit.stats.basics import kish

FALSE_ALARM = 1e-3  # of each of the two tests. An alarm costs a pass, so it must be rare
LEAST_SHARE = 0.01  # of the people: fewer change no window that a pass covers
MOST_WEIGHT = 10  # times the median, for a label whose chance had to be estimated


def independent_labels(labelled: Case) -> float:
    """Return Kish's effective sample size of the labels, with each cluster as one unit."""
    mass = np.bincount(labelled.units, labelled.label_weight)
    return float(mass.sum() ** 2 / (mass**2).sum())


def labelled_sample(values: Array, labelled: Case) -> WeightedSample:
    """Return these values of the labelled rows as a weighted sample, at its effective size."""
    sample = WeightedSample.of(values, labelled.label_weight)
    return replace(sample, size=independent_labels(labelled))


def _unlabelled_runs(ordered: Array, labelled: Array, fewest: float) -> Iterator[tuple[int, int]]:
    """Yield the runs of `fewest` or more sorted values that hold no labelled value."""
    marks = np.unique(labelled[np.isfinite(labelled)])
    first = np.append(0, np.searchsorted(ordered, marks, "right"))
    past = np.append(np.searchsorted(ordered, marks), len(ordered))
    return zip(first[past - first >= fewest], past[past - first >= fewest], strict=True)


def _differing_columns(everyone: Case, labelled: Case, score: str) -> list[str]:
    """Return the columns in which the labelled rows differ significantly from everyone.

    Each column gets a Kolmogorov-Smirnov test and a mean-rank test, with a Bonferroni correction.
    """

    def columns(case: Case) -> list[Array]:
        numbers = (
            np.nan_to_num(column, nan=float(np.finfo(np.float32).max))
            for column in case.attributes.T
        )
        return [case.score, *numbers, *(group.codes for group in case.groups.values())]

    names, unlike = [score, *labelled.attribute_names, *labelled.groups], []
    # The labelled rows are among everyone, so the more of them there are, the less they can differ.
    size = independent_labels(labelled) / max(
        float(1 - kish(labelled.label_weight) / kish(everyone.weight)), 1e-3
    )
    for name, all_values, labelled_values in zip(
        names, columns(everyone), columns(labelled), strict=True
    ):
        whole = thinned(all_values, everyone.weight)
        part = WeightedSample.of(labelled_values, labelled.label_weight)
        noise = 1 / size + (1 / whole.size if len(everyone) >= 2 * COMPARED_ROWS else 0)
        ks_test = difference(replace(whole, size=np.inf), replace(part, size=1 / noise))
        # The mean rank finds a steady lean, and Kolmogorov and Smirnov's test any other shape.
        ranks = (
            whole.cumulative(part.values) + whole.cumulative(np.nextafter(part.values, -np.inf))
        ) / 2
        rank_p_value = 2 * ndtr(-abs(part.weights @ ranks - 0.5) / np.sqrt(noise / 12))
        significant = min(ks_test.p_value, rank_p_value) < FALSE_ALARM / (2 * len(names))
        if significant and ks_test.ks > LEAST_SHARE:
            unlike.append(name)
    return unlike


@dataclass(frozen=True)
class Coverage:
    """Whom the labels cover, and whether they are a random sample of those people.

    `uncovered` says in words who has no label, though a random draw would surely give some.

    `unlike` are the columns in which the labelled rows differ from the other covered ones, and
    `ranges` has the extent of the labels in each column that they do not reach the end of.
    """

    uncovered: tuple[str, ...] = ()
    share: float = 1  # of the people, who are covered
    unlike: tuple[str, ...] = ()
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    chance: Array | None = None  # each label's, estimated, if they are unlike the rest

    @property
    def selective(self) -> bool:
        """Whether the labels are demonstrably not a random sample of everyone."""
        return bool(self.uncovered or self.unlike)

    @classmethod
    def of(
        cls, population: Population, counted: Case, raw: Case, labelled: Case, score: str
    ) -> Coverage:
        """Find the ranges and windows without labels, and test the rest for selection.

        `counted` are the labelled rows, with the score that the population has.

        `raw` and `labelled` are the population and those rows again, with the user's own score.
        """
        if not len(labelled) or raw.labelled.all():
            return cls()
        inverse = labelled.label_weight / labelled.weight
        draws = (labelled.units.max() + 1) * inverse.mean() / inverse.max()
        # A share s has no label with the chance exp(−s·draws), and there are many to look at.
        tries = draws * (1 + len(raw.attribute_names)) + len(population.rows)
        least = max(np.log(tries / FALSE_ALARM) / draws, LEAST_SHARE)
        is_uncovered, words = np.zeros(len(raw), dtype=bool), []
        ranges: dict[str, tuple[float, float]] = {}
        columns = {n: (raw.attribute(n), labelled.attribute(n)) for n in raw.attribute_names}
        for name, (values, marks) in ({score: (raw.score, labelled.score)} | columns).items():
            ordered = ascending(values) if name == score else population.ordered[name]
            for first, past in _unlabelled_runs(ordered, marks, least * len(raw)):
                (low,), (high,) = extents(ordered, np.array([first]), np.array([past]))
                is_uncovered |= (values >= low) & (values <= high)
                words.append(f"{name} {span(low, high, open_ends(ordered))}")
                lowest, highest = ranges.get(name, (-np.inf, np.inf))
                if first == 0:
                    ranges[name] = np.nextafter(high, np.inf), highest
                elif past == len(ordered):
                    ranges[name] = lowest, np.nextafter(low, -np.inf)
        empty = Population(counted, population.families).rows == 0
        estimated = population.trait(lambda kind: kind.estimated)
        shares = np.where(empty & ~estimated, population.rows / len(raw), 0)
        for window in np.argsort(-shares)[: np.sum(shares >= least)]:
            inside = population.holds([window]) > 0
            if np.mean(~is_uncovered & inside) >= least:
                is_uncovered |= inside
                words.append(in_words(population.where([window]), population.open_ends))
        covered = raw.take(~is_uncovered) if is_uncovered.any() else raw
        unlike, chance = _differing_columns(covered, labelled, score), None
        if unlike:
            odds = 1 / Propensity(covered, labelled, by_score=True)(labelled) - 1
            chance = 1 / np.minimum(odds, MOST_WEIGHT * np.median(odds))
        return cls(tuple(words), float(np.mean(~is_uncovered)), tuple(unlike), ranges, chance)

    def weighted(self, case: Case) -> Case:
        """Return the case with the estimated inclusion probabilities, if there are any.

        Inverse-probability weighting then lets the labels stand for all who are covered.
        """
        if self.chance is None:
            return case
        chance = np.full(len(case), np.nan)
        chance[case.labelled] = self.chance
        return case.with_inclusion_probability(chance)
