"""The kinds of window. Each is one module of this folder, which is found without being listed.

A module defines a `Kind`: a function that makes its families of windows, and its traits. The
verdict, the analyses, the pages and the histories ask a kind for a trait, and never which it is.
"""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from fairaudit.contract.families import Families
    from fairaudit.contract.windows import Family

# The tiers of windows, and each one's share of the error rate. A few wide windows and contrasts
# find most real biases, so the many small windows may not use up what they need.
CONTRAST, WIDE, SINGLE, PAIRED, SMALL, BY_LEVEL = range(6)
TIER_SHARES = np.array([0.28, 0.36, 0.18, 0.08, 0.05, 0.05])


@dataclass(frozen=True)
class Kind:
    """What the windows of a family have in common. Results store the `name`."""

    name: str
    families: Callable[[Families], Iterable[Family]] = lambda maker: ()  # those of the verdict
    _: KW_ONLY
    order: int = 100  # its place among the kinds, in the verdict and on its pages
    tier: int = SINGLE  # a single window that holds many people moves up to the wide tier
    overlaps: bool = False  # its windows slide, so neighbours share people
    categorical: bool = False  # its windows are named categories, and one may be the comparator
    marginal: bool = False  # it is the plain view of one attribute or group
    always_covered: bool = False  # a pass covers its windows, however small they are
    drawn: bool = False  # it is stored on a separate grid, and has a figure
    listed: bool = False  # it has no grid, but reports show it even where nothing fails
    aimed_at: bool = False  # a round of labels may be aimed at its windows
    needs_labels: bool = False  # the verdict has it only if there are observations to judge by
    analyses_adapt: bool = False  # analyses get a coarser form from splitting.py in its place
    tracked: bool = True  # reviews compare its windows between periods
    by_level: bool = False  # its second axis is the score's level
    estimated: bool = False  # each row has only a chance of being in a window
    from_table: bool = False  # its windows are the bands of a reference that is a published table

    @property
    def curve(self) -> bool:
        """Whether it is drawn as a curve along one attribute."""
        return self.drawn and self.overlaps and self.marginal

    @property
    def surface(self) -> bool:
        """Whether it is drawn as a surface over two attributes."""
        return self.drawn and self.overlaps and not self.marginal


@cache
def all_kinds() -> tuple[Kind, ...]:
    """Return the kinds that the modules of this folder define, in their order."""
    modules = (
        import_module(f"{__name__}.{entry.name}") for entry in pkgutil.iter_modules(__path__)
    )
    kinds = {
        value for module in modules for value in vars(module).values() if isinstance(value, Kind)
    }
    return tuple(sorted(kinds, key=lambda kind: (kind.order, kind.name)))


def kind_named(name: str) -> Kind:
    """Return the kind that results store under this name."""
    for kind in all_kinds():
        if kind.name == name:
            return kind
    raise ValueError(f"no kind of window is called {name!r}")
