"""The refiner as the contract sees it: its network for training, and its formula for use."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from fairaudit.contract import Array, Layout, Options, Rows, State, Training
from fairaudit.contract.formula import RefinerFormula
from fairaudit_plugins.refiners.gp import crossed
from fairaudit_plugins.refiners.gp.function import Outskirts, curve_inputs, plain_blocks
from fairaudit_plugins.spectral.basis import Basis, combined

if TYPE_CHECKING:
    import torch


class GpRefiner:
    """The start plus a reduced-rank Gaussian process."""

    training = Training(optimizer="lbfgs", epochs=40)

    def __init__(self, options: Options) -> None:
        """There are no options: the labels set the prior."""

    def build(self, layout: Layout, rng: np.random.Generator) -> torch.nn.Module:
        from fairaudit_plugins.refiners.gp.network import GpNetwork

        return GpNetwork(layout)

    def widened(self, state: State, earlier: Layout, sources: Sequence[int]) -> State:
        """Return the state for other features, each of which was at its index in `sources`.

        Only 0/1 columns come and go, and those have a slope but no curve.
        """
        count, source = earlier.attributes, np.array(sources, dtype=int)
        first = 4 + count * (count + 5) // 2  # the weights before the features' slopes
        table = Basis.restored(state).crossed.copy()
        ends = np.cumsum([first, earlier.features, len(table)])
        head, slopes, interactions, smooth = np.split(state["weights"], ends)
        inputs = np.array(
            [*range(count), *np.where(source < 0, -1, count + source), count + earlier.features]
        )
        matches = table[:, :2, None] == inputs
        retained, table[:, :2] = matches.any(axis=2).all(axis=1), matches.argmax(axis=2)
        return state | {
            "crossed": table[retained],
            "weights": np.concatenate(
                [head, np.append(slopes, 0)[source], interactions[retained], smooth]
            ),
            "warp": state["warp"][:, inputs],
            "curve_sizes": np.append(state["curve_sizes"], 0)[inputs],
        }

    def formula(self, layout: Layout, state: State) -> RefinerFormula:
        basis, weights = Basis.restored(state), state["weights"]
        split = len(weights) - sum(map(len, basis.frequencies()))
        (constant,), slopes, interactions, smooth = np.split(
            weights, [1, split - len(basis.crossed), split]
        )
        crossings, series = crossed.series(basis.crossed, interactions), basis.series(smooth)
        outskirts = Outskirts.restored(state)

        def refined(rows: Rows, estimate: Array, start: Array) -> Array:
            blocks = plain_blocks(rows, estimate, start, basis)
            plain = [column for block in blocks.values() for column in block]
            inputs = curve_inputs(rows, start)
            inside = series(inputs, crossings(inputs, combined(plain, slopes, start + constant)))
            return outskirts(rows, start, inside) if outskirts else inside

        return refined
