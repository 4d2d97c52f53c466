"""Values that may be no measurements: codes, slips of the hand, and categories written as numbers.

Nothing is dropped here. Where the result depends on what a value means, the user is asked.
"""

import re
from collections.abc import Sequence

import numpy as np
from scipy.special import fdtrc

from fairaudit.contract import Array, Finding, Scale
from fairaudit.contract.robust import FEW, FEWEST_HEAPED, LEAP, MANY_VALUES, is_wild
from fairaudit.contract.roles import Labels
from fairaudit.contract.wording import counted
from fairaudit.errors import tell_privately
from fairaudit.inputs.numbers import DASHES, numeric_codes
from fairaudit.inputs.questions import ask
from fairaudit.inputs.settings import ColumnSettings
from fairaudit.inputs.table import InputTable

CODE = r"0|-?(9+[789]|77+|88+)(\.9+)?|-\d"  # a number that fills its field, or that is no amount
STRAY = 5  # times the next largest gap, which even very heavy tails seldom reach
MANY_DASHES = 0.03  # of the rows: fewer cannot move a rate by much
JAGGED = 0.02  # of the score's variance, which a control explains only as categories
BY_CHANCE = 1e-5  # the p-value below which a control is taken to do so
STANDARD_ERRORS = 3  # beyond which a difference is sure
ABBREVIATION = r"[A-Z]{2,5}"


def _spelt(value: float) -> str:
    return f"{value:.12g}"


def ask_about(table: InputTable, column: str, value: float, rows: int, why: str) -> bool:
    """Ask whether a value is real, unless the user has said so. Return whether it was asked."""
    if _spelt(value) in map(_spelt, numeric_codes(table.reading.real)):
        return False
    ask(
        f"{table.name}, column {column!r} has {_spelt(value)} in {counted(rows, 'row')}, {why}. "
        f"If it is a slip or stands for a missing value, give --missing {_spelt(value)}. If it is "
        f"real, give --real {_spelt(value)}."
    )
    return True


def _isolated_values(values: Array) -> dict[float, int]:
    """Return the values at either end that a wide gap parts from all others, with their counts."""
    values = values[np.isfinite(values)]
    values.sort()
    distinct, isolated = np.append(values[:1], values[1:][values[1:] != values[:-1]]), {}
    for sign in (1, -1):
        ordered = distinct[::sign]
        for size in range(1, min(FEW, len(ordered) - 2) + 1):
            rest = ordered[:-size]
            gap, many = abs(ordered[-size] - rest[-1]), len(rest) > MANY_VALUES
            spread = np.ptp(rest[[len(rest) // 20, -1 - len(rest) // 20]])
            for value in ordered[-size:]:
                count = values.searchsorted(value, "right") - values.searchsorted(value)
                is_code = re.fullmatch(CODE, _spelt(value))
                is_heap = many and count >= FEWEST_HEAPED
                far = gap > spread if many else gap > 2 * spread and value != 0
                alone_below_zero = is_heap and value <= -1 and rest[-1] >= 0 and sign < 0
                if (far and (is_code or is_heap)) or (is_code and is_heap and gap > spread / 4):
                    isolated[float(value) + 0.0] = int(count)  # adding zero turns −0 into 0
                elif is_code and alone_below_zero:
                    isolated[float(value)] = int(count)
    return isolated


def measurements(table: InputTable, column: str, values: Array | None = None) -> Array:
    """Return a column's numbers, and ask about any that may be a code for a missing value."""
    values = table.numbers(column) if values is None else values
    for value, count in _isolated_values(values).items():
        if ask_about(table, column, value, count, "far from all its other values"):
            values = np.where(values == value, np.nan, values)  # or it would raise other questions
    return values


def payments(table: InputTable, column: str) -> Array:
    """Return amounts among which zero means none, and ask only about what looks like a code."""
    values = table.numbers(column)
    unread = table.texts(column)[np.isnan(values)]
    if len(unread := unread[~unread.isin(["", *DASHES, *table.reading.missing])]):
        message = (
            f"Column {column!r} has no number in {counted(len(unread), 'row')}, such as "
            f"{unread.iloc[0]!r}. Those were taken as blank."
        )
        table.findings.append(Finding("cells-unread", message))
    for value, count in _isolated_values(values[values != 0]).items():
        if re.fullmatch(CODE, _spelt(value)):
            ask_about(table, column, value, count, "far from all its other values")
    return values


def check_abbreviations(
    table: InputTable, column: str, names: Sequence[str], unknown: Sequence[str]
) -> None:
    """Ask what NA means among abbreviations.

    Beside EU and APAC, NA may be North America. Beside F and M, it is a missing value.
    """
    alike = [bool(re.fullmatch(ABBREVIATION, name)) for name in names]
    declared = {value.strip().upper() for value in table.reading.missing}
    if "NA" in unknown and "NA" not in declared and 2 * sum(alike) >= len(alike) > 0:
        ask(
            f"{table.name}, column {column!r} has 'NA' among abbreviations such as "
            f"{names[alike.index(True)]!r}. If it is a category, give --real NA. If it stands for "
            "a missing value, give --missing NA."
        )


def is_mostly_zero(values: Array) -> bool:
    """Return whether a column holds amounts that few people have, which may be of any size."""
    return bool(np.mean(values == 0) > 0.5 and not (values < 0).any())


def check_dashes(table: InputTable, column: str) -> None:
    """Ask whether dashes stand for zero, in a column of amounts that has no zero."""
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


def _breaks_the_scale(score: Array, rating: Array) -> bool:
    """Return whether those rated zero surely score better than those rated just above it."""
    zero, rated = rating == 0, rating > 0
    if (rating < 0).any() or len(np.unique(rating[rated])) < 2 or not np.ptp(score[rated]):
        return False
    correlation = np.corrcoef(score[rated], rating[rated])[0, 1]
    if abs(correlation) * np.sqrt(rated.sum()) < STANDARD_ERRORS:  # then no score is the better one
        return False
    lowest = rated & (rating <= np.quantile(rating[rated], 0.02))
    spread = score[rated].std() * np.sqrt(1 - correlation**2)
    error = spread * np.sqrt(1 / zero.sum() + 1 / lowest.sum())
    return bool(
        np.sign(correlation) * (score[zero].mean() - score[lowest].mean()) > STANDARD_ERRORS * error
    )


def check_zeros(
    table: InputTable, column: str, score: Array, rating: Array, settings: ColumnSettings
) -> None:
    """Ask whether a rating of zero means "not rated", if it does not fit its rows' scores.

    Each rating counts separately.
    """
    score, rating = score[np.isfinite(score)], rating[np.isfinite(score)]
    if not (zero := rating == 0).any():
        return
    if len(np.unique(rating[:100_000])) <= MANY_VALUES:
        least = None if settings.calibrate or not settings.bounds else settings.bounds[0]
        suspect = (least is not None and least >= 1) or _breaks_the_scale(score, rating)
        scored = score != 0  # rows that are zero throughout would hide the others
        if not suspect and not scored.all() and (zero & scored).any():
            suspect = _breaks_the_scale(score[scored], rating[scored])
    else:  # these may also be outcomes, whose gaps have a long tail
        deviation = np.abs(score - rating - np.median((score - rating)[~zero]))
        far = np.quantile(deviation[zero], 0.1) > 2 * np.quantile(deviation[~zero], 0.99)
        suspect = far and zero.sum() >= FEWEST_HEAPED and not settings.calibrate
    if suspect:
        ask_about(table, column, 0, int(zero.sum()), "which does not fit their scores")


def _agree_only_on_zero(score: Array, rating: Array) -> bool:
    """Return whether the two all but always share a zero, though they often differ elsewhere."""
    either, both = (score == 0) | (rating == 0), (score == 0) & (rating == 0)
    if either.all():
        return False
    step = np.diff(np.unique(rating)).min()
    expected = either.sum() * np.mean(np.abs(score - rating)[~either] > step / 2)
    return bool(expected >= STANDARD_ERRORS**2 and np.sum(either & ~both) < expected / LEAP)


def check_unscored(
    table: InputTable, score: Array, labels: Labels, settings: ColumnSettings
) -> None:
    """Ask whether a score of zero means "not scored", judging by its rows' ratings.

    The ratings may use the same code.
    """
    rows, known = int(np.sum(score == 0)), np.isfinite(score[labels.row])
    score, rating = score[labels.row][known], labels.value[known]
    levels, zero = np.unique(rating), score == 0
    is_scale = FEW < len(levels) <= MANY_VALUES and levels[0] >= 0
    if settings.calibrate or settings.levels or not is_scale or not zero.any():
        return
    rated = rating > 0
    off_scale = rated.all() and rows >= STANDARD_ERRORS**2 and np.isin(score[~zero], levels).all()
    if _agree_only_on_zero(score, rating):
        why = "where the ratings are 0 too, as for responses that nobody scored"
    elif off_scale or ((zero & rated).any() and _breaks_the_scale(rating[rated], score[rated])):
        why = "which does not fit their ratings"
    else:
        return
    ask_about(table, settings.score, 0, rows, why)


def check_gaps(table: InputTable, column: str, score: Array, fair: Array, scale: Scale) -> None:
    """Ask about a label whose gap to the score suggests a slip, such as 5500 for 55."""
    known = np.isfinite(score) & np.isfinite(fair)
    score, fair = score[known], fair[known]
    gaps, zero = score - fair, fair == 0
    if len(np.unique(fair[:100_000])) <= MANY_VALUES or zero.sum() >= FEWEST_HEAPED:
        return
    if scale.relative and not zero.any():
        gaps = scale.additive(score) - scale.additive(fair)
    deviation = np.abs(gaps - np.median(gaps[~zero]))
    order = np.argsort(-deviation)[: FEW + 1]
    leaps = np.flatnonzero(deviation[order[:-1]] > STRAY * deviation[order[1:]])
    if len(leaps) and np.median(deviation) > 1e-6 * np.std(score):  # or most agree exactly
        for value in np.unique(fair[order[: leaps[-1] + 1]]):
            why = f"over {STRAY} times as far from the score as any other label"
            ask_about(table, column, value, int(np.sum(fair == value)), why)


def check_control(table: InputTable, column: str, values: Array, score: Array) -> None:
    """Ask whether a control of whole numbers holds codes, if the score jumps about along it.

    This is a lack-of-fit F test of the means at each value, against a monotone or quadratic curve.
    """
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
    lack_of_fit = min(counts @ (means - fitted) ** 2 for fitted in smooth)
    df = len(distinct) - 1, len(score) - len(distinct)
    noise = max(np.sum((score - means[code]) ** 2) / df[1], 1e-300)
    beyond_noise = lack_of_fit - df[0] * noise > JAGGED * len(score) * score.var()
    if beyond_noise and fdtrc(*df, lack_of_fit / df[0] / noise) < BY_CHANCE:
        ask(
            f"The control {column!r} of {table.called} has numbers along which the score jumps up "
            f"and down. If they are codes, give --categorical {column}. If they are amounts, give "
            f"--numeric {column}."
        )


def outliers(table: InputTable, column: str, values: Array) -> list[Finding]:
    """Return a finding that counts a column's outliers. Only the terminal names their rows."""
    rows = np.flatnonzero(np.isfinite(values))
    if not len(wild := rows[is_wild(values[rows])]):
        return []
    examples = ", ".join(f"{values[row]:g} in {table.row(row)!r}" for row in wild[:3])
    tell_privately(f"Outliers in {column!r}: {examples}.")
    message = (
        f"Column {column!r} has {counted(len(wild), 'outlier')}, far from all other values. Check "
        "the source: the run's output names the rows. Outliers set no scale."
    )
    return [Finding("outlier", message)]
