"""The windows of an analysis, made from all that the user declared."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy import sparse

from fairaudit.contract.case import Array, Case
from fairaudit.contract.chance_splits import ChanceSplit
from fairaudit.contract.families import covered_width
from fairaudit.contract.kinds import all_kinds, parts
from fairaudit.contract.kinds.attribute import curve
from fairaudit.contract.kinds.crossed import CROSSED
from fairaudit.contract.kinds.cut import CUT
from fairaudit.contract.kinds.further_ranges import NARROW, halves, narrow_ranges
from fairaudit.contract.kinds.group import GROUP
from fairaudit.contract.pieces import RowFunction
from fairaudit.contract.population import Population
from fairaudit.contract.privacy import FEWEST_PEOPLE, FEWEST_SHOWN
from fairaudit.contract.roles import UNKNOWN, UNKNOWN_NAME, Categorical
from fairaudit.contract.splits import Split
from fairaudit.contract.windows import Family

FEWEST_SEARCHED = 30  # observations that a range of under a tenth must expect
MOST_CROSSED = 50  # intersections of two columns that are searched, the largest


def split_of(population: Population, family: Family) -> Split:
    """Return a family's windows that hold anybody, each set of people once."""
    case, names = population.case, population.names(family)
    make = ChanceSplit if family.kind.estimated else Split
    every = np.ones(len(family), dtype=bool)
    split = make(
        case,
        family.title,
        family.kind,
        names,
        family.cells(case),
        sparse.csr_array(family.membership),
        every,
        every,
        family.cells,
        family.in_cells(case),
    )
    filled = np.flatnonzero(split.sums())
    return split.only(filled[np.sort(np.unique(np.array(names)[filled], return_index=True)[1])])


def _joined(population: Population, families: list[Family], judged: bool = True) -> Split:
    """Return one attribute's windows. Unless it is `judged` by them, they are only searched.

    Those that are listed share nobody: they are the first family's, from the low end up.
    """
    kind = families[0].kind if len(families) == 1 else NARROW
    split, placed = split_of(population, Family.union(kind, families)), population.only(families)
    named = [population.names(family) for family in families]
    required = np.isin(split.names, np.concatenate(named)[placed.is_covered]) & judged
    listed, taken = np.zeros(len(split), dtype=bool), np.zeros(split.membership.shape[0])
    for window, cells in enumerate(split.membership.T.toarray()):
        if judged and split.names[window] in named[0] and not taken @ cells:
            listed[window], taken = True, taken + cells
    split = replace(split, required=required, listed=listed)
    # Ties can leave a range with everyone, or with hardly anyone.
    sizeable = (split.rows >= FEWEST_SHOWN) | required
    return split.only(np.flatnonzero(sizeable & (split.rows < len(population))))


def _with_unknown(split: Split) -> Split:
    """Add a window for the people who lack the attribute, who are in the last cell."""
    census = split.case.census
    if (unknown := len(census) - len(census.attribute(split.along))) < FEWEST_PEOPLE:
        return split
    cells = np.arange(split.membership.shape[0])
    required = unknown / len(census) >= split.case.design.smallest_share
    return split.with_window(UNKNOWN_NAME, cells == cells[-1], required)


def range_splits(
    case: Case, ranges: Sequence[int], observations: int, promised: bool = True
) -> Iterator[Split]:
    """Yield each attribute in so many equal `ranges`, of which the first are listed.

    It is also cut as finely as a pass is `promised` to cover. An attribute that a law cuts is
    judged by its cuts, so its other ranges are only searched.
    """
    population, finest = Population(case, []), round(1 / covered_width(case.design.smallest_share))
    counts = [
        n for n in ranges if n == ranges[0] or n <= finest or observations >= FEWEST_SEARCHED * n
    ]
    if promised and finest not in counts:
        counts.append(finest)
    for name in case.attribute_names:
        families = [parts.ranges(population.maker, name, count) for count in counts]
        split = _joined(population, families, name not in case.cuts)
        if name not in case.cuts:
            split = _with_unknown(split)
        yield split


def sliding_splits(case: Case) -> Iterator[Split]:
    """Yield the verdict's tenths, quarters and narrow ranges of each attribute that is not cut."""
    population = Population(case, [], len(case.census) / 10)
    maker = population.maker
    for name in case.attribute_names:
        if name not in case.cuts:
            families = [curve(maker, name), halves(maker, name), *narrow_ranges(maker, name)]
            yield _joined(population, families)


def _codes_of(name: str) -> RowFunction:
    return lambda rows: rows.category(name).codes


def _crossed(case: Case, tallies: Mapping[str, Categorical]) -> tuple[Categorical, RowFunction]:
    """Return the tally of two columns' intersections, and what gives each row's code in it."""
    (first_name, first), (second_name, second) = tallies.items()
    width = max(len(second.names), 1)
    pairs = np.add.outer(first.codes * width, second.codes)
    pairs = np.where(np.minimum.outer(first.codes, second.codes) < 0, UNKNOWN, pairs)

    def codes(rows: Case) -> Array:
        groups = rows.groups
        return np.asarray(pairs[groups[first_name].codes + 1, groups[second_name].codes + 1])

    tally = case.census.tally(codes, ("",) * (len(first.names) * width))
    filled = np.flatnonzero(tally.counts)
    names = (f"{first.names[code // width]} × {second.names[code % width]}" for code in filled)
    positions = np.where(np.isin(tally.codes, filled), filled.searchsorted(tally.codes), UNKNOWN)
    return Categorical(positions, tuple(names), tally.people), codes


def _unadapted_splits(case: Case) -> Iterator[Split]:
    """Yield the windows that analyses get just as the verdict has them, such as the chances'.

    Those by the score's level or a reference's bands mean something only to the verdict.
    """
    population = Population(case, [], len(case.census))
    for kind in all_kinds():
        if not (kind.analyses_adapt or kind.by_level or kind.from_table):
            for family in filter(len, kind.families(population.maker)):
                split = split_of(population, family)
                alone = population.only([family])
                covered = np.isin(split.names, np.array(alone.names(family))[alone.is_covered])
                yield replace(split, required=covered, listed=split.listed & kind.listed)


def category_splits(case: Case, answered: bool = False, pooled: bool = True) -> Iterator[Split]:
    """Yield the groups, the cuts, every other kind of window, and the pairs of groups.

    With `answered`, people who gave no answer are in no window, and a pass covers every
    intersection, as laws on hiring ask. Without it, the larger intersections are searched.
    """

    def pool_if_asked(categories: Categorical) -> Categorical:
        return categories.pooled() if pooled else categories

    columns = {
        name: pool_if_asked(group.answered() if answered else group.with_unknown())
        for name, group in case.census.categories.items()
    }
    for name, categories in columns.items():
        kind = CUT if name in case.cuts else GROUP
        yield Split.of_everyone(case, name, categories, _codes_of(name), kind)
    yield from _unadapted_splits(case)
    for first, second in combinations(case.groups, 2):
        categories, codes = _crossed(case, {name: columns[name] for name in (first, second)})
        categories = pool_if_asked(categories)
        if not answered:
            largest = np.argsort(-categories.counts, kind="stable")[:MOST_CROSSED]
            largest = np.sort(largest[categories.counts[largest] >= FEWEST_SEARCHED])
            categories = categories.recoded(tuple(categories.names[code] for code in largest))
        split = Split.of_everyone(case, f"{first} × {second}", categories, codes, CROSSED)
        if len(split) > 1:
            yield replace(split, required=split.required & answered, listed=split.listed & answered)
