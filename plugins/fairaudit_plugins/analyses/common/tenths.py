"""An attribute's tenths, as the analyses that describe the score lay them out."""

from dataclasses import dataclass

import numpy as np

from fairaudit.contract import Array, Case
from fairaudit.contract.privacy import FEWEST_SHOWN, blurred_quantile
from fairaudit.contract.windows import Axis

TENTHS = 10


@dataclass(frozen=True)
class Tenths:
    """An attribute in ten ranges of equal weight, or fewer where values tie.

    Attributes:
        axis: What gives any rows' range. Those who lack the attribute come after the last.
        names: Each range in words.
        sizes: The number of people in each range.
        middles: Each range's median, rounded so that it is nobody's exact value.
    """

    axis: Axis
    names: tuple[str, ...]
    sizes: Array
    middles: list[float]

    @classmethod
    def of(cls, case: Case, attribute: str) -> "Tenths":
        ordered = case.census.attribute(attribute)
        edges, names = ordered.ranges(TENTHS)
        starts = ordered.searchsorted([-np.inf, *edges, np.inf])
        medians = ordered[(starts[:-1] + starts[1:]) // 2]
        middles = [blurred_quantile(ordered, median) for median in medians]
        return cls(Axis(attribute, edges), names, np.diff(starts), middles)

    def __len__(self) -> int:
        return len(self.names)

    @property
    def can_be_shown(self) -> bool:
        """Whether every range holds enough people for its figures to be published."""
        return bool(self.sizes.min() >= FEWEST_SHOWN)
