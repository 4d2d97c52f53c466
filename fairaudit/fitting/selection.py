"""Choices made from the labels. Cross-validation makes each of them again inside every fold."""

from collections.abc import Callable

import numpy as np

from fairaudit.contract import Array, WeightedSample
from fairaudit.fitting.training import Trained
from fairaudit.stats.basics import SURELY

FIRST_WEIGHT = 0.3  # λ is first tried at this × labels × the labels' residual spread
ALLOWED_RISE = 0.005  # of L + Ω, above the labels-only fit
WEIGHT_TRIES = 5  # each a third of the last
# Smoothing away real merit costs more than keeping some noise, so the raw score wins near ties.
CLEARLY_BETTER = 0.8  # the estimate's left-out error must be below this share of the score's
CHANCE = 2.0  # over √labels: about the standard error of that share's logarithm
LEAST_SPREAD = 0.7  # without labels, its bends alone must have this much of the reference's spread
CLOSER = 0.5  # and end at this share of the score's distance from the reference


def fewest_labels(attributes: int) -> int:
    """Return the labels needed for a constant, linear and product terms, and two to spare."""
    return 3 + attributes * (attributes + 1) // 2


def _trends(attributes: Array) -> Array:
    """An orthonormal basis of the constant, linear and product terms."""
    first, second = np.triu_indices(attributes.shape[1], 1)
    products = attributes[:, first] * attributes[:, second]
    return np.linalg.qr(np.column_stack([np.ones(len(attributes)), attributes, products]))[0]


def could_be_fair(attributes: Array, estimate: Array, reference: WeightedSample) -> bool:
    """Whether the reference alone could show that the estimate, less a trend, is the fair score.

    Trends in any direction give the right spread, so only what no trend can change is evidence.
    """
    basis = _trends(attributes)
    return bool(np.std(estimate - basis @ (basis.T @ estimate)) >= LEAST_SPREAD * reference.std)


def prefers_estimate(attributes: Array, score: Array, estimate: Array, fair: Array) -> bool:
    """Whether the local estimate, given a low-order trend, predicts left-out labels better."""
    if len(fair) < fewest_labels(attributes.shape[1]):
        return False
    basis = _trends(attributes)
    leverage = np.minimum((basis**2).sum(axis=1), 0.999)

    def left_out_error(start: Array) -> float:
        gap = fair - start
        return float(np.sum(((gap - basis @ (basis.T @ gap)) / (1 - leverage)) ** 2))

    by_chance = np.exp(-CHANCE / np.sqrt(len(fair) - basis.shape[1]))
    return bool(left_out_error(estimate) < CLEARLY_BETTER * by_chance * left_out_error(score))


def affordable_weight(
    labels_only: Trained, labels: int, train_with: Callable[[float], Trained]
) -> tuple[float, Trained]:
    """Return the largest λ on a falling ladder that barely raises L + Ω, and its fit."""
    least = labels_only.terms.cost
    first = FIRST_WEIGHT * np.sqrt(labels * max(least, 1e-16))
    for weight in first / 3.0 ** np.arange(WEIGHT_TRIES):
        joint = train_with(weight)
        if joint.terms.cost <= (1 + ALLOWED_RISE) * least:
            break
    return float(weight), joint


def surely_worse(start: Array, score: Array, fair: Array) -> bool:
    """Whether the labels show that a start is farther from them than the score, offsets apart."""
    start_errors, score_errors = ((gap - gap.mean()) ** 2 for gap in (start - fair, score - fair))
    return bool(
        np.mean(start_errors - score_errors)
        > SURELY * np.std(start_errors - score_errors) / np.sqrt(len(fair))
    )
