"""W: the distance to the reference, or the weighted sum of each stratum's if it is broken down."""

from collections.abc import Callable

import numpy as np
import torch

from fairaudit.contract import Array, Case, WeightedSample
from fairaudit.contract.breakdown import Stratum
from fairaudit.contract.protocols import Distance
from fairaudit.correction.feed import Feed

Transport = Callable[[torch.Tensor], torch.Tensor]
FEWEST_ROWS = 5  # of a stratum, in the sample that W sees
MOST_STRATA = 60  # the largest ones, since each costs a sort in every step


def standardised(sample: WeightedSample, feed: Feed) -> WeightedSample:
    """Return the sample in the refiner's standardised units."""
    values = feed.standardised(sample.values)  # still in order, but rounding may tie some
    first = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
    return WeightedSample(values[first], np.add.reduceat(sample.weights, first), sample.size)


def _of_stratum(
    stratum: Stratum, output: Array, feed: Feed, distance: Distance, rng: np.random.Generator
) -> Transport:
    """Return the distance to one stratum's reference. `output` is the start in its rows."""
    values = np.array(stratum.quantiles)
    if len(values) and not feed.scale.is_outcome(values).any():
        return distance.prepare(standardised(WeightedSample.of(values), feed), rng)
    # The mean is all there is. Through a link, it is matched to first order around the start.
    current, wanted = (
        float(feed.standardised(np.array(mean)))
        for mean in (feed.score(output).mean(), stratum.mean)
    )
    target = output.mean() + wanted - current
    return lambda sample: (sample.mean() - target).abs()


def by_strata(
    strata: list[Stratum],
    sample: Case,
    start: Array,
    feed: Feed,
    distance: Distance,
    rng: np.random.Generator,
) -> Transport | None:
    """Return the size-weighted sum of the strata's distances, or None if all are too small."""
    members = [(stratum, np.flatnonzero(sample.within(stratum))) for stratum in strata]
    members = sorted(
        (pair for pair in members if len(pair[1]) >= FEWEST_ROWS), key=lambda pair: -len(pair[1])
    )[:MOST_STRATA]
    total = sum(len(rows) for _, rows in members)
    parts = [
        (
            len(rows) / total,
            torch.from_numpy(rows),
            _of_stratum(stratum, start[rows], feed, distance, rng),
        )
        for stratum, rows in members
    ]

    def transport(output: torch.Tensor) -> torch.Tensor:
        return torch.stack([share * part(output[rows]) for share, rows, part in parts]).sum()

    return transport if parts else None
