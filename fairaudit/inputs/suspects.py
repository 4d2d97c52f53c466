"""Values that may be no measurements: codes, slips of the hand, and categories written as numbers.

Nothing is dropped here. Where the result depends on what a value means, the user is asked.
"""

import re

import numpy as np
from scipy.special import fdtrc

from fairaudit.contract import Array, Finding, Scale
from fairaudit.contract.robust import FEW, FEWEST_HEAPED, MANY_VALUES, is_wild
from fairaudit.contract.wording import counted
from fairaudit.errors import tell_privately
from fairaudit.inputs.numbers import DASHES, numeric_codes
from fairaudit.inputs.questions import ask
from fairaudit.inputs.table import InputTable

CODE = r"0|-?(9+[789]|77+|88+)(\.9+)?|-\d"  # a number that fills its field, or that is no amount
STRAY = 5  # times the next largest gap, which even very heavy tails seldom reach
MANY_DASHES = 0.03  # of the rows: fewer cannot move a rate by much
JAGGED = 0.02  # of the score's variance, which a control explains only as categories
BY_CHANCE = 1e-5  # that it seems to


def _spelt(value: float) -> str:
    return f"{value:.12g}"


def _ask_about(table: InputTable, column: str, value: float, rows: int, why: str) -> bool:
    """Whether it had to be asked, since the user has not said that the value is real."""
    if _spelt(value) in map(_spelt, numeric_codes(table.reading.real)):
        return False
    ask(
        f"{table.name}, column {column!r} has {_spelt(value)} in {counted(rows, 'row')}, {why}. "
        f"If it is a slip or stands for a missing value, give --missing {_spelt(value)}. If it is "
        f"real, give --real {_spelt(value)}."
    )
    return True


def _standing_apart(values: Array) -> dict[float, int]:
    """The values at either end that a wide gap parts from all others, with their counts."""
    distinct, counts = np.unique_counts(values[np.isfinite(values)])
    found = {}
    for sign in (1, -1):
        ordered, held = (sign * distinct)[::sign], counts[::sign]
        for size in range(1, min(FEW, len(ordered) - 2) + 1):
            rest = ordered[:-size]
            gap, many = ordered[-size] - rest[-1], len(rest) > MANY_VALUES
            spread = np.ptp(rest[[len(rest) // 20, -1 - len(rest) // 20]])
            for value, count in zip(sign * ordered[-size:], held[-size:], strict=True):
                is_code = re.fullmatch(CODE, _spelt(value))
                is_heap = many and count >= FEWEST_HEAPED
                far = gap > spread if many else gap > 2 * spread and value != 0
                alone_below_zero = is_heap and value <= -1 and sign * rest[-1] >= 0 and sign < 0
                if (far and (is_code or is_heap)) or (is_code and is_heap and gap > spread / 4):
                    found[float(value) + 0.0] = int(count)
                elif is_code and alone_below_zero:
                    found[float(value)] = int(count)
    return found


def measurements(table: InputTable, column: str, values: Array | None = None) -> Array:
    """A column's numbers, once it is settled that none of them is a code."""
    values = table.numbers(column) if values is None else values
    for value, count in _standing_apart(values).items():
        if _ask_about(table, column, value, count, "far from all its other values"):
            values = np.where(values == value, np.nan, values)  # or it would raise other questions
    return values


def is_mostly_zero(values: Array) -> bool:
    """Such a column holds amounts that few people have, and those may be of any size."""
    return bool(np.mean(values == 0) > 0.5 and not (values < 0).any())


def check_dashes(table: InputTable, column: str) -> None:
    """In a column of amounts that has no zero, a dash may stand for one."""
    values, cells = table.numbers(column), table.cells(column)
    if cells.dtype.kind in "biuf" or not np.isnan(values).any() or (values <= 0).any():
        return
    dashes = cells[np.isnan(values)].astype("str").str.strip()
    dashes = dashes[dashes.isin(DASHES) & ~dashes.isin(table.reading.missing)]
    if len(dashes) > MANY_DASHES * len(values):
        dash = dashes.iloc[0]
        ask(
            f"{table.name}, column {column!r} has {dash!r} in {counted(len(dashes), 'row')}. If "
            f"it stands for a missing value, give --missing={dash}. If it is zero, give "
            f"--real={dash}."
        )


def check_gaps(table: InputTable, column: str, score: Array, fair: Array, scale: Scale) -> None:
    """A zero for "no label", or a slip such as 5500 for 55, shows in its gap to the score."""
    known = np.isfinite(score) & np.isfinite(fair)
    score, fair = score[known], fair[known]
    if len(np.unique(fair[:100_000])) <= MANY_VALUES:
        return
    gaps, zero = score - fair, fair == 0
    if scale.relative and not zero.any():
        gaps = scale.additive(score) - scale.additive(fair)
    apart = np.abs(gaps - np.median(gaps[~zero]))
    if zero.sum() >= FEWEST_HEAPED:  # which may also be outcomes, whose gaps have a long tail
        if np.quantile(apart[zero], 0.1) > 2 * np.quantile(apart[~zero], 0.99):
            _ask_about(table, column, 0, int(zero.sum()), "each far from its row's score")
        return
    order = np.argsort(-apart)[: FEW + 1]
    leaps = np.flatnonzero(apart[order[:-1]] > STRAY * apart[order[1:]])
    if len(leaps) and np.median(apart) > 1e-6 * np.std(score):  # or most agree exactly
        for value in np.unique(fair[order[: leaps[-1] + 1]]):
            why = f"over {STRAY} times as far from the score as any other label"
            _ask_about(table, column, value, int(np.sum(fair == value)), why)


def check_control(table: InputTable, column: str, values: Array, score: Array) -> None:
    """Whole numbers along which the score jumps about are likelier codes than amounts."""
    from scipy.optimize import isotonic_regression

    known = np.isfinite(values) & np.isfinite(score) & ~is_wild(np.nan_to_num(score))
    distinct, code, counts = np.unique(values[known], return_inverse=True, return_counts=True)
    if (distinct != distinct.round()).any() or not 2 < len(distinct) < known.sum() / 2:
        return
    if is_mostly_zero(values) and len(distinct) > MANY_VALUES:
        return
    score = score[known]
    means = np.bincount(code, score) / counts
    smooth = [isotonic_regression(means, weights=counts, increasing=way).x for way in (True, False)]
    if len(distinct) > 2 * FEW:  # a hump, as pay has with age
        smooth.append(np.polynomial.Polynomial.fit(distinct, means, 2, w=counts**0.5)(distinct))
    between = min(counts @ (means - fitted) ** 2 for fitted in smooth)
    df = len(distinct) - 1, len(score) - len(distinct)
    noise = max(np.sum((score - means[code]) ** 2) / df[1], 1e-300)
    beyond_noise = between - df[0] * noise > JAGGED * len(score) * score.var()
    if beyond_noise and fdtrc(*df, between / df[0] / noise) < BY_CHANCE:
        ask(
            f"The control {column!r} of {table.called} has numbers along which the score jumps up "
            f"and down. If they are codes, give --categorical {column}. If they are amounts, give "
            f"--numeric {column}."
        )


def outliers(table: InputTable, column: str, values: Array) -> list[Finding]:
    rows = np.flatnonzero(np.isfinite(values))
    if not len(wild := rows[is_wild(values[rows])]):
        return []
    examples = ", ".join(f"{values[at]:g} in {table.row(at)!r}" for at in wild[:3])
    tell_privately(f"Outliers in {column!r}: {examples}.")
    message = (
        f"Column {column!r} has {counted(len(wild), 'outlier')}, far from all other values. Check "
        "the source: the run's output names the rows. Outliers set no scale."
    )
    return [Finding("outlier", message)]
