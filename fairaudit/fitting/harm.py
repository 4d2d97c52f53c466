"""Whether a correction widens a group's gap, on average or at an equal label.

Shrinking a noisy score toward each group's mean lowers its error, and penalises a group at equal
merit (Kelley's paradox). Shrinking it toward one mean opens an average gap instead. Here a gap is
the coefficient of belonging to the group, so it sets the group against everyone else.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from fairaudit.contract import Array, Case
from fairaudit.fitting.ramps import knots_of, ramps
from fairaudit.stats import ALPHA, FEWEST_UNITS
from fairaudit.stats.estimate import Estimate

RANGES = 4  # of an attribute
MOST_CATEGORIES = 50  # of one column: the largest are compared
COLLINEAR = 1e-13  # of the total weight: a ridge that only matters to redundant controls

View = Literal["average", "equal-label"]


@dataclass(frozen=True)
class Group:
    """The people of one category or range. `members` has each row's chance of being among them."""

    along: str
    where: str
    members: Array


@dataclass(frozen=True)
class GroupGap:
    """A group's gap at an equal label, before and after a correction, on the additive axis.

    `widened` names the view in which the correction widens the gap, if there is one.
    """

    along: str
    where: str
    labels: int
    before: float
    after: float
    change: Estimate
    widened: View | None


def groups_of(case: Case) -> list[Group]:
    """Return the categories, the ranges that a law names, and each attribute's quarters."""
    partitions = [
        (name, column.with_unknown().pooled()) for name, column in case.categories.items()
    ]
    partitions += [(name, case.slices(name, RANGES)) for name in case.attribute_names]
    groups = [
        Group(along, categories.names[code], categories.codes == code)
        for along, categories in partitions
        for code in np.sort(np.argsort(-categories.counts, kind="stable")[:MOST_CATEGORIES])
    ]
    return groups + [
        Group(along, name, np.nan_to_num(chance))
        for along, chances in case.chances.items()
        for name, chance in chances.items()
    ]


@dataclass(frozen=True)
class _Slope:
    """A regression coefficient, with each row's influence on it and each row's cluster."""

    value: float
    influence: Array
    units: Array

    def __sub__(self, other: _Slope) -> _Slope:
        return _Slope(self.value - other.value, self.influence - other.influence, self.units)

    def __abs__(self) -> float:
        return abs(self.value)

    def estimate(self) -> Estimate:
        return Estimate.of(self.value, self.influence, self.units)

    def is_significant(self, alpha: float) -> bool:
        lower, upper = self.estimate().interval(alpha)
        return lower > 0 or upper < 0


class _Regression:
    """Weighted least squares of an outcome on one column at a time, by Frisch-Waugh-Lovell.

    The strata and any `controls` are partialled out.
    """

    def __init__(self, case: Case, outcome: Array, weight: Array, *controls: Array) -> None:
        self.weight, self.units = np.array(weight), case.units
        self.stratum = case.stratum
        self.controls = np.reshape([self._within(column) for column in controls], (-1, len(case)))
        weighted = self.controls * self.weight
        ridge = COLLINEAR * self.weight.sum() * np.eye(len(controls))
        self.solver = np.linalg.solve(weighted @ self.controls.T + ridge, weighted)
        self.outcome = self._residual(outcome)

    def _within(self, values: Array) -> Array:
        """Return the values less their stratum's mean, or less the overall mean."""
        if self.stratum is None:
            return np.asarray(values - self.weight @ values / self.weight.sum())
        totals, sizes = (np.bincount(self.stratum, v) for v in (self.weight * values, self.weight))
        return np.asarray(values - totals[self.stratum] / sizes[self.stratum])

    def _residual(self, values: Array) -> Array:
        within = self._within(values)
        return within - (self.solver @ within) @ self.controls if len(self.controls) else within

    def slope(self, column: Array) -> _Slope:
        """Return the column's coefficient, which is zero if the controls explain the column."""
        residual = self._residual(column)
        information = self.weight @ residual**2
        if information <= 1e-9 * (self.weight @ column**2):
            return _Slope(0.0, 0 * residual, self.units)
        row_weights = self.weight * residual / information
        value = float(row_weights @ self.outcome)
        return _Slope(value, row_weights * (self.outcome - value * residual), self.units)


def _gap_regression(case: Case, scores: Array, fair: Array, weight: Array) -> _Regression:
    """Return the regression of the scale's gaps, which for a ratio are those between totals."""
    scale = case.scale
    mass = np.maximum(scale.mass(scores), 1e-12)
    gaps, weight = scale.gap(scores, fair) / mass, weight * mass
    level = scale.level(np.average(gaps, weights=weight))[0] or 1
    return _Regression(case, gaps / level, weight)


class _Gaps(NamedTuple):
    """One group's gaps under one set of scores. All but the first are on the additive axis."""

    average: _Slope
    at_equal_label: _Slope
    at_any_label: _Slope
    tilt: _Slope  # of the gap along the label, inside and outside the group


class _GapRegressions:
    """The regressions of one set of scores of the labelled rows."""

    def __init__(self, labelled: Case, scores: Array) -> None:
        self.label, weight = labelled.scale.additive(labelled.fair), labelled.label_weight
        gaps = labelled.scale.additive(scores) - self.label
        curve = ramps(self.label, knots_of(self.label))
        self.average = _gap_regression(labelled, scores, labelled.fair, weight)
        self.at_equal_label = _Regression(labelled, gaps, weight, *curve.T)
        self.at_any_label = _Regression(labelled, gaps, weight)
        self.labels = _Regression(labelled, self.label, weight)

    def gaps(self, members: Array) -> _Gaps:
        views = (self.average, self.at_equal_label, self.at_any_label)
        average, at_equal_label, at_any_label = (view.slope(members) for view in views)
        within = self.label - self.labels.slope(members).value * members
        return _Gaps(average, at_equal_label, at_any_label, self.at_any_label.slope(within))


@dataclass(frozen=True)
class _WideningTest:
    """A gap is widened if it grows by more than the `margin` and ends significantly nonzero."""

    alpha: float
    margin: float
    outcomes: bool

    def _grows(self, before: _Slope, after: _Slope) -> bool:
        return abs(after) - abs(before) > self.margin and after.is_significant(self.alpha)

    def _goes_beyond_the_average(self, before: _Gaps, after: _Gaps) -> bool:
        """Whether the gap at an equal outcome moves by more than the average gap does.

        Equal outcomes are not equal merit: even true risks differ at an equal outcome. So a gap
        there may move by as much as the group's scores do on average.
        """
        at_label = after.at_equal_label - before.at_equal_label
        overall = after.at_any_label - before.at_any_label
        is_beyond = abs(at_label) - abs(overall) > self.margin
        return is_beyond and (at_label - overall).is_significant(self.alpha)

    def _splits_the_views(self, before: _Gaps, after: _Gaps, merit: _Slope) -> bool:
        """Whether the two gaps end so far apart that one has grown, though neither shows it.

        They differ by the tilt times the group's difference in merit, which few labels know far
        better than either gap. Only gaps that were sure beforehand make room for that.
        """
        earlier = (before.at_equal_label, before.at_any_label)
        established = sum(abs(gap) for gap in earlier if gap.is_significant(self.alpha))
        room = max(established, abs(before.tilt) * abs(merit))
        is_split = abs(after.tilt) * abs(merit) - room > 2 * self.margin
        return is_split and merit.is_significant(self.alpha)

    def widened(
        self, before: _Gaps, after: _Gaps, merit: _Slope, move: _Slope, unfounded: bool
    ) -> View | None:
        """Return the view in which the group's gap is widened, if there is one.

        `merit` and `move` are the group's gaps in corrected scores and in their change. They need
        no labels, so they are taken on everyone. Outcomes excuse nothing along a column whose use
        is `unfounded`.
        """
        if self._grows(before.at_equal_label, after.at_equal_label) and (
            not self.outcomes or unfounded or self._goes_beyond_the_average(before, after)
        ):
            return "equal-label"
        if abs(move) > self.margin and self._grows(before.average, after.average):
            return "average"
        if self.outcomes or not self._splits_the_views(before, after, merit):
            return None
        at_label = after.at_equal_label - before.at_equal_label
        overall = after.at_any_label - before.at_any_label
        return "equal-label" if abs(at_label) > abs(overall) else "average"


class Corrected(NamedTuple):
    """Some rows of a case, and their corrected scores."""

    rows: Array
    scores: Array


@dataclass(frozen=True)
class Harm:
    """The test of a correction against each group's gap.

    The labels of the `case` are outcomes if `outcomes` is true, and otherwise fair scores.
    """

    case: Case
    groups: list[Group]
    margin: float
    outcomes: bool

    def gaps(
        self, labels: Corrected, sample: Corrected, unfounded: Collection[str]
    ) -> Iterator[GroupGap]:
        """Yield the gap of each group that has enough labels.

        The equally weighted `sample` stands for everyone. The correction uses the `unfounded`
        columns, though they show no bias that matters.
        """
        counted = [(group, round(group.members[labels.rows].sum())) for group in self.groups]
        most = len(labels.rows) - FEWEST_UNITS
        counted = [(group, count) for group, count in counted if FEWEST_UNITS <= count <= most]
        if not counted:
            return
        # Each test is one-sided, since a gap can grow only on the side that it moves to.
        test = _WideningTest(2 * ALPHA / max(len(counted), 2), self.margin, self.outcomes)
        labelled, additive = self.case.take(labels.rows), self.case.scale.additive
        stages = [_GapRegressions(labelled, scores) for scores in (labelled.score, labels.scores)]
        everyone, equal = self.case.take(sample.rows), np.ones(len(sample.rows))
        merits = _Regression(everyone, additive(sample.scores), equal)
        moves = _gap_regression(everyone, sample.scores, everyone.score, equal)
        for group, count in counted:
            before, after = (stage.gaps(1.0 * group.members[labels.rows]) for stage in stages)
            merit, move = (
                regression.slope(1.0 * group.members[sample.rows]) for regression in (merits, moves)
            )
            yield GroupGap(
                along=group.along,
                where=group.where,
                labels=count,
                before=before.at_equal_label.value,
                after=after.at_equal_label.value,
                change=(after.at_equal_label - before.at_equal_label).estimate(),
                widened=test.widened(before, after, merit, move, group.along in unfounded),
            )


def features_with_a_trend(labelled: Case) -> list[str]:
    """Return the features on whose rank the gap has a significant slope (Bonferroni)."""
    names = labelled.feature_names
    average = _gap_regression(labelled, labelled.score, labelled.fair, labelled.label_weight)
    ranks = (np.searchsorted(np.sort(column), column) * 1.0 for column in labelled.features.T)
    alpha = ALPHA / max(len(names), 1)
    return [
        name
        for name, rank in zip(names, ranks, strict=True)
        if average.slope(rank).is_significant(alpha)
    ]
