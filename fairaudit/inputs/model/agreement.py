"""Whether a model's output is the score column, up to rounding."""

import numpy as np
import pandas as pd

from fairaudit.contract import Array
from fairaudit.errors import InputError
from fairaudit.inputs.model.calling import BoundModel, OpenModel, Output

COMPANY = 10  # So many rows are scored alone, and again beside others.
AGREEMENT = 1e-3  # of the score's standard deviation, beside its own rounding
SINGLE = 1e-6  # of a score: what single precision may change
MOST_DECIMALS = 7
MOST_TIED = 0.5  # of the rows: a model that differs in more is another model
FIRST_VARIANTS = 8  # which explain most of the rows if ties are the cause


def allowance(score: Array) -> float:
    """Return how far an output may lie from a finite score that was perhaps written rounded."""
    decimals = (d for d in range(MOST_DECIMALS) if (score.round(d) == score).all())
    is_decision = len(np.unique(score)) <= 2
    rounding = 0 if is_decision else 0.5 * 10.0 ** -next(decimals, MOST_DECIMALS)
    return float(AGREEMENT * score.std() + rounding)


def differs(output: Array, score: Array, allowed: float) -> Array:
    """Return a mask of the rows where the output is not the score. NaN differs from any score."""
    return np.asarray(~(np.abs(output - score) <= allowed))


def are_ties(
    model: OpenModel, output: Output, rows: pd.DataFrame, score: Array, allowed: float
) -> bool:
    """Whether single-precision ties explain the score of every one of these differing rows.

    A tree in float32 may take the other branch where an input lies on a threshold. Each row must
    show that for itself: moving the thresholds by a rounding error must move its output, and by
    enough to reach its score. A row on no threshold gets no allowance, so a stale model, a shift
    for one group and an override of a few rows are all still refused.

    The variants break each tie at random, while the original may break them all one way. The range
    of the variants' outputs is therefore extended by its own width.
    """
    lowest = highest = model.scores(output, rows)
    for tried, variant in enumerate(model.tie_variants(), 1):
        outputs = variant.scores(output, rows)
        lowest, highest = np.minimum(lowest, outputs), np.maximum(highest, outputs)
        reach = highest - lowest + allowed
        explained = (lowest - reach <= score) & (score <= highest + reach)
        if explained.all():
            return True
        if tried >= FIRST_VARIANTS and explained.mean() < 0.5:
            break
    return False


def require_row_by_row(bound: BoundModel, score: Array) -> None:
    """Refuse a model that scores people otherwise in other company, as a percentile does."""
    known = np.flatnonzero(np.isfinite(score))
    by_score = known[np.argsort(score[known])]
    lowest, highest = by_score[:COMPANY], by_score[-COMPANY:]
    alone, together = (
        bound.model.scores(bound.output, bound.inputs.iloc[rows])[: len(lowest)]
        for rows in (lowest, np.append(lowest, highest))
    )
    if not np.allclose(alone, together, rtol=0, atol=AGREEMENT * score[known].std()):
        raise InputError(
            "The model's score for a row depends on the other rows in the call, or on chance. "
            "Give a model that scores each row alone, with any mean or percentiles fixed."
        )
