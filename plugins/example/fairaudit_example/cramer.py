"""Cramér's distance, ∫(F − G)² dx, which is in the sample's units."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from fairaudit.contract import Options, WeightedSample


@dataclass
class Cramer:
    """A distance: the integrated squared difference of two distribution functions."""

    options: Options

    def prepare(
        self, reference: WeightedSample, rng: np.random.Generator
    ) -> Callable[[torch.Tensor], torch.Tensor]:
        values, weights = torch.tensor(reference.values), torch.tensor(reference.weights)

        def distance(sample: torch.Tensor) -> torch.Tensor:
            points, order = torch.cat([sample, values.to(sample)]).sort()
            jumps = torch.cat([torch.full_like(sample, 1 / len(sample)), -weights.to(sample)])
            return jumps[order].cumsum(0)[:-1].square() @ points.diff()

        return distance
