"""An attribute's tenths, as the analyses that describe the score lay them out."""

from dataclasses import dataclass

import numpy as np

from fairaudit.contract import Array, Case
from fairaudit.contract.privacy import FEWEST_SHOWN, blurred_quantile

TENTHS = 10


@dataclass(frozen=True)
class Tenths:
    names: tuple[str, ...]
    members: list[Array]
    middles: list[float]

    @classmethod
    def of(cls, case: Case, attribute: str) -> "Tenths":
        slices = case.slices(attribute, TENTHS)
        members, values = slices.members(), case.attribute(attribute)
        ordered = (np.sort(values[rows[:: len(rows) // 10_000 + 1]]) for rows in members)
        return cls(
            slices.names, members, [blurred_quantile(own, own[len(own) // 2]) for own in ordered]
        )

    @property
    def can_be_shown(self) -> bool:
        return min(map(len, self.members)) >= FEWEST_SHOWN
