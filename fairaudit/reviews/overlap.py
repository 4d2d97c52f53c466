"""Weights that make two periods' people alike: each row's chance of belonging to the other."""

import numpy as np
from scipy.special import expit

from fairaudit.contract import Array, Case

MOST_CATEGORIES = 30  # of a group; the others count as one


class Overlap:
    """A logistic regression of the period on each attribute's rank, and on the groups."""

    def __init__(self, earlier: Case, later: Case) -> None:
        self.groups = {
            group: tuple(n for n in known.names if n in earlier.groups[group].names)[
                :MOST_CATEGORIES
            ]
            for group, known in later.groups.items()
        }
        pooled = np.vstack([earlier.attributes, later.attributes])
        self.knots = [np.unique(np.quantile(c, np.linspace(0, 1, 11))) for c in pooled.T]
        design = np.vstack([self._design(earlier), self._design(later)])
        is_later = np.arange(len(design)) >= len(earlier)
        self.slopes = np.zeros(design.shape[1])
        for _ in range(12):  # Newton's method, with a slight ridge
            chance = expit(design @ self.slopes)
            curvature = (design.T * chance * (1 - chance)) @ design + 0.1 * np.eye(design.shape[1])
            gradient = design.T @ (is_later - chance) - 0.1 * self.slopes
            self.slopes = self.slopes + np.linalg.solve(curvature, gradient)

    def _design(self, case: Case) -> Array:
        blocks, ranks = [np.ones((len(case), 1))], []
        for values, knots in zip(case.attributes.T, self.knots, strict=True):
            position = np.interp(values, knots, np.arange(len(knots)))
            blocks.append(np.maximum(1 - np.abs(position[:, None] - np.arange(len(knots))), 0))
            ranks.append(2 * position / len(knots) - 1)
        blocks += [(a * b)[:, None] for i, a in enumerate(ranks) for b in ranks[:i]]
        for group, shared in self.groups.items():
            blocks.append(
                case.groups[group].recoded(shared).codes[:, None] == np.arange(len(shared))
            )
        return np.hstack(blocks)

    def weighted(self, case: Case, is_later: bool) -> Case:
        odds = self._design(case) @ self.slopes
        return case.with_weight(case.weight * np.maximum(expit(-odds if is_later else odds), 1e-9))
