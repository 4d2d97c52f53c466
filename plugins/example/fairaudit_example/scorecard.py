"""An additive correction, which can be printed as a table of points."""

from dataclasses import dataclass

import numpy as np
import torch

from fairaudit.contract import Batch, Layout, Training
from fairaudit_example import ScorecardOptions

REACH = 3.0  # the knots span this many standard deviations on each side


@dataclass
class Scorecard:
    options: ScorecardOptions
    training = Training(optimizer="lbfgs", epochs=80)

    def build(self, layout: Layout, rng: np.random.Generator) -> torch.nn.Module:
        return Curves(layout.attributes + 1, self.options)


class Curves(torch.nn.Module):
    """The score plus a piecewise-linear function of each attribute and of the score."""

    def __init__(self, inputs: int, options: ScorecardOptions) -> None:
        super().__init__()
        self.options = options
        self.points = torch.nn.Parameter(torch.zeros(inputs, options.knots))

    def forward(self, batch: Batch) -> torch.Tensor:
        inputs = torch.column_stack([batch.attributes, batch.score]).clamp(-REACH, REACH)
        position = (inputs + REACH) / (2 * REACH) * (self.options.knots - 1)
        knots = torch.arange(self.options.knots, device=inputs.device)
        nearness = (1 - (position[..., None] - knots).abs()).clamp(min=0)
        return batch.score + (nearness * self.points).sum(dim=(1, 2))

    def penalty(self) -> torch.Tensor:
        return self.options.smoothing * self.points.diff().square().sum()
