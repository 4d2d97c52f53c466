"""The scale of a score: what a gap is, how the score is fitted, and how its amounts are worded."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from fairaudit.contract.sample import Array
from fairaudit.contract.wording import is_absent, number

End = Literal["high", "low"]


@dataclass(frozen=True)
class Scale:
    """The `difference` scale, on which a gap is score − label. Other scales override its parts.

    `bounds` are the lowest and highest possible score, and `favourable` is the end of the score
    that is good for the person.
    """

    name: ClassVar[str] = "difference"

    bounds: tuple[float, float] = (-np.inf, np.inf)
    unit: str | None = None
    favourable: End | None = None

    def gap(self, score: Array, label: Array) -> Array:
        return np.asarray(score - label)

    def link(self, score: Array) -> Array:
        """The score on the unbounded axis along which corrections are fitted."""
        return score

    def inverse(self, linked: Array) -> Array:
        return linked

    def loss(self, linked: Any, label: Any, xp: Any = np) -> Any:
        """Each label's deviance from a prediction on the link's axis. `xp` is numpy or torch."""
        return (linked - label) ** 2

    def bounded(self, score: Array) -> Array:
        return score if np.isinf(self.bounds).all() else np.clip(score, *self.bounds)

    def miss(self, score: Array, label: Array) -> Array:
        """The half-width that an interval around the score needs to hold the label."""
        return np.asarray(np.abs(self.gap(score, label)))

    def interval(self, score: Array, half_width: float) -> tuple[Array, Array]:
        linked = self.link(score)
        lower, upper = (self.inverse(linked + side * half_width) for side in (-1, 1))
        return self.bounded(lower), self.bounded(upper)

    def figure(self, bias: float | None, signed: bool = False) -> str:
        """A bias or a tolerance as a bare figure, for a table or after `amount`."""
        return number(bias, signed=signed)

    def amount(self, bias: float | None, signed: bool = False) -> str:
        """A bias or a tolerance with its unit."""
        figure = self.figure(bias, signed)
        if is_absent(bias):
            return figure
        return f"{figure} {self.unit or ('point' if figure == '1' else 'points')}"

    @property
    def bias_unit(self) -> str:
        return self.unit or "points"
