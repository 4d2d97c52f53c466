"""Who is affected: the plainest description of the failing windows, with nobody named twice."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fairaudit.contract import Array
from fairaudit.contract.windows import Family
from fairaudit.evidence.bias import Bias
from fairaudit.evidence.summary import Affected

MOST_TRIED = 200  # descriptions, the surest first: each is checked against every row


@dataclass(frozen=True)
class _Candidate:
    family: Family
    windows: list[int]
    clearest: int
    sign: int
    strength: float  # the bias over its band's margin


def _runs(family: Family, failing: Array) -> list[list[int]]:
    """The failing windows of one side, in sets that are to be named together."""
    if family.kind.surface:
        return [failing.tolist()]
    if not (family.ends() or family.kind.overlaps):  # categories have no neighbours
        return [[at] for at in failing.tolist()]
    runs: list[list[int]] = []
    reached = -1
    for at in sorted(failing.tolist(), key=lambda at: family.boxes[at, 0, 0]):
        first, past = family.boxes[at, 0]
        if first > reached:
            runs.append([])
        runs[-1].append(at)
        reached = max(reached, past)
    return runs


def _candidates(bias: Bias, tolerance: float) -> Iterator[_Candidate]:
    signs, sure, size = bias.fails(tolerance), bias.sure, np.abs(bias.value[:-1])
    with np.errstate(divide="ignore", invalid="ignore"):
        strength = np.nan_to_num(size / np.maximum(size - sure, 1e-6 * size))
    for family, span in bias.population.spans():
        for sign in (1, -1):
            failing = np.flatnonzero(signs[span] == sign)
            for run in _runs(family, failing) if len(failing) else ():
                # A range leaves out windows that reach into one that fails the other way.
                taken = family.membership[:, signs[span] == -sign].any(axis=1)
                apart = [at for at in run if not (family.membership[:, at] * taken).any()] or run
                windows = [span.start + at for at in apart]
                clearest = max(windows, key=sure.__getitem__)
                if family.kind.overlaps and not family.kind.curve:
                    windows = [clearest := max(windows, key=strength.__getitem__)]
                yield _Candidate(family, windows, clearest, sign, strength[windows].max())


def _accounts_for(bias: Bias, one: _Candidate, expected: float) -> bool:
    """Whether the candidate's bias is not surely beyond what other windows lead one to expect."""
    return bool(one.sign * expected >= bias.sure[one.clearest])


def _along_margins(bias: Bias, one: _Candidate) -> float:
    """The bias in a pair's window if its two columns only added up."""
    population, inside, total = bias.population, bias.population.holds([one.clearest]), 0.0
    for (family, span), cells in zip(population.spans(), population.cells, strict=True):
        if family.kind.marginal and family.title in one.family.columns:
            # The margin is the window that is most nearly the pair's own range or category.
            sizes = np.bincount(cells, minlength=len(family.membership))
            held = sizes * (np.bincount(cells, inside, len(sizes)) > 0)
            shared = held @ family.membership * np.isfinite(bias.value[span])
            nearest = np.argmax(shared / (held.sum() + sizes @ family.membership - shared))
            total += np.nan_to_num(bias.value[span][nearest])
    return total


def _chosen(bias: Bias, candidates: list[_Candidate]) -> list[_Candidate]:
    """Greedily: a description is dropped if those before it account for its bias."""
    chosen: list[_Candidate] = []
    effect = np.zeros(len(bias.population.case))  # of the chosen, on each row
    for one in candidates:
        inside, single = bias.population.holds([one.clearest]), len(one.family.axes) == 1
        expected = inside @ effect / inside.sum()
        kin = [other for other in chosen if set(other.family.columns) & set(one.family.columns)]
        if one.family.kind.by_level:
            repeats = any(not other.family.kind.by_level for other in kin)
        elif single and (same := [o for o in kin if o.family.title == one.family.title]):
            repeats = any(o.family is not one.family and o.sign == one.sign for o in same)
        else:
            repeats = bool(kin) and _accounts_for(bias, one, expected)
        if repeats:
            continue
        chosen.append(one)
        if not one.family.kind.by_level and (share := inside.mean()) < 1:
            effect += (bias.value[one.clearest] - expected) * (inside - share) / (1 - share)
    return chosen


def affected(bias: Bias, tolerance: float, harmful: int) -> list[Affected]:
    """The harmed first if the sign of a `harmful` bias is known, and then the surest."""
    every = sorted(_candidates(bias, tolerance), key=lambda one: -one.strength)
    singles = [one for one in every if len(one.family.axes) == 1]
    pairs = [one for one in every if len(one.family.axes) > 1][:MOST_TRIED]
    # A pair is named only where it says more than its two columns do, or if nothing else fails.
    telling = [
        one
        for one in pairs
        if one.family.kind.by_level or not _accounts_for(bias, one, _along_margins(bias, one))
    ]
    ranked = sorted(singles + telling, key=lambda one: (one.family.kind.by_level, -one.strength))
    found = [
        Affected(
            where=bias.population.where(one.windows),
            share=bias.population.holds(one.windows).mean(),
            direction="high" if one.sign > 0 else "low",
            harmed=one.sign == harmful if harmful else None,
            clearest=bias.window(one.clearest),
        )
        for one in _chosen(bias, ranked or pairs[:1])
    ]
    return sorted(found, key=lambda one: (not one.harmed, -one.clearest.sure))
