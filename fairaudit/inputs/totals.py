"""Rows that sum up other rows. They are known by their arithmetic, whatever they are called."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from fairaudit.contract import Array
from fairaudit.inputs import numbers
from fairaudit.inputs.table import InputTable

FOOT_ROWS = 12  # enough for a block of summary statistics and a few notes
FEWEST_SUMMED = 3  # values other than zero
BY_CHANCE = 1e-4  # that a person's numbers match the statistics as well


def _parsed(table: InputTable, cells: pd.Series) -> Array:
    return numbers.parse(cells, lambda *_: table.reading.decimal or ".").values


def _numeric_columns(table: InputTable) -> list[Array]:
    """Return the columns in use that hold numbers, with NaN for a caption."""
    used = {position for name in table.wanted for position in table.positions(name)}
    columns = []
    for position in sorted(used) or range(table.frame.shape[1]):
        cells = table.frame.iloc[:, position].reset_index(drop=True)
        if not numbers.looks_numeric(cells.head(200)).mean() > 0.5:
            continue
        try:
            columns.append(_parsed(table, cells))
        except numbers.CellError:
            numeric = numbers.looks_numeric(cells).reindex(cells.index, fill_value=False)
            with suppress(numbers.CellError):
                columns.append(_parsed(table, cells.where(numeric)))
    return columns


@np.errstate(over="ignore")
def _slack(values: Array) -> Array:
    """Return half a unit of the last digit that each value is written to."""
    slack = np.abs(values) * 1e-9
    for digits in range(8, -1, -1):
        slack = np.where(
            values.round(digits) == values, np.maximum(0.501 * 10.0**-digits, slack), slack
        )
    return slack


def _sum_rows(values: Array) -> Array:
    """Return True for subtotals of the rows since the last one, and a grand total at either end."""
    known, is_total = np.nan_to_num(values), np.zeros(len(values), dtype=bool)
    step = np.min(_slack(known[known != 0][:1000]), initial=0.5)

    def is_sum(value: Array, total: Array, summed: Array, largest: Array) -> Array:
        close = np.abs(value - total) <= np.maximum(step * np.sqrt(summed), 1e-6 * np.abs(total))
        return np.asarray(close & (summed >= FEWEST_SUMMED) & (np.abs(value) > largest + step))

    start = 0
    while len(remaining := known[start:]) > FEWEST_SUMMED:
        above = remaining[:-1]
        running = above.cumsum(), (above != 0).cumsum(), np.maximum.accumulate(np.abs(above))
        if not (hits := np.flatnonzero(is_sum(remaining[1:], *running))).size:
            break
        start += hits[0] + 2
        is_total[start - 1] = True
    # One early match may be chance. Subtotals go on to the foot of the table.
    if start < len(known) - FOOT_ROWS or (
        is_total.sum() == 1 and start <= 2 * FEWEST_SUMMED and start < len(known)
    ):
        is_total[:] = False
    for end in (0, -1):
        rest = np.delete(np.where(is_total, 0, known), end)
        is_total[end] |= is_sum(
            known[end], rest.sum(), np.sum(rest != 0), np.abs(rest).max(initial=0)
        )
    return is_total


def _is_odd(table: InputTable, body: int, row: int) -> bool:
    """Return whether the row has words or a blank where those above have numbers or categories."""
    for _, column in table.frame.items():
        above, cell = column.iloc[:body].astype("str").str.strip(), str(column.iloc[row]).strip()
        typical = above.head(200)
        if typical.str.fullmatch(r"\S*\d\S*").all():
            odd = not (cell and any(map(str.isdigit, cell)) and " " not in cell and cell[-1] != "%")
            if odd and not typical.str.endswith("%").any():
                return True
        elif 5 * typical.nunique() < len(typical) and not (above == cell).any():
            return True
    return False


def _ends_in_statistics(table: InputTable, columns: list[Array], body: int) -> bool:
    """Return whether every row after the first `body` is a statistic of those, beyond chance."""
    chance, rows = 1.0, range(body, len(table))
    # A column that counts the rows goes on to the number of rows, which is no statistic.
    columns = [values for values in columns if not (np.diff(values[: body + 1]) > 0).all()]
    for values in columns:
        above, footer = values[:body][np.isfinite(values[:body])], values[body:]
        if len(above) <= FEWEST_SUMMED:
            continue
        spreads = [above.std(ddof=1), above.std(), above.var(ddof=1), np.ptp(above)]
        quantiles = np.quantile(above, [0, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 1])
        statistics = np.array(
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
        footer = footer[np.isfinite(footer)]
        for value, slack in zip(footer, _slack(footer), strict=True):
            if np.abs(statistics - value).min() > slack:
                return False
            chance *= min(np.mean(np.abs(above[:2000, None] - statistics).min(axis=1) <= slack), 1)
    numbered = any(np.isfinite(values[body]) for values in columns)
    return numbered and (chance < BY_CHANCE or all(_is_odd(table, body, row) for row in rows))


def summary_rows(table: InputTable) -> Array:
    """Return True for totals, subtotals, and statistics at the foot."""
    columns, is_summary = _numeric_columns(table), np.zeros(len(table), dtype=bool)
    for values in columns:
        is_summary |= _sum_rows(values)
    rest = replace(table, frame=table.frame[~is_summary])
    columns, rows = [values[~is_summary] for values in columns], np.flatnonzero(~is_summary)
    for body in range(max(len(rows) - FOOT_ROWS, len(rows) // 2 + 1), len(rows)):
        if _ends_in_statistics(rest, columns, body):
            is_summary[rows[body:]] = True
            break
    return is_summary
