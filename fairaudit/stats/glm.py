"""One generalised linear model with a ridge penalty, fitted by Fisher scoring."""

from typing import Protocol

import numpy as np

from fairaudit.stats.basics import Array

STEPS = 25
CONVERGED = 1e-6  # on the link's axis


class LinkFunction(Protocol):
    """A link, its inverse, the mean's derivative along it, and the variance function."""

    def link(self, score: Array) -> Array: ...
    def inverse(self, linked: Array) -> Array: ...
    def slope(self, score: Array) -> Array: ...
    def variance(self, score: Array) -> Array: ...


def ridge(design: Array, outcome: Array, weight: Array, penalty: Array | float) -> Array:
    """Return the β that minimises Σ weight·(outcome − design·β)² + Σ penalty·β²."""
    weighted = design.T * weight
    gram = weighted @ design + penalty * np.eye(design.shape[1])
    return np.asarray(np.linalg.solve(gram, weighted @ outcome))


def left_out_ridge(
    design: Array, outcome: Array, weight: Array, penalty: float, fold: Array
) -> Array:
    """Return the coefficients of `ridge` without each fold's rows, of shape (fold, column)."""
    weighted = design.T * weight
    gram, moment = weighted @ design + penalty * np.eye(design.shape[1]), weighted @ outcome
    folds = (fold == number for number in range(fold.max() + 1))
    parts = [
        (weighted[:, rows] @ design[rows], weighted[:, rows] @ outcome[rows]) for rows in folds
    ]
    return np.array([np.linalg.solve(gram - square, moment - cross) for square, cross in parts])


def penalised_glm(
    design: Array,
    outcome: Array,
    weight: Array,
    penalty: Array | float,
    link: LinkFunction,
    offset: Array | float = 0.0,
) -> Array:
    """Return the β that minimises Σ weight·deviance(outcome, offset + design·β) + Σ penalty·β².

    No step moves a row by more than one unit of the link, so that a rare outcome cannot throw the
    fit far.
    """
    slopes = np.zeros(design.shape[1])
    for _ in range(STEPS):
        # The round trip keeps the mean off the ends of its range, where the slope is zero.
        mean = link.inverse(link.link(link.inverse(offset + design @ slopes)))
        slope = link.slope(mean)
        working = design @ slopes + (outcome - mean) / slope
        step = ridge(design, working, weight * slope**2 / link.variance(mean), penalty) - slopes
        moved = np.abs(design @ step).max()
        slopes = slopes + step / max(moved, 1)
        if moved < CONVERGED:
            break
    return slopes
