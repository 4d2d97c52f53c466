"""How closely one column follows from another, whatever the shape of their relation."""

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from fairaudit.contract import Array

MOST_LEVELS = 50  # A column with more values is taken for a number.
MOST_TURNS = 4  # A function of a number, such as a square, seldom turns more often.
LEAST_RESTATED = 0.9  # A flag with a few slips, or that turns within a year of age, scores more.
MOST_COMPARED = 5000


def codes_of(column: pd.Series) -> Array:
    """Number the distinct values in ascending order, with a blank as a value of its own."""
    values = column if pd.api.types.is_numeric_dtype(column) else column.astype(str)
    return np.asarray(pd.factorize(values, sort=True, use_na_sentinel=False)[0])


def is_mostly_tied(codes: Array) -> bool:
    """Tell whether the values recur so often that agreement among ties is no accident."""
    return 2 * len(np.unique(codes)) <= len(codes)


def is_discrete(codes: Array) -> bool:
    return len(np.unique(codes)) <= min(MOST_LEVELS, len(codes) // 2)


def shuffled(rows: Array) -> Array:
    """Return enough of these rows to measure a dependence, in a fixed random order."""
    return np.random.default_rng(0).permutation(rows)[:MOST_COMPARED]


def indicators(codes: Array) -> Array:
    return np.asarray(codes[:, None] == np.unique(codes), dtype=np.float32)


def ranks(codes: Array) -> Array:
    return np.asarray(rankdata(codes)[:, None])


def explained(target: Array, by: Array, best_column: bool = False) -> float:
    """Return the share of the `target`'s variance that the codes `by` explain.

    The rows, which must be in random order, are sorted by the codes. Half the squared difference
    between neighbours then estimates the variance that is left (Rice, 1984). `target` has the
    shape (row, column), and its columns count together unless the `best_column` is asked for.
    """
    order = np.argsort(by, kind="stable")
    compared = np.diff(by[order]) == 0 if is_mostly_tied(by) else np.ones(len(by) - 1, dtype=bool)
    earlier, later = target[order[:-1]][compared], target[order[1:]][compared]
    if not len(earlier):
        return 0.0
    left, whole = ((later - earlier) ** 2).mean(axis=0) / 2, np.vstack([earlier, later]).var(axis=0)
    if not best_column:
        left, whole = left.sum(keepdims=True), whole.sum(keepdims=True)
    return float((1 - left[whole > 0] / whole[whole > 0]).max(initial=0))


def functions_of(inputs: pd.DataFrame, codes: Array, ordered: bool = False) -> list[str]:
    """List the inputs that restate a column, as `is_female` does sex, or an age band does age.

    Rows with equal `codes` must agree in such an input, though a discrete one may have a few slips.
    An `ordered` column may have few ties, and the input must then run smoothly along it. Rows with
    the code −1 are blank, and do not count.
    """
    known = np.flatnonzero(codes >= 0)
    order, sample = known[np.argsort(codes[known], kind="stable")], shuffled(known)
    tied, mostly_tied = np.diff(codes[order]) == 0, is_mostly_tied(codes[known])
    if len(known) < 2 or not (mostly_tied or ordered):
        return []

    def follows(column: pd.Series) -> bool:
        values = codes_of(column)
        steps = np.diff(values[order])
        if steps.any() and mostly_tied and not steps[tied].any():
            return True
        if is_discrete(values[sample]):
            return explained(indicators(values[sample]), codes[sample]) >= LEAST_RESTATED
        turns = np.count_nonzero(np.diff(np.sign(steps[steps != 0])))
        is_number = pd.api.types.is_numeric_dtype(column)
        return bool(ordered and is_number and turns <= MOST_TURNS and not steps[tied].any())

    return [name for name, column in inputs.items() if follows(column)]
