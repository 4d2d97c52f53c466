"""What fitting hands on. Its arrays are in score units, so that no later stage needs torch."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from fairaudit.contract import Array, Finding, WeightedSample
from fairaudit.correction.correction import Correction
from fairaudit.correction.model import Model
from fairaudit.registry import Described

UNCORRECTED = "uncorrected"
CORRECTED = "corrected"
LABELS_ONLY = "labels-only"

Scores = Callable[[Array | slice], Array]  # a fit's scores for these rows of its own case


class Terms(NamedTuple):
    """L, W and Ω; or the factors by which a loss weights them."""

    label_loss: float
    distance: float
    penalty: float

    @property
    def cost(self) -> float:
        """L + Ω: what the label specialist minimises."""
        return self.label_loss + self.penalty

    def weighted(self, factors: "Terms") -> float:
        return float(sum(term * factor for term, factor in zip(self, factors, strict=True)))

    def total(self, distance_weight: float) -> float:
        """J = L + λ·W + Ω."""
        return self.cost + distance_weight * self.distance

    def in_unit(self, unit: float) -> "Terms":
        """From standardised units. L and Ω are squares."""
        return Terms(self.label_loss * unit**2, self.distance * unit, self.penalty * unit**2)


Curve = dict[int, Terms]  # by step; the last is the trained network's


def last(curve: Curve) -> Terms:
    return curve[max(curve)]


@dataclass(frozen=True)
class TrainingRun:
    """`curves` has the "joint" fit, and the "labels" and "distribution" specialists if trained."""

    curves: dict[str, Curve]
    trade_off: dict[float, Terms]  # by λ
    distance_weight: float
    started_from_specialist: bool
    from_estimate: bool
    shift: float


@dataclass(frozen=True)
class Learnt:
    """One fit. `rivals` are fits that it is compared with, and `training` retraces it."""

    model: Model
    scores: Scores
    findings: Callable[[], list[Finding]]
    rivals: Callable[[], dict[str, Scores]] = dict
    training: Callable[[bool], TrainingRun] | None = None  # given whether to train specialists


class Learner(Protocol):
    """A method, prepared on one case."""

    def learn(self, label_rows: Array, reference: WeightedSample | None) -> Learnt:
        """Fit with only these rows' labels, making every choice afresh."""


@dataclass(frozen=True)
class Outcome:
    correction: Correction
    estimates: dict[str, Array]  # per method, one value per row
    heldout: dict[str, Array]  # per method, one value per label; empty with too few labels
    training: TrainingRun | None
    components: list[Described]
    findings: list[Finding] = field(default_factory=list)
