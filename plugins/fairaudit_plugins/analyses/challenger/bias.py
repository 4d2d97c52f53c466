"""How a challenger changes the bias, in the verdict's windows and by the verdict's bands."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fairaudit.contract import Array, Case, Metric
from fairaudit.contract.comparison import on_scale, plain_estimates
from fairaudit.contract.kinds import TIER_SHARES
from fairaudit.contract.observing import condensed_in, means_by_chances
from fairaudit.contract.population import Population
from fairaudit.contract.scale import FEWEST_EVENTS
from fairaudit.contract.windows import CURVE_CELLS, CURVE_WIDTHS, Family
from fairaudit.stats import ALPHA
from fairaudit.stats.bands import critical_values, simultaneous
from fairaudit.stats.means import MOST_UNITS, Estimates, excesses, overall
from fairaudit_plugins.analyses.challenger.selection import challenger_of

LARGEST_EXCESS = 0.999  # on the ratio scale, where an excess of one is an infinite bias


def _moves(population: Population, rng: np.random.Generator) -> Estimates:
    """Return every window's excess of the challenger over the score, among all who have both.

    Each family is summed in its own cells, so a band takes the families as independent. That can
    only widen it (Šidák, 1967).
    """
    case, scale = population.case.with_labels(None), population.case.scale

    def gap(rows: Case) -> Array:
        return scale.gap(challenger_of(rows), rows.score)

    def mass(rows: Case) -> Array:
        return scale.mass(challenger_of(rows))

    counted = [family for family in population.families if not family.kind.estimated]
    placings = [(family.cells, len(family.membership)) for family in counted]
    samples = dict(zip(counted, condensed_in(case, gap, placings, mass), strict=True))

    def of_family(family: Family) -> Estimates:
        if family in samples:
            sample, cell = samples[family]
            moves = on_scale(excesses(sample, cell, family.membership), overall(sample), scale)
        elif means := means_by_chances(case, gap, family.cells, mass):
            moves = on_scale(means.excesses(), means.everyone, scale)
        else:
            return Estimates.absent(len(family), MOST_UNITS)
        # Random sums of its units keep a family's correlations, in as many rows as the others have.
        mixing = rng.normal(0, MOST_UNITS**-0.5, (MOST_UNITS, len(moves.influence)))
        return replace(moves, influence=mixing @ moves.influence)

    return Estimates.joined(list(map(of_family, population.families)))


def _banded(estimates: Estimates, population: Population, rng: np.random.Generator) -> Array:
    """Return the bias with its simultaneous limits, in the shape (window, 3)."""
    scale = population.case.scale
    critical = critical_values(estimates, population.tiers, TIER_SHARES, rng, ALPHA / 2)
    numbers = np.where(
        estimates.solid, [estimates.value, *simultaneous(estimates, critical)], np.nan
    )
    return scale.bias(np.minimum(numbers, LARGEST_EXCESS if scale.relative else np.inf)).T


def _within(bands: Array, points: int) -> Array:
    """Return so many evenly spaced points within each band, in the shape (window, point)."""
    return np.asarray(bands[:, 1:2] + (bands[:, 2:] - bands[:, 1:2]) * np.linspace(0, 1, points))


def _rises(case: Case, bias: Array, move: Array) -> tuple[Array, Array]:
    """Return the rise in each window's absolute bias and in the largest, each with its limits.

    The challenger's largest is in some window, where the score's own bias is no larger than the
    score's largest. So the rise is at most that window's, wherever within its bands it lies. Where
    the labels are too few, the bias can still have changed by no more than the move.
    """
    today, known = _within(bias, 41)[:, :, None], np.isfinite(bias + move).all(axis=1)
    rival, today = np.abs(case.scale.actual(today, _within(move, 11)[:, None])), np.abs(today)
    new, old = np.abs(case.scale.actual(bias[:, 0], move[:, 0])), np.abs(bias[:, 0])
    reach = np.abs(move).max(axis=1)
    by_window = np.array(
        [new - old, (rival - today).min(axis=(1, 2)), (rival - today).max(axis=(1, 2))]
    )
    by_window = np.where(known, by_window, [np.abs(move[:, 0]), -reach, reach]).T
    if not known.any():
        return by_window, np.full(3, np.nan)
    today, rival, unseen = today[known], rival[known], np.nanmax(reach[~known], initial=-np.inf)
    rise = np.max(rival - np.maximum(today, today.min(axis=(1, 2)).max()))
    fall = np.max(today - np.maximum(rival, rival.min(axis=(1, 2)).max()))
    value = new[known].max() - old[known].max()
    return by_window, np.array([value, min(-fall, value, -unseen), max(rise, value, unseen)])


def bias_changes(
    everyone: Case, labelled: Case, tolerance: float, rng: np.random.Generator
) -> Iterator[Metric]:
    """Yield the change in each window's bias, its rise in size, and that of the largest.

    A window's present bias is that of the `labelled` rows, which all have the challenger's score.
    Its move needs no labels, since they cancel, and is that of everyone who has both scores.
    """
    whole = Population(everyone, labels=everyone.labelled.sum())
    population = whole.only(
        [
            family
            for family in whole.families
            if not (family.kind.by_level or family.kind.from_table)
        ]
    )
    if not population.families:
        return
    bias = _banded(plain_estimates(labelled, population.families, rng)[:-1], population, rng)
    move = _banded(_moves(population, rng), population, rng)
    if everyone.scale.events(labelled.fair) < FEWEST_EVENTS:  # so the bias is not known
        bias += np.nan
    is_covered, quarter = population.is_covered, CURVE_WIDTHS["quarter"]
    rises, largest = (
        _rises(everyone, bias, move)[0],
        _rises(everyone, bias[is_covered], move[is_covered])[1],
    )
    yield Metric.banded("bias_change", largest, most=0, required=False)
    change = everyone.scale.actual(np.nan_to_num(bias[:, :1]), move) - np.nan_to_num(bias[:, :1])
    for family, span in population.spans():
        windows = zip(range(span.start, span.stop), family.boxes[:, 0], strict=True)
        for name, (window, (first, past)) in dict(
            zip(population.names(family), windows, strict=True)
        ).items():
            if not 0 < population.rows[window] < len(population):
                continue
            tiles = (
                family.kind.curve
                and past - first >= quarter
                and first in range(0, CURVE_CELLS, quarter)
            )
            row = Metric.banded(
                "bias_change",
                change[window],
                family.title,
                name,
                rows=round(population.rows[window]),
                required=is_covered[window],
                listed=bool(tiles or family.kind.categorical),
                overlapping=not family.kind.categorical,
            )
            value, lower, upper = rises[window]
            yield row
            yield replace(
                row,
                metric="bias_rise",
                value=value,
                lower=lower,
                upper=upper,
                most=tolerance,
                significant=lower > 0,
            )
