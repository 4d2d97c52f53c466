"""What fitting hands on. Its arrays are in score units, so that no later stage needs torch."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from fairaudit.contract import Array, Case, Finding, WeightedSample
from fairaudit.correction.correction import Correction
from fairaudit.correction.model import Model
from fairaudit.fitting.candidates import Name, Refusal
from fairaudit.fitting.harm import GroupGap
from fairaudit.registry import ComponentDescription

UNCORRECTED = "uncorrected"
CORRECTED = "corrected"
LABELS_ONLY = "labels-only"
FULL_FIT = "full-fit"  # beside a simpler candidate that was stored in its place
SIGHTED = "sighted"  # beside a blind correction, the one that reads the attributes

Scores = Callable[[Array | slice], Array]  # a fit's scores for these rows of its own case


class LossTerms(NamedTuple):
    """L, W and Ω; or the factors by which a loss weights them."""

    label_loss: float
    distance: float
    penalty: float

    @property
    def cost(self) -> float:
        """L + Ω: what the label specialist minimises."""
        return self.label_loss + self.penalty

    def weighted(self, factors: "LossTerms") -> float:
        return float(sum(term * factor for term, factor in zip(self, factors, strict=True)))

    def total(self, distance_weight: float) -> float:
        """J = L + λ·W + Ω."""
        return self.cost + distance_weight * self.distance

    def in_unit(self, unit: float) -> "LossTerms":
        """Convert from standardised units. L and Ω are squares."""
        return LossTerms(self.label_loss * unit**2, self.distance * unit, self.penalty * unit**2)


Curve = dict[int, LossTerms]  # by step; the last is the trained network's


def last(curve: Curve) -> LossTerms:
    """Return the loss terms of the trained network."""
    return curve[max(curve)]


@dataclass(frozen=True)
class TrainingRun:
    """The record of training, in score units.

    `curves` has the "joint" fit, and the "labels" and "distribution" specialists if trained.
    """

    curves: dict[str, Curve]
    trade_off: dict[float, LossTerms]  # by λ
    distance_weight: float
    started_from_specialist: bool
    from_estimate: bool
    shift: float


def blind_name(bias_weight: float) -> str:
    return f"blind {bias_weight:g}"


@dataclass(frozen=True)
class BlindRun:
    """The blind fits, by the weight on the bias, and the weight that was `chosen`.

    `bias` is what each leaves against the sighted fit.
    """

    chosen: float
    bias: dict[float, float]
    uncorrected_bias: float
    scores: dict[float, Scores]


@dataclass(frozen=True)
class Learnt:
    """One fit. `rivals` are fits that it is compared with, and `training` retraces it."""

    model: Model
    scores: Scores
    findings: Callable[[], list[Finding]]
    rivals: Callable[[], dict[str, Scores]] = dict
    training: Callable[[bool], TrainingRun] | None = None  # given whether to train specialists
    blind: BlindRun | None = None
    warm: bool = False  # whether it went on from an earlier correction


class Learner(Protocol):
    """A method, prepared on one case."""

    def learn(self, label_rows: Array, reference: WeightedSample | None) -> Learnt:
        """Fit with only these rows' labels, making every choice afresh."""


@dataclass(frozen=True)
class FitResult:
    """A fitted correction, with the scores of every method that it is compared with."""

    correction: Correction
    estimates: dict[str, Array]  # per method, one value per row
    heldout: dict[str, Array]  # per method, one value per label; empty with too few labels
    training: TrainingRun | None
    components: list[ComponentDescription]
    findings: list[Finding]
    warm: bool
    blind: BlindRun | None
    along_blind: dict[str, Array]  # held-out values of the blind fits, by `blind_name`
    candidate: Name = "full"
    refusal: Refusal | None = None  # why no candidate may be recommended
    gaps: tuple[GroupGap, ...] = ()

    def unseen(self, case: Case) -> Array:
        """The corrected scores, with each labelled row's from a fit that never saw its label."""
        scores = np.array(self.estimates[CORRECTED])
        scores[case.labelled] = self.heldout.get(CORRECTED, np.nan)
        return scores

    def placed(self, case: Case, fitted: Array) -> "FitResult":
        """Return the result for a larger case, whose rows not `fitted` keep their score."""
        if fitted.all():
            return self

        def among(values: dict[str, Array], rows: Array | slice) -> dict[str, Array]:
            placed = {name: np.array(case.score[rows]) for name in values}
            for name, fitted_scores in values.items():
                placed[name][fitted[rows]] = fitted_scores
            return placed

        return replace(
            self,
            estimates=among(self.estimates, slice(None)),
            heldout=among(self.heldout, case.labelled),
            along_blind=among(self.along_blind, case.labelled),
        )
