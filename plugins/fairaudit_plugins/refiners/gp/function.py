"""The columns of f, and its course beyond the training rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairaudit.contract import Array, Rows, State
from fairaudit_plugins.spectral.basis import Basis, clamped, combined, products

FADE = 0.05  # of an attribute's range: about as far as a curve can be carried on
EDGE_STEP = 1 / 64  # the range's ends are rounded outward to this, so that they are nobody's values


def plain_blocks(rows: Rows, estimate: Array, start: Array, basis: Basis) -> dict[str, list[Array]]:
    """f's columns between its constant and the crossed ones, in blocks of one prior amplitude."""
    far = basis.far
    attributes, level = [clamped(column, far) for column in rows.attributes], clamped(start, far)
    return {
        "trend": [clamped(column) for column in rows.attributes],
        "products": products(attributes),
        "start": [start],
        "estimate": [estimate],
        "residual": [rows.score - estimate],
        "squares": [column * column for column in attributes],
        "slopes": [column * level for column in attributes],
        "features": [clamped(column) for column in rows.features],
    }


def curve_inputs(rows: Rows, start: Array) -> list[Array]:
    """Return the inputs in which f may have a curve."""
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
    def of(
        cls, attributes: Sequence[Array], labelled: Rows, gap: Array, weight: Array
    ) -> Outskirts:
        """Fit the trend to `gap`, the labels less the start. `attributes` are of all rows."""
        ends = np.array([[column.min(), column.max()] for column in attributes]) / EDGE_STEP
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
