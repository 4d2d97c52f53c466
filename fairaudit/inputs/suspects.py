"""Values that are probably no measurements: codes such as −999, and absurd outliers."""

from collections.abc import Sequence

import numpy as np

from fairaudit.contract import Array, Finding, is_wild
from fairaudit.contract.robust import FEW, MANY_VALUES, heaps
from fairaudit.contract.roles import category_order
from fairaudit.contract.wording import counted, joined
from fairaudit.errors import tell_privately
from fairaudit.inputs.table import InputTable

# What surveys and databases write for "refused" or "not known": 99, 998, 7777, 999.9 and the like.
_SIZES = [
    size
    for digits in range(2, 11)
    for nines in [10**digits - 1]
    for size in (
        nines,
        nines - 1,
        nines - 2,
        nines // 9 * 8,
        nines // 9 * 7,
        nines + 0.9,
        nines + 0.99,
    )
]
_INTEGER_LIMITS = [end for bits in (15, 31) for end in (-(2**bits), 2**bits - 1)]
CODES = np.array([*_SIZES, *(-size for size in _SIZES), -1, -9, 9, *_INTEGER_LIMITS])
STRAY = 5  # times the next largest gap, which even very heavy tails seldom reach
FEWEST_LABELS = 20  # to show what gaps are like


def _codes_in(values: Array) -> list[float]:
    """The round codes that stand apart from all other values."""
    present = values[np.isfinite(values)]
    if not len(present):
        return []
    candidates = CODES[(present.min() <= CODES) & (present.max() >= CODES)]
    if not np.isin([present.min(), present.max()], candidates).any():
        return []
    coded = np.isin(present, candidates)
    rest = np.unique(present[~coded])
    if len(rest) < 2:
        return []
    low, high = rest[0], rest[-1]

    def stands_apart(code: float) -> bool:
        if abs(code) == 9 and len(rest) > 2 and len(rest) <= MANY_VALUES:
            return False
        far = max(low - code, code - high) > high - low and (
            abs(code) > 1 or len(rest) > MANY_VALUES
        )
        # A column that is never negative may be too wide for −999 to be far from it.
        never_negative = code < 0 <= low and len(rest) > MANY_VALUES and low - code > 1
        return bool(far or (never_negative and (code < -9 or np.sum(present == code) > 2)))

    return list(filter(stands_apart, np.unique(present[coded]).tolist()))


def measurements(table: InputTable, column: str) -> tuple[Array, list[float]]:
    """A column's numbers with NaN in place of its codes, and those codes. The table notes them."""
    values = table.numbers(column)
    if not (codes := _codes_in(values)):
        return values, []
    coded, spelt = np.isin(values, codes), [f"{code:.12g}" for code in codes]
    message = (
        f"Column {column!r} has {joined(spelt)} in {counted(coded.sum(), 'row')}, far from all its "
        "other values. That looks like a code for a missing value, and was read as one. Confirm it "
        f"with {' '.join(f'--missing {code}' for code in spelt)}."
    )
    table.findings.append(Finding("missing-codes", message))
    return np.where(coded, np.nan, values), codes


def heaped(column: str, values: Array) -> list[Finding]:
    """Shared values far out that are no known code, such as 0 for "absent". They may be real."""
    if not (found := heaps(values[np.isfinite(values)])):
        return []
    spelt, rows = [f"{value:.12g}" for value in found], np.isin(values, found).sum()
    message = (
        f"Column {column!r} has {joined(spelt)} in {counted(rows, 'row')}, far from its other "
        f"values. It was taken as real. If it means missing, give --missing {spelt[0]}."
    )
    return [Finding("possible-codes", message)]


def coded_categories(column: str, names: Sequence[str]) -> list[Finding]:
    numbers = np.array([category_order(name)[0] for name in names])
    among_words = numbers[np.isin(numbers, CODES)].tolist()
    if not (codes := among_words if np.isinf(numbers).any() else _codes_in(numbers)):
        return []
    message = (
        f"In {column!r}, {codes[0]:.12g} looks like a code, but counts as a category. If it means "
        f"unknown, give --missing {codes[0]:.12g}."
    )
    return [Finding("possible-codes", message)]


def stray_labels(table: InputTable, score: Array, fair: Array) -> list[Finding]:
    """A slip such as 5.5 for 55 is no outlier among the values, but its gap can hide a bias."""
    rows = np.flatnonzero(np.isfinite(score) & np.isfinite(fair))
    if len(rows) < FEWEST_LABELS:
        return []
    gaps = score[rows] - fair[rows]
    apart = np.abs(gaps - np.median(gaps))
    order = np.argsort(-apart)
    leaps = np.flatnonzero(apart[order[:FEW]] > STRAY * apart[order[1 : FEW + 1]])
    if not len(leaps) or np.median(apart) < 1e-6 * np.std(score[rows]):  # or most agree exactly
        return []
    strays = rows[order[: leaps[-1] + 1]]
    tell_privately(f"Labels far from their scores: {', '.join(map(table.row, strays))}.")
    message = (
        f"For {counted(len(strays), 'label')}, the gap to the score is over {STRAY} times any "
        "other. That widens the bands, and can hide a bias. The run's output names the rows."
    )
    return [Finding("outlier", message)]


def outliers(
    table: InputTable, column: str, values: Array, among: Array | None = None
) -> list[Finding]:
    """`among` are other values that show what is plausible."""
    rows = np.flatnonzero(np.isfinite(values))
    pooled = values[rows] if among is None else np.append(values[rows], among)
    wild = rows[is_wild(pooled)[: len(rows)]] if len(rows) else rows
    if not len(wild):
        return []
    examples = ", ".join(f"{values[at]:g} in {table.row(at)!r}" for at in wild[:3])
    tell_privately(f"Outliers in {column!r}: {examples}.")
    message = (
        f"Column {column!r} has {counted(len(wild), 'outlier')}, far from all other values. Check "
        "the source: the run's output names the rows. Outliers count in the gaps, but set no scale."
    )
    return [Finding("outlier", message)]
