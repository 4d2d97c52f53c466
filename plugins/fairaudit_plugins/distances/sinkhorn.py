"""Sinkhorn's approximation of W1, at a cost that does not grow with the square of the rows."""

from collections.abc import Callable

import numpy as np
import torch
from geomloss import SamplesLoss

from fairaudit.contract import WeightedSample
from fairaudit_plugins.distances import SinkhornOptions


def _slab_means(ordered: torch.Tensor, weights: torch.Tensor, slabs: int) -> torch.Tensor:
    """The mean of the quantile function over each of `slabs` equal steps, differentiably."""
    zero = ordered.new_zeros(1)
    mass = torch.cat([zero, weights.cumsum(0)])
    area = torch.cat([zero, (weights * ordered).cumsum(0)])
    edges = torch.linspace(0, 1, slabs + 1, dtype=ordered.dtype, device=ordered.device)
    below = (torch.searchsorted(mass, edges) - 1).clamp(0, len(ordered) - 1)
    return (area[below] + (edges - mass[below]) * ordered[below]).diff() * slabs


class SinkhornW1:
    def __init__(self, options: SinkhornOptions) -> None:
        self.options = options

    def prepare(
        self, reference: WeightedSample, rng: np.random.Generator
    ) -> Callable[[torch.Tensor], torch.Tensor]:
        slabs, epsilon = self.options.quantiles, self.options.epsilon
        # Centred, because geomloss expands squared distances and would lose 700 ± 0.2.
        centre = reference.mean
        values, weights = torch.tensor(reference.values - centre), torch.tensor(reference.weights)
        target = _slab_means(values, weights, slabs)

        def distance(sample: torch.Tensor) -> torch.Tensor:
            if sample.ndim != 1:
                raise ValueError(f"a sample must be flat, not of shape {tuple(sample.shape)}")
            ordered = (sample.double() - centre).sort().values
            source = _slab_means(ordered, torch.full_like(ordered, 1 / len(ordered)), slabs)
            both = torch.cat([source.detach(), target.to(source)])
            loss = SamplesLoss(
                "sinkhorn",
                p=1,
                blur=epsilon,
                scaling=self.options.scaling,
                # A power of two, so that the annealing does not jump with every small change.
                diameter=2 ** np.ceil(np.log2(max(float(both.max() - both.min()), 2 * epsilon))),
                backend="tensorized",
            )
            # geomloss switches gradients on as it returns; the context restores the caller's mode.
            with torch.set_grad_enabled(torch.is_grad_enabled()):
                value: torch.Tensor = loss(source[:, None], target.to(source)[:, None])
            return value

        return distance
