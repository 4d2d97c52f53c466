"""Who is affected: the simplest description of the failing windows, with nobody named twice."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from fairaudit.contract import Array
from fairaudit.contract.windows import Axis, Family
from fairaudit.evidence.bias import Bias
from fairaudit.evidence.summary import Affected

MOST_TRIED = 200  # descriptions, the surest first


@dataclass(frozen=True)
class _Candidate:
    """Failing windows of one family and one `sign`, which could be named together."""

    family: Family
    windows: list[int]
    clearest: int
    sign: int
    strength: float  # the bias over its band's margin


def _runs(family: Family, failing: Array) -> list[list[int]]:
    """Split the failing windows of one sign into the sets that are to be named together."""
    if family.kind.surface:
        return [failing.tolist()]
    if not (family.ends() or family.kind.overlaps):  # categories have no neighbours
        return [[window] for window in failing.tolist()]
    runs: list[list[int]] = []
    reached = -1
    for window in sorted(failing.tolist(), key=lambda window: family.boxes[window, 0, 0]):
        first, past = family.boxes[window, 0]
        if first > reached:
            runs.append([])
        runs[-1].append(window)
        reached = max(reached, past)
    return runs


def _candidates(bias: Bias, tolerance: float) -> Iterator[_Candidate]:
    signs, sure, size = bias.fails(tolerance), bias.least_size, np.abs(bias.value[:-1])
    with np.errstate(divide="ignore", invalid="ignore"):
        strength = np.nan_to_num(size / np.maximum(size - sure, 1e-6 * size))
    for family, span in bias.population.spans():
        for sign in (1, -1):
            failing = np.flatnonzero(signs[span] == sign)
            if len(failing):
                for run in _runs(family, failing):
                    # A range leaves out windows that reach into one that fails the other way.
                    opposite_cells = family.membership[:, signs[span] == -sign].any(axis=1)
                    touches = opposite_cells @ family.membership > 0
                    apart = [window for window in run if not touches[window]] or run
                    windows = [span.start + window for window in apart]
                    clearest = max(windows, key=sure.__getitem__)
                    if family.kind.overlaps and not family.kind.curve:
                        clearest = max(windows, key=strength.__getitem__)
                        windows = [clearest]
                    yield _Candidate(family, windows, clearest, sign, strength[windows].max())


def _accounts_for(bias: Bias, candidate: _Candidate, expected: float) -> bool:
    """Whether the bias `expected` from other windows reaches the lower confidence bound."""
    return bool(candidate.sign * expected >= bias.least_size[candidate.clearest])


def _cells_within(marginal: Axis, axis: Axis, box: Array) -> Array:
    """Return which cells of a column's marginal axis meet these cells of another along it."""
    cells, (first, past) = np.arange(marginal.size + 1), box
    if axis.members is not None and marginal.members is not None:
        names = [name for name, cell in axis.members.items() if first <= cell < past]
        return np.isin(cells, [marginal.members.get(name, marginal.size) for name in names])
    low, high = np.r_[-np.inf, axis.edges, np.inf][[first, past]]
    ends = np.r_[-np.inf, marginal.edges, np.inf]
    return np.append((ends[:-1] < high) & (ends[1:] > low), False)


def _additive_bias(bias: Bias, candidate: _Candidate) -> float:
    """Return the bias that a pair's window would have if its two columns' effects were additive."""
    population, total = bias.population, 0.0
    pair, (position,) = population.family_of([candidate.clearest])
    sides = {
        axis.column: (axis, box) for axis, box in zip(pair.axes, pair.boxes[position], strict=True)
    }
    for family, span in population.spans():
        if family.kind.marginal and family.title in sides:
            # The margin is the window that is most nearly the pair's own range or category.
            sizes = family.in_cells(population.case)[0]
            overlapping = sizes * _cells_within(family.axes[0], *sides[family.title])
            shared = overlapping @ family.membership * np.isfinite(bias.value[span])
            nearest = np.argmax(shared / (overlapping.sum() + sizes @ family.membership - shared))
            total += np.nan_to_num(bias.value[span][nearest])
    return total


def _without_repeats(bias: Bias, candidates: list[_Candidate]) -> list[_Candidate]:
    """Select greedily: a description is dropped if those before it account for its bias."""
    population, chosen = bias.population, list[_Candidate]()

    @cache
    def effect_of_first(count: int) -> Array:
        """Return what so many of the chosen add to each window's bias."""
        if not count:
            return np.zeros(len(population.rows))
        earlier, last = effect_of_first(count - 1), chosen[count - 1]
        if last.family.kind.by_level or (share := population.share_in([last.clearest])) >= 1:
            return earlier
        inside = population.sums(partial(population.holds, [last.clearest]))
        excess = (inside / population.rows.clip(1e-300) - share) / (1 - share)
        return np.asarray(earlier + (bias.value[last.clearest] - earlier[last.clearest]) * excess)

    for candidate in candidates:
        family = candidate.family
        related = [other for other in chosen if set(other.family.columns) & set(family.columns)]
        same_title = [other for other in related if other.family.title == family.title]
        if family.kind.by_level:
            repeats = any(not other.family.kind.by_level for other in related)
        elif len(family.axes) == 1 and same_title:
            repeats = any(
                other.family is not family and other.sign == candidate.sign for other in same_title
            )
        else:
            repeats = bool(related) and _accounts_for(
                bias, candidate, effect_of_first(len(chosen))[candidate.clearest]
            )
        if not repeats:
            chosen.append(candidate)
    return chosen


def affected(bias: Bias, tolerance: float, harmful: int) -> list[Affected]:
    """Describe who is affected, the harmed first and then by the lower confidence bound.

    `harmful` is the sign of a bias that harms, or 0 if that is not known.
    """
    candidates = sorted(_candidates(bias, tolerance), key=lambda candidate: -candidate.strength)
    singles = [candidate for candidate in candidates if len(candidate.family.axes) == 1]
    pairs = [candidate for candidate in candidates if len(candidate.family.axes) > 1][:MOST_TRIED]
    # A pair is named only where it says more than its two columns do, or if nothing else fails.
    interactions = [
        candidate
        for candidate in pairs
        if candidate.family.kind.by_level
        or not _accounts_for(bias, candidate, _additive_bias(bias, candidate))
    ]
    ranked = sorted(
        singles + interactions,
        key=lambda candidate: (candidate.family.kind.by_level, -candidate.strength),
    )
    descriptions = [
        Affected(
            where=bias.population.where(candidate.windows),
            share=bias.population.share_in(candidate.windows),
            direction="high" if candidate.sign > 0 else "low",
            harmed=candidate.sign == harmful if harmful else None,
            clearest=bias.window(candidate.clearest),
        )
        for candidate in _without_repeats(bias, ranked or pairs[:1])
    ]
    return sorted(descriptions, key=lambda people: (not people.harmed, -people.clearest.least_size))
