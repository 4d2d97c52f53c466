"""Everyone in a case's table: the rows that it holds, and the rest, a piece at a time.

A frame is held whole. Of a large folder or table of counts, a case holds the labelled people and a
sample. Whatever is summed here is the same either way.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from fairaudit.contract.ordered import Ordered, run_of
from fairaudit.contract.pieces import Piece, RowFunction
from fairaudit.contract.robust import wild_fences
from fairaudit.contract.roles import Categorical
from fairaudit.cores import side_by_side, usable_cores
from fairaudit.stats.basics import Array
from fairaudit.stats.totals import Totals

if TYPE_CHECKING:
    from fairaudit.contract.case import Case

Output = TypeVar("Output")
# An array has a value for each row that the case holds. Only a function reaches everyone.
PerRow = Array | RowFunction
SPACED = 100_000  # quantiles that describe a larger table's scores


def for_rows(values: PerRow, rows: Case) -> Array:
    """Return the values of some rows. An array is that of the held rows."""
    return np.asarray(values(rows) if callable(values) else values, dtype=float)


def require_reach(case: Case, rows: Array) -> None:
    """Refuse an array with values on these rows, if that would leave out the case's rest."""
    if case.rest and not case.labelled[rows].all():
        raise ValueError(
            "an array has only the rows that are held of a large table. To measure everyone, give "
            "a function of rows"
        )


@dataclass(frozen=True)
class Census:
    """Everyone in a case's table. `Case.census` gives it.

    Its methods take a function of some rows, as a case. A row may stand for several people, by its
    `count`. Only the rows that the case holds have labels.

    Examples:
        >>> from fairaudit.contract import Case
        >>> census = Case.of({}, [52, 47, 58], groups={"sex": ["M", "F", "M"]}).census
        >>> len(census), census.total(lambda rows: rows.score > 50)
        (3, 2.0)
    """

    case: Case

    def __len__(self) -> int:
        return len(self.case) + (self.case.rest.people if self.case.rest else 0)

    def same_rows(self, rows: Case) -> Case:
        """Return the rows that another census of this table gave, with this case's score.

        Args:
            rows: The other case, or a piece of its rest.
        """
        return self._rows_of(rows.piece) if rows.piece else self.case

    def _rows_of(self, piece: Piece) -> Case:
        """Return a piece as a case, with the variables that the held rows have."""
        import xarray as xr

        held, rest = self.case.dataset, self.case.rest
        assert rest is not None
        variables, columns = {}, {}
        for name, like in {**held.variables, "count": held.variables["score"]}.items():
            if stored := piece.variables.get(str(name)):
                variables[name] = xr.Variable(like.dims, stored())
            elif "record" not in like.dims:
                columns[name] = like
            elif name == "fair" or 0 in like.shape[1:]:
                blank = np.broadcast_to(np.nan, (piece.rows, *like.shape[1:]))
                variables[name] = xr.Variable(like.dims, blank)
        # Indexes would be built and aligned for every piece.
        dataset = xr.Dataset(variables, xr.Coordinates(columns, indexes={}))
        rows = replace(self.case, dataset=dataset, rest=None, piece=piece)
        for rescoring in rest.rescorings:
            rows = rows.with_score(piece.kept(rescoring, partial(rescoring, rows)))
        return rows

    def each(self, function: Callable[[Case], Output]) -> Iterator[Output]:
        """Yield the function's result for the held rows, and then for each piece of the rest.

        Args:
            function: A function of some rows. Several pieces are worked on at once.
        """
        yield function(self.case)
        pieces, step = self.case.rest.pieces if self.case.rest else (), 4 * usable_cores()
        for start in range(0, len(pieces), step):
            batch = pieces[start : start + step]
            yield from side_by_side(lambda piece: function(self._rows_of(piece)), batch)

    def summed(self, function: Callable[[Case], Output]) -> Output:
        """Return the sum of the function's results, which may be arrays or `Totals`.

        Args:
            function: A function of some rows. It must allow for their `count`.
        """
        return reduce(operator.add, self.each(function))

    def total(self, values: RowFunction) -> float:
        """Return the sum over all people of one value each.

        Args:
            values: A function that gives a value for each row.
        """
        return float(self.summed(lambda rows: rows.counted(values(rows)).sum(dtype=float)))

    def kept(self, key: Hashable, compute: Callable[[], Output], of_score: bool = False) -> Output:
        """Return something that is computed once for these people.

        Args:
            key: What it is known by.
            compute: How to compute it. It may not read the labels or the strata.
            of_score: Whether it depends on the score.
        """
        kept = self.case._kept_of_score if of_score else self.case._kept
        if key not in kept:
            kept[key] = compute()
        output: Output = kept[key]
        return output

    @property
    def weight(self) -> float:
        """Everyone's total weight."""
        if not self.case.weighted:
            return len(self)
        return self.kept("weight", partial(self.total, lambda rows: rows.weight))

    def ordered(self, values: RowFunction) -> Ordered:
        """Return everyone's finite values in order, with their weights.

        Args:
            values: A function that gives a value for each row.
        """

        def columns(rows: Case) -> tuple[Array, Array | None, Array | None]:
            return values(rows), rows.count, rows.counted(rows.weight) if rows.weighted else None

        if not self.case.rest:
            return Ordered.of(*columns(self.case))
        return Ordered.merged(self.each(lambda rows: run_of(*columns(rows))))

    @property
    def scores(self) -> Ordered:
        """Everyone's scores in order."""
        return self.kept("scores", partial(self.ordered, lambda rows: rows.score), of_score=True)

    def spaced_scores(self, tame: bool = False) -> tuple[Array, Array]:
        """Return everyone's scores with their weights, or in a large table evenly spaced quantiles.

        Args:
            tame: Whether to leave out those beyond the `fences`.
        """
        scores, weight = self.kept("spaced", partial(self.scores.spaced, SPACED), of_score=True)
        within = self._within_fences(scores) if tame else slice(None)
        return scores[within], weight[within]

    def attribute(self, name: str) -> Ordered:
        """Return everyone's known values of an attribute, in order.

        Args:
            name: The attribute.
        """
        compute = partial(self.ordered, lambda rows: rows.attribute(name))
        return self.kept(("attribute", name), compute)

    @property
    def fences(self) -> tuple[float, float]:
        """The range of the scores that are not absurd. Others would swamp any mean or distance."""
        return self.kept("fences", lambda: wild_fences(self.scores), of_score=True)

    def _within_fences(self, score: Array) -> Array | slice:
        low, high = self.fences
        return slice(None) if np.isinf([low, high]).all() else (score > low) & (score < high)

    def tame(self, rows: Case) -> Array | slice:
        """Return which of these rows have a score within the `fences`.

        Args:
            rows: The case, or a piece of its rest.
        """
        return self._within_fences(rows.score)

    def tally(self, codes: RowFunction, names: tuple[str, ...]) -> Categorical:
        """Return how many people each category has, as a row for the unknown and one for each.

        Once it is pooled or recoded, `tally.codes[code + 1]` is the new code of an old one.

        Args:
            codes: A function that gives each row's position among the names, or −1.
            names: The categories.
        """
        people = self.summed(lambda rows: np.bincount(codes(rows) + 1, rows.count, len(names) + 1))
        return Categorical(np.arange(-1, len(names)), names, people)

    @property
    def categories(self) -> dict[str, Categorical]:
        """The `tally` of each group, and of each attribute that is cut."""

        def tallied(name: str) -> Categorical:
            names = self.case.category(name).names
            return self.tally(lambda rows: rows.category(name).codes, names)

        columns = (*self.case.codebook.categories, *self.case.design.cuts)
        return {name: self.kept(("tally", name), partial(tallied, name)) for name in columns}

    @property
    def groups(self) -> dict[str, Categorical]:
        """The `tally` of each group."""
        return {name: self.categories[name] for name in self.case.codebook.categories}

    @property
    def chances(self) -> dict[str, dict[str, float]]:
        """By group and category, the sum of everyone's chances of belonging to it."""

        def size(group: str, name: str) -> float:
            return self.total(lambda rows: np.nan_to_num(rows.chances[group][name]))

        return {
            group: {n: self.kept(("chance", group, n), partial(size, group, n)) for n in names}
            for group, names in self.case.codebook.chances.items()
        }

    @property
    def strata(self) -> int:
        """How many codes of strata there are, or 1 if there are none."""
        stratum = self.case.stratum
        return 1 if stratum is None else max(len(self.case.codebook.strata), int(stratum.max()) + 1)

    @property
    def _clusters(self) -> Array:
        def filled(rows: Case) -> Totals:
            codes = rows.cluster[rows.cluster >= 0]
            return Totals.of([codes], (np.iinfo(np.int64).max,), [codes])

        if not self.case.clustered:
            return np.zeros(0, dtype=int)
        return self.kept("clusters", lambda: self.summed(filled).keys)

    @property
    def clusters(self) -> int:
        """How many clusters there are. People who stand alone are in none."""
        return len(self._clusters)

    def cluster_of(self, rows: Case) -> Array:
        """Return each row's number among the `clusters`, or −1 if its people stand alone.

        Args:
            rows: The case, or a piece of its rest.
        """
        codes, cluster = self._clusters, rows.cluster
        if not len(codes) or codes[-1] == len(codes) - 1:
            return cluster
        return np.where(cluster < 0, -1, np.searchsorted(codes, cluster))

    def bundles(self, most: int) -> Array:
        """Return each cluster's bundle, and then −1, so that `cluster_of` indexes them.

        A cluster's bundle is random, and the same in every form of the table.

        Args:
            most: How many bundles there may be. Fewer clusters each get their own.
        """
        return np.append(np.random.default_rng(0).permutation(self.clusters) % most, -1)
