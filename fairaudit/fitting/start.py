"""Drawing the score toward the reference before any training, in standardised units.

Squeeze, never stretch: a score that spreads wider than the fair scores is surely improved by
narrowing it, but widening one may only amplify its noise. A broken-down reference then says how
far each stratum's mean is off.
"""

from dataclasses import replace
from itertools import product

import numpy as np

from fairaudit.contract import Array, Case, Rows, WeightedSample
from fairaudit.contract.breakdown import Stratum
from fairaudit.correction.curve import Curve
from fairaudit.correction.feed import Feed, Start

KNOTS = 15
PER_KNOT = 20  # values of the reference; with fewer, its noise alone would squeeze the score
LEAST_TAIL = 0.001
CURVE_KNOTS = 30  # along an attribute: several in each band, so that a trend goes on within it
STEP = 2.0**-12  # knots are rounded to this, so that none is a person's score
AMPLITUDES = (0.01, 0.03, 0.1, 0.3, 1.0)  # tried for each trend, and for each set of departures
SWEEPS = 2
PASSES = 3  # of matching the strata's means, which a link makes not quite linear
LEAST_ERROR = 1e-3  # of a stratum's mean: none is so exact that the shifts must fit it wholly


def squeezed(score: Array, reference: WeightedSample) -> Start:
    """Return the quantile map to the reference, with its slope capped at one.

    It is shifted to have the reference's mean.
    """
    # Neither a small sample nor a table that stops short says how far its tails go.
    tail = min(max(LEAST_TAIL, 2 / reference.size, *reference.weights[[0, -1]]), 0.25)
    levels = np.linspace(tail, 1 - tail, int(np.clip(reference.size / PER_KNOT, 3, KNOTS)))
    scores = WeightedSample.of(score)
    knots, targets = (
        np.interp(levels, s.weights.cumsum() - s.weights / 2, s.values) for s in (scores, reference)
    )
    knots, first = np.unique(np.round(knots / STEP) * STEP, return_index=True)
    heights = np.append(0, np.minimum(np.diff(targets[first]) - np.diff(knots), 0).cumsum())
    level = reference.mean - np.mean(score + np.interp(score, knots, heights))
    return Start(Curve(np.array([knots, heights + level])))


def _posterior(blocks: list[Array], differences: Array, variance: Array) -> list[Array]:
    """Return the posterior mean of each block's coefficients, and then of a constant.

    Each block's prior amplitude maximises the marginal likelihood, by coordinate search.
    """
    grams, amplitudes = [block @ block.T for block in blocks], [0.1] * len(blocks)
    fixed = np.diag(variance) + 100  # and a free constant

    def covariance(sizes: list[float]) -> Array:
        return np.asarray(
            fixed + sum(size**2 * gram for size, gram in zip(sizes, grams, strict=True))
        )

    def deviance(sizes: list[float]) -> float:
        matrix = covariance(sizes)
        return float(
            np.linalg.slogdet(matrix)[1] + differences @ np.linalg.solve(matrix, differences)
        )

    for _, index in product(range(SWEEPS), range(len(blocks))):
        amplitudes = min(
            ([*amplitudes[:index], size, *amplitudes[index + 1 :]] for size in AMPLITUDES),
            key=deviance,
        )
    solved = np.linalg.solve(covariance(amplitudes), differences)
    coefficients = [
        size**2 * block.T @ solved for size, block in zip(amplitudes, blocks, strict=True)
    ]
    return [*coefficients, 100 * solved.sum(keepdims=True)]


def _knots(values: Array) -> Array:
    levels = (np.arange(CURVE_KNOTS) + 0.5) / CURVE_KNOTS
    return np.unique(np.round(np.quantile(values, levels) / STEP) * STEP)


def _shapes(knots: Array) -> list[Array]:
    """Return maps from coefficients to heights: a straight trend, and a random walk."""
    walk = np.tril(np.ones((len(knots),) * 2), -1)[:, :-1] * np.sqrt(np.diff(knots))
    return [knots[:, None], walk - walk.mean(axis=0)]


def shifted(start: Start, feed: Feed, sample: Case, strata: list[Stratum], rows: int) -> Start:
    """Add a curve per attribute and an offset per category, to match the strata's means.

    `sample` is drawn by weight from a population of `rows`.
    """
    scale, raw = sample.scale, Rows.of(sample)
    standard = feed.scaling.rows(replace(raw, score=scale.link(raw.score)))
    members = [(stratum, inside) for stratum in strata if (inside := sample.within(stratum)).any()]
    means = np.array([inside / inside.sum() for _, inside in members])
    knots, designs = [], []
    for name, values in zip(sample.attribute_names, standard.attributes, strict=True):
        covered = any(name in stratum.where for stratum, _ in members)
        knots.append(_knots(values) if covered else np.zeros(1))
        hats = np.array([np.interp(values, knots[-1], unit) for unit in np.eye(len(knots[-1]))]).T
        designs += [(means @ hats, basis if covered else 0 * basis) for basis in _shapes(knots[-1])]
    for name, group in sample.groups.items():
        shares = np.array(
            [np.bincount(group.codes + 1, row, len(group.names) + 1) for row in means]
        )
        covered = any(name in stratum.where for stratum, _ in members)
        identity = np.eye(shares.shape[1])
        designs.append((shares, identity if covered else 0 * identity))
    target, std, size = np.array([(s.mean, s.std, s.size) for s, _ in members], dtype=float).T
    spread = np.where(np.isnan(std), [sample.score[inside].std() for _, inside in members], std)
    # The audited people's own mean fair score differs from the reference's by two samples' errors.
    sampled = np.count_nonzero(means, axis=1)
    inverse_size = 1 / np.nan_to_num(size, nan=np.inf) + len(sample) / rows / sampled
    variance = (
        inverse_size * (spread / scale.slope(target) / feed.scaling.unit) ** 2 + LEAST_ERROR**2
    )
    count, adjusted, moved = len(knots), start, np.zeros(len(members))
    for _ in range(PASSES):
        differences = (
            moved
            + feed.standardised(target)
            - feed.standardised(means @ feed.score(adjusted(standard, raw.groups)))
        )
        *coefficients, constant = _posterior(
            [design @ basis for design, basis in designs], differences, variance
        )
        heights = [
            basis @ weights for (_, basis), weights in zip(designs, coefficients, strict=True)
        ]
        adjusted = Start(
            Curve(start.squeeze.table + np.outer([0, 1], constant)),
            tuple(
                Curve(np.array([knots[axis], heights[2 * axis] + heights[2 * axis + 1]]))
                for axis in range(count)
            ),
            tuple(heights[2 * count :]),
        )
        moved = means @ (adjusted(standard, raw.groups) - start(standard, raw.groups))
    return adjusted
