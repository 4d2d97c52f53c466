"""The windows along one column or pair, and every way to measure people in them.

Each measure allows for the case's weights, clusters and strata. A row whose value is NaN has none.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy import sparse

from fairaudit.contract import kinds
from fairaudit.contract.case import Array, Case
from fairaudit.contract.metric import Metric
from fairaudit.contract.roles import UNKNOWN_NAME, Categorical, is_answer
from fairaudit.stats.basics import FEWEST_UNITS, finite
from fairaudit.stats.estimate import Estimate, median
from fairaudit.stats.least_squares import Gaps, gaps_of
from fairaudit.stats.means import (
    Estimates,
    Sample,
    chance_loadings,
    differences,
    excesses,
    means,
    overall,
)

Statistic = Literal["difference", "mean", "ratio"]
Against = Literal["everyone", "others", "comparator"]
# From a window's rows and their weights, to a statistic's value and the rows' influence values.
Measure = Callable[[Array, Array], tuple[float, Array]]
Measures = Callable[[Array, Array], Mapping[str, tuple[float, Array]]]

ABSENT = Estimate(np.nan, np.nan)
STRATUM = "the stratum"


def _spanning(first: list[Estimate], second: list[Estimate]) -> list[Estimate]:
    return list(map(Estimate.spanning, first, second))


@dataclass(frozen=True, eq=False)
class Split:
    """`cell` has each row's cell, and `membership`, of shape (cell, window), the windows' cells.

    A pass vouches for the `required` windows. Those that are not `listed` are only searched.
    """

    case: Case
    along: str
    kind: kinds.Kind
    names: list[str]
    cell: Array
    membership: sparse.csr_array
    required: Array
    listed: Array

    @classmethod
    def of(
        cls, case: Case, along: str, categories: Categorical, kind: kinds.Kind = kinds.GROUP
    ) -> Split:
        """A window for each category that holds anybody."""
        filled = np.flatnonzero(categories.counts)
        membership = sparse.eye_array(len(categories.names) + 1, format="csc")[:, filled + 1]
        names, every = [categories.names[at] for at in filled], np.ones(len(filled), dtype=bool)
        return cls(case, along, kind, names, categories.codes + 1, membership.tocsr(), every, every)

    def __len__(self) -> int:
        return len(self.names)

    def only(self, windows: Array) -> Split:
        """With only the windows at these positions. The others' people count as outside them."""
        return replace(
            self,
            names=[self.names[at] for at in windows],
            membership=self.membership[:, windows],
            required=self.required[windows],
            listed=self.listed[windows],
        )

    def largest(self, most: int) -> Split:
        """With only the largest windows and the comparator."""
        order = np.lexsort((-self.rows, np.arange(len(self)) != self.comparator))
        return self.only(np.sort(order[:most]))

    def sums(self, values: Array | None = None) -> Array:
        """Each window's total of one value per row, or its count of rows."""
        return np.asarray(
            np.bincount(self.cell, values, self.membership.shape[0]) @ self.membership
        )

    def spread(self, values: Array, outside: float) -> Array:
        """From one value per window, that of each row's window. The windows may not overlap."""
        by_cell = self.membership @ values
        return np.where(self.membership.sum(axis=1) > 0, by_cell, outside)[self.cell]

    def inside(self) -> Array:
        """Shape (row, window): 1 where the window holds the row, or the chance that it does."""
        return np.asarray(self.membership.toarray()[self.cell])

    @cached_property
    def rows(self) -> Array:
        return np.asarray(self.sums().round(), dtype=int)

    @property
    def second_estimator(self) -> Split | None:
        """The same windows by an estimator that errs the other way. Every interval spans both."""
        return None

    @property
    def outside(self) -> int:
        """How many people are in no window."""
        return int(np.sum(self.membership.sum(axis=1)[self.cell] == 0))

    @cached_property
    def named_comparator(self) -> int | None:
        """The window that the user wants the others set against, or the pool that it is in."""
        wanted = " × ".join(self.case.comparators.get(c, "") for c in self.along.split(" × "))
        pools = [at for at, name in enumerate(self.names) if wanted in name.split(" or ")]
        return self.names.index(wanted) if wanted in self.names else next(iter(pools), None)

    @cached_property
    def comparator(self) -> int | None:
        """The named one, or else the largest category that is an answer. Ranges have none."""
        if self.named_comparator is not None or not self.kind.categorical:
            return self.named_comparator
        return int((self.rows * list(map(is_answer, self.names))).argmax()) if len(self) else None

    @cached_property
    def _ranges(self) -> list[tuple[int, int] | None]:
        """Each window's cells, if it is a range of one attribute."""
        if self.kind.categorical or self.along not in self.case.attribute_names:
            return [None] * len(self)
        cells = map(np.flatnonzero, self.membership.T.toarray())
        return [
            None if name == UNKNOWN_NAME else (int(own[0]), int(own[-1]) + 1)
            for name, own in zip(self.names, cells, strict=True)
        ]

    def metric(
        self,
        at: int | np.integer[Any],
        name: str,
        numbers: Estimate | Sequence[float] | Array | float,
        **fields: Any,
    ) -> Metric:
        """One window's row, from an estimate, a lone value, or a value with its two limits."""
        place: dict[str, Any] = {
            "along": self.along,
            "where": self.names[at],
            "rows": int(self.rows[at]),
            "required": bool(self.required[at]),
            "listed": bool(self.listed[at]),
            "overlapping": self.kind.overlaps,
            "cells": self._ranges[at],
        } | fields
        if isinstance(numbers, Estimate):
            return Metric.of(name, numbers, **place)
        return Metric(name, *np.atleast_1d(np.asarray(numbers, dtype=float)).tolist(), **place)

    def metrics(self, name: str, estimates: Sequence[Estimate], **fields: Any) -> list[Metric]:
        """A row for each window. Give `least` or `most` to have them judged."""
        return [self.metric(at, name, estimate, **fields) for at, estimate in enumerate(estimates)]

    # Means

    def _known(self, has_value: Array) -> tuple[Array, Array, Array | None]:
        """The rows that have a value, with their weights and their strata."""
        case, rows = self.case, np.flatnonzero(has_value)
        # Values that only labelled rows have stand for the others too.
        weight = case.label_weight if case.labelled[rows].all() else case.weight
        return rows, np.array(weight[rows]), None if case.stratum is None else case.stratum[rows]

    @cached_property
    def _clusters(self) -> Array:
        return self.case.units

    def _units(self, rows: Array) -> Array:
        if not self.case.clustered:
            return np.arange(len(rows))
        return np.unique(self._clusters[rows], return_inverse=True)[1]

    def _excesses(self, sample: Sample, cell: Array) -> Estimates:
        return excesses(sample, cell, self.membership.toarray())

    def _means(self, sample: Sample, cell: Array) -> Estimates:
        if sample.stratum is None:
            return means(sample, cell, self.membership.toarray())
        level = overall(sample)[[0] * len(self)]
        return self._excesses(sample, cell).plus(replace(level, pooled=0 * level.pooled), True)

    def _differences(self, sample: Sample, cell: Array, top: int | None) -> Estimates:
        """From the window at `top`, or else from all who are outside."""
        inside = self.membership.toarray()
        other = 1 - inside if top is None else inside[:, [top] * len(self)]
        return differences(sample, cell, inside, other)

    def sample(self, values: Array) -> tuple[Array, Sample]:
        """The rows that have a value, and those values in their clusters and strata."""
        rows, weight, stratum = self._known(np.isfinite(values))
        known, rng = values[rows], np.random.default_rng(0)  # which only bundles many units
        sample = Sample.of(weight * known, weight, self._units(rows), rng, stratum)
        ends = np.array([sample.mean - known.min(), known.max() - sample.mean])
        return rows, replace(sample, farthest=tuple(np.minimum(ends, np.abs(sample.apart).max())))

    @np.errstate(invalid="ignore", divide="ignore")
    def plain_means(self, total: Array, mass: Array) -> Array:
        """Each window's total over its mass, with no errors: for a search or a jackknife."""
        if self.case.strata is None:
            return np.asarray(self.sums(total) / self.sums(mass))
        return np.asarray(total @ chance_loadings(self.inside(), mass, self.case.strata.codes))

    def joint(self, values: Array, statistic: Statistic, against: Against) -> Estimates:
        """The windows' estimates with their influence values, for bands that hold together."""
        if not (len(self) and np.isfinite(values).any()):
            return Estimates.absent(len(self), 1)
        rows, sample = self.sample(values)
        cell, top = self.cell[rows], self.comparator if against == "comparator" else None
        if statistic == "mean":
            return self._means(sample, cell)
        if top is None and against != "others":
            difference = self._excesses(sample, cell)
        else:
            difference = self._differences(sample, cell, top).scaled(
                1.0 * (np.arange(len(self)) != top)
            )
        if statistic == "difference":
            return difference
        # The guards on the difference already allow for the other side's spread.
        other = self._means(sample, cell).minus(difference, same_units=True)
        ratio = difference.over(replace(other, pooled=0 * other.pooled, nearby=0 * other.nearby))
        return replace(ratio, value=1 + ratio.value)

    def estimate(
        self, values: Array, statistic: Statistic = "difference", against: Against = "others"
    ) -> list[Estimate]:
        """Each window's mean, or its difference from or its ratio to another mean.

        With strata, a mean is everyone's plus the window's excess within them.
        """
        found = self.joint(np.asarray(values, dtype=float), statistic, against)
        guards = np.fmax(found.pooled, found.nearby), found.unseen.max(axis=0)
        estimates = [
            Estimate(value, error, max(df, 1), pooled=pooled, unseen=unseen)
            for value, error, df, pooled, unseen in zip(
                found.value, found.error, finite(found.df), *map(finite, guards), strict=True
            )
        ]
        second = self.second_estimator
        return (
            _spanning(estimates, second.estimate(values, statistic, against))
            if second
            else estimates
        )

    # Any other statistic

    def members(self, has_value: Array) -> Iterator[tuple[Array, Array]]:
        """Each window's rows among those that have a value, with their weights."""
        rows, weight, _ = self._known(has_value)
        cells = Categorical(self.cell[rows], ("",) * self.membership.shape[0]).members()
        for held in self.membership.T.tolil().rows:
            inside = np.concatenate([cells[cell] for cell in held])
            yield rows[inside], weight[inside]

    def measures(
        self, measured: Measures, has_value: Array, fewest: int = FEWEST_UNITS
    ) -> list[dict[str, Estimate]]:
        """Several statistics of each window alone. One with under `fewest` values gets none."""
        found = []
        for (rows, weight), count in zip(
            self.members(has_value), self.sums(has_value), strict=True
        ):
            pairs = measured(rows, weight) if count >= fewest and len(rows) else {}
            units = self._units(rows)
            found.append({name: Estimate.of(*pair, units, weight) for name, pair in pairs.items()})
        if second := self.second_estimator:
            for ours, theirs in zip(
                found, second.measures(measured, has_value, fewest), strict=True
            ):
                ours |= {name: one.spanning(theirs.get(name, ABSENT)) for name, one in ours.items()}
        return found

    def measure(self, statistic: Measure, has_value: Array) -> list[Estimate]:
        """Any one statistic of each window on its own, over the rows that have a value."""
        found = self.measures(lambda rows, weight: {"": statistic(rows, weight)}, has_value)
        return [estimates.get("", ABSENT) for estimates in found]

    def medians(self, values: Array) -> list[Estimate]:
        return self.measure(lambda rows, weight: median(values[rows], weight), np.isfinite(values))

    # Regression

    def _regressors(self, rows: Array) -> tuple[Array, Array]:
        """A column for each cell of alike people, and the windows that hold each column."""
        alike, column = np.unique(self.membership.toarray(), axis=0, return_inverse=True)
        return np.eye(len(alike))[column[self.cell[rows]]], alike

    def _regressed(
        self,
        values: Array,
        controls: Mapping[str, Array | Categorical],
        design: Callable[[Array, Array], tuple[Array, Array]],
    ) -> Gaps:
        """`design` gives the columns and their contrasts, from the rows and their weights."""
        controls = {**controls, **({STRATUM: self.case.strata} if self.case.strata else {})}
        numeric = [c for c in controls.values() if not isinstance(c, Categorical)]
        rows, weight, _ = self._known(np.isfinite(sum(numeric, values)))
        first, contrasts = design(rows, weight)
        if len(rows) < FEWEST_UNITS + len(controls) or not contrasts.any():
            absent = [ABSENT] * len(contrasts)
            return Gaps(absent, absent, [dict.fromkeys(controls, ABSENT)] * len(contrasts))
        columns = {
            name: column.codes[rows].astype(int)
            if isinstance(column, Categorical)
            else column[rows]
            for name, column in controls.items()
        }
        units = self._units(rows) if self.case.clustered else None
        return gaps_of(values[rows], first, columns, weight, units, contrasts)

    def gaps(
        self,
        values: Array,
        controls: Mapping[str, Array | Categorical],
        against: Against = "others",
    ) -> Gaps:
        """Regression coefficients: each window's difference, raw and among people who are alike.

        Categorical controls and the strata are fixed effects. A row needs every numeric control.
        """

        @np.errstate(invalid="ignore", divide="ignore")
        def design(rows: Array, weight: Array) -> tuple[Array, Array]:
            first, held = self._regressors(rows)
            top = self.comparator if against == "comparator" else None
            other = 1 - held if top is None else held[:, [top] * len(self)]
            people, mass = first.sum(axis=0), weight @ first
            contrasts = mass * finite(held / (mass @ held) - other / (mass @ other)).T
            contrasts[np.minimum(people @ held, people @ other) < FEWEST_UNITS] = 0
            return first, self._blended(contrasts)

        found = self._regressed(values, controls, design)
        if second := self.second_estimator:
            other = second.gaps(values, controls, against)
            found = Gaps(
                _spanning(found.raw, other.raw),
                _spanning(found.adjusted, other.adjusted),
                found.explained,
            )
        return found

    def _blended(self, contrasts: Array) -> Array:
        return contrasts

    def slope(
        self, values: Array, column: Array, controls: Mapping[str, Array | Categorical]
    ) -> Gaps:
        """The same for the one coefficient of a column of numbers."""
        return self._regressed(
            values + 0 * column, controls, lambda rows, _: (column[rows, None], np.eye(1))
        )

    def within(self, codes: Array) -> Split:
        """The same windows, compared only among rows that share both a stratum and one of these."""
        stratum = 0 if self.case.stratum is None else self.case.stratum.astype(int)
        crossed = np.unique(stratum * (codes.max() + 1) + codes, return_inverse=True)[1]
        dataset = self.case.dataset.assign(stratum=("record", crossed))
        return replace(self, case=replace(self.case, dataset=dataset))

    def pooled(self) -> Split:
        """The same windows, compared over everyone and not within strata."""
        dataset = self.case.dataset.drop_vars("stratum", errors="ignore")
        return replace(self, case=replace(self.case, dataset=dataset))
