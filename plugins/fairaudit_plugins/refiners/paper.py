"""The networks of arXiv:2402.15477, figures 7 and 10. Each maps a whole grid to a whole grid."""

import math

import numpy as np
import torch
from scipy.fft import next_fast_len

from fairaudit.contract import Batch, InputError, Layout, Training
from fairaudit_plugins.refiners import PaperCnnOptions, PaperMlpOptions

MAX_DENSE_CELLS = 40_000
MAX_IMAGE_CELLS = 1_000_000


class WholeSignal(torch.nn.Module):
    """Three layers with a ReLU between each two, on the start laid out in `shape`."""

    def __init__(self, shape: tuple[int, ...], layers: list[torch.nn.Module]) -> None:
        super().__init__()
        first, second, third = layers
        self.shape = shape
        self.layers = torch.nn.Sequential(first, torch.nn.ReLU(), second, torch.nn.ReLU(), third)

    def forward(self, batch: Batch) -> torch.Tensor:
        refined: torch.Tensor = self.layers(batch.start.reshape(self.shape))
        return refined.ravel()


class FftConvolution(torch.nn.Conv2d):
    """A one-channel Conv2d with same-size zero padding; FFT makes an image-sized kernel cheap."""

    def __init__(self, kernel: int) -> None:
        super().__init__(1, 1, kernel, padding="same")

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        kernel = self.weight[0, 0].flip(0, 1)
        skip = len(kernel) // 2
        # The transform wraps around, but with this much padding only into what is cropped.
        padded = [next_fast_len(side + skip, real=True) for side in input.shape]
        spectrum = torch.fft.rfft2(input, padded) * torch.fft.rfft2(kernel, padded)
        full: torch.Tensor = torch.fft.irfft2(spectrum, padded)
        cropped = full[skip : skip + input.shape[0], skip : skip + input.shape[1]]
        return cropped if self.bias is None else cropped + self.bias


def _grid(layout: Layout, limit: int) -> tuple[int, ...]:
    cells = math.prod(layout.grid or ())
    if layout.grid is None or cells > limit:
        raise InputError(f"it needs a grid of at most {limit:,} cells, and this has {cells:,}.")
    return layout.grid


class PaperMlp:
    training = Training(epochs=300, learning_rate=1e-5, distance_weight=1.0)

    def __init__(self, options: PaperMlpOptions) -> None:
        self.width = options.width

    def build(self, layout: Layout, rng: np.random.Generator) -> torch.nn.Module:
        cells = math.prod(_grid(layout, MAX_DENSE_CELLS))
        sizes = [(cells, self.width), (self.width, self.width), (self.width, cells)]
        return WholeSignal((cells,), [torch.nn.Linear(*size) for size in sizes])


class PaperCnn:
    training = Training(epochs=12_000, learning_rate=1e-5, distance_weight=1.0)

    def __init__(self, options: PaperCnnOptions) -> None:
        self.kernel = options.kernel

    def build(self, layout: Layout, rng: np.random.Generator) -> torch.nn.Module:
        shape = _grid(layout, MAX_IMAGE_CELLS)
        if len(shape) != 2:
            raise InputError(f"it needs a grid of two attributes, and this has {len(shape)}.")
        return WholeSignal(shape, [FftConvolution(self.kernel) for _ in range(3)])
