"""Who is set against whom in an impact ratio, and the ratios that come of it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal

import numpy as np
from scipy import sparse
from scipy.special import ndtr, ndtri

from fairaudit.contract import Array, Case, Categorical, InputError
from fairaudit.contract.population import Population
from fairaudit.contract.privacy import FEWEST_PEOPLE, FEWEST_SHOWN
from fairaudit.contract.roles import is_answer
from fairaudit.stats import ALPHA
from fairaudit.stats.counts import Rates, Ratios, Stratified
from fairaudit.stats.means import Sample, by_chances

MOST_CANDIDATES = 50  # for the highest rate, among categories that are all small


@dataclass(frozen=True, eq=False)
class Comparison:
    """The windows of one column or intersection. `parts` has each one's place in every column.

    `cell` is each row's cell, or for chances its chance of each window. The comparator is the
    `candidates`' highest, and a `minor` window need not be shown to pass.
    """

    columns: tuple[str, ...]
    kind: Literal["categories", "sliding", "chances"]
    parts: list[tuple[str, ...]]
    cell: Array
    membership: sparse.csr_array
    rows: Array
    minor: Array
    candidates: Array
    unknown: int
    named: bool = False  # whether the user chose the comparator
    tiling: Array | None = None  # of sliding windows: tenths that share nobody

    @property
    def title(self) -> str:
        return " × ".join(self.columns)

    @property
    def names(self) -> list[str]:
        return list(map(" × ".join, self.parts))

    @property
    def pairs(self) -> int:
        """How many pairs of a window and a comparator could be the one that looks worst."""
        others = len(self.candidates)
        return (len(self.parts) - others) * others + others * (others - 1) // 2

    def who(self, at: int) -> str:
        return " and ".join(map(" ".join, zip(self.columns, self.parts[at], strict=True)))

    def quick_ratios(self, favoured: Array, weight: Array, strata: Categorical | None) -> Array:
        """The ratios alone, for a search or a jackknife."""
        if self.kind == "chances":
            weighted = self.cell.T * weight
            rate = np.linalg.lstsq(weighted @ self.cell, weighted @ favoured)[0].clip(0, 1)
        elif strata is not None:
            tables = Stratified.of(strata.codes, self.cell, self.membership, favoured, weight)
            return np.asarray(np.divide(*tables.against(tables.highest(self.candidates))[:2]))
        else:
            rate = Rates.of(self.cell, self.membership, favoured, weight, None).rate
        return np.asarray(rate / (np.nan_to_num(rate[self.candidates]).max() or np.nan))


def _of_categories(
    case: Case,
    columns: tuple[str, ...],
    cut: Categorical,
    parts: list[tuple[str, ...]],
    minor_share: float,
) -> Comparison:
    filled = np.flatnonzero(cut.counts)
    parts, rows = [parts[at] for at in filled], cut.counts[filled]
    mass = np.bincount(cut.codes + 1, case.weight, len(cut.names) + 1)[1:][filled]
    minor = (mass < minor_share * case.weight.sum()) | (rows < FEWEST_PEOPLE)
    candidates = np.flatnonzero(~minor) if not minor.all() else np.argsort(-rows)[:MOST_CANDIDATES]
    membership = sparse.eye_array(len(cut.names) + 1, format="csc")[:, filled + 1].tocsr()
    unknown = len(case) - int(rows.sum())
    return Comparison(
        columns, "categories", parts, cut.codes + 1, membership, rows, minor, candidates, unknown
    )


def _crossed(first: Categorical, second: Categorical) -> tuple[Categorical, list[tuple[str, ...]]]:
    known, width = (first.codes >= 0) & (second.codes >= 0), max(len(second.names), 1)
    cell = np.where(known, first.codes * width + second.codes, -1)
    filled = np.flatnonzero(np.bincount(cell + 1)[1:])
    parts: list[tuple[str, ...]] = [
        (first.names[at // width], second.names[at % width]) for at in filled
    ]
    codes = np.where(known, np.searchsorted(filled, cell), -1)
    return Categorical(codes, tuple(map(" × ".join, parts))), parts


def _sliding(case: Case, name: str) -> Comparison:
    """The verdict's tenths, quarters and narrow windows, set against the highest quarter."""
    values = case.attribute(name)
    population = Population(
        Case.of({name: values}, case.score, weight=case.weight), labels=len(case) / 10
    )
    families = [one for one in population.families if one.kind.overlaps]
    edges = np.unique(np.concatenate([one.axes[0].edges for one in families]))
    cell = np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values, "right"))
    samples = np.concatenate([[-np.inf], edges, [np.nan]])  # a value in each cell
    typical = Case.of({name: samples}, samples)
    inside = np.hstack([one.membership[one.cells(typical)] for one in families])
    names = np.array([text for one in families for text in population.names(one)])
    widths = np.array([w for one in families for w in one.widths or ["narrow"] * len(one)])
    rows = np.bincount(cell, minlength=len(inside)) @ inside
    first = np.sort(np.unique(names, return_index=True)[1])
    kept = first[rows[first] >= min(FEWEST_SHOWN, rows.max())]
    quarters = np.flatnonzero(np.isin(names[kept], names[widths == "quarter"]))
    tiling, taken = [], np.zeros(len(inside))
    for at, window in enumerate(kept):
        if widths[window] != "narrow" and not taken @ inside[:, window]:
            tiling.append(at)
            taken += inside[:, window]
    return Comparison(
        (name,),
        "sliding",
        [(str(text),) for text in names[kept]],
        cell,
        sparse.csr_array(inside[:, kept]),
        rows[kept].astype(int),
        widths[kept] == "narrow",
        quarters,
        int(np.isnan(values).sum()),
        tiling=np.array(tiling),
    )


def _of_chances(case: Case, name: str, minor_share: float) -> Comparison:
    own = case.chances[name]
    cell = np.nan_to_num(np.column_stack(list(own.values())))
    rows = cell.sum(axis=0).round().astype(int)
    minor = case.weight @ cell < minor_share * case.weight.sum()
    membership, unknown = sparse.eye_array(len(own), format="csr"), int(np.sum(~cell.any(axis=1)))
    parts: list[tuple[str, ...]] = [(category,) for category in own]
    return Comparison(
        (name,), "chances", parts, cell, membership, rows, minor, np.flatnonzero(~minor), unknown
    )


def _with_comparator(one: Comparison, named: dict[str, str]) -> Comparison:
    wanted = tuple(named.get(column) for column in one.columns)
    if wanted not in one.parts:
        return one
    return replace(one, candidates=np.array([one.parts.index(wanted)]), named=True)  # type: ignore[arg-type]


def comparisons_of(
    case: Case,
    minor_share: float = 0.02,
    slices: int | None = None,
    pooled: bool = True,
    crossed: bool = True,
) -> list[Comparison]:
    """Those with two windows or more. Unless they are `pooled`, tiny categories stand alone."""
    groups, named = {n: group.answered() for n, group in case.categories.items()}, case.comparators
    if silent := [name for name in named.values() if not is_answer(name)]:
        raise InputError(f"{silent[0]!r} is no answer, so it cannot be the comparator.")
    if pooled:
        named = {c: groups[c].pools().get(n, n) if c in groups else n for c, n in named.items()}
        groups = {name: group.pooled() for name, group in groups.items()}

    def single(name: str, cut: Categorical) -> Comparison:
        return _of_categories(case, (name,), cut, [(own,) for own in cut.names], minor_share)

    def every() -> Iterator[Comparison]:
        yield from (single(name, group) for name, group in groups.items())
        for pair in combinations(case.groups if crossed else (), 2):
            cut, parts = _crossed(*map(groups.__getitem__, pair))
            if not pooled or cut.counts.min(initial=FEWEST_PEOPLE) >= FEWEST_PEOPLE:
                yield _of_categories(case, pair, cut, parts, minor_share)
            else:
                yield single(" × ".join(pair), cut.pooled())
        yield from (_of_chances(case, name, minor_share) for name in case.chances)
        for name in (name for name in case.attribute_names if name not in groups):
            yield (
                single(name, case.slices(name, slices).pooled()) if slices else _sliding(case, name)
            )

    return [
        _with_comparator(one, named)
        for one in every()
        if len(one.parts) > 1 and len(one.candidates)
    ]


@dataclass(frozen=True, eq=False)
class Measured:
    """`rate` has the shape (3, window): the rates, and their lower and upper limits.

    `beside` are the ratios by the other method: pooled over strata, or weighted by the chances.
    """

    rate: Array
    ratios: Ratios
    beside: Ratios | None = None


def _by_chances(
    one: Comparison, case: Case, favoured: Array, pairs: int, rng: np.random.Generator
) -> Measured:
    weight = case.weight * one.cell.any(axis=1)
    sample = Sample.of(weight * favoured, weight, case.units, rng)
    views = by_chances(
        sample if case.strata is None else sample.within(case.strata.codes), one.cell
    )
    rates, windows = views[0], len(one.parts)
    top = int(one.candidates[np.nan_to_num(rates.value[one.candidates]).argmax()])
    sure, most, found = -ndtri(ALPHA), -ndtri(ALPHA / max(2 * pairs, 1)), []
    for view in views:
        each = [view.over(view[[other] * windows]) for other in one.candidates]
        ratio, apart = view.over(view[[top] * windows]), view.minus(view[[top] * windows], True)
        lower = np.min([r.value - sure * r.error for r in each], axis=0).clip(0)
        upper = np.min([r.value + most * r.error for r in each], axis=0).clip(0)
        deviations = apart.value / np.where(apart.error > 0, apart.error, np.inf)
        shortfall = -apart.value * one.rows * one.rows[top] / (one.rows + one.rows[top])
        p_value = 2 * ndtr(-np.abs(deviations))
        found.append(Ratios(top, ratio.value.clip(0), lower, upper, p_value, deviations, shortfall))
    limits = rates.value + np.outer([0, 1, -1], ndtri(ALPHA / 2) * rates.error)
    return Measured(limits.clip(0, 1), *found)


def measure(
    one: Comparison, case: Case, favoured: Array, pairs: int, rng: np.random.Generator
) -> Measured:
    """The rates of the `favoured`, and their ratios. `pairs` counts all the comparisons' pairs."""
    if one.kind == "chances":
        return _by_chances(one, case, favoured, pairs, rng)
    weight, unit = case.weight / case.weight.mean(), case.units if case.clustered else None
    rates = Rates.of(one.cell, one.membership, favoured, weight, unit)
    rate = np.array([rates.rate, *rates.limits()])
    pooled = rates.ratios(one.candidates, pairs, one.rows)
    if case.strata is None:
        return Measured(rate, pooled)
    tables = Stratified.of(case.strata.codes, one.cell, one.membership, favoured, weight)
    mass = np.bincount(one.cell, weight, one.membership.shape[0]) @ one.membership
    return Measured(rate, tables.ratios(one.candidates, pairs, mass / rates.size), pooled)


def selected_share(score: Array, weight: Array, share: float) -> Array:
    """Each row's part in the best `share` of the scores. Those who tie at the edge share it."""
    rank = np.unique(-score, return_inverse=True)[1]
    mass = np.bincount(rank, weight)
    room = share * mass.sum() - (mass.cumsum() - mass)
    return np.asarray(np.clip(room / np.maximum(mass, 1e-300), 0, 1).round(9)[rank])
