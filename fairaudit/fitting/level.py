"""The corrected scores' overall level, as the labels and the reference know it."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize

from fairaudit.contract import Array, Case, WeightedSample
from fairaudit.contract.scale import FEWEST_EVENTS
from fairaudit.correction.feed import Feed
from fairaudit.stats.basics import SURELY
from fairaudit.stats.shrinkage import shrunk

FARTHEST_SHIFT = 10.0  # on a link's axis: a factor of 20,000


def credible_mean(labelled: Case, scores: Array) -> float:
    """The mean score less the mean gap, which is shrunk by how few events it rests on."""
    scale = labelled.scale
    weight = labelled.label_weight
    count = labelled.scale.events(labelled.fair)
    if scale.known_variance:  # the events that were expected and did not come tell as much
        count = max(count, scale.variance(labelled.score).sum())
    gap = weight @ scale.gap(labelled.score, labelled.fair) / (weight @ scale.mass(labelled.score))
    gap = shrunk(gap, 1 / count if count else np.inf, 0, 1 / FEWEST_EVENTS)
    return float(scores.mean() - gap * scale.mass(scores).mean())


def _variance_of_mean(reference: WeightedSample, case: Case) -> float:
    """Infinite if it holds no event. A table's bare means hide the scatter within its bands."""
    scale, variance = case.scale, reference.std**2
    if scale.is_outcome(np.array(reference.mean)):
        return np.inf
    bands = case.breakdown.partitions[0] if case.breakdown and not case.breakdown.people else ()
    if bands and not bands[0].quantiles:
        std, mean = np.array([(band.std, band.mean) for band in bands], dtype=float).T
        assumed = scale.variance(mean) if scale.known_variance else case.score.var()
        variance += np.mean(np.where(np.isnan(std), assumed, std**2))
    return float(variance / reference.size)


def credible_reference(mean: float, reference: WeightedSample, case: Case) -> float:
    """The reference's mean, or through a link, as much of the way to it as its events justify."""
    if case.scale.linear:
        return reference.mean
    if np.isinf(variance := _variance_of_mean(reference, case)):
        return mean
    per_event = variance / case.scale.slope(np.array(reference.mean)) ** 2  # about 1 / events
    return shrunk(reference.mean, float(per_event), mean, 1 / FEWEST_EVENTS)


def toward_reference(
    mean: float, mean_variance: float, reference: WeightedSample, case: Case
) -> float:
    """The mean, moved toward the reference's by as much as the reference knows it better.

    A difference beyond what the two uncertainties explain counts against the reference.
    """
    own = _variance_of_mean(reference, case)
    if not mean_variance + own:
        return mean
    conflict = max((reference.mean - mean) ** 2 / (mean_variance + own) / SURELY**2, 1)
    return mean + (shrunk(reference.mean, own, mean, mean_variance) - mean) / conflict**2


@dataclass(frozen=True)
class Level:
    """`output` is a refiner's, for the rows that stand for everyone."""

    feed: Feed
    output: Array

    def mean(self, shift: float = 0) -> float:
        return float(self.feed.score(self.output + shift).mean())

    def by_labels(self, labelled: Case, own: Array, cost: float) -> tuple[float, float]:
        """The fair mean and its variance, from the labelled rows' `own` output and L + Ω."""
        scale, weight, fitted = labelled.scale, labelled.label_weight, self.feed.score(own)
        per_gap = np.mean(scale.mass(self.feed.score(self.output))) / (weight @ scale.mass(fitted))
        gaps = per_gap * weight * scale.gap(fitted, labelled.fair)
        variance = float(np.sum(gaps**2))
        if scale.linear:  # where exact labels can leave no residual at all
            variance = cost * (self.feed.scaling.unit / len(labelled)) ** 2
        return self.mean() - float(gaps.sum()), variance

    def shift_to(self, wanted: float) -> float:
        """In standardised units. Zero if no shift can reach that mean."""
        unit = self.feed.scaling.unit
        if self.feed.scale.linear:
            return (wanted - self.mean()) / unit
        limit = FARTHEST_SHIFT / unit
        if not self.mean(-limit) < wanted < self.mean(limit):
            return 0.0
        return float(optimize.brentq(lambda shift: self.mean(shift) - wanted, -limit, limit))
