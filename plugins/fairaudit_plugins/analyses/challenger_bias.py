"""How a challenger changes the bias, in the verdict's windows and by the verdict's bands."""

from dataclasses import dataclass, replace

import numpy as np

from fairaudit.contract import Array, Case, Metric
from fairaudit.contract.comparison import plain_estimates
from fairaudit.contract.kinds import TIER_SHARES
from fairaudit.contract.population import Population
from fairaudit.contract.windows import CURVE_CELLS, CURVE_WIDTHS
from fairaudit.stats import ALPHA
from fairaudit.stats.bands import critical_values, simultaneous

LARGEST_EXCESS = 0.999  # on the ratio scale, where an excess of one is an infinite bias


@dataclass(frozen=True)
class BiasChange:
    """`windows` are the categories, and an attribute's quarters."""

    largest: Metric
    windows: list[Metric]


def _banded(labelled: Case, population: Population, rng: np.random.Generator) -> Array:
    """Shape (window, 3): the bias, and its lower and upper limits."""
    found = plain_estimates(labelled, population.families, rng)[:-1]
    critical = critical_values(found, population.tiers, TIER_SHARES, rng, ALPHA / 2)
    numbers = np.where(found.solid, [found.value, *simultaneous(found, critical)], np.nan)
    return labelled.scale.bias(
        np.minimum(numbers, LARGEST_EXCESS if labelled.scale.relative else np.inf)
    ).T


def _largest_change(case: Case, bias: Array, move: Array) -> tuple[float, float, float]:
    """In the largest bias, from each window's (value, lower, upper) and those of its move.

    The challenger's largest is in some window, where the score's own bias is no larger than the
    score's largest. So the rise is at most that window's, wherever within its bands it lies.
    """
    ours = bias[:, 1:2] + (bias[:, 2:] - bias[:, 1:2]) * np.linspace(0, 1, 41)
    theirs = np.abs([case.scale.actual(ours, end[:, None]) for end in move.T[1:]])
    least_ours, least_theirs = np.abs(ours).min(axis=1).max(), theirs.min(axis=(0, 2)).max()
    rise = np.max(theirs - np.maximum(np.abs(ours), least_ours))
    fall = np.max(np.abs(ours) - np.maximum(theirs.min(axis=0), least_theirs))
    value = np.abs(case.scale.actual(bias[:, 0], move[:, 0])).max() - np.abs(bias[:, 0]).max()
    return float(value), float(min(-fall, value)), float(max(rise, value))


def bias_change(case: Case, other: Array, rng: np.random.Generator) -> BiasChange | None:
    """A window's move needs no labels, since they cancel. Only its own bias does."""
    whole = Population(case)
    population = whole.only(
        [one for one in whole.families if len(one.axes) == 1 and not one.kind.from_table]
    )
    if not population.families:
        return None
    against = (
        case.with_score(other)
        .with_labels(case.score)
        .with_inclusion_probability(np.ones(len(case)))
    )
    bias, move = (_banded(one, population, rng) for one in (case.take(case.labelled), against))
    moved = np.asarray(np.isfinite(move).all(axis=1))
    if not (known := moved & np.isfinite(bias).all(axis=1)).any():
        return None
    value, lower, upper = _largest_change(case, bias[known], move[known])
    # Where the labels are too few, the bias can still have changed by no more than the move.
    unseen = np.abs(move[moved & ~known]).max(initial=0)
    largest = Metric(
        "bias_change", value, min(lower, -unseen) if unseen else lower, max(upper, unseen or upper)
    )
    change = case.scale.actual(np.nan_to_num(bias[:, :1]), move) - np.nan_to_num(bias[:, :1])
    windows, quarter = {}, CURVE_WIDTHS["quarter"]
    for family, own in population.spans():
        for at, name, (first, past) in zip(
            range(own.start, own.stop), population.names(family), family.boxes[:, 0], strict=True
        ):
            tiles = not family.kind.curve or (
                past - first >= quarter and first in range(0, CURVE_CELLS, quarter)
            )
            if tiles and moved[at]:
                windows[family.title, name] = replace(
                    Metric("bias_change", *change[at]), along=family.title, where=name
                )
    return BiasChange(largest, list(windows.values()))
