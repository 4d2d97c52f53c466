"""A row-by-row network for tables."""

import numpy as np
import torch

from fairaudit.contract import Batch, Layout, Training
from fairaudit_plugins.refiners import MlpOptions


class MlpRefiner:
    training = Training(epochs=300, learning_rate=1e-2)

    def __init__(self, options: MlpOptions) -> None:
        self.options = options

    def build(self, layout: Layout, rng: np.random.Generator) -> torch.nn.Module:
        return ResidualMlp(layout.attributes + layout.features + 2, self.options)


class ResidualMlp(torch.nn.Module):
    """A perceptron that begins as the identity on `start`, and is penalised for leaving it."""

    def __init__(self, inputs: int, options: MlpOptions) -> None:
        super().__init__()
        self.weight_penalty = options.weight_penalty
        self.layers = torch.nn.Sequential()
        for size in [inputs] + [options.width] * (options.depth - 1):
            self.layers.extend([torch.nn.Linear(size, options.width), torch.nn.SiLU()])
        last = torch.nn.Linear(options.width, 1)
        torch.nn.init.zeros_(last.weight)
        torch.nn.init.zeros_(last.bias)
        self.layers.append(last)

    def forward(self, batch: Batch) -> torch.Tensor:
        inputs = torch.column_stack([batch.attributes, batch.features, batch.score, batch.estimate])
        change: torch.Tensor = self.layers(inputs.clamp(-10, 10))[:, 0]
        return batch.start + change

    def penalty(self) -> torch.Tensor:
        squares = [p.square().sum() for p in self.parameters() if p.ndim == 2]
        return self.weight_penalty * torch.stack(squares).sum()
