"""Values that are probably no measurements: codes such as −999, and absurd outliers."""

import numpy as np

from fairaudit.contract import Array, Finding, is_wild
from fairaudit.contract.wording import joined
from fairaudit.errors import counted, tell_privately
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
CODES = np.array([*_SIZES, *(-size for size in _SIZES), -1, -9, 9, -32768, 2**31 - 1, -(2**31)])
MANY_VALUES = 20  # a column with fewer distinct ones may be a scale that rightly includes −1 or 9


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
