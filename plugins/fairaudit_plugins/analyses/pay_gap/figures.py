"""The headcounts, means, medians and quartile bands of a pay report, each exact over everyone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from fairaudit.contract import Array, Case
from fairaudit.contract.medians import group_medians
from fairaudit.contract.pieces import RowFunction
from fairaudit.contract.splits import Split
from fairaudit.stats.basics import finite
from fairaudit.stats.totals import Totals
from fairaudit_plugins.analyses.pay_gap.pay import Pay

BANDS = 4


def _categories(split: Split) -> RowFunction:
    """Return what numbers each row's category from one up. Zero is for a row that has none."""
    of_cell = (split.membership @ np.arange(1, len(split) + 1)).astype(int)
    return lambda rows: of_cell[split.cells(rows)]


@dataclass(frozen=True)
class Averages:
    """The pay of each category in each stratum that has any of its workers.

    Attributes:
        entries: By stratum and category, the position in the arrays. Without strata, all is in 0.
        workers: The headcounts.
        paid: By the prefix of an amount, how many workers count in it.
        averages: By that prefix and "mean" or "median". They are NaN where nobody counts.
    """

    entries: dict[int, dict[int, int]]
    workers: Array
    paid: dict[str, Array]
    averages: dict[tuple[str, str], Array]

    @classmethod
    def of(cls, split: Split, pay: Pay) -> Averages:
        case, category = split.case, _categories(split)
        shape = case.census.strata, len(split) + 1

        def codes(rows: Case) -> list[Array | int]:
            return [0 if rows.stratum is None else rows.stratum, category(rows)]

        def sums_of(rows: Case) -> Totals:
            columns = [np.ones(len(rows))]
            for amount in pay.amounts.values():
                known = np.isfinite(values := amount(rows))
                columns += [known, known * rows.weight, np.where(known, values, 0) * rows.weight]
            return Totals.of(codes(rows), shape, list(map(rows.counted, columns)))

        totals = case.census.summed(sums_of)
        strata, categories = totals.codes
        entries = dict[int, dict[int, int]]()
        for entry in np.flatnonzero(categories).tolist():
            entries.setdefault(int(strata[entry]), {})[int(categories[entry]) - 1] = entry
        entry_of = np.zeros(shape, dtype=np.int32)
        entry_of[strata, categories] = np.where(categories > 0, np.arange(len(strata)), -1)

        paid, averages = {}, {}
        sums = totals.sums[1:].reshape(len(pay.amounts), 3, -1)
        for (prefix, amount), (people, weight, total) in zip(
            pay.amounts.items(), sums, strict=True
        ):
            paid[prefix] = people.astype(int)
            averages[prefix, "mean"] = total / np.where(people, weight, np.nan)
            averages[prefix, "median"] = group_medians(
                case, amount, lambda rows: entry_of[tuple(codes(rows))], len(strata)
            )
        return cls(entries, totals.sums[0].astype(int), paid, averages)


@np.errstate(invalid="ignore", divide="ignore")
def quartile_shares(split: Split, pay: RowFunction) -> Array:
    """Return each category's share of each quartile band of pay, of shape (band, category).

    People who tie across an edge are split between its bands in proportion.
    """
    census, category = split.case.census, _categories(split)
    ordered = census.ordered(lambda rows: np.where(category(rows) > 0, pay(rows), np.nan))
    edges = np.linspace(0, ordered.weight, BANDS + 1)[:, None]
    marks = ordered.at_weight(edges[1:-1, 0])
    shape = 2 * len(marks) + 1, len(split) + 1

    def weights_of(rows: Case) -> Array:
        """Return each category's weight below the first mark, on it, up to the next, and so on."""
        values = pay(rows)
        step = sum((values >= mark).astype(np.int16) + (values > mark) for mark in marks)
        index = np.ravel_multi_index((step, category(rows) * np.isfinite(values)), shape)
        return np.bincount(index, rows.counted(rows.weight), np.prod(shape)).reshape(shape)

    weights = census.summed(weights_of)[:, 1:]
    in_step = weights.sum(axis=1)
    ends = in_step.cumsum()
    overlap = np.minimum(ends, edges[1:]) - np.maximum(ends - in_step, edges[:-1])
    in_band = finite(overlap.clip(0) / in_step) @ weights
    return np.asarray(in_band / in_band.sum(axis=1, keepdims=True))
