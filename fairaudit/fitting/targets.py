"""The labels as training sees them: the loss L on the case's scale, and its quadratic stand-in."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from fairaudit.contract import Array, Rows
from fairaudit.correction.feed import Feed
from fairaudit.stats import FEWEST_UNITS
from fairaudit.stats.basics import SURELY
from fairaudit.stats.glm import penalised_glm

PILOT_RIDGE = 5  # labels' weight, on standardised columns
FAR = 5  # standard deviations, beyond which a column moves the pilot no further
LINK_LIMIT = 60  # keeps the exponentials of a wild trial step finite


@dataclass(frozen=True)
class Targets:
    """The label loss L, with the working response and weights that approximate it.

    Near its minimum, `loss` of the labelled rows' outputs is Σ weight·(output − fair)². So a closed
    form on `fair` and `weight` is a good start on any scale, and exact without a link.
    """

    fair: Array
    weight: Array
    loss: Callable[[torch.Tensor], torch.Tensor]


def precision(scores: Array, labels: Array) -> Array:
    """Return each label's relative precision, where gaps grow significantly with the score.

    Prices err in proportion to their size, so that a few of the largest would rule the fit. The
    gaps' spread is taken as a power of the score, found by regression (Harvey, 1976). It needs
    positive scores.
    """
    usable = ~np.isclose(labels, scores)
    if usable.sum() < 2 * FEWEST_UNITS or scores.min() <= 0 or not np.ptp(scores[usable]):
        return np.ones(len(scores))
    size, spread = np.log(scores[usable]), np.log(np.abs(labels - scores)[usable])
    size, spread = size - size.mean(), spread - spread.mean()
    power = size @ spread / (size @ size)
    error = np.std(spread - power * size) / np.linalg.norm(size)
    # The very smallest scores would otherwise count without limit.
    floored = np.maximum(scores, np.quantile(scores, 0.1))
    exponent = min(power, 1) if power > SURELY * error else 0
    return np.asarray(floored ** (-2 * exponent))


def targets_of(feed: Feed, rows: Rows, start: Array, labels: Array, weight: Array) -> Targets:
    """Return the label loss. `rows` and `start` are the labelled rows', standardised."""
    scale, unit = feed.scale, feed.scaling.unit
    if scale.linear:
        weight = weight * precision(feed.score(rows.score), labels)
    weight = weight / (weight.mean() if len(weight) else 1)
    if scale.linear or not len(labels):
        fair = feed.standardised(labels)
        weights, wanted = torch.tensor(weight), torch.tensor(fair)
        return Targets(fair, weight, lambda out: weights.to(out) @ (out - wanted.to(out)).square())
    # A generalised linear pilot says where the loss is to be approximated.
    design = np.column_stack([np.ones(len(labels)), start, *rows.attributes, *rows.features]).clip(
        -FAR, FAR
    )
    offset = scale.link(feed.score(start))

    def fitted(linked: Array) -> tuple[Array, Array]:
        mean = scale.inverse(scale.link(scale.inverse(linked)))
        return mean, weight * scale.slope(mean) ** 2 / scale.variance(mean)

    penalty = PILOT_RIDGE * fitted(offset)[1].mean()
    moved = design @ penalised_glm(design, labels, weight, penalty, scale, offset)
    mean, curvature = fitted(offset + moved)
    fair = start + (moved + (labels - mean) / scale.slope(mean)) / unit
    factors = weight / (curvature.mean() * unit**2)

    def loss(out: torch.Tensor) -> torch.Tensor:
        linked = (float(feed.scaling.centre[0]) + unit * out).clamp(-LINK_LIMIT, LINK_LIMIT)
        deviance: torch.Tensor = scale.loss(linked, out.new_tensor(labels), torch)
        return out.new_tensor(factors) @ deviance

    return Targets(fair, curvature / curvature.mean(), loss)
