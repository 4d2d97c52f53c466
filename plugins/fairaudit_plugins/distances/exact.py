"""W1 on the line: the sorted sample against the reference's quantiles."""

from collections.abc import Callable

import numpy as np
import torch

from fairaudit.contract import Array, Options, WeightedSample
from fairaudit_plugins.integral import QuantileIntegral

MUCH_LONGER = 5  # times the sample: from there, looking values up beats a plan that long

Solver = Callable[[Array], tuple[float, Array]]  # from a sorted sample to W1 and its slopes


def _by_plan(reference: WeightedSample) -> Solver:
    """Return a solver that follows the monotone transport plan."""

    def solve(ordered: Array) -> tuple[float, Array]:
        rank, target, mass = reference.transport(len(ordered))
        difference = ordered[rank] - target
        signed_mass = np.sign(difference) * mass
        return float(signed_mass @ difference), np.bincount(rank, signed_mass, len(ordered))

    return solve


class ExactW1:
    def __init__(self, options: Options) -> None:
        """There are no options."""

    def prepare(
        self, reference: WeightedSample, rng: np.random.Generator
    ) -> Callable[[torch.Tensor], torch.Tensor]:
        by_plan = _by_plan(reference)
        by_integral = QuantileIntegral(reference.values, reference.weights).w1

        def distance(sample: torch.Tensor) -> torch.Tensor:
            if sample.ndim != 1:
                raise ValueError(f"a sample must be flat, not of shape {tuple(sample.shape)}")
            sample = sample.double()
            values = sample.detach().cpu().numpy()
            order = np.argsort(values)  # several times faster than torch.sort on a CPU
            solve = by_integral if len(reference.values) > MUCH_LONGER * len(values) else by_plan
            slope = np.empty(len(values))
            total, slope[order] = solve(values[order])
            # Under a fixed plan W1 is linear in the sample, so this has its value and its slope.
            return (sample - sample.detach()) @ torch.from_numpy(slope).to(sample) + total

        return distance
