"""Everyone's grades, counted in the cells of several splits in one pass over the table.

A grade is a small whole number, such as how many cut-offs a person clears. An outcome is to reach
some grade, so one count serves every step of a funnel.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairaudit.contract.case import Array, Case
from fairaudit.contract.census import Census
from fairaudit.contract.chance_splits import ChanceSplit
from fairaudit.contract.pieces import RowFunction
from fairaudit.contract.rates import ChanceOutcome, CountedOutcome, Outcome
from fairaudit.contract.splits import Split
from fairaudit.stats.chances import chance_blend
from fairaudit.stats.counts import Rates, Stratified
from fairaudit.stats.means import MOST_UNITS
from fairaudit.stats.totals import Totals

PEOPLE, WEIGHT, SQUARES = range(3)  # the columns that are summed
MOST_CLUSTER_CELLS = 500_000  # of one split. Beyond them, clusters are summed into random bundles


@dataclass(frozen=True)
class Grading:
    """Several ways to grade people. `of` gives some rows' grades in each, from 0 to `highest`."""

    of: Callable[[Case], Sequence[Array]]
    highest: Sequence[int]

    @property
    def shape(self) -> tuple[int, ...]:
        """How many grades each way has."""
        return tuple(highest + 1 for highest in self.highest)


def _among(split: Split, in_cells: Array) -> Split:
    """Return the windows that hold any of the people who are counted `in_cells`."""
    split = replace(split, in_cells=in_cells)
    return split.only(np.flatnonzero(split.rows))


def chance_sums(split: ChanceSplit, values: RowFunction) -> list[Array]:
    """Return the people and the weight in each cell, and the weight that each two cells share.

    Only those who have a value count.
    """

    def sums_of(rows: Case) -> Array:
        chances, people = split.cells(rows), rows.counted(np.isfinite(values(rows)) * 1.0)
        weight = people * rows.weight
        return np.asarray(np.vstack([people, weight, chances.T * weight]) @ chances)

    return np.split(split.case.census.summed(sums_of), [2])


@dataclass(frozen=True)
class ChanceGrades:
    """Everyone's grades in a group that is known only as chances, which has no cells to count."""

    split: ChanceSplit
    grading: Grading

    def reaching(self, way: int, grade: int, among: int = 0) -> Outcome:
        """Return the outcome as `CountedGrades` does."""

        def happens(rows: Case) -> Array:
            grades = self.grading.of(rows)[way]
            return np.where(grades >= among, grades >= grade, np.nan)

        if not among:
            return ChanceOutcome(self.split, happens, self.split.blend)
        in_cells, shared = chance_sums(self.split, happens)
        split = _among(self.split, in_cells)
        blend = chance_blend(split.membership.T @ shared @ split.membership)
        return ChanceOutcome(split, happens, blend)


@dataclass(frozen=True)
class CountedGrades:
    """Everyone's sums by cluster, cell and grades, and by stratum, cell and grades.

    Cluster 0 has those who stand alone. The grades of all ways are one flat index.
    """

    split: Split
    grading: Grading
    by_cluster: Totals
    by_stratum: Totals | None = None

    def reaching(self, way: int, grade: int, among: int = 0) -> Outcome:
        """Return the outcome of reaching a grade in one way, `among` those who reach a lower one.

        Its split counts only those people, and lacks the windows that hold none of them.
        """
        grades = np.indices(self.grading.shape)[way].ravel()

        def entries(totals: Totals) -> tuple[Array, Array, Array, Array]:
            block, cell, pattern = totals.codes
            sums = np.broadcast_to(totals.sums, (3, len(cell))) * (grades >= among)[pattern]
            return block, cell, (grades >= grade)[pattern], sums

        cluster, cell, happens, sums = entries(self.by_cluster)
        split = self.split
        if among:
            size = split.membership.shape[0]
            split = _among(split, np.array([np.bincount(cell, v, size) for v in sums[:SQUARES]]))
        unit = cluster - 1 if split.case.clustered else None
        rates = Rates.of(cell, split.membership, happens, sums[WEIGHT], unit, sums[SQUARES])
        mean_weight, tables = sums[WEIGHT].sum() / sums[PEOPLE].sum(), None
        if self.by_stratum is not None:
            stratum, cell, happens, sums = entries(self.by_stratum)
            weight = sums[WEIGHT] / mean_weight
            tables = Stratified.of(stratum, cell, split.membership, happens, weight)
        return CountedOutcome(split, rates, tables, split.weights / mean_weight / rates.size)


Grades = ChanceGrades | CountedGrades


def bundles_for(census: Census, cells: int) -> Array:
    """Return `Census.bundles` from 1 up, for sums in so many cells. 0 is for those in none."""
    return census.bundles(max(MOST_CLUSTER_CELLS // cells, MOST_UNITS)) + 1


def grades_in(case: Case, splits: Sequence[Split], grading: Grading) -> list[Grades]:
    """Return everyone's grades in each split."""
    census, patterns = case.census, int(np.prod(grading.shape))
    counted = [split for split in splits if not isinstance(split, ChanceSplit)]
    bundles = [bundles_for(census, split.membership.shape[0]) for split in counted]

    def sums_of(rows: Case) -> Array:
        pattern = np.ravel_multi_index(tuple(grading.of(rows)), grading.shape)
        # Without weights, the people are also the weight and its squares.
        columns = [rows.counted(np.ones(len(rows)))]
        if rows.weighted:
            columns += [columns[PEOPLE] * rows.weight, columns[PEOPLE] * rows.weight**2]
        cluster, stratum = census.cluster_of(rows), rows.stratum
        totals = np.empty((len(counted), 1 if stratum is None else 2), dtype=object)
        for index, (split, bundle) in enumerate(zip(counted, bundles, strict=True)):
            blocks = [(bundle[cluster] if census.clusters else 0, int(bundle.max()) + 1)]
            if stratum is not None:
                blocks.append((stratum, census.strata))
            cell, cells = split.cells(rows), split.membership.shape[0]
            totals[index] = [
                Totals.of([block, cell, pattern], (size, cells, patterns), columns)
                for block, size in blocks
            ]
        return totals

    totals = iter(census.summed(sums_of))
    return [
        ChanceGrades(split, grading)
        if isinstance(split, ChanceSplit)
        else CountedGrades(split, grading, *next(totals))
        for split in splits
    ]
