"""W1 on the line: the sorted sample against the reference's quantiles."""

from collections.abc import Callable

import numpy as np
import torch

from fairaudit.contract import Options, WeightedSample


class ExactW1:
    def __init__(self, options: Options) -> None:
        """There are no options."""

    def prepare(
        self, reference: WeightedSample, rng: np.random.Generator
    ) -> Callable[[torch.Tensor], torch.Tensor]:
        def distance(sample: torch.Tensor) -> torch.Tensor:
            if sample.ndim != 1:
                raise ValueError(f"a sample must be flat, not of shape {tuple(sample.shape)}")
            sample = sample.double()
            values = sample.detach().cpu().numpy()
            order = np.argsort(values)  # several times faster than torch.sort on a CPU
            rank, target, mass = reference.transport(len(values))
            difference = values[order][rank] - target
            signed_mass = np.sign(difference) * mass
            slope = np.empty(len(values))
            slope[order] = np.bincount(rank, signed_mass, len(values))
            # Under a fixed plan W1 is linear in the sample, so this has its value and its slope.
            change = (sample - sample.detach()) @ torch.from_numpy(slope).to(sample)
            return change + float(signed_mass @ difference)

        return distance
