"""Estimates of the mean fair score from labels and reference, and the shift that reaches it."""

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
    """Return the mean score less the mean gap, which is shrunk if it rests on few events."""
    scale = labelled.scale
    weight = labelled.label_weight
    events = labelled.scale.events(labelled.fair)
    if scale.known_variance:  # the events that were expected and did not come tell as much
        events = max(events, scale.variance(labelled.score).sum())
    gap = weight @ scale.gap(labelled.score, labelled.fair) / (weight @ scale.mass(labelled.score))
    gap = shrunk(gap, 1 / events if events else np.inf, 0, 1 / FEWEST_EVENTS)
    return float(scores.mean() - gap * scale.mass(scores).mean())


def _variance_of_mean(reference: WeightedSample, case: Case) -> float:
    """Return the variance of the reference's mean, which is infinite if it holds no event.

    A table's bare means hide the scatter within its bands, so that is added.
    """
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
    """Return the reference's mean, which through a link is shrunk toward `mean`.

    The fewer events the reference holds, the more it is shrunk.
    """
    if case.scale.linear:
        return reference.mean
    if np.isinf(variance := _variance_of_mean(reference, case)):
        return mean
    per_event = variance / case.scale.slope(np.array(reference.mean)) ** 2  # about 1 / events
    return shrunk(reference.mean, float(per_event), mean, 1 / FEWEST_EVENTS)


def toward_reference(
    mean: float, mean_variance: float, reference: WeightedSample, case: Case
) -> float:
    """Return the precision-weighted average of `mean` and the reference's mean.

    A difference beyond what the two variances explain lowers the reference's weight.
    """
    reference_variance = _variance_of_mean(reference, case)
    if not mean_variance + reference_variance:
        return mean
    squared_z = (reference.mean - mean) ** 2 / (mean_variance + reference_variance)
    conflict = max(squared_z / SURELY**2, 1)
    pooled = shrunk(reference.mean, reference_variance, mean, mean_variance)
    return mean + (pooled - mean) / conflict**2


@dataclass(frozen=True)
class Level:
    """The mean corrected score as a function of a shift in the refiner's output.

    `output` is the refiner's standardised output for a representative sample of rows.
    """

    feed: Feed
    output: Array

    def mean(self, shift: float = 0) -> float:
        return float(self.feed.score(self.output + shift).mean())

    def by_labels(self, labelled: Case, label_output: Array, cost: float) -> tuple[float, float]:
        """Return the mean fair score and its variance, as the labels estimate them.

        `label_output` is the refiner's output for the labelled rows, and `cost` is L + Ω.
        """
        scale, weight, fitted = labelled.scale, labelled.label_weight, self.feed.score(label_output)
        per_gap = np.mean(scale.mass(self.feed.score(self.output))) / (weight @ scale.mass(fitted))
        gaps = per_gap * weight * scale.gap(fitted, labelled.fair)
        variance = float(np.sum(gaps**2))
        if scale.linear:  # where exact labels can leave no residual at all
            variance = cost * (self.feed.scaling.unit / len(labelled)) ** 2
        return self.mean() - float(gaps.sum()), variance

    def shift_to(self, wanted: float) -> float:
        """Return the standardised shift that gives this mean, or zero if none can."""
        unit = self.feed.scaling.unit
        if self.feed.scale.linear:
            return (wanted - self.mean()) / unit
        limit = FARTHEST_SHIFT / unit
        if not self.mean(-limit) < wanted < self.mean(limit):
            return 0.0
        return float(optimize.brentq(lambda shift: self.mean(shift) - wanted, -limit, limit))
