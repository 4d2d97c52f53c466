"""What a case knows beside its arrays: how its rows were gathered, and what its codes stand for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Names = tuple[str, ...]


@dataclass(frozen=True)
class Labelling:
    """What the labels are, who got one, and in which rounds and interim analyses they came."""

    aims: tuple[str, ...] = ()  # the aim of each round so far, in order, as its sheet has it
    most_rounds: int = 0  # zero if no rounds were planned
    looks: int = 1
    planned_looks: int = 1
    kind: Literal["outcome", "fair-score"] | None = None  # as the user declared it
    chosen_by: Names = ()  # the columns that alone decided who got one
    may_be_means: bool = False  # of a row's outcomes, in a table of counts, since nobody said
    unreached: float = 0  # the share of the people whom those columns gave no chance
    independent: bool = False  # whether the user says that none is a copy of the score
    sampled_from: int = 0  # how many people had a label, if only a sample of them is kept
    was_even: bool = False  # whether only that sample made the labels' chances differ


@dataclass(frozen=True)
class Design:
    """The sampling design and the other choices that the user declared.

    The first four fields are names of columns, or None where none was given. A case may have
    clusters that nobody declared, as when ids recur. `Case.clustered` tells.
    """

    weight: str | None = None
    count: str | None = None
    cluster: str | None = None
    strata: str | None = None
    cuts: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    comparators: Mapping[str, str] = field(default_factory=dict)
    labelling: Labelling = Labelling()
    smallest_share: float = 0.1  # of the people, in a range that a pass covers
    rows_left_out: int = 0  # of a payroll, for having no pay
    has_model: bool = False  # whether the model that gave the scores is in hand


@dataclass(frozen=True)
class Codebook:
    """The names behind a case's codes. A code is a position among its names."""

    categories: Mapping[str, Names] = field(default_factory=dict)  # by group
    control_categories: Mapping[str, Names] = field(default_factory=dict)  # by control or extra
    chances: Mapping[str, Names] = field(default_factory=dict)  # by group, its columns of chances
    strata: Names = ()
    raters: Names = ()
