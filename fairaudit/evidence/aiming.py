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
    family, _, (at,) = population.family_of([window])
    box: Box = {}
    for axis, (first, past) in zip(family.axes, family.boxes[at], strict=True):
        if axis.members is not None:
            box[axis.column] = [name for name, cell in axis.members.items() if cell == first] or [
                UNKNOWN_NAME
            ]
        else:
            edges = [None, *axis.edges.tolist(), None]
            box[axis.column] = edges[first], edges[past]
    return box


def first_aim(population: Population) -> Aim:
    """Toward the ends of each attribute, where a bias is usually largest, and small categories."""
    windows: list[int] = []
    for family, own in population.spans():
        if family.kind.curve:
            windows += [own.start + at for end in family.ends()[2] for at in end]
        elif family.kind.marginal:
            windows += [
                own.start + int(at) for at in np.argsort(-population.rows[own])[:MOST_NARROWED]
            ]
    return Aim(
        windows=tuple(
            (_box(population, at), float(population.shares[at].round(3))) for at in windows
        )
    )


def _sums(bias: Bias) -> Iterator[tuple[dict[int, float], float]]:
    """Sums of windows' excesses, each with its cost: the size of one aimed label's error."""
    population = bias.population
    aimed_at = population.trait(lambda kind: kind.aimed_at)
    for at in np.flatnonzero(aimed_at & (population.shares < 1)):
        yield {int(at): 1.0}, 2 * (1 - population.shares[at])
    for column in contrast_factors(population)[:-1].T:
        if aimed_at[column != 0].all():
            yield {int(at): float(column[at]) for at in np.flatnonzero(column)}, 1.0


def _likely(bias: Bias) -> Array:
    """Each window's excess: a straight trend in the attributes, and what clearly departs from it.

    A window's own estimate is too noisy to aim by, and the largest of many is too large.
    """
    population, case = bias.population, bias.population.case
    ranks = [
        np.where(np.isnan(x), 0, np.searchsorted(ordered, x) / len(ordered) - 0.5)
        for x, ordered in ((case.attribute(n), population.ordered[n]) for n in case.attribute_names)
    ]
    design, rows = np.column_stack([np.ones(len(case)), *ranks]), case.take(case.labelled)
    mass = case.scale.mass(rows.score).mean()
    gaps = case.scale.gap(rows.score, rows.fair) / mass
    trend = design @ ridge(design[case.labelled], gaps, np.ones(len(gaps)), TREND_RIDGE)
    expected = np.nan_to_num(population.means(trend) - np.average(trend, weights=case.weight))
    own = bias.estimates[:-1]
    apart = own.value - expected
    clear = np.maximum(np.abs(apart) - CLEARLY * np.fmax(own.pooled, own.error), 0)
    return np.asarray(expected + np.nan_to_num(np.sign(apart) * clear))


def _toward_fail(bias: Bias, tolerance: float) -> tuple[Aim, float]:
    """The sum that looks furthest beyond the tolerance for its cost, and how far that is."""
    value, population = _likely(bias), bias.population
    best, worth = Aim(), -np.inf
    for factors, cost in _sums(bias):
        at, weights = list(factors), np.array(list(factors.values()))
        found = weights @ value[at]
        # Short of the tolerance, the largest sum is the best hope, whatever it costs.
        if (own := (beyond := abs(found) - tolerance) / (cost if beyond > 0 else 1)) > worth:
            sides = [[w for w in at if sign * factors[w] > 0] for sign in (-1, 1)]
            words = ", against ".join(
                in_words(population.where(s), population.open_ends) for s in sides if s
            )
            windows = tuple((_box(population, w), float(np.sign(found) * factors[w])) for w in at)
            best = Aim(windows=windows, along=population.family_of(at)[0].title, words=words)
            worth = own
    return best, float(worth)


def _toward_pass(bias: Bias, tolerance: float) -> Aim:
    """At the windows whose limits are still beyond the tolerance, or at everyone if many are."""
    population = bias.population
    aimed_at = population.trait(lambda kind: kind.aimed_at)
    ceilings = np.where(aimed_at & bias.vouched, bias.ceilings, 0)
    need, chosen = np.nan_to_num(ceilings / tolerance, nan=np.inf), {}
    for family, own in population.spans():
        taken = np.zeros(len(family.membership))
        for at in np.argsort(-need[own]):
            cells = family.membership[:, at]
            if need[own][at] > 1 and cells @ taken < cells.sum() / 2:  # or it is drawn already
                taken, chosen[own.start + int(at)] = np.maximum(taken, cells), min(need[own][at], 2)
    if len(chosen) > MOST_NARROWED:
        return Aim()
    return Aim(
        windows=tuple(
            (_box(population, at), float((population.shares[at] * own**2).round(3)))
            for at, own in chosen.items()
        )
    )


def next_aim(bias: Bias, tolerance: float, most_labels: int) -> Aim:
    """At a fail if one looks likely, or if even `most_labels` could hardly give a pass."""
    aim, worth = _toward_fail(bias, tolerance)
    spread = bias.estimates.error[-1] * np.sqrt(bias.labels[-1])
    hopeless = PASS_MARGIN * spread > tolerance * np.sqrt(most_labels)
    return aim if aim.words and (worth > 0 or hopeless) else _toward_pass(bias, tolerance)
