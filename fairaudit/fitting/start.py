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
    """The quantile map to the reference with its slope capped at one, at the reference's mean."""
    # Neither a small sample nor a table that stops short says how far its tails go.
    tail = min(max(LEAST_TAIL, 2 / reference.size, *reference.weights[[0, -1]]), 0.25)
    levels = np.linspace(tail, 1 - tail, int(np.clip(reference.size / PER_KNOT, 3, KNOTS)))
    own = WeightedSample.of(score)
    knots, targets = (
        np.interp(levels, s.weights.cumsum() - s.weights / 2, s.values) for s in (own, reference)
    )
    knots, first = np.unique(np.round(knots / STEP) * STEP, return_index=True)
    heights = np.append(0, np.minimum(np.diff(targets[first]) - np.diff(knots), 0).cumsum())
    level = reference.mean - np.mean(score + np.interp(score, knots, heights))
    return Start(Curve(np.array([knots, heights + level])))


def _posterior(blocks: list[Array], apart: Array, variance: Array) -> list[Array]:
    """Each block's coefficients, under the prior amplitudes that make the means likeliest."""
    grams, amplitudes = [block @ block.T for block in blocks], [0.1] * len(blocks)
    fixed = np.diag(variance) + 100  # and a free constant

    def covariance(sizes: list[float]) -> Array:
        return np.asarray(
            fixed + sum(size**2 * gram for size, gram in zip(sizes, grams, strict=True))
        )

    def deviance(sizes: list[float]) -> float:
        matrix = covariance(sizes)
        return float(np.linalg.slogdet(matrix)[1] + apart @ np.linalg.solve(matrix, apart))

    for _, at in product(range(SWEEPS), range(len(blocks))):
        amplitudes = min(
            ([*amplitudes[:at], size, *amplitudes[at + 1 :]] for size in AMPLITUDES), key=deviance
        )
    solved = np.linalg.solve(covariance(amplitudes), apart)
    own = [size**2 * block.T @ solved for size, block in zip(amplitudes, blocks, strict=True)]
    return [*own, 100 * solved.sum(keepdims=True)]


def _knots(values: Array) -> Array:
    levels = (np.arange(CURVE_KNOTS) + 0.5) / CURVE_KNOTS
    return np.unique(np.round(np.quantile(values, levels) / STEP) * STEP)


def _shapes(knots: Array) -> list[Array]:
    """A straight trend, and a random walk around it, as maps from coefficients to heights."""
    walk = np.tril(np.ones((len(knots),) * 2), -1)[:, :-1] * np.sqrt(np.diff(knots))
    return [knots[:, None], walk - walk.mean(axis=0)]


def shifted(start: Start, feed: Feed, sample: Case, strata: list[Stratum], rows: int) -> Start:
    """The start, with a curve per attribute and an offset per category to mend the strata's means.

    `sample` is drawn by weight from a population of `rows`.
    """
    scale, raw = sample.scale, Rows.of(sample)
    standard = feed.scaling.rows(replace(raw, score=scale.link(raw.score)))
    held = [(stratum, inside) for stratum in strata if (inside := sample.within(stratum)).any()]
    means = np.array([inside / inside.sum() for _, inside in held])
    knots, designs = [], []
    for name, values in zip(sample.attribute_names, standard.attributes, strict=True):
        covered = any(name in stratum.where for stratum, _ in held)
        knots.append(_knots(values) if covered else np.zeros(1))
        hats = np.array([np.interp(values, knots[-1], unit) for unit in np.eye(len(knots[-1]))]).T
        designs += [(means @ hats, basis * covered) for basis in _shapes(knots[-1])]
    for name, group in sample.groups.items():
        marks = np.array([np.bincount(group.codes + 1, row, len(group.names) + 1) for row in means])
        designs.append(
            (marks, np.eye(marks.shape[1]) * any(name in stratum.where for stratum, _ in held))
        )
    target, std, size = np.array([(s.mean, s.std, s.size) for s, _ in held], dtype=float).T
    spread = np.where(np.isnan(std), [sample.score[inside].std() for _, inside in held], std)
    # The audited people's own mean fair score differs from the reference's by two samples' errors.
    people = 1 / np.nan_to_num(size, nan=np.inf) + len(sample) / rows / np.count_nonzero(
        means, axis=1
    )
    variance = people * (spread / scale.slope(target) / feed.scaling.unit) ** 2 + LEAST_ERROR**2
    count, found, done = len(knots), start, np.zeros(len(held))
    for _ in range(PASSES):
        apart = (
            done
            + feed.standardised(target)
            - feed.standardised(means @ feed.score(found(standard, raw.groups)))
        )
        *own, constant = _posterior([design @ basis for design, basis in designs], apart, variance)
        heights = [basis @ weights for (_, basis), weights in zip(designs, own, strict=True)]
        found = Start(
            Curve(start.squeeze.table + np.outer([0, 1], constant)),
            tuple(
                Curve(np.array([knots[at], heights[2 * at] + heights[2 * at + 1]]))
                for at in range(count)
            ),
            tuple(heights[2 * count :]),
        )
        done = means @ (found(standard, raw.groups) - start(standard, raw.groups))
    return found
