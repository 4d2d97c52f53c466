"""A case's people as the rows of a regression, and the contrasts between its windows."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from fairaudit.contract.case import Array, Case
from fairaudit.contract.census import PerRow, for_rows, require_reach
from fairaudit.contract.roles import Categorical
from fairaudit.errors import InputError
from fairaudit.stats.basics import FEWEST_UNITS, finite
from fairaudit.stats.design_matrix import FixedEffect, RegressionRows, Term
from fairaudit.stats.estimate import Estimate
from fairaudit.stats.least_squares import Gaps, Regression

NamedColumns = Mapping[str, Array | Categorical]
# The names of declared controls, a function that gives any rows' columns, or those of the held.
Controls = Sequence[str] | Callable[[Case], NamedColumns] | NamedColumns
Terms = Callable[[Case], Sequence[Term]]

STRATUM = "the stratum"


def _columns(controls: Controls, rows: Case) -> NamedColumns:
    if callable(controls):
        return controls(rows)
    if isinstance(controls, Mapping):
        return controls
    names, declared = [controls] if isinstance(controls, str) else controls, rows.controls
    if unknown := [name for name in names if name not in declared]:
        raise InputError(f"{unknown[0]!r} is not among the declared controls.")
    return {name: declared[name] for name in names}


def _term(column: Array | Categorical) -> Term:
    """Return a column of numbers, or a fixed effect in which the unknown are a level too."""
    if isinstance(column, Categorical):
        return FixedEffect(column.codes + 1, len(column.names) + 1)
    return np.asarray(column, dtype=float)


def regression_of(case: Case, values: PerRow, terms: Terms, controls: Controls) -> Regression:
    """Return the regression of everyone's values on the terms, the controls and the strata.

    If the values are an array, it is of the rows that the case holds.
    """
    census, strata = case.census, case.census.strata
    if callable(values) and isinstance(controls, Mapping) and controls:
        raise TypeError("Values that are a function of rows need controls by function or by name.")

    def each(function: Callable[[Case], Any]) -> Iterable[Any]:
        return census.each(function) if callable(values) else [function(case)]

    def rows_of(rows: Case, weight: Array) -> RegressionRows:
        columns = {name: _term(column) for name, column in _columns(controls, rows).items()}
        if rows.stratum is not None:
            columns[STRATUM] = FixedEffect(rows.stratum, strata)
        cluster = census.cluster_of(rows) if clusters else None
        outcome = for_rows(values, rows)
        return RegressionRows(outcome, terms(rows), columns, weight, cluster, rows.count)

    if not callable(values):
        require_reach(case, np.isfinite(values))
    clusters = census.clusters
    # Values that only labelled rows have stand for the others too.
    only_labelled = all(each(lambda rows: rows.labelled[rows_of(rows, rows.weight).complete].all()))
    held = rows_of(case, case.label_weight if only_labelled else case.weight)

    def each_piece(function: Callable[[RegressionRows], Any]) -> Iterable[Any]:
        return each(lambda rows: function(rows_of(rows, rows.weight) if rows.piece else held))

    return Regression(each_piece, clusters)


@np.errstate(invalid="ignore", divide="ignore")
def window_contrasts(regression: Regression, inside: Array, comparator: int | None) -> Array:
    """Return each window's mean effect less the comparator's, or else less that of all the others.

    `inside` has the shape (column, window), and is 1 where a window holds one of the terms'
    columns. The result has the shape (window, column), and is zero if a side has too few people.
    """
    other = 1 - inside if comparator is None else inside[:, [comparator] * inside.shape[1]]
    people, mass = regression.term_totals()
    contrasts = mass * finite(inside / (mass @ inside) - other / (mass @ other)).T
    contrasts[np.minimum(people @ inside, people @ other) < FEWEST_UNITS] = 0
    return np.asarray(contrasts)


def spanned_gaps(
    regression: Regression, contrasts: Array, second: Array | None = None, decompose: bool = True
) -> Gaps:
    """Return the contrasts' gaps, with intervals that also hold those of any `second` contrasts."""
    count, stacked = len(contrasts), contrasts if second is None else np.vstack([contrasts, second])
    if regression.people < FEWEST_UNITS + len(regression.layout.controls):
        stacked = 0 * stacked
    gaps = regression.gaps(stacked, decompose)
    if second is None:
        return gaps
    raw, adjusted = (
        list(map(Estimate.spanning, estimates[:count], estimates[count:]))
        for estimates in (gaps.raw, gaps.adjusted)
    )
    return Gaps(raw, adjusted, gaps.explained[:count])
