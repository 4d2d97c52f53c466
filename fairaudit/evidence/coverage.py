"""Whom the labels cover, and whether they are like those people."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce

import numpy as np
from scipy.special import kolmogorov, ndtr

from fairaudit.contract import Array, Case, WeightedSample
from fairaudit.contract.ordered import Ordered
from fairaudit.contract.pieces import RowFunction
from fairaudit.contract.population import Population
from fairaudit.contract.privacy import extents, open_ends
from fairaudit.contract.wording import span
from fairaudit.evidence.propensity import MOST_ROWS, Propensity
from fairaudit.evidence.summary import in_words
from fairaudit.stats.basics import kish

FALSE_ALARM = 1e-3  # of each of the two tests. An alarm costs a pass, so it must be rare
LEAST_SHARE = 0.01  # of the people: fewer change no window that a pass covers
MISSING = float(np.finfo(np.float32).max)  # stands for a missing value, which ranks highest
MOST_WEIGHT = 10  # times the median, for a label whose chance had to be estimated


def independent_labels(labelled: Case) -> float:
    """Return Kish's effective sample size of the labels, with each cluster as one unit."""
    mass = np.bincount(labelled.units, labelled.label_weight)
    return float(mass.sum() ** 2 / (mass**2).sum())


def labelled_sample(values: Array, labelled: Case) -> WeightedSample:
    """Return these values of the labelled rows as a weighted sample, at its effective size."""
    sample = WeightedSample.of(values, labelled.label_weight)
    return replace(sample, size=independent_labels(labelled))


def _unlabelled_runs(ordered: Ordered, labelled: Array, fewest: float) -> Iterator[tuple[int, int]]:
    """Yield the runs of `fewest` or more sorted values that hold no labelled value."""
    marks = np.unique(labelled[np.isfinite(labelled)])
    first = np.append(0, ordered.searchsorted(marks, "right"))
    past = np.append(ordered.searchsorted(marks), len(ordered))
    return zip(first[past - first >= fewest], past[past - first >= fewest], strict=True)


def _differs(whole: Ordered, weight: float, part: WeightedSample, alpha: float) -> bool:
    """Return whether a sample is significantly unlike everyone's values.

    `weight` includes those who lack a value, and who count as the highest. The mean rank finds a
    steady lean, and Kolmogorov and Smirnov's test any other shape.
    """
    below, up_to = (
        whole.below(part.values)[1] / weight,
        whole.below(part.values, "right")[1] / weight,
    )
    up_to[part.values == MISSING] = 1
    reached = np.cumsum(part.weights)
    ks = max(np.abs(up_to - reached).max(), np.abs(below - reached + part.weights).max())
    lean = abs(part.weights @ (below + up_to) / 2 - 0.5)
    p_value = min(kolmogorov(ks * part.size**0.5), 2 * ndtr(-lean * (12 * part.size) ** 0.5))
    return bool(p_value < alpha and ks > LEAST_SHARE)


def _differing_columns(
    everyone: Case, is_covered: RowFunction | None, labelled: Case, score: str
) -> list[str]:
    """Return the columns in which the labelled rows differ from everyone who is covered."""
    census = everyone.census
    columns: dict[str, RowFunction] = {score: lambda rows: rows.score}
    columns |= {name: partial(Case.attribute, name=name) for name in everyone.attribute_names}
    columns |= {name: partial(_codes, name) for name in everyone.groups}

    def covered(values: RowFunction, otherwise: float) -> RowFunction:
        if is_covered is None:
            return values
        return lambda rows: np.where(is_covered(rows), values(rows), otherwise)

    def ordered(name: str) -> Ordered:
        if is_covered or name in everyone.groups:
            return census.ordered(covered(columns[name], np.nan))
        return census.scores if name == score else census.attribute(name)

    weight = census.total(covered(lambda rows: rows.weight, 0))
    people = weight**2 / census.total(covered(lambda rows: rows.weight**2, 0))
    # The labelled rows are among everyone, so the more of them there are, the less they can differ.
    size = independent_labels(labelled) / max(float(1 - kish(labelled.label_weight) / people), 1e-3)
    unlike = []
    for name, values in columns.items():
        part = WeightedSample.of(
            np.nan_to_num(values(labelled), nan=MISSING), labelled.label_weight
        )
        alpha = FALSE_ALARM / (2 * len(columns))
        if _differs(ordered(name), weight, replace(part, size=size), alpha):
            unlike.append(name)
    return unlike


def _codes(group: str, rows: Case) -> Array:
    return rows.groups[group].codes.astype(float)


def _between(values: RowFunction, low: float, high: float, rows: Case) -> Array:
    return np.asarray((values(rows) >= low) & (values(rows) <= high))


def _in_window(population: Population, window: int, rows: Case) -> Array:
    return np.asarray(population.holds([window], population.case.census.same_rows(rows)) > 0)


def _in_none(parts: Sequence[RowFunction], rows: Case) -> Array:
    return ~reduce(np.logical_or, (part(rows) for part in parts), np.zeros(len(rows), dtype=bool))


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
    on_sample: bool = False  # whether those were estimated against a sample of the rest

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
        census = raw.census
        if not len(labelled) or raw.labelled.sum() == len(census):
            return cls()
        inverse = labelled.label_weight / labelled.weight
        draws = (labelled.units.max() + 1) * inverse.mean() / inverse.max()
        # A share s has no label with the chance exp(−s·draws), and there are many to look at.
        tries = draws * (1 + len(raw.attribute_names)) + len(population.rows)
        least = max(np.log(tries / FALSE_ALARM) / draws, LEAST_SHARE)
        uncovered: dict[str, RowFunction] = {}  # by their words
        ranges: dict[str, tuple[float, float]] = {}
        columns: dict[str, RowFunction] = {score: lambda rows: rows.score}
        columns |= {name: partial(Case.attribute, name=name) for name in raw.attribute_names}
        for name, values in columns.items():
            ordered = census.scores if name == score else population.ordered[name]
            for first, past in _unlabelled_runs(ordered, values(labelled), least * len(census)):
                (low,), (high,) = extents(ordered, np.array([first]), np.array([past]))
                words = f"{name} {span(low, high, open_ends(ordered))}"
                uncovered[words] = partial(_between, values, low, high)
                lowest, highest = ranges.get(name, (-np.inf, np.inf))
                if first == 0:
                    ranges[name] = np.nextafter(high, np.inf), highest
                elif past == len(ordered):
                    ranges[name] = lowest, np.nextafter(low, -np.inf)
        empty = Population(counted, population.families).rows == 0
        estimated = population.trait(lambda kind: kind.estimated)
        shares = np.where(empty & ~estimated, population.rows / len(census), 0)
        share = (
            census.total(partial(_in_none, [*uncovered.values()])) / len(census) if uncovered else 1
        )
        for window in np.argsort(-shares)[: np.sum(shares >= least)]:
            inside = partial(_in_window, population, window)
            left = census.total(partial(_in_none, [*uncovered.values(), inside])) / len(census)
            if share - left >= least:
                uncovered[in_words(population.where([window]), population.open_ends)] = inside
                share = left
        is_covered = partial(_in_none, [*uncovered.values()]) if uncovered else None
        unlike, chance = _differing_columns(raw, is_covered, labelled, score), None
        if unlike:
            covered = raw.take(raw.representative & (is_covered(raw) if is_covered else True))
            odds = 1 / Propensity(covered, labelled, by_score=True)(labelled) - 1
            chance = 1 / np.minimum(odds, MOST_WEIGHT * np.median(odds))
        on_sample = bool(unlike and (raw.rest or len(raw) >= MOST_ROWS))
        return cls(tuple(uncovered), share, tuple(unlike), ranges, chance, on_sample)

    def weighted(self, case: Case) -> Case:
        """Return the case with the estimated inclusion probabilities, if there are any.

        Inverse-probability weighting then lets the labels stand for all who are covered.
        """
        if self.chance is None:
            return case
        chance = np.full(len(case), np.nan)
        chance[case.labelled] = self.chance
        return case.with_inclusion_probability(chance)
