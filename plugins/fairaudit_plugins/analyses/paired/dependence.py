"""Which of a model's inputs only restate a declared column, and which give it away."""

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from fairaudit.contract import Array, Categorical

MOST_TURNS = 4  # A function of a number, such as a band or a square, seldom turns more often.
LEAST_SMOOTH = 0.9  # A flag on fewer than five neighbours scores lower, and is no function.
LEAST_REVEALED = 0.95  # This is the share of a column's variance that a stand-in explains.
MOST_COMPARED = 20_000  # So many rows are enough to recognise a stand-in.


def codes_of(column: pd.Series) -> Array:
    """Number the distinct values in ascending order, with a blank as a value of its own."""
    values = column if pd.api.types.is_numeric_dtype(column) else column.astype(str)
    return np.asarray(pd.factorize(values, sort=True, use_na_sentinel=False)[0])


def is_mostly_tied(codes: Array) -> bool:
    """Tell whether the values recur so often that agreement among ties is no accident."""
    return 2 * len(np.unique(codes)) <= len(codes)


def _explained(earlier: Array, later: Array) -> float:
    """Return the share of variance that neighbouring rows have in common (Rice, 1984)."""
    variance = np.concatenate([earlier, later]).var(axis=0).sum()
    squared_steps = ((later - earlier) ** 2).mean(axis=0).sum()
    return float(1 - squared_steps / (2 * variance)) if variance else 0.0


def functions_of(inputs: pd.DataFrame, codes: Array, ordered: bool = False) -> list[str]:
    """List the inputs that follow from a column, as `is_female` does from sex.

    Rows with equal `codes` must agree in such an input. An `ordered` column may have few ties, and
    the input must then run smoothly along it.
    """
    order = np.argsort(codes, kind="stable")
    tied, mostly_tied = np.diff(codes[order]) == 0, is_mostly_tied(codes)

    def follows(column: pd.Series) -> bool:
        values = codes_of(column)[order]
        if not values.any() or np.diff(values)[tied].any():
            return False
        if mostly_tied or not ordered:
            return mostly_tied
        if not pd.api.types.is_numeric_dtype(column):
            values = pd.factorize(values)[0]
            if not is_mostly_tied(values):
                return False
        directions = np.sign(np.diff(values))
        turns = np.count_nonzero(np.diff(directions[directions != 0]))
        return bool(turns <= MOST_TURNS and _explained(values[:-1], values[1:]) >= LEAST_SMOOTH)

    return [name for name, column in inputs.items() if follows(column)]


def reveals(column: pd.Series, declared: Array | Categorical, rng: np.random.Generator) -> bool:
    """Tell whether a column nearly fixes a declared one, as a title does sex.

    The rows are sorted by the column, and neighbours are compared in the declared one.
    """
    known = declared.codes >= 0 if isinstance(declared, Categorical) else np.isfinite(declared)
    rows = rng.permutation(np.flatnonzero(known))[:MOST_COMPARED]
    codes = codes_of(column.iloc[rows])
    order = np.argsort(codes, kind="stable")
    if isinstance(declared, Categorical):
        target = np.eye(len(declared.names), dtype=np.float32)[declared.codes[rows[order]]]
    else:
        target = rankdata(declared[rows[order]])
    compared = np.diff(codes[order]) == 0 if is_mostly_tied(codes) else slice(None)
    return len(rows) > 1 and (
        _explained(target[:-1][compared], target[1:][compared]) >= LEAST_REVEALED
    )
