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
    """Something that the reader of a report should know.

    Attributes:
        code: A stable name, which scripts rely on.
        message: Whole sentences for the reader.
        severity: "note" or "warning".

    Examples:
        >>> from fairaudit.contract import Finding
        >>> Finding("few-branches", "Only three branches were sampled.").severity
        'warning'
    """

    code: str
    message: str
    severity: Literal["note", "warning"] = "warning"

    def __post_init__(self) -> None:
        if self.severity not in ("note", "warning"):
            raise ValueError(f"a severity is 'note' or 'warning', not {self.severity!r}")


@dataclass(frozen=True)
class Layout:
    """The sizes that fix a refiner's architecture.

    Attributes:
        attributes: The number of attributes.
        features: The number of features. The last of them stand for the groups' categories.
        grid: The grid's shape, if the refiner needs one.
        groups: How many of the features stand for each group.

    Examples:
        >>> from fairaudit.contract import Layout
        >>> layout = Layout(attributes=2, features=3)
        >>> inputs = layout.attributes + layout.features
    """

    attributes: int
    features: int
    grid: tuple[int, ...] | None = None
    groups: tuple[int, ...] = ()


@dataclass(frozen=True)
class Batch:
    """A refiner's input: standardised float64 tensors with one row per record.

    A refiner that needs a grid gets every row, in the grid's C order.

    Attributes:
        attributes: Shape (record, attribute).
        features: Shape (record, feature).
        score: The model's score, of shape (record,).
        estimate: The local estimator's output.
        start: What is to be refined. It is the estimate, or the score, drawn toward the reference
            if there is one.
        weight: What a labelled row counts for in the loss.

    Examples:
        >>> from fairaudit.contract import Batch
        >>> def forward(self, batch: Batch):
        ...     return batch.start - batch.attributes @ self.slopes
    """

    attributes: torch.Tensor
    features: torch.Tensor
    score: torch.Tensor
    estimate: torch.Tensor
    start: torch.Tensor
    weight: torch.Tensor | None = None


@dataclass(frozen=True)
class Training:
    """A refiner's training defaults.

    Attributes:
        optimizer: "adam" or "lbfgs".
        epochs: How many epochs to train for.
        learning_rate: The optimiser's step size.
        distance_weight: The weight of the distance to the reference, in score units. None is
            automatic.

    Examples:
        >>> from fairaudit.contract import Training
        >>> class Shallow:
        ...     training = Training(optimizer="lbfgs", epochs=50)
    """

    optimizer: Literal["adam", "lbfgs"] = "adam"
    epochs: int = 200
    learning_rate: float = 1e-2
    distance_weight: float | None = None


class Generator(Protocol):
    """A scenario with a known truth."""

    def generate(self, rng: np.random.Generator) -> Sequence[Period]:
        """Return one or more periods, in time order."""


class Estimator(Protocol):
    """A local estimator, which denoises the score without labels."""

    def fit(self, case: Case, rng: np.random.Generator) -> None:
        """Learn from the case. An estimator's case has no labels and no reference."""

    def estimate(self, case: Case) -> ArrayLike:
        """Return one finite value per record, in the case's order and the score's units."""

    def state(self) -> State:
        """Return what was learnt, as named numeric arrays."""

    def restore(self, state: State) -> None:
        """Become the fitted component that gave this state."""


@runtime_checkable
class HasFindings(Protocol):
    """Any component, or a refiner's module, with something to say once it has run."""

    def findings(self) -> Iterable[Finding]: ...


class Refiner(Protocol):
    """Builds the network that the core trains."""

    def build(self, layout: Layout, rng: np.random.Generator) -> torch.nn.Module:
        """Return a module that maps a `Batch` to one corrected score per row.

        Its `state_dict` is what is saved, and what a later fit starts from. It may also follow any
        of `Penalised`, `ClosedForm` and `ManyStarts`.
        """


@runtime_checkable
class HasTraining(Protocol):
    """A refiner that sets its training defaults."""

    training: Training


@runtime_checkable
class Widens(Protocol):
    """A refiner that can go on from an earlier period's state when categories come or go."""

    def widened(self, state: State, earlier: Layout, sources: Sequence[int]) -> State:
        """Return the state for other features. `sources` has each one's earlier position, or −1."""


@runtime_checkable
class Penalised(Protocol):
    """A refiner's module with a penalty on its parameters."""

    def penalty(self) -> torch.Tensor:
        """Return the penalty Ω, which is added to the loss."""


@runtime_checkable
class ClosedForm(Protocol):
    """A refiner's module whose fit to the labels alone has a closed form."""

    def initialise(self, population: Batch, labelled: Batch, fair: torch.Tensor) -> None:
        """Become the labels-only solution. Without labels, prepare for a fit on W alone."""


@runtime_checkable
class ManyStarts(Protocol):
    """A refiner's module whose fit without labels is tried from several starts."""

    def unsupervised_starts(self, rng: np.random.Generator) -> Iterable[torch.nn.Module]:
        """Return the modules from which fits that use no labels begin."""


class Distance(Protocol):
    """A differentiable distance from a sample to the reference."""

    def prepare(
        self, reference: WeightedSample, rng: np.random.Generator
    ) -> Callable[[torch.Tensor], torch.Tensor]:
        """Return a function from a flat sample to a differentiable scalar in the same units."""
