"""A fixed sine basis for curves and pairwise surfaces, evaluated through lookup tables.

On a bounded interval, a stationary Gaussian process is a sine series whose coefficients are
independent, with the kernel's spectrum as their variances (Solin and Särkkä, "Hilbert space
methods for reduced-rank Gaussian process regression"). The basis never changes while the prior
is tuned, and a fitted series collapses into tables, so a prediction costs a few lookups.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np
import torch
from torch.nn.functional import grid_sample

from fairaudit.contract import Array, State

DOMAIN = 1.6  # the sines vanish here; the training rows span [-1, 1]
REACH = 1.3  # beyond this, curves and surfaces stay level
CURVE_POINTS = 2049
SURFACE_POINTS = 129


def _frequencies(count: int) -> Array:
    return np.arange(1, count + 1) * np.pi / (2 * DOMAIN)


@cache
def _sines(points: int, count: int) -> Array:
    return np.sin(np.outer(np.linspace(-REACH, REACH, points) + DOMAIN, _frequencies(count)))


@cache
def _pair_modes(count: int) -> tuple[Array, Array]:
    """Index pairs inside a quarter disc of frequencies."""
    first, second = np.indices((count, count)).reshape(2, -1)
    inside = np.hypot(first + 1, second + 1) <= count + 0.5
    return first[inside], second[inside]


def _interpolated(table: Array, position: Array) -> Array:
    index = (position + 1) / 2 * (len(table) - 1)
    below = np.minimum(index.astype(int), len(table) - 2)
    share = (index - below)[:, None]
    return np.asarray(table[below] * (1 - share) + table[below + 1] * share)


def _lookup(table: torch.Tensor, across: torch.Tensor, down: torch.Tensor) -> torch.Tensor:
    where = torch.stack([across, down], dim=-1)[None, None]
    return grid_sample(table[None, None], where, align_corners=True, padding_mode="border").ravel()


@dataclass(frozen=True)
class Basis:
    """A curve for each input, and a surface for each pair of the first `paired` inputs.

    `warp` holds each input's centre, width, and the middle and half-range after asinh, which
    draws in long tails while leaving an evenly spread input almost linear.
    """

    warp: Array
    curve_sizes: Array
    paired: int
    pair_size: int

    @classmethod
    def over(cls, inputs: Array, curve_sizes: Sequence[int], paired: int, pair_size: int) -> Basis:
        low, centre, high = np.quantile(inputs, [0.05, 0.5, 0.95], axis=0)
        width = np.where(high > low, high - low, np.maximum(np.ptp(inputs, axis=0), 1e-12)) * 1.2
        warped = np.arcsinh(np.clip((inputs - centre) / width, -10, 10))
        middle = (warped.max(axis=0) + warped.min(axis=0)) / 2
        half = np.maximum(np.ptp(warped, axis=0) / 2, 1e-6)
        distinct = np.array([len(np.unique(column)) for column in inputs.T])
        sizes = np.where(distinct > 2, np.minimum(curve_sizes, 3 * distinct), 0)
        return cls(np.stack([centre, width, middle, half]), sizes, paired, pair_size)

    @classmethod
    def restored(cls, state: State) -> Basis:
        return cls(state["warp"], state["curve_sizes"], *map(int, state["pairs"]))

    def state(self) -> State:
        pairs = np.array([self.paired, self.pair_size])
        return {"warp": self.warp, "curve_sizes": self.curve_sizes, "pairs": pairs}

    def curves(self) -> list[tuple[int, int]]:
        """(input, number of sines) for each curve."""
        return [(axis, int(size)) for axis, size in enumerate(self.curve_sizes) if size]

    def pairs(self) -> list[tuple[int, int]]:
        return list(combinations(range(self.paired), 2))

    def frequencies(self) -> list[Array]:
        """For each curve and then each surface, its columns' frequencies: shape (column, axis)."""
        single = _frequencies(self.pair_size)
        surface = np.column_stack([single[modes] for modes in _pair_modes(self.pair_size)])
        curves = [_frequencies(size)[:, None] for _, size in self.curves()]
        return curves + [surface] * len(self.pairs())

    def _positions(self, inputs: torch.Tensor) -> torch.Tensor:
        centre, width, middle, half = inputs.new_tensor(self.warp)
        return torch.clamp(
            (torch.asinh((inputs - centre) / width) - middle) / (half * REACH), -1, 1
        )

    def design(self, inputs: torch.Tensor) -> Array:
        """The matrix whose product with the weights is `evaluate`."""
        position = self._positions(inputs).cpu().numpy().T
        blocks = [np.empty((len(inputs), 0))]
        blocks += [_interpolated(_sines(CURVE_POINTS, n), position[i]) for i, n in self.curves()]
        first, second = _pair_modes(self.pair_size)
        table = _sines(SURFACE_POINTS, self.pair_size)
        sines = [_interpolated(table, axis) for axis in position[: self.paired]]
        blocks += [sines[i][:, first] * sines[j][:, second] for i, j in self.pairs()]
        return np.hstack(blocks)

    def evaluate(self, inputs: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        """The series at these rows, differentiable in the weights."""
        position = self._positions(inputs).T
        total = level = inputs.new_zeros(len(inputs))
        first, second = _pair_modes(self.pair_size)
        sizes = [size for _, size in self.curves()] + [len(first)] * len(self.pairs())
        blocks = iter(weights.split(sizes) if sizes else ())
        for axis, size in self.curves():
            curve = torch.from_numpy(_sines(CURVE_POINTS, size)).to(weights) @ next(blocks)
            total = total + _lookup(curve[None], position[axis], level)
        sines = torch.from_numpy(_sines(SURFACE_POINTS, self.pair_size)).to(weights)
        for i, j in self.pairs():
            modes = weights.new_zeros(self.pair_size, self.pair_size)
            modes[first, second] = next(blocks)
            total = total + _lookup(sines @ modes @ sines.T, position[j], position[i])
        return total


def pair_size(attributes: int, columns: float) -> int:
    """The sines per axis that give all surfaces together about this many columns."""
    pairs = max(attributes * (attributes - 1) // 2, 1)
    return max(int(np.sqrt(4 / np.pi * columns / pairs)), 5)


def low_order(attributes: torch.Tensor) -> list[torch.Tensor]:
    """The linear terms and the pairwise products of standardised attributes."""
    first, second = torch.triu_indices(attributes.shape[1], attributes.shape[1], offset=1)
    return [attributes, attributes[:, first] * attributes[:, second]]
