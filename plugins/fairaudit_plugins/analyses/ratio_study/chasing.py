"""Signs of sales chasing: that the homes which sold were valued from their prices.

A ratio study of such sales says nothing of the unsold homes, so any sign bars a pass.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from fairaudit.contract import (
    Array,
    Audited,
    Block,
    Case,
    Categorical,
    Doubt,
    InputError,
    Metric,
    Table,
)
from fairaudit.contract.judging import Judgement
from fairaudit.contract.pieces import RowFunction
from fairaudit.contract.presenting import Format
from fairaudit.contract.splits import Split
from fairaudit.stats import ALPHA
from fairaudit.stats.design_matrix import RegressionRows
from fairaudit.stats.estimate import Estimate
from fairaudit.stats.least_squares import Regression

FEWEST_HOMES = 30  # sold, and unsold
NEAR = 0.01  # of a ratio: half the width of a heap
SEARCHED = 50  # places at which a heap could lie, for which its interval allows
LIMITS = {"sold_difference": 0.05, "sold_scatter": 0.25, "heaped_share": 0.05}
TITLES = {
    "sold_difference": "How much higher the sold homes' {} are than the unsold homes'",
    "sold_scatter": "How much more they scatter",
    "heaped_share": "The share of sales in a heap at one ratio",
}
REASONS = {
    "sold_difference": "the sold homes are valued at another level than the unsold",
    "sold_scatter": "the sold homes' values scatter more than those of the unsold",
    "heaped_share": "many estimates follow their sale's price almost exactly",
}


def _logarithm(values: Array) -> Array:
    return np.log(np.where(values > 0, values, np.nan))


def _log_values(case: Case, previous: str | None) -> Array:
    """Return the logarithm of each estimate, or of its change since the `previous` one."""
    if previous is None:
        return _logarithm(case.score)
    if isinstance(earlier := case.extras.get(previous), Categorical | None):
        raise InputError(
            f"the data has no column of numbers {previous!r} for the earlier estimates."
        )
    return np.asarray(_logarithm(case.score) - _logarithm(earlier))


def _numbers(rows: Case) -> dict[str, Array]:
    """Return the declared columns of numbers."""
    columns = dict(zip(rows.attribute_names, rows.attributes.T, strict=True))
    columns |= zip(rows.feature_names, rows.features.T, strict=True)
    return columns | {
        name: column
        for name, column in rows.controls.items()
        if not isinstance(column, Categorical)
    }


def _categories(rows: Case) -> dict[str, Categorical]:
    """Return the declared columns of categories."""
    return {
        name: column for name, column in rows.controls.items() if isinstance(column, Categorical)
    } | rows.groups


def _numeric_covariates(case: Case) -> Callable[[Case], dict[str, Array]]:
    """Return what gives the numbers that every home has. Positive ones enter as logarithms too."""
    by_piece = case.census.each(lambda rows: [column.min() for column in _numbers(rows).values()])
    least = dict(zip(_numbers(case), np.min(list(by_piece), axis=0), strict=True))

    def covariates(rows: Case) -> dict[str, Array]:
        columns = {name: c for name, c in _numbers(rows).items() if np.isfinite(least[name])}
        return columns | {
            f"log {name}": np.log(c) for name, c in columns.items() if least[name] > 0
        }

    return covariates


def _residuals(
    case: Case, values: RowFunction, terms: Callable[[Case], list[Array]]
) -> RowFunction:
    """Return what gives the residuals of everyone's ordinary least squares on these terms."""

    def rows_of(rows: Case) -> RegressionRows:
        return RegressionRows(values(rows), terms(rows), {}, np.ones(len(rows)), count=rows.count)

    regression = Regression(lambda function: case.census.each(lambda rows: function(rows_of(rows))))
    residuals = regression.residuals()
    return lambda rows: residuals(rows_of(rows))


def _heap_contrast(ratio: Array) -> Array:
    """Return 1 in the densest narrow range of ratios, and −1 in those as wide on either side.

    The mean is below zero for ratios that thin out smoothly, and a heap puts it above.
    """
    logs = np.log(ratio)
    ordered = np.sort(logs[np.isfinite(logs)])
    in_range = np.searchsorted(ordered, ordered + 2 * NEAR) - np.arange(len(ordered))
    start = in_range.argmax()
    distance = np.abs(logs - np.median(ordered[start : start + in_range[start]]))
    return np.asarray(2.0 * (distance <= NEAR) - (distance <= 3 * NEAR) + 0 * logs)


def signs(audited: Audited, ratio: Array, previous: str | None) -> list[Metric]:
    """Return each sign with the limits beyond which it counts. They need unsold homes."""
    case, values = audited.case, partial(_log_values, previous=previous)

    def unsold(rows: Case) -> Array:
        """Return 0 for a home that sold, and 1 for any other."""
        unusable = False if rows.piece else rows.labelled & np.isnan(ratio)
        return np.asarray(~rows.had_label | unusable, dtype=int)

    split = Split.of_everyone(case, "", case.census.tally(unsold, ("", "unsold")), unsold)
    valued = split.sums(lambda rows: np.isfinite(values(rows)))
    if len(split) < 2 or valued.min() < FEWEST_HOMES:
        if previous is not None:
            raise InputError(
                f"earlier estimates need {FEWEST_HOMES} sold and as many unsold homes."
            )
        return []
    numbers = _numeric_covariates(case)
    # Each side scatters about its own level, since a difference in level is a sign of its own.
    residuals = _residuals(case, values, lambda rows: [*numbers(rows).values(), unsold(rows)])
    # A floor keeps the scatter of values that a formula gives exactly from being rounding alone.
    scatter = split.estimate(lambda rows: np.maximum(np.abs(residuals(rows)), NEAR), "ratio")[0]
    gaps = split.gaps(values, lambda rows: {**numbers(rows), **_categories(rows)}, decompose=False)
    difference = gaps.adjusted[0]
    heap = audited.everyone().pooled().estimate(_heap_contrast(ratio), "mean")[0]
    factor = np.exp(difference.value)
    estimates: dict[str, Estimate | Array] = {
        "sold_difference": replace(difference.scaled(factor), value=factor - 1),
        "sold_scatter": replace(scatter, value=scatter.value - 1),
        "heaped_share": np.maximum([heap.value, *heap.interval(ALPHA / SEARCHED)], 0),
    }
    level, *others = (
        split.metric(0, name, estimates[name], most=limit) for name, limit in LIMITS.items()
    )
    return [replace(level, least=-LIMITS[level.metric]), *others]


def doubts(rows: list[Metric]) -> Iterator[Doubt]:
    """Yield a doubt for each sign that is surely beyond its limit."""
    advice = "Study sales that were made after the estimates were fixed."
    for row in rows:
        if row.rule(row) == "fail":
            yield Doubt("sales-chasing", f"{REASONS[row.metric]}, as with sales chasing", advice)


def blocks(judged: Judgement, previous: str | None) -> Iterator[Block]:
    """Yield the table of signs."""
    compared = "estimates" if previous is None else f"changes since {previous!r}"
    lines = [
        [title.format(compared), Format(percent=True)(row), f"{LIMITS[name]:.0%}"]
        for name, title in TITLES.items()
        for row in judged.named(name)
    ]
    caption = (
        "Signs of sales chasing, among homes that are alike in the declared columns. One that is "
        "surely beyond its limit bars a pass."
    )
    yield Table(["Sign", "Value", "Limit"], lines, caption)
