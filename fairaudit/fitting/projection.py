"""The full fit's change to the score, projected onto some columns.

The full fit estimates every row's fair score. So its mean change along a column estimates the bias
there, from all rows and from the reference as well as from the labels.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from fairaudit.contract import Array, Case, Rows, Scale
from fairaudit.correction.adjustment import (
    ATTRIBUTE,
    FEATURE,
    GROUP,
    AdjustedModel,
    ColumnBasis,
    Term,
    regressors,
)
from fairaudit.correction.feed import Dummies
from fairaudit.fitting.ramps import knots_of
from fairaudit.stats.glm import penalised_glm, ridge

ROWS_PER_STEP = 100  # of an attribute's curve
FEWEST_STEPS, MOST_STEPS = 4, 32
MOST_REGRESSORS = 200  # of two columns that are crossed
RIDGE = 1.0  # rows' weight on each coefficient but the shift

Columns = tuple[str, ...]  # one column, or two that are crossed


@dataclass(frozen=True)
class _Canonical:
    """The scale's link, with the variance at which a fit matches the totals."""

    scale: Scale

    def link(self, score: Array) -> Array:
        return self.scale.link(score)

    def inverse(self, linked: Array) -> Array:
        return self.scale.inverse(linked)

    def slope(self, score: Array) -> Array:
        return self.scale.slope(score)

    variance = slope


@dataclass(frozen=True)
class Projection:
    """Regressions of the full fit's scores on some columns, with the score as an offset.

    `sample` has equally weighted rows that stand for everyone, and `labelled` has the labels.
    """

    sample: Case
    labelled: Case
    target: Array  # the full fit's scores for the sample

    def _basis(self, name: str, steps: int) -> ColumnBasis:
        sample, levels = self.sample, np.arange(1, steps) / steps
        if name in sample.groups:
            position = list(sample.groups).index(name)
            known = Dummies.of(self.labelled.groups[name], self.labelled.labelled).codes
            counts = np.array([np.sum(sample.groups[name].codes == code) for code in known])
            return ColumnBasis(GROUP, position, np.array([known, counts / max(counts.sum(), 1)]))
        if name in sample.attribute_names:
            position = sample.attribute_names.index(name)
            return ColumnBasis(ATTRIBUTE, position, knots_of(sample.attribute(name), levels))
        position = sample.feature_names.index(name)
        return ColumnBasis(FEATURE, position, knots_of(sample.features[:, position]))

    def _term(self, columns: Columns) -> Term:
        steps = int(np.clip(len(self.sample) // ROWS_PER_STEP, FEWEST_STEPS, MOST_STEPS))
        return tuple(self._basis(name, FEWEST_STEPS if columns[1:] else steps) for name in columns)

    def onto(self, along: Sequence[Columns]) -> AdjustedModel:
        """Return the projection onto these columns and pairs. With none, it is a shift."""
        scale, rows = self.sample.scale, Rows.of(self.sample)
        terms = tuple(
            term
            for term in map(self._term, along)
            if prod(basis.table.shape[-1] for basis in term) <= MOST_REGRESSORS
        )
        design = np.column_stack([np.ones(len(self.sample)), *regressors(terms, rows)])
        penalty = RIDGE * scale.slope(self.target).mean() * (np.arange(design.shape[1]) > 0)
        weight, offset = design[:, 0], scale.link(rows.score)
        if scale.linear:  # where Fisher scoring's limit on a step would be in the score's unit
            coefficients = ridge(design, self.target - offset, weight, penalty)
        else:
            link = _Canonical(scale)
            coefficients = penalised_glm(design, self.target, weight, penalty, link, offset)
        return AdjustedModel(scale, terms, coefficients)
