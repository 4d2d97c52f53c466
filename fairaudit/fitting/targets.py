"""The labels as training sees them: the loss L on the case's scale, and its quadratic stand-in."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from fairaudit.contract import Array, Rows
from fairaudit.correction.feed import Feed

PILOT_STEPS = 8
PILOT_RIDGE = 5  # labels' weight, on standardised columns
LONGEST_STEP = 1.0  # on the link's axis, so that a rare outcome cannot throw the pilot far
FAR = 5  # standard deviations, beyond which a column moves the pilot no further
LINK_LIMIT = 60  # keeps the exponentials of a wild trial step finite


@dataclass(frozen=True)
class Targets:
    """Near its minimum, `loss` of the labelled rows' outputs is Σ weight·(output − fair)².

    So a closed form on `fair` and `weight` is a good start on any scale, and exact without a link.
    """

    fair: Array
    weight: Array
    loss: Callable[[torch.Tensor], torch.Tensor]


def targets_of(feed: Feed, rows: Rows, start: Array, labels: Array, weight: Array) -> Targets:
    """`rows` and `start` are the labelled rows', standardised."""
    scale, unit = feed.scale, feed.scaling.unit
    weight = weight / (weight.mean() if len(weight) else 1)
    if scale.linear or not len(labels):
        fair = feed.standardised(labels)
        return Targets(
            fair, weight, lambda out: out.new_tensor(weight) @ (out - out.new_tensor(fair)).square()
        )
    # A generalised linear pilot says where the loss is to be approximated.
    design = np.column_stack([np.ones(len(labels)), start, *rows.attributes, *rows.features]).clip(
        -FAR, FAR
    )
    slopes, ridge = np.zeros(design.shape[1]), PILOT_RIDGE * np.eye(design.shape[1])
    for _ in range(PILOT_STEPS):
        output = start + design @ slopes
        mean = scale.inverse(scale.link(feed.score(output)))
        curvature = weight * scale.slope(mean) ** 2 / scale.variance(mean)
        fair, working = (
            output + (labels - mean) / scale.slope(mean) / unit,
            curvature / curvature.mean(),
        )
        step = (
            np.linalg.solve(
                (design.T * working) @ design + ridge, design.T @ (working * (fair - start))
            )
            - slopes
        )
        slopes = slopes + step / max(unit * np.abs(design @ step).max() / LONGEST_STEP, 1)
    factors = weight / (curvature.mean() * unit**2)

    def loss(out: torch.Tensor) -> torch.Tensor:
        linked = (float(feed.scaling.centre[0]) + unit * out).clamp(-LINK_LIMIT, LINK_LIMIT)
        deviance: torch.Tensor = scale.loss(linked, out.new_tensor(labels), torch)
        return out.new_tensor(factors) @ deviance

    return Targets(fair, working, loss)
