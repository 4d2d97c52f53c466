"""The propensity score: each row's chance of belonging to the second of two sets of people."""

import numpy as np

from fairaudit.contract import Array, Case
from fairaudit.contract.scale import Probability
from fairaudit.stats.glm import penalised_glm

MOST_CATEGORIES = 30  # of a group; the others count as one
MOST_ROWS = 20_000  # of either set, which are plenty for so few columns
RIDGE = 0.1  # only enough to keep a category of one set from an infinite coefficient


class Propensity:
    """A logistic regression on a linear spline in each attribute, and on the groups.

    The knots are the deciles, and the products of the ranks are terms too. With `by_score`, the
    score counts as one more attribute. A call returns the propensity scores.
    """

    def __init__(self, first: Case, second: Case, by_score: bool = False) -> None:
        self.by_score = by_score
        self.groups = {
            name: tuple(n for n in group.names if n in first.groups[name].names)[:MOST_CATEGORIES]
            for name, group in second.groups.items()
        }
        steps = [len(case) // MOST_ROWS + 1 for case in (first, second)]
        first = first.take(slice(None, None, steps[0]))
        second = second.take(slice(None, None, steps[1]))
        pooled = np.vstack([self._numbers(first), self._numbers(second)])
        self.knots = [np.unique(np.nanquantile(c, np.linspace(0, 1, 11))) for c in pooled.T]
        design = np.vstack([self._design(first), self._design(second)])
        in_second = (np.arange(len(design)) >= len(first)) * 1.0
        self.slopes = penalised_glm(design, in_second, np.ones(len(design)), RIDGE, Probability())

    def _numbers(self, case: Case) -> Array:
        return np.column_stack([case.attributes, case.score]) if self.by_score else case.attributes

    def _design(self, case: Case) -> Array:
        blocks, ranks = [np.ones((len(case), 1))], []
        for values, knots in zip(self._numbers(case).T, self.knots, strict=True):
            position = np.interp(values, knots, np.arange(len(knots)))
            blocks.append(np.maximum(1 - np.abs(position[:, None] - np.arange(len(knots))), 0))
            ranks.append(2 * position / len(knots) - 1)
        blocks += [(a * b)[:, None] for i, a in enumerate(ranks) for b in ranks[:i]]
        for name, shared in self.groups.items():
            blocks.append(
                case.groups[name].recoded(shared).codes[:, None] == np.arange(len(shared))
            )
        return np.nan_to_num(np.hstack(blocks))  # a missing attribute has only the constant

    def __call__(self, case: Case) -> Array:
        return np.clip(Probability().inverse(self._design(case) @ self.slopes), 1e-9, 1 - 1e-9)

    def overlapping(self, case: Case, is_second: bool) -> Case:
        """Apply overlap weights (Li, Morgan and Zaslavsky, 2018), which balance the two sets."""
        return case.with_weight(case.weight * (1 - self(case) if is_second else self(case)))
