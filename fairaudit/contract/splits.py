"""The windows along one column or pair, and every way to measure people in them.

Each measure allows for the case's weights, clusters and strata. A row whose value is NaN has none.
Values that are given as a function of rows are measured on everyone in the table, and an array on
the rows that the case holds.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any, Literal

import numpy as np
from scipy import sparse

from fairaudit.contract.case import Array, Case
from fairaudit.contract.census import PerRow, for_rows, require_reach
from fairaudit.contract.kinds import Kind
from fairaudit.contract.kinds.group import GROUP
from fairaudit.contract.metric import Metric
from fairaudit.contract.observing import observations
from fairaudit.contract.pieces import RowFunction
from fairaudit.contract.regressing import (
    Controls,
    Terms,
    regression_of,
    spanned_gaps,
    window_contrasts,
)
from fairaudit.contract.roles import UNKNOWN_NAME, Categorical, is_answer, pool_members
from fairaudit.stats.basics import FEWEST_UNITS, finite
from fairaudit.stats.chances import ChanceMeans, chance_loadings
from fairaudit.stats.design_matrix import FixedEffect
from fairaudit.stats.estimate import ABSENT, Estimate, median
from fairaudit.stats.least_squares import Gaps
from fairaudit.stats.means import (
    Estimates,
    Sample,
    WindowMeans,
)

Statistic = Literal["difference", "mean", "ratio"]
Against = Literal["everyone", "others", "comparator"]
# From a window's rows and their weights, to a statistic's value and the rows' influence values.
Measure = Callable[[Array, Array], tuple[float, Array]]
Measures = Callable[[Array, Array], Mapping[str, tuple[float, Array]]]


@dataclass(frozen=True)
class Fixed:
    """The values of a case without a rest, as a function of rows that each split sums only once."""

    values: Array
    by_split: dict[Split, tuple[Sample, Array] | None] = field(default_factory=dict)

    def __call__(self, rows: Case) -> Array:
        return self.values


def _spanning(first: list[Estimate], second: list[Estimate]) -> list[Estimate]:
    return list(map(Estimate.spanning, first, second))


@dataclass(frozen=True, eq=False)
class Split:
    """The windows along one column or pair of columns. `Audited.windows` makes them.

    Attributes:
        case: The people.
        along: The column, or a pair as "sex × race".
        kind: What the windows have in common.
        names: Each window in words.
        cell: Each row's cell.
        membership: Shape (cell, window), 1 where the window holds the cell.
        required: True for the windows that a pass covers.
        listed: False for the windows that are only searched.
        place: What gives the cell of any rows. Without it, only the case's own can be measured.
        in_cells: Everyone's number and weight in each cell, if the case holds only some of them.

    Examples:
        >>> from fairaudit.contract import Case
        >>> from fairaudit.contract.splits import Split
        >>> case = Case.of({}, np.arange(20.0), groups={"sex": ["F", "M"] * 10})
        >>> split = Split.of(case, "sex", case.groups["sex"])
        >>> rows = split.metrics("gap", split.estimate(case.score), least=-8, most=8)
        >>> [(row.who, round(row.value)) for row in rows]
        [('sex F', -1), ('sex M', 1)]
    """

    case: Case
    along: str
    kind: Kind
    names: list[str]
    cell: Array
    membership: sparse.csr_array
    required: Array
    listed: Array
    place: RowFunction | None = None
    in_cells: Array | None = None

    @classmethod
    def of(cls, case: Case, along: str, categories: Categorical, kind: Kind = GROUP) -> Split:
        """Return a window for each category that holds any of the case's own rows."""
        return cls._listing(case.alone(), along, kind, categories, categories.codes + 1)

    @classmethod
    def of_everyone(
        cls, case: Case, along: str, tally: Categorical, codes: RowFunction, kind: Kind = GROUP
    ) -> Split:
        """Return a window for each category that holds anybody in the table.

        Args:
            case: The people.
            along: The column.
            tally: What `Census.tally` gave for the `codes`. It may since have been recoded.
            codes: A function that gives each row's code.
            kind: What the windows have in common.
        """
        cells = (tally.codes + 1).astype(np.min_scalar_type(-len(tally.names) - 2))

        def place(rows: Case) -> Array:
            return np.asarray(cells[codes(rows) + 1])

        size = len(tally.names) + 1
        people = weight = np.append(tally.unknown, tally.counts)
        if case.weighted:
            weight = case.census.summed(
                lambda rows: np.bincount(place(rows), rows.counted(rows.weight), size)
            )
        split = cls._listing(case, along, kind, tally, place(case))
        return replace(split, place=place, in_cells=np.array([people, weight], dtype=float))

    @classmethod
    def _listing(
        cls, case: Case, along: str, kind: Kind, categories: Categorical, cell: Array
    ) -> Split:
        filled = np.flatnonzero(categories.counts)
        membership = sparse.eye_array(len(categories.names) + 1, format="csc")[:, filled + 1]
        names, every = [categories.names[code] for code in filled], np.ones(len(filled), dtype=bool)
        return cls(case, along, kind, names, cell, membership.tocsr(), every, every)

    def __len__(self) -> int:
        return len(self.names)

    def only(self, windows: Array) -> Split:
        """Return only the windows at these positions. The others' people count as outside them."""
        return replace(
            self,
            names=[self.names[window] for window in windows],
            membership=self.membership[:, windows],
            required=self.required[windows],
            listed=self.listed[windows],
        )

    def with_window(self, name: str, cells: Array, required: bool) -> Split:
        """Return the split with one more listed window.

        Args:
            name: The window's name.
            cells: For each cell, whether the window holds it.
            required: Whether a pass covers it.
        """
        column = sparse.csr_array(np.asarray(cells, dtype=float)[:, None])
        return replace(
            self,
            names=[*self.names, name],
            membership=sparse.hstack([self.membership, column], format="csr"),
            required=np.append(self.required, required),
            listed=np.append(self.listed, True),
        )

    def largest(self, most: int) -> Split:
        """Return only the `most` largest windows, with the comparator among them."""
        order = np.lexsort((-self.rows, np.arange(len(self)) != self.comparator))
        return self.only(np.sort(order[:most]))

    def on(self, rows: Case) -> Split:
        """Return the same windows of the same people, to measure only some rows in.

        Args:
            rows: Some of the case's rows, such as the labelled ones.
        """
        assert self.place is not None
        return replace(self, case=rows, cell=self.place(rows))

    def cells(self, rows: Case) -> Array:
        """Return the cell of each of the case's rows, or of those of a piece of its rest."""
        return self.place(rows) if self.place and rows.piece else self.cell

    def _by_cell(self, cell: Array, values: Array | None) -> Array:
        return np.bincount(cell, values, self.membership.shape[0])

    def sums(self, values: PerRow | None = None) -> Array:
        """Return each window's total of one value per person, or its number of people."""
        if callable(values):
            by_cell = self.case.census.summed(
                lambda rows: self._by_cell(self.cells(rows), rows.counted(values(rows)))
            )
        else:
            by_cell = self._in_cells[0] if values is None else self._by_cell(self.cell, values)
        return np.asarray(self._by_window @ by_cell)

    @cached_property
    def _by_window(self) -> sparse.csc_array:
        return self.membership.T

    @cached_property
    def _in_cells(self) -> Array:
        if self.in_cells is not None:
            return self.in_cells
        return np.array([self._by_cell(self.cell, values) for values in (None, self.case.weight)])

    @property
    def weights(self) -> Array:
        """The weight of the people in each window."""
        return np.asarray(self._by_window @ self._in_cells[1])

    def spread(self, values: Array, outside: float) -> Array:
        """Give each row its window's value, or `outside`. Overlapping windows are averaged."""
        windows = self.membership.sum(axis=1)
        return np.where(windows > 0, self.membership @ values / windows.clip(1), outside)[self.cell]

    def inside(self) -> Array:
        """Return 1 where a window holds a row, or the chance that it does, as (row, window)."""
        return np.asarray(self.membership.toarray()[self.cell])

    @cached_property
    def rows(self) -> Array:
        """The number of people in each window."""
        return np.asarray(self.sums().round(), dtype=int)

    @property
    def second_estimator(self) -> Split | None:
        """The same windows by an estimator that errs the other way. Every interval spans both."""
        return None

    @property
    def outside(self) -> int:
        """How many people are in no window."""
        return round(float(self._in_cells[0] @ (self.membership.sum(axis=1) == 0)))

    @cached_property
    def named_comparator(self) -> int | None:
        """The window that the user wants the others set against, or the pool that it is in."""
        columns, comparators = self.along.split(" × "), self.case.comparators
        wanted = " × ".join(comparators.get(column, "") for column in columns)
        if wanted in self.names:
            return self.names.index(wanted)
        if not comparators.keys() >= set(columns):
            return None
        groups = self.case.census.categories
        sides = (groups[column].names if column in groups else () for column in columns)
        categories = {wanted, *map(" × ".join, product(*sides))}
        members = (pool_members(name, categories) for name in self.names)
        return next((window for window, pool in enumerate(members) if wanted in pool), None)

    @cached_property
    def comparator(self) -> int | None:
        """The named comparator, or else the largest answered category. Ranges have none."""
        if self.named_comparator is not None or not self.kind.categorical:
            return self.named_comparator
        if not len(self):
            return None
        return int(np.where(list(map(is_answer, self.names)), self.rows, 0).argmax())

    @cached_property
    def _ranges(self) -> list[tuple[int, int] | None]:
        """Each window's cells, if it is a range of one attribute."""
        if self.kind.categorical or self.along not in self.case.attribute_names:
            return [None] * len(self)
        cells = map(np.flatnonzero, self.membership.T.toarray())
        return [
            None if name == UNKNOWN_NAME else (int(window_cells[0]), int(window_cells[-1]) + 1)
            for name, window_cells in zip(self.names, cells, strict=True)
        ]

    def metric(
        self,
        window: int | np.integer[Any],
        name: str,
        numbers: Estimate | Sequence[float] | Array | float,
        **fields: Any,
    ) -> Metric:
        """Return one window's row, from an estimate, a lone value, or a value and its limits."""
        place: dict[str, Any] = {
            "along": self.along,
            "where": self.names[window],
            "rows": int(self.rows[window]),
            "required": bool(self.required[window]),
            "listed": bool(self.listed[window]),
            "overlapping": self.kind.overlaps,
            "cells": self._ranges[window],
        } | fields
        if isinstance(numbers, Estimate):
            return Metric.of(name, numbers, **place)
        return Metric(name, *np.atleast_1d(np.asarray(numbers, dtype=float)).tolist(), **place)

    def metrics(self, name: str, estimates: Sequence[Estimate], **fields: Any) -> list[Metric]:
        """Return a row for each window.

        Args:
            name: The name of what is measured.
            estimates: One for each window.
            **fields: Other attributes of a `Metric`. Give `least` or `most` to have the rows
                judged.
        """
        return [
            self.metric(window, name, estimate, **fields)
            for window, estimate in enumerate(estimates)
        ]

    # Means

    def _observed(self, has_value: Array) -> tuple[Array, Array, Array | None]:
        """Return the rows that have a value, with their weights and their strata."""
        case, rows = self.case, np.flatnonzero(has_value)
        require_reach(case, rows)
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

    def sample(self, values: Array) -> tuple[Array, Sample]:
        """Return the rows that have a value, and those values in their clusters and strata."""
        rows, weight, stratum = self._observed(np.isfinite(values))
        known, rng = values[rows], np.random.default_rng(0)  # which only bundles many units
        sample = Sample.of(weight * known, weight, self._units(rows), rng, stratum)
        ends = np.array([sample.mean - known.min(), known.max() - sample.mean])
        return rows, replace(sample, farthest=tuple(np.minimum(ends, np.abs(sample.apart).max())))

    @np.errstate(invalid="ignore", divide="ignore")
    def plain_means(self, total: Array, mass: Array) -> Array:
        """Return each window's total over its mass, with no errors: for a search or a jackknife."""
        if self.case.strata is None:
            return np.asarray(self.sums(total) / self.sums(mass))
        return np.asarray(total @ chance_loadings(self.inside(), mass, self.case.strata.codes))

    def _measured(self, values: PerRow) -> WindowMeans | ChanceMeans | None:
        """Return the values as the kernel takes them, or None if nobody has one."""
        inside = self.membership.toarray()
        if callable(values):
            kept = values.by_split if isinstance(values, Fixed) else {}
            if self not in kept:
                kept[self] = observations(self.case, values, self.cells, len(inside))
            observed = kept[self]
            return observed and WindowMeans(*observed, inside)
        if not np.isfinite(values).any():
            return None
        rows, sample = self.sample(values)
        return WindowMeans(sample, self.cell[rows], inside)

    def joint(self, values: PerRow, statistic: Statistic, against: Against) -> Estimates:
        """Return the windows' estimates with their influence values, for simultaneous bands.

        Those of different splits share their units only if the values are an array.
        """
        if not len(self) or (measured := self._measured(values)) is None:
            return Estimates.absent(len(self), 1)
        if statistic == "mean":
            return measured.means()
        top = self.comparator if against == "comparator" else None
        if top is None and against != "others":
            difference = measured.excesses()
        else:
            # The comparator's difference from itself is exactly zero.
            factor = np.where(np.arange(len(self)) == top, 0.0, 1.0)
            difference = measured.differences(top).scaled(factor)
        if statistic == "difference":
            return difference
        # The guards on the difference already allow for the other side's spread.
        other = measured.means().minus(difference, same_units=True)
        ratio = difference.over(replace(other, pooled=0 * other.pooled, nearby=0 * other.nearby))
        return replace(ratio, value=1 + ratio.value)

    def estimate(
        self, values: PerRow, statistic: Statistic = "difference", against: Against = "others"
    ) -> list[Estimate]:
        """Return each window's mean, or its difference from or its ratio to another mean.

        With strata, a mean is everyone's plus the window's excess within them.

        Args:
            values: One per row, NaN where there is none, or a function that gives them.
            statistic: "difference", "ratio" or "mean".
            against: "others" for those outside the window, "everyone", or "comparator".
        """
        values = values if callable(values) else np.asarray(values, dtype=float)
        joint = self.joint(values, statistic, against)
        guards = np.fmax(joint.pooled, joint.nearby), joint.unseen.max(axis=0)
        estimates = [
            Estimate(value, error, max(df, 1), pooled=pooled, unseen=unseen)
            for value, error, df, pooled, unseen in zip(
                joint.value, joint.error, finite(joint.df), *map(finite, guards), strict=True
            )
        ]
        if second := self.second_estimator:
            return _spanning(estimates, second.estimate(values, statistic, against))
        return estimates

    # Any other statistic

    def members(self, has_value: Array) -> Iterator[tuple[Array, Array]]:
        """Yield each window's rows among those that have a value, with their weights."""
        rows, weight, _ = self._observed(has_value)
        cells = Categorical(self.cell[rows], ("",) * self.membership.shape[0]).members()
        for window_cells in self.membership.T.tolil().rows:
            inside = np.concatenate([cells[cell] for cell in window_cells])
            yield rows[inside], weight[inside]

    def measures(
        self, measured: Measures, has_value: Array, fewest: int = FEWEST_UNITS
    ) -> list[dict[str, Estimate]]:
        """Return several statistics of each window. One with under `fewest` values gets none."""
        by_window = []
        for (rows, weight), count in zip(
            self.members(has_value), self.sums(has_value), strict=True
        ):
            pairs = measured(rows, weight) if count >= fewest and len(rows) else {}
            units = self._units(rows)
            by_window.append(
                {name: Estimate.of(*pair, units, weight) for name, pair in pairs.items()}
            )
        if second := self.second_estimator:
            seconds = second.measures(measured, has_value, fewest)
            for estimates, others in zip(by_window, seconds, strict=True):
                for name, estimate in estimates.items():
                    estimates[name] = estimate.spanning(others.get(name, ABSENT))
        return by_window

    def measure(self, statistic: Measure, has_value: Array) -> list[Estimate]:
        """Return any one statistic of each window.

        Args:
            statistic: A function from a window's rows and their weights to the statistic's value
                and the rows' influence values.
            has_value: True for the rows to use.
        """
        by_window = self.measures(lambda rows, weight: {"": statistic(rows, weight)}, has_value)
        return [estimates.get("", ABSENT) for estimates in by_window]

    def medians(self, values: Array) -> list[Estimate]:
        """Return each window's weighted median of one value per row."""
        return self.measure(lambda rows, weight: median(values[rows], weight), np.isfinite(values))

    # Regression

    def _terms(self) -> tuple[Terms, Array]:
        """Return an indicator for each cell of alike people, and the windows that hold each."""
        alike, level = np.unique(self.membership.toarray(), axis=0, return_inverse=True)
        return lambda rows: [FixedEffect(level[self.cells(rows)], len(alike))], alike

    def _blended(self, contrasts: Array) -> Array:
        return contrasts

    def gaps(
        self,
        values: PerRow,
        controls: Controls = (),
        against: Against = "others",
        decompose: bool = True,
    ) -> Gaps:
        """Return each window's difference by regression, raw and adjusted for the controls.

        Args:
            values: One per row, NaN where there is none, or a function that gives them.
            controls: The names of some of `Case.controls`, or a function that gives any rows'
                columns by name. If the values are an array, so may the columns be. Categorical
                ones and the strata are fixed effects. A row needs every numeric control.
            against: "comparator", or else each window is set against those outside it.
            decompose: False to compute only the adjusted gaps, which is faster.

        Examples:
            >>> from fairaudit.contract import Audited, Case
            >>> woman, years = np.arange(20) % 2, np.arange(20.0)
            >>> case = Case.of(
            ...     {}, 2 * years - 5 * woman, groups={"woman": woman}, controls={"years": years}
            ... )
            >>> (split,) = Audited(case, stages=(), tolerance=1).windows()
            >>> gaps = split.gaps(lambda rows: rows.score, ["years"])
            >>> round(gaps.raw[1].value), round(gaps.adjusted[1].value)
            (-3, -5)
        """
        terms, inside = self._terms()
        regression = regression_of(self.case, values, terms, controls)
        top = self.comparator if against == "comparator" else None
        contrasts, second = window_contrasts(regression, inside, top), self.second_estimator
        spanned = second._blended(contrasts) if second else None
        return spanned_gaps(regression, self._blended(contrasts), spanned, decompose)

    def slope(self, values: PerRow, column: PerRow, controls: Controls = ()) -> Gaps:
        """Return the coefficient of a column of numbers, raw and adjusted as in `gaps`.

        Args:
            values: One per row, NaN where there is none, or a function that gives them.
            column: The same for the regressor. It is a function if the values are.
            controls: As in `gaps`.
        """
        if callable(values) and not callable(column):
            raise TypeError("Values that are a function of rows need a column that is one too.")
        regression = regression_of(
            self.case, values, lambda rows: [for_rows(column, rows)], controls
        )
        return spanned_gaps(regression, np.eye(1))

    def within(self, codes: Array) -> Split:
        """Return the same windows, compared only among rows that share a stratum and a code."""
        stratum = 0 if self.case.stratum is None else self.case.stratum.astype(int)
        crossed = np.unique(stratum * (codes.max() + 1) + codes, return_inverse=True)[1]
        dataset = self.case.dataset.assign(stratum=("record", crossed))
        return replace(self, case=replace(self.case, dataset=dataset, rest=None))

    def pooled(self) -> Split:
        """Return the same windows, compared over everyone and not within strata."""
        return replace(self, case=self.case.without_strata())
