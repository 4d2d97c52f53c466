"""Rows that sum up other rows. They are known by their arithmetic, whatever they are called."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from fairaudit.contract import Array
from fairaudit.inputs import numbers
from fairaudit.inputs.table import InputTable

FOOT_ROWS = 12  # enough for a block of summary statistics and a few notes
FEWEST_SUMMED = 3  # values other than zero
BY_CHANCE = 1e-4  # that a person's numbers match the statistics as well


def _columns(table: InputTable) -> list[Array]:
    """The columns in use that hold numbers, with NaN for a caption."""
    used = {at for name in table.wanted for at in table.positions(name)}
    found = []
    for at in sorted(used) or range(table.frame.shape[1]):
        cells = table.frame.iloc[:, at].reset_index(drop=True)
        if not numbers.looks_numeric(cells.head(200)).mean() > 0.5:
            continue
        for tidy in (False, True):
            cells = (
                cells.where(numbers.looks_numeric(cells).reindex(cells.index, fill_value=False))
                if tidy
                else cells
            )
            with suppress(numbers.CellError):
                found.append(numbers.parse(cells, lambda *_: table.reading.decimal or ".").values)
                break
    return found


@np.errstate(over="ignore")
def _slack(values: Array) -> Array:
    """Half of the last digit that each value is written to."""
    slack = np.abs(values) * 1e-9
    for digits in range(8, -1, -1):
        slack = np.where(
            values.round(digits) == values, np.maximum(0.501 * 10.0**-digits, slack), slack
        )
    return slack


def _sums(values: Array) -> Array:
    """Subtotals, each of the rows since the last one, and a grand total at either end."""
    known, found = np.nan_to_num(values), np.zeros(len(values), dtype=bool)
    step = np.min(_slack(known[known != 0][:1000]), initial=0.5)

    def is_sum(value: Array, total: Array, summed: Array, largest: Array) -> Array:
        close = np.abs(value - total) <= np.maximum(step * np.sqrt(summed), 1e-6 * np.abs(total))
        return np.asarray(close & (summed >= FEWEST_SUMMED) & (np.abs(value) > largest + step))

    start = 0
    while len(own := known[start:]) > FEWEST_SUMMED:
        above = own[:-1]
        running = above.cumsum(), (above != 0).cumsum(), np.maximum.accumulate(np.abs(above))
        if not (hits := np.flatnonzero(is_sum(own[1:], *running))).size:
            break
        start += hits[0] + 2
        found[start - 1] = True
    # One early match may be chance. Subtotals go on to the foot of the table.
    if start < len(known) - FOOT_ROWS or (
        found.sum() == 1 and start <= 2 * FEWEST_SUMMED and start < len(known)
    ):
        found[:] = False
    for end in (0, -1):
        rest = np.delete(np.where(found, 0, known), end)
        found[end] |= is_sum(known[end], rest.sum(), np.sum(rest != 0), np.abs(rest).max(initial=0))
    return found


def _is_odd(table: InputTable, body: int, row: int) -> bool:
    """Whether the row has words or a blank where the rows above have numbers or categories."""
    for _, column in table.frame.items():
        above, cell = column.iloc[:body].astype("str").str.strip(), str(column.iloc[row]).strip()
        some = above.head(200)
        if some.str.fullmatch(r"\S*\d\S*").all():
            odd = not (cell and any(map(str.isdigit, cell)) and " " not in cell and cell[-1] != "%")
            if odd and not some.str.endswith("%").any():
                return True
        elif 5 * some.nunique() < len(some) and not (above == cell).any():
            return True
    return False


def _statistics(table: InputTable, columns: list[Array], body: int) -> bool:
    """Whether every row after the first `body` is a statistic of those, beyond coincidence."""
    chance, rows = 1.0, range(body, len(table))
    # A column that counts the rows goes on to the number of rows, which is no statistic.
    columns = [values for values in columns if not (np.diff(values[: body + 1]) > 0).all()]
    for values in columns:
        above, own = values[:body][np.isfinite(values[:body])], values[body:]
        if len(above) <= FEWEST_SUMMED:
            continue
        spreads = [above.std(ddof=1), above.std(), above.var(ddof=1), np.ptp(above)]
        quantiles = np.quantile(above, [0, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 1])
        known = np.array(
            [
                above.mean(),
                above.sum(),
                len(above),
                *spreads,
                spreads[0] / len(above) ** 0.5,
                *quantiles,
                quantiles[5] - quantiles[3],
            ]
        )
        own = own[np.isfinite(own)]
        for value, slack in zip(own, _slack(own), strict=True):
            if np.abs(known - value).min() > slack:
                return False
            chance *= min(np.mean(np.abs(above[:2000, None] - known).min(axis=1) <= slack), 1)
    numbered = any(np.isfinite(values[body]) for values in columns)
    return numbered and (chance < BY_CHANCE or all(_is_odd(table, body, row) for row in rows))


def summary_rows(table: InputTable) -> Array:
    """True for totals, subtotals, and statistics at the foot."""
    columns, found = _columns(table), np.zeros(len(table), dtype=bool)
    for values in columns:
        found |= _sums(values)
    rest = replace(table, frame=table.frame[~found])
    columns, rows = [values[~found] for values in columns], np.flatnonzero(~found)
    for body in range(max(len(rows) - FOOT_ROWS, len(rows) // 2 + 1), len(rows)):
        if _statistics(rest, columns, body):
            found[rows[body:]] = True
            break
    return found
