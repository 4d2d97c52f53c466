"""Scoring the same people under every value of one column."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from fairaudit.contract import Array, Audited, Case, Categorical, InputError
from fairaudit.contract.analysis import ScoringModel
from fairaudit.contract.privacy import blurred_quantile
from fairaudit.contract.roles import UNKNOWN_NAME
from fairaudit.contract.splits import Split
from fairaudit.contract.wording import spanning
from fairaudit.progress import tracked
from fairaudit_plugins.analyses.common.comparators import require_an_answer
from fairaudit_plugins.analyses.paired.arms import Arm
from fairaudit_plugins.analyses.paired.designs import Cells, Pools, sampled
from fairaudit_plugins.analyses.paired.swaps import Swap

FEWEST_SCORED = 20
NOISE = 1e-9  # Changes below this share of the score's spread are rounding error.


@dataclass(frozen=True)
class FineRanges:
    """An attribute's fine ranges in ascending order, each as an arm."""

    arms: list[Arm]
    weights: Array  # The weight of the people who really are in each range.
    places: list[float]  # A round number near the value that was tried.
    control: int

    def joined(self, first: int, past: int) -> Arm:
        """Return neighbouring ranges as one arm."""
        arms = self.arms[first:past]
        scores = np.column_stack([arm.scores for arm in arms])
        shares = np.concatenate(
            [w * arm.shares[0] for arm, w in zip(arms, self.weights[first:past], strict=True)]
        )
        return Arm.mixing(spanning(arms[0].name, arms[-1].name), scores, shares)

    def runs(self, keys: Sequence[object] | Array) -> Iterator[tuple[int, int]]:
        """Yield the ends of each run of ranges with one key. The control is in none."""
        indices = range(len(self.arms))
        for key, run in groupby(indices, lambda i: None if i == self.control else keys[i]):
            if key is not None:
                first, *rest = run
                yield first, first + len(rest) + 1

    @property
    def tenths(self) -> Array:
        middles = (self.weights.cumsum() - self.weights / 2) / self.weights.sum()
        return np.asarray(10 * middles, dtype=int)


@dataclass(frozen=True)
class Trial:
    """The arms of one swap. `people` is the case of those who were scored, with their weights."""

    swap: Swap
    people: Case
    strata: Categorical | None  # They serve only as windows to search within.
    control: Arm
    categories: list[Arm]
    curve: FineRanges | None
    calls: int
    moves: bool  # This tells whether any score differs between any two arms.


def _comparator(audited: Audited, column: str, names: list[str]) -> int:
    """Return the position of the named comparator, or else of the largest category."""
    case = audited.case
    if column in case.categories:
        split = Split.of(case, column, case.categories[column].with_unknown())
    elif column in case.chances:
        split = next(split for split in audited.windows([10]) if split.along == column)
    else:
        return 0
    assert split.comparator is not None
    require_an_answer(split, split.comparator)
    if (name := split.names[split.comparator]) not in names:
        raise InputError(f"nobody of the comparator {column} {name} has a signal.")
    return names.index(name)


def _best_treated(case: Case, means: Array, weights: Array) -> int:
    """Return the range that the others are set against, so that the widest gap is tested.

    If no end is known to be favourable, it is the extreme that lies nearer to the mean.
    """
    apart = means - np.average(means, weights=weights)
    end = case.scale.favourable or ("high" if apart.max() <= -apart.min() else "low")
    merit = apart if end == "high" else -apart
    tied = merit >= merit.max() - NOISE * np.ptp(case.score)
    from_middle = np.abs(weights.cumsum() - weights / 2 - weights.sum() / 2)
    return int(np.where(tied, from_middle, np.inf).argmin())


def _of_cells(
    audited: Audited, column: str, people: Case, cells: Cells, scores: Array
) -> tuple[list[Arm], FineRanges | None]:
    def arms(codes: Array, names: tuple[str, ...]) -> list[Arm]:
        return [
            Arm.mixing(names[code], scores[:, codes == code], cells.weights[codes == code])
            for code in np.unique(codes[codes >= 0])
        ]

    categories = arms(cells.categories.codes, cells.categories.names)
    if cells.ranges is None:
        return categories, None
    codes, values = cells.ranges.codes, audited.case.attribute(column)
    ranges, ordered = arms(codes, cells.ranges.names), np.sort(values[np.isfinite(values)])
    _, first, index = np.unique(codes[codes >= 0], return_index=True, return_inverse=True)
    weights = np.bincount(index, cells.weights[codes >= 0])
    places = [blurred_quantile(ordered, value) for value in values[cells.donors[codes >= 0][first]]]
    means = np.array([np.average(arm.mean, weights=people.weight) for arm in ranges])
    if column not in audited.case.cuts:
        categories = [arm for arm in categories if arm.name == UNKNOWN_NAME]
    return categories, FineRanges(
        ranges, weights, places, _best_treated(audited.case, means, weights)
    )


def _of_signals(
    model: ScoringModel, swap: Swap, rows: Array, pools: Pools, rng: np.random.Generator
) -> list[Arm]:
    arms = []
    for index, name in enumerate(pools.names):
        signals, shares = pools.drawn(index, rows, rng)
        scores = np.zeros(shares.shape)
        draws = np.flatnonzero(shares.any(axis=0))
        for draw in tracked(draws, f"Scoring everyone as {swap.column} {name}"):
            used = shares[:, draw] > 0
            donors = pools.donors[index, signals[used, draw]]
            scores[used, draw] = model(swap.rows(model.inputs, rows[used], donors))
        scores = np.where(shares > 0, scores, scores[:, :1])
        arms.append(Arm(name, scores, shares, signals, len(pools.frequency)))
    return arms


def run_trial(
    audited: Audited, swap: Swap, design: Cells | Pools, budget: int, rng: np.random.Generator
) -> Trial:
    """Score as many people under the design as the budget allows.

    Raises:
        InputError: If the budget allows too few.
    """
    case, model, column = audited.case, audited.model, swap.column
    assert model is not None
    if budget // design.calls < min(FEWEST_SCORED, len(case)):
        raise InputError(
            f"its budget leaves {budget:,} rows for {column}, which needs at least "
            f"{FEWEST_SCORED * design.calls:,}. Raise paired.budget."
        )
    rows, weight = sampled(case, budget // design.calls, rng)
    people = case.take(rows).with_labels(None).with_weight(weight)
    strata, people = people.strata, people.without_strata()
    if isinstance(design, Pools):
        arms, curve = _of_signals(model, swap, rows, design, rng), None
    else:
        scores = [
            model(swap.rows(model.inputs, rows, np.full(len(rows), donor)))
            for donor in tracked(design.donors, f"Scoring everyone at each {column}")
        ]
        arms, curve = _of_cells(audited, column, people, design, np.column_stack(scores))
    every = [*arms, *(curve.arms if curve else ())]
    spread = max(np.abs(arm.scores - every[0].scores[:, :1]).max() for arm in every)
    if curve and column not in case.cuts:
        control = curve.arms[curve.control]
    else:
        control = arms.pop(_comparator(audited, column, [arm.name for arm in arms]))
    moves = bool(spread > NOISE * np.ptp(case.score))
    return Trial(swap, people, strata, control, arms, curve, len(rows) * design.calls, moves)
