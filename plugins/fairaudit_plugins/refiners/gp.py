"""The default refiner: G = start + f, with a Gaussian-process prior on f as the penalty.

This module says what f is, and needs no torch. `gp_network` trains it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from fairaudit.contract import Array, Layout, Options, RefinerFormula, Rows, State, Training
from fairaudit_plugins.spectral.basis import Basis, clamped, combined, products

if TYPE_CHECKING:
    import torch


def plain_blocks(rows: Rows, estimate: Array, start: Array) -> dict[str, list[Array]]:
    """f's linear columns after its constant, in blocks that each share one prior amplitude."""
    attributes, level = [clamped(column) for column in rows.attributes], clamped(start)
    return {
        "trend": attributes,
        "products": products(attributes),
        "start": [start],
        "estimate": [estimate],
        "own part": [rows.score - estimate],
        "squares": [column * column for column in attributes],
        "slopes": [column * level for column in attributes],
        "features": [clamped(column) for column in rows.features],
    }


def curve_inputs(rows: Rows, start: Array) -> list[Array]:
    return [*rows.attributes, *rows.features, start]


class GpRefiner:
    training = Training(optimizer="lbfgs", epochs=40)

    def __init__(self, options: Options) -> None:
        """There are no options: the labels set the prior."""

    def build(self, layout: Layout, rng: np.random.Generator) -> torch.nn.Module:
        from fairaudit_plugins.refiners.gp_network import GpNetwork

        return GpNetwork(layout)

    def widened(self, state: State, earlier: Layout, sources: Sequence[int]) -> State:
        """Only 0/1 columns come and go, and those have a slope but no curve."""
        count, at = earlier.attributes, np.array(sources, dtype=int)
        first = 4 + count * (count + 5) // 2  # the weights before the features' slopes
        head, slopes, smooth = np.split(state["weights"], [first, first + earlier.features])
        inputs = np.array(
            [*range(count), *np.where(at < 0, -1, count + at), count + earlier.features]
        )
        return state | {
            "weights": np.concatenate([head, np.append(slopes, 0)[at], smooth]),
            "warp": state["warp"][:, inputs],
            "curve_sizes": np.append(state["curve_sizes"], 0)[inputs],
        }

    def formula(self, layout: Layout, state: State) -> RefinerFormula:
        basis, weights = Basis.restored(state), state["weights"]
        split = len(weights) - sum(map(len, basis.frequencies()))
        series, constant, slopes = basis.series(weights[split:]), weights[0], weights[1:split]

        def refined(rows: Rows, estimate: Array, start: Array) -> Array:
            plain = [c for block in plain_blocks(rows, estimate, start).values() for c in block]
            return series(curve_inputs(rows, start), combined(plain, slopes, start + constant))

        return refined
