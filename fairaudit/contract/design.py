"""What a case knows beside its arrays: how its rows were gathered, and what its codes stand for."""

from collections.abc import Mapping
from dataclasses import dataclass, field

Names = tuple[str, ...]


@dataclass(frozen=True)
class Labelling:
    """How the labels arrived: in planned rounds, and in looks at the verdict."""

    aims: tuple[str, ...] = ()  # the aim of each round so far, in order, as its sheet has it
    most_rounds: int = 0  # zero if no rounds were planned
    looks: int = 1
    planned_looks: int = 1


@dataclass(frozen=True)
class Design:
    """What the user declared. The first four are names of columns, or None where none was given.

    A case may have clusters that nobody declared, as when ids recur. `Case.clustered` tells.
    """

    weight: str | None = None
    count: str | None = None
    cluster: str | None = None
    strata: str | None = None
    cuts: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    comparators: Mapping[str, str] = field(default_factory=dict)
    labelling: Labelling = Labelling()
    has_model: bool = False  # whether the model that gave the scores is in hand


@dataclass(frozen=True)
class Codebook:
    """The names behind a case's codes. A code is a position among its names."""

    categories: Mapping[str, Names] = field(default_factory=dict)  # by group
    control_categories: Mapping[str, Names] = field(default_factory=dict)  # by control or extra
    chances: Mapping[str, Names] = field(default_factory=dict)  # by group, its columns of chances
    strata: Names = ()
    raters: Names = ()
