"""Two selections' impact ratios, from sums over everyone, and the paired errors of their changes.

Each ratio is held to its comparator. In counted windows its error is that of the jackknife, which
leaves out each cluster, and each person who stands alone. With chances it is the delta method's.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairaudit.contract import Array, Case
from fairaudit.contract.chance_splits import ChanceSplit
from fairaudit.contract.grades import bundles_for, chance_sums
from fairaudit.contract.rates import ChanceOutcome, CountedOutcome
from fairaudit.contract.splits import Split
from fairaudit.stats.basics import finite
from fairaudit.stats.chances import chance_blend
from fairaudit.stats.counts import Rates, Ratios, Stratified, totals_by
from fairaudit.stats.estimate import ABSENT, Estimate
from fairaudit.stats.means import MOST_UNITS, SLACK
from fairaudit.stats.totals import Totals
from fairaudit_plugins.analyses.challenger.selection import Selection, has_both
from fairaudit_plugins.analyses.common.rivals import Contest, pairs_in

TODAY, RIVAL = SIDES = range(2)


def _mantel_haenszel(hits: Array, size: Array, top_hits: Array, top_size: Array) -> Array:
    """Return the strata's terms in a ratio's numerator and its denominator."""
    return finite(np.array([hits * top_size, top_hits * size]) / (size + top_size))


class CountedSelections:
    """Both selections in a split of counted windows.

    `totals` has the people, their weight and its squares, by cluster, stratum, cell and both
    grades. Cluster 0 has those who stand alone. An entry of theirs is as many `copies` of one unit
    as have the same weight and squares. `units` is each window's effective number of units.
    """

    @np.errstate(invalid="ignore", divide="ignore")
    def __init__(self, split: Split, selections: Sequence[Selection], totals: Totals) -> None:
        (cluster, stratum, cell, *grades), (people, weight, squares) = totals.codes, totals.sums
        selected = [selection.amounts[g] for selection, g in zip(selections, grades, strict=True)]
        membership, mean_weight = split.membership, weight.sum() / people.sum()
        counts, weights = (
            np.bincount(cell, sums, membership.shape[0]) @ membership for sums in (people, weight)
        )
        self.contest = Contest(split, counts.round(), weights / weight.sum())

        def outcome(happens: Array) -> CountedOutcome:
            unit, tables = cluster - 1 if split.case.clustered else None, None
            rates = Rates.of(cell, membership, happens, weight, unit, squares)
            if split.case.stratum is not None:
                tables = Stratified.of(stratum, cell, membership, happens, weight / mean_weight)
            return CountedOutcome(split, rates, tables, weights / mean_weight / rates.size)

        self.outcomes = list(map(outcome, selected))

        # A part is a unit's people in one stratum.
        alone, (clusters, strata) = (cluster == 0) & (weight > 0), totals.shape[:2]
        unit = np.where(alone, clusters + alone.cumsum() - 1, cluster)
        self.copies = np.append(np.ones(clusters), (weight**2 / squares)[alone])
        parts, part = np.unique(unit * strata + stratum, return_inverse=True)
        self._unit, self._stratum = np.divmod(parts, strata)
        each = weight / self.copies[unit]
        self._size, *self._hits = (
            totals_by(part, cell, membership, each * amount).tocsc() for amount in (1, *selected)
        )
        squared = totals_by(unit, cell, membership, each * np.sqrt(self.copies[unit])) ** 2
        self.units = weights**2 / squared.sum(axis=0)

    @np.errstate(invalid="ignore", divide="ignore")
    def influence(self, side: int, window: int, top: int) -> Array:
        """Return how far a ratio falls without each unit, times the root of the unit's copies."""
        sums = self._hits[side], self._size
        of_parts = np.array([s[:, [w]].toarray()[:, 0] for w in (window, top) for s in sums])
        copies = self.copies[self._unit]
        of_strata = np.array([np.bincount(self._stratum, copies * row) for row in of_parts])
        terms = _mantel_haenszel(*of_strata)
        without = _mantel_haenszel(*(of_strata[:, self._stratum] - of_parts).clip(0))
        numerator, denominator = terms.sum(axis=1)
        above, below = (
            np.bincount(self._unit, lost, len(self.copies))
            for lost in terms[:, self._stratum] - without
        )
        left = np.where(below < denominator * (1 - SLACK), denominator - below, np.nan)
        return np.asarray((above - numerator / denominator * below) / left * np.sqrt(self.copies))


class ChanceSelections:
    """Both selections in a group that is known only as chances, with the same attributes."""

    def __init__(self, split: ChanceSplit, selections: Sequence[Selection]) -> None:
        today, rival = selections
        census, membership = split.case.census, split.membership
        in_cells, shared = chance_sums(split, today)
        people, weights = in_cells @ membership
        weight = census.total(lambda rows: rows.weight * has_both(rows))
        self.contest = Contest(split, people.round(), weights / weight)
        blend = chance_blend(membership.T @ shared @ membership)
        self.outcomes = [ChanceOutcome(split, selection, blend) for selection in selections]
        was, now = (outcome.rates for outcome in self.outcomes)
        change = split.joint(lambda rows: rival(rows) - today(rows), "mean", "everyone")
        self.units = was.df + 1

        # Of those who stand alone, only the products of the influence values are known. The three
        # sets of products give those between today's rates and their changes.
        clusters = min(census.clusters, MOST_UNITS)
        of_was, of_now, of_change = (
            rates.influence[clusters:].T @ rates.influence[clusters:]
            for rates in (was, now, change)
        )
        between = (of_now - of_was - of_change) / 2
        variances, directions = np.linalg.eigh(np.block([[of_was, between], [between, of_change]]))
        of_clusters = np.hstack([was.influence[:clusters], change.influence[:clusters]])
        joint = np.vstack([of_clusters, (directions * np.sqrt(variances.clip(0))).T])
        self._influence = np.cumsum(np.hsplit(joint, 2), axis=0)
        self.copies = np.append(np.ones(clusters), np.full(len(variances), np.inf))

    @np.errstate(invalid="ignore", divide="ignore")
    def influence(self, side: int, window: int, top: int) -> Array:
        """Return each unit's influence value on a ratio."""
        rate, influence = self.outcomes[side].rates.value, self._influence[side]
        linearised = influence[:, window] - rate[window] / rate[top] * influence[:, top]
        return np.asarray(linearised / rate[top])


Selections = CountedSelections | ChanceSelections


def _selections_in(
    case: Case, splits: Sequence[Split], selections: Sequence[Selection]
) -> Iterator[Selections]:
    """Yield both selections in each split. All that are counted are summed in one pass."""
    census, strata = case.census, case.census.strata
    counted = [split for split in splits if not isinstance(split, ChanceSplit)]
    bundles = [bundles_for(census, strata * split.membership.shape[0]) for split in counted]

    def sums_of(rows: Case) -> Array:
        both = has_both(rows)
        grades = [selection.grades(rows)[both] for selection in selections]
        columns = [rows.counted(rows.weight**power)[both] for power in range(3)]
        cluster = census.cluster_of(rows)[both]
        stratum = 0 if rows.stratum is None else rows.stratum[both]
        return np.array(
            [
                Totals.of(
                    [bundle[cluster], stratum, split.cells(rows)[both], *grades],
                    (int(bundle.max()) + 1, strata, split.membership.shape[0], 3, 3),
                    columns,
                )
                for split, bundle in zip(counted, bundles, strict=True)
            ]
        )

    totals = iter(census.summed(sums_of))
    for split in splits:
        if isinstance(split, ChanceSplit):
            yield ChanceSelections(split, selections)
        else:
            yield CountedSelections(split, selections, next(totals))


@dataclass(frozen=True)
class PairedRatios:
    """One split's impact ratios, today and with the challenger, among so many `pairs` in all."""

    selections: Selections
    pairs: int

    @classmethod
    def of(
        cls, case: Case, splits: Sequence[Split], selections: Sequence[Selection]
    ) -> list[PairedRatios]:
        """Return the ratios of each split."""
        by_split = list(_selections_in(case, splits, selections))
        pairs = pairs_in(selected.contest for selected in by_split)
        return [cls(selected, pairs) for selected in by_split]

    @property
    def contest(self) -> Contest:
        return self.selections.contest

    @cached_property
    def ratios(self) -> list[Ratios]:
        """Today's and the challenger's, with their limits."""
        outcomes = self.selections.outcomes
        return [outcome.ratios(self.contest.candidates, self.pairs).ratios for outcome in outcomes]

    @property
    def is_disparate(self) -> bool:
        """Whether some large window's rate is significantly lower than its comparator's today."""
        return self.contest.is_disparate(self.ratios[TODAY], self.pairs)

    def difference(self, windows: dict[int, int]) -> Estimate:
        """Return the challenger's ratio less today's. `windows` has that of one side or of each."""
        selections, value, units = self.selections, 0.0, np.inf
        influence = np.zeros(len(selections.copies))
        for side, window in windows.items():
            ratios, sign = self.ratios[side], 1 if side == RIVAL else -1
            value += sign * ratios.value[window]
            influence += sign * selections.influence(side, window, ratios.comparator)
            units = min(units, *selections.units[[window, ratios.comparator]])
        # A few units that carry most of the variance leave it ill known: Satterthwaite's rule.
        variance, fourths = influence @ influence, (influence**4 / selections.copies).sum()
        df = min(units - 1, 3 * variance**2 / fourths if fourths > 0 else np.inf)
        return Estimate(value, float(np.sqrt(variance)), max(df, 1))

    def change(self, window: int) -> Estimate:
        """Return the change in one window's ratio."""
        return self.difference(dict.fromkeys(SIDES, window))


def lowest_change(by_split: Sequence[PairedRatios]) -> Estimate:
    """Return the change in the lowest ratio of any large window or comparator.

    If that moves to another column, the two ratios' errors are taken as independent.
    """
    places = []
    for side in SIDES:
        known = [
            (paired.ratios[side].value[window], index, int(window))
            for index, paired in enumerate(by_split)
            for window in (*np.flatnonzero(paired.contest.large), paired.ratios[side].comparator)
            if np.isfinite(paired.ratios[side].value[window])
        ]
        if not known:
            return ABSENT
        # Ratios that differ only by rounding are a tie, which the first of them takes.
        places.append(min(known, key=lambda place: round(place[0], 9))[1:])
    (split_was, window_was), (split_now, window_now) = places
    if split_was == split_now:
        return by_split[split_was].difference({TODAY: window_was, RIVAL: window_now})
    was = by_split[split_was].difference({TODAY: window_was})
    now = by_split[split_now].difference({RIVAL: window_now})
    return Estimate(was.value + now.value, np.hypot(was.error, now.error), min(was.df, now.df))
