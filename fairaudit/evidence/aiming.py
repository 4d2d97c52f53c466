"""Where the next round of labels is to go, as the labels so far suggest."""

from collections.abc import Iterator

import numpy as np

from fairaudit.contract import Array
from fairaudit.contract.population import Population
from fairaudit.contract.roles import UNKNOWN_NAME
from fairaudit.evidence.bias import Bias, contrast_factors
from fairaudit.evidence.rounds import Aim, Box
from fairaudit.evidence.summary import in_words
from fairaudit.stats.glm import ridge

MOST_NARROWED = 12  # windows in one aim, which the sheet must carry
TREND_RIDGE = 0.1  # about one label's weight, on ranks from −½ to ½
CLEARLY = 2  # standard errors, which one of many windows reaches by chance
PASS_MARGIN = 9  # deviations of a gap over the root of the labels: about what a pass needs


def _box(population: Population, window: int) -> Box:
    """Return a window as ranges and categories, which other rows can be placed in."""
    family, (index,) = population.family_of([window])
    box: Box = {}
    for axis, (first, past) in zip(family.axes, family.boxes[index], strict=True):
        if axis.members is not None:
            members = [name for name, cell in axis.members.items() if cell == first]
            box[axis.column] = members or [UNKNOWN_NAME]
        else:
            edges = [None, *axis.edges.tolist(), None]
            box[axis.column] = edges[first], edges[past]
    return box


def first_aim(population: Population) -> Aim:
    """Aim at the ends of each attribute, where a bias is usually largest, and at categories."""
    windows: list[int] = []
    for family, span in population.spans():
        if family.kind.curve:
            windows += [span.start + window for end in family.ends()[2] for window in end]
        elif family.kind.marginal:
            windows += [
                span.start + int(window)
                for window in np.argsort(-population.rows[span])[:MOST_NARROWED]
            ]
    return Aim(
        windows=tuple(
            (_box(population, window), float(population.shares[window].round(3)))
            for window in windows
        )
    )


def _candidate_sums(bias: Bias) -> Iterator[tuple[dict[int, float], float]]:
    """Yield each candidate sum of windows' excesses, and the size of one aimed label's error."""
    population = bias.population
    aimed_at = population.trait(lambda kind: kind.aimed_at)
    for window in np.flatnonzero(aimed_at & (population.shares < 1)):
        yield {int(window): 1.0}, 2 * (1 - population.shares[window])
    for column in contrast_factors(population)[:-1].T:
        if aimed_at[column != 0].all():
            yield {int(window): float(column[window]) for window in np.flatnonzero(column)}, 1.0


def _likely_excesses(bias: Bias) -> Array:
    """Estimate each window's excess as a linear trend, plus any clear departure from it.

    The departure is soft-thresholded: a single window's estimate is too noisy to aim by, and the
    largest of many is biased upwards.
    """
    population, case = bias.population, bias.population.case
    ranks = []
    for name in case.attribute_names:
        values, ordered = case.attribute(name), population.ordered[name]
        centred = ordered.searchsorted(np.nan_to_num(values)) / len(ordered) - 0.5
        ranks.append(np.where(np.isnan(values), 0, centred))
    design, rows = np.column_stack([np.ones(len(case)), *ranks]), case.take(case.labelled)
    mass = case.scale.mass(rows.score).mean()
    gaps = case.scale.gap(rows.score, rows.fair) / mass
    trend = design @ ridge(design[case.labelled], gaps, np.ones(len(gaps)), TREND_RIDGE)
    expected = np.nan_to_num(population.means(trend) - np.average(trend, weights=case.weight))
    estimates = bias.estimates[:-1]
    residual = estimates.value - expected
    beyond_noise = np.maximum(
        np.abs(residual) - CLEARLY * np.fmax(estimates.pooled, estimates.error), 0
    )
    return np.asarray(expected + np.nan_to_num(np.sign(residual) * beyond_noise))


def _toward_fail(bias: Bias, tolerance: float) -> tuple[Aim, float]:
    """Return the aim that seems furthest beyond the tolerance for its cost, and how far that is."""
    value, population = _likely_excesses(bias), bias.population
    best, best_worth = Aim(), -np.inf
    for factors, cost in _candidate_sums(bias):
        indices, weights = list(factors), np.array(list(factors.values()))
        total = weights @ value[indices]
        # Short of the tolerance, the largest sum is the best hope, whatever it costs.
        beyond = abs(total) - tolerance
        worth = beyond / cost if beyond > 0 else beyond
        if worth > best_worth:
            sides = [
                [window for window in indices if sign * factors[window] > 0] for sign in (-1, 1)
            ]
            words = ", against ".join(
                in_words(population.where(side), population.open_ends) for side in sides if side
            )
            windows = tuple(
                (_box(population, window), float(np.sign(total) * factors[window]))
                for window in indices
            )
            best = Aim(windows=windows, along=population.family_of(indices)[0].title, words=words)
            best_worth = worth
    return best, float(best_worth)


def _toward_pass(bias: Bias, tolerance: float) -> Aim:
    """Aim at the windows whose bounds still exceed the tolerance, or at everyone if many do."""
    population = bias.population
    aimed_at = population.trait(lambda kind: kind.aimed_at)
    bounds = np.where(aimed_at & bias.is_covered, bias.upper_bounds, 0)
    need, chosen = np.nan_to_num(bounds / tolerance, nan=np.inf), {}
    for family, span in population.spans():
        taken = np.zeros(len(family.membership))
        for window in np.argsort(-need[span]):
            cells = family.membership[:, window]
            if need[span][window] > 1 and cells @ taken < cells.sum() / 2:  # or it is drawn already
                taken = np.maximum(taken, cells)
                chosen[span.start + int(window)] = min(need[span][window], 2)
    if len(chosen) > MOST_NARROWED:
        return Aim()
    return Aim(
        windows=tuple(
            (_box(population, window), float((population.shares[window] * ratio**2).round(3)))
            for window, ratio in chosen.items()
        )
    )


def next_aim(bias: Bias, tolerance: float, most_labels: int) -> Aim:
    """Aim at a fail if one seems likely, or if even `most_labels` could hardly give a pass."""
    aim, worth = _toward_fail(bias, tolerance)
    spread = bias.estimates.error[-1] * np.sqrt(bias.labels[-1])
    hopeless = PASS_MARGIN * spread > tolerance * np.sqrt(most_labels)
    return aim if aim.words and (worth > 0 or hopeless) else _toward_pass(bias, tolerance)
