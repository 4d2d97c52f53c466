"""The default refiner: G = start + f, with a Gaussian-process prior on f as the penalty.

This module says what f is, and needs no torch. `gp_network` trains it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fairaudit.contract import Array, Layout, Options, Rows, State, Training
from fairaudit.contract.formula import RefinerFormula
from fairaudit_plugins.refiners import crossed
from fairaudit_plugins.spectral.basis import Basis, clamped, combined, products

if TYPE_CHECKING:
    import torch

FADE = 0.05  # of an attribute's range: about as far as a curve can be carried on
EDGE_STEP = 1 / 64  # the range's ends are rounded outward to this, so that they are nobody's values


def plain_blocks(rows: Rows, estimate: Array, start: Array, basis: Basis) -> dict[str, list[Array]]:
    """f's linear columns after its constant, in blocks that each share one prior amplitude."""
    far = basis.far
    attributes, level = [clamped(column, far) for column in rows.attributes], clamped(start, far)
    return {
        "trend": [clamped(column) for column in rows.attributes],
        "products": products(attributes),
        "start": [start],
        "estimate": [estimate],
        "own part": [rows.score - estimate],
        "squares": [column * column for column in attributes],
        "slopes": [column * level for column in attributes],
        "features": [clamped(column) for column in rows.features],
        "crossed": crossed.columns(basis.crossed, curve_inputs(rows, start)),
    }


def curve_inputs(rows: Rows, start: Array) -> list[Array]:
    return [*rows.attributes, *rows.features, start]


@dataclass(frozen=True)
class Outskirts:
    """Beyond the training rows, f fades into a constant and linear and product terms.

    Exact labels let f replace the local estimate altogether. Out there f has seen no label, and
    the estimate, less its plain trend, is the better guess. `edges` has the shape (attribute, 2).
    """

    edges: Array
    trend: Array

    @classmethod
    def of(cls, every: Sequence[Array], labelled: Rows, gap: Array, weight: Array) -> Outskirts:
        """`every` has the attributes of all training rows. `gap` is the labels less the start."""
        ends = np.array([[column.min(), column.max()] for column in every]) / EDGE_STEP
        edges = EDGE_STEP * (np.floor(ends) + np.array([0, 1]))
        design, root = np.column_stack([np.ones(len(gap)), *cls._columns(labelled)]), weight**0.5
        return cls(edges, np.linalg.lstsq(design * root[:, None], gap * root, rcond=None)[0])

    @classmethod
    def restored(cls, state: State) -> Outskirts | None:
        return cls(state["edges"], state["trend"]) if "edges" in state else None

    @staticmethod
    def _columns(rows: Rows) -> list[Array]:
        attributes = [clamped(column) for column in rows.attributes]
        return attributes + products(attributes)

    def share(self, rows: Rows) -> Array:
        """From 0 within the training rows' ranges to 1 well beyond any of them."""
        share = 0 * rows.score
        for values, (low, high) in zip(rows.attributes, self.edges.tolist(), strict=True):
            beyond = np.maximum(low - values, values - high)
            share = np.maximum(share, beyond / (FADE * (high - low)))
        capped: Array = np.minimum(share, 1)
        return capped

    def __call__(self, rows: Rows, start: Array, refined: Array) -> Array:
        plain = combined(self._columns(rows), self.trend[1:], start + self.trend[0])
        faded: Array = refined + self.share(rows) * (plain - refined)
        return faded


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
        table = Basis.restored(state).crossed.copy()
        ends = np.cumsum([first, earlier.features, len(table)])
        head, slopes, own, smooth = np.split(state["weights"], ends)
        inputs = np.array(
            [*range(count), *np.where(at < 0, -1, count + at), count + earlier.features]
        )
        is_now = table[:, :2, None] == inputs
        kept, table[:, :2] = is_now.any(axis=2).all(axis=1), is_now.argmax(axis=2)
        return state | {
            "crossed": table[kept],
            "weights": np.concatenate([head, np.append(slopes, 0)[at], own[kept], smooth]),
            "warp": state["warp"][:, inputs],
            "curve_sizes": np.append(state["curve_sizes"], 0)[inputs],
        }

    def formula(self, layout: Layout, state: State) -> RefinerFormula:
        basis, weights = Basis.restored(state), state["weights"]
        split = len(weights) - sum(map(len, basis.frequencies()))
        series, constant, slopes = basis.series(weights[split:]), weights[0], weights[1:split]
        outskirts = Outskirts.restored(state)

        def refined(rows: Rows, estimate: Array, start: Array) -> Array:
            blocks = plain_blocks(rows, estimate, start, basis)
            plain = [column for block in blocks.values() for column in block]
            inside = series(curve_inputs(rows, start), combined(plain, slopes, start + constant))
            return outskirts(rows, start, inside) if outskirts else inside

        return refined
