"""Sinkhorn's approximation of W1, at a cost that does not grow with the square of the rows.

At the paper's ε, annealing from afar stops short of the solution, and its gradients can then have
the wrong sign. So the iteration starts from the potentials of ε = 0, which are known on the line.
From there it cannot overflow, and runs as products of a matrix and a vector, with no logarithms.
geomloss takes the last steps, and gives the cost and its gradient.
"""

from collections.abc import Callable

import numpy as np
import torch
from geomloss import SamplesLoss

from fairaudit.contract import WeightedSample
from fairaudit_plugins.distances import SinkhornOptions

# A pair whose reduced cost is this many times ε carries no mass to speak of. Costs are capped
# there, because an exponential that underflows is many times slower.
FARTHEST = 200


def _slab_means(ordered: torch.Tensor, weights: torch.Tensor, slabs: int) -> torch.Tensor:
    """The mean of the quantile function over each of `slabs` equal steps, differentiably."""
    zero = ordered.new_zeros(1)
    mass = torch.cat([zero, weights.cumsum(0)])
    area = torch.cat([zero, (weights * ordered).cumsum(0)])
    edges = torch.linspace(0, 1, slabs + 1, dtype=ordered.dtype, device=ordered.device)
    below = (torch.searchsorted(mass, edges) - 1).clamp(0, len(ordered) - 1)
    return (area[below] + (edges - mass[below]) * ordered[below]).diff() * slabs


def _potentials(source: torch.Tensor, target: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Kantorovich's f at the source and −f at the target, where f′ = sign(F_target − F_source)."""
    points, order = torch.cat([source, target]).detach().sort()
    slope = torch.where(order < len(source), -1, 1).cumsum(0).sign()[:-1]
    values = torch.cat([points.new_zeros(1), (slope * points.diff()).cumsum(0)])[order.argsort()]
    return values[: len(source)], -values[len(source) :]


class SinkhornW1:
    def __init__(self, options: SinkhornOptions) -> None:
        self.slabs, self.epsilon = options.quantiles, options.epsilon
        self.iterations = options.iterations
        # geomloss anneals from `diameter` down to `blur`; equal values leave only its last steps.
        self.solver = SamplesLoss(
            "sinkhorn",
            p=1,
            blur=self.epsilon,
            diameter=self.epsilon,
            cost=self._reduced_cost,
            debias=False,
            backend="tensorized",
        )

    def _reduced_cost(self, first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
        """|x − y| − f − g, between points that are given as (value, potential)."""
        first, second = first[..., :, None, :], second[..., None, :, :]
        cost = (first[..., 0] - second[..., 0]).abs() - first[..., 1] - second[..., 1]
        return cost.clamp(max=FARTHEST * self.epsilon)

    def _entropic_potentials(
        self, source: torch.Tensor, target: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The potentials after Sinkhorn's iteration u ← 1 / Kv, v ← 1 / Kᵀu."""
        f, g = _potentials(source, target)
        with torch.no_grad():
            cost = self._reduced_cost(
                torch.column_stack([source, f]), torch.column_stack([target, g])
            )
        kernel = np.exp(-cost.cpu().numpy() / self.epsilon) / self.slabs
        u = v = np.ones(self.slabs)
        for _ in range(self.iterations):
            u = 1 / kernel.dot(v)
            v = 1 / u.dot(kernel)
        return (
            f + self.epsilon * f.new_tensor(np.log(u)),
            g + self.epsilon * g.new_tensor(np.log(v)),
        )

    def _transport(self, source: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        """The entropic transport cost between two equally long samples."""
        f, g = self._entropic_potentials(source, target)
        # geomloss switches gradients on as it returns; the context restores the caller's mode.
        with torch.set_grad_enabled(torch.is_grad_enabled()):
            rest: torch.Tensor = self.solver(
                torch.column_stack([source, f]), torch.column_stack([target, g])
            )
        return rest + f.mean() + g.mean()

    def prepare(
        self, reference: WeightedSample, rng: np.random.Generator
    ) -> Callable[[torch.Tensor], torch.Tensor]:
        centre = reference.mean  # keeps the digits of scores such as 700 ± 0.2
        values, weights = torch.tensor(reference.values - centre), torch.tensor(reference.weights)
        target = _slab_means(values, weights, self.slabs)
        target_self_cost = float(self._transport(target, target))

        def distance(sample: torch.Tensor) -> torch.Tensor:
            if sample.ndim != 1:
                raise ValueError(f"a sample must be flat, not of shape {tuple(sample.shape)}")
            ordered = (sample.double() - centre).sort().values
            source = _slab_means(ordered, torch.full_like(ordered, 1 / len(ordered)), self.slabs)
            # Less what each side costs against itself, so that equal samples are at zero.
            blur = (self._transport(source, source) + target_self_cost) / 2
            return self._transport(source, target.to(source)) - blur

        return distance
