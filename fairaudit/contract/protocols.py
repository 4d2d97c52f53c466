"""What each kind of component must do. Options arrive through its record's factory."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from fairaudit.contract.case import Case, Period, State
from fairaudit.contract.sample import WeightedSample

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class Finding:
    """Something the reader of a report should know. Scripts rely on `code`."""

    code: str
    message: str
    severity: Literal["note", "warning"] = "warning"

    def __post_init__(self) -> None:
        if self.severity not in ("note", "warning"):
            raise ValueError(f"a severity is 'note' or 'warning', not {self.severity!r}")


@dataclass(frozen=True)
class Layout:
    """The sizes that fix a refiner's architecture. `grid` is set if the refiner needs one.

    The last of the `features` stand for the groups' categories: `groups` says how many for each.
    """

    attributes: int
    features: int
    grid: tuple[int, ...] | None = None
    groups: tuple[int, ...] = ()


@dataclass(frozen=True)
class Batch:
    """A refiner's input: standardised float64 tensors with one row per record.

    `estimate` is the local estimator's output. `start` is what is to be refined: the estimate, or
    the score, drawn toward the reference if there is one. `weight` is what a labelled row counts
    for in the loss. A refiner that needs a grid gets every row, in the grid's C order.
    """

    attributes: torch.Tensor
    features: torch.Tensor
    score: torch.Tensor
    estimate: torch.Tensor
    start: torch.Tensor
    weight: torch.Tensor | None = None


@dataclass(frozen=True)
class Training:
    """A refiner's training defaults. `distance_weight` is in score units; None is automatic."""

    optimizer: Literal["adam", "lbfgs"] = "adam"
    epochs: int = 200
    learning_rate: float = 1e-2
    distance_weight: float | None = None


class Generator(Protocol):
    def generate(self, rng: np.random.Generator) -> Sequence[Period]:
        """One or more periods, in time order."""


class Estimator(Protocol):
    def fit(self, case: Case, rng: np.random.Generator) -> None:
        """Learn from the case. An estimator's case has no labels and no reference."""

    def estimate(self, case: Case) -> ArrayLike:
        """One finite value per record, in the case's order and the score's units."""

    def state(self) -> State:
        """What was learnt, as named numeric arrays."""

    def restore(self, state: State) -> None:
        """Become the fitted component that gave this state."""


class Baseline(Estimator, Protocol):
    """Like an estimator, but fitted with the labels and the reference."""


@runtime_checkable
class HasFindings(Protocol):
    """Any component, or a refiner's module, with something to say once it has run."""

    def findings(self) -> Iterable[Finding]: ...


class Refiner(Protocol):
    """Builds the network that the core trains."""

    def build(self, layout: Layout, rng: np.random.Generator) -> torch.nn.Module:
        """A module that maps a `Batch` to one corrected score per row.

        Its `state_dict` is what is saved, and what a later fit starts from. It may also follow
        any of `Penalised`, `ClosedForm` and `ManyStarts`.
        """


@runtime_checkable
class HasTraining(Protocol):
    """A refiner with training defaults of its own."""

    training: Training


@runtime_checkable
class Widens(Protocol):
    """A refiner that can go on from an earlier period's state when categories come or go."""

    def widened(self, state: State, earlier: Layout, sources: Sequence[int]) -> State:
        """The state for other features. `sources` has each one's earlier position, or −1."""


@runtime_checkable
class Penalised(Protocol):
    def penalty(self) -> torch.Tensor:
        """Ω, added to the loss."""


@runtime_checkable
class ClosedForm(Protocol):
    def initialise(self, population: Batch, labelled: Batch, fair: torch.Tensor) -> None:
        """Become the labels-only solution. Without labels, prepare for a fit on W alone."""


@runtime_checkable
class ManyStarts(Protocol):
    def unsupervised_starts(self, rng: np.random.Generator) -> Iterable[torch.nn.Module]:
        """The modules from which fits that use no labels begin."""


class Distance(Protocol):
    def prepare(
        self, reference: WeightedSample, rng: np.random.Generator
    ) -> Callable[[torch.Tensor], torch.Tensor]:
        """A function from a flat sample to a differentiable scalar, in the sample's units."""
