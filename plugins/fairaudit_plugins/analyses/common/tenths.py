"""An attribute's tenths, as the analyses that describe the score lay them out."""

from dataclasses import dataclass

import numpy as np

from fairaudit.contract import Array, Case
from fairaudit.contract.privacy import FEWEST_SHOWN, blurred_quantile

TENTHS = 10
MOST_SORTED = 10_000  # rows of a range, from which its median is taken


@dataclass(frozen=True)
class Tenths:
    """The rows of an attribute in ten ranges of equal weight, or fewer where values tie.

    Attributes:
        names: Each range in words.
        members: The positions of each range's rows.
        middles: Each range's median, rounded so that it is nobody's exact value.
    """

    names: tuple[str, ...]
    members: list[Array]
    middles: list[float]

    @classmethod
    def of(cls, case: Case, attribute: str) -> "Tenths":
        slices = case.slices(attribute, TENTHS)
        members, values = slices.members(), case.attribute(attribute)
        middles = []
        for rows in members:
            ordered = np.sort(values[rows[:: len(rows) // MOST_SORTED + 1]])
            middles.append(blurred_quantile(ordered, ordered[len(ordered) // 2]))
        return cls(slices.names, members, middles)

    @property
    def can_be_shown(self) -> bool:
        """Whether every range holds enough people for its figures to be published."""
        return min(map(len, self.members)) >= FEWEST_SHOWN
