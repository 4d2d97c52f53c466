"""The paper's loss, J = L + λ·W + Ω, in standardised units."""

from collections.abc import Callable
from dataclasses import dataclass
from math import isfinite
from typing import Any

import torch

from fairaudit.contract import Batch
from fairaudit.contract.protocols import Penalised
from fairaudit.errors import PluginError
from fairaudit.fitting.recipe import Recipe
from fairaudit.fitting.targets import Targets


@dataclass(frozen=True)
class Objective:
    """The loss of one fit.

    One batch holds the rows that W sees (the first `population`) and those that L sees.
    """

    recipe: Recipe
    batch: Batch
    population: int
    label_rows: torch.Tensor
    targets: Targets
    distance: Callable[[torch.Tensor], torch.Tensor] | None

    def rows(self, index: slice | torch.Tensor) -> Batch:
        return Batch(*(tensor[index] for tensor in vars(self.batch).values()))

    def terms(self, network: Any, step: int, with_distance: bool = True) -> torch.Tensor:
        """(L, W, Ω), differentiable. W is zero without a reference, or when not wanted."""
        refiner, distance = self.recipe.refiner, self.recipe.distance
        with refiner.blamed():
            output = network(self.batch)
            if output.shape != self.batch.score.shape:
                raise PluginError(
                    f"The {refiner} returned shape {tuple(output.shape)}, "
                    f"not {tuple(self.batch.score.shape)}."
                )
            transport = penalty = output.new_zeros(())
            if isinstance(network, Penalised):
                penalty = penalty + network.penalty().reshape(())
        if not (isfinite(output.detach().sum()) and isfinite(penalty.detach())):
            raise self.diverged(step, "it returned NaN or infinite values")
        if self.distance is not None and with_distance:
            with distance.blamed():
                transport = self.distance(output[: self.population])
                if transport.shape != () or not isfinite(transport.detach()):
                    raise PluginError(
                        f"The {distance} returned NaN, infinity or no scalar at step {step}."
                    )
        fidelity = self.targets.loss(output.index_select(0, self.label_rows))
        return torch.stack([fidelity, transport, penalty])

    def diverged(self, step: int, symptom: str) -> PluginError:
        return PluginError(
            f"Training of the {self.recipe.refiner} with the {self.recipe.distance} diverged at "
            f"step {step}: {symptom}. If you set a learning rate, lower it."
        )
