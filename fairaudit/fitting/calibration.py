"""`calibrate`: one monotone curve from a score that only orders people to the labels' unit.

The curve is a function of each score's rank, so the score's own unit cannot matter.
"""

import numpy as np
from scipy.special import ndtri

from fairaudit.contract import Array, Case
from fairaudit.correction.curve import Curve

FEWEST_LABELS = 20
FOLDS = 20
OWN_KNOTS = 25  # a score with no more values than this, such as deciles, has a knot at each
MOST_KNOTS = 16
TABLE_POINTS = 129  # of the stored curve, which is in the score's own unit
LEAST_SHARE = 0.01  # of the way to the labels' mean: a calibrated score is never a certainty


def _normal_scores(score: Array) -> tuple[Array, Array, Array]:
    """The distinct scores, the normal score of each one's middle rank, and each row's position."""
    distinct, position, counts = np.unique(score, return_inverse=True, return_counts=True)
    return distinct, ndtri((counts.cumsum() - counts / 2) / len(score)), position


def direction(case: Case) -> int:
    """+1 if the labels rise with the score, −1 if they fall, and 0 if they cannot say."""
    labelled = case.take(case.labelled)
    if len(labelled) < FEWEST_LABELS or not np.ptp(labelled.fair):
        return 0
    _, normal, position = _normal_scores(labelled.score)
    return (
        -1
        if np.cov(normal[position], labelled.fair, aweights=labelled.label_weight)[0, 1] < 0
        else 1
    )


def _rising(normal: Array, at: Array, labelled: Case) -> Curve:
    """Least squares among the rising broken lines. `normal` are all normal scores that occur."""
    from scipy.optimize import nnls

    knots = normal
    if len(normal) > OWN_KNOTS:
        count = int(np.clip(len(at) ** (1 / 3), 3, MOST_KNOTS))
        # Even steps of the normal score are finer in the tails, where a risk curve bends most.
        reach = ndtri(1 - min(0.5 / count**1.5, 0.2))
        inner = np.linspace(-reach, reach, count)
        knots = np.concatenate(
            [normal[:1], inner[(inner > normal[0]) & (inner < normal[-1])], normal[-1:]]
        )
    weight = labelled.label_weight / labelled.label_weight.sum()
    ramps = np.clip((at[:, None] - knots[:-1]) / np.diff(knots), 0, 1)
    centre, mean = weight @ ramps, weight @ labelled.fair
    design, root = ramps - centre, np.sqrt(weight)
    orthogonal, triangle = np.linalg.qr(design * root[:, None])
    rises = nnls(triangle, orthogonal.T @ (root * (labelled.fair - mean)), maxiter=1000)[0]
    heights = mean - centre @ rises + np.append(0, rises.cumsum())
    low, high = (
        end + LEAST_SHARE * (mean - end) * labelled.scale.is_outcome(end)
        for end in (labelled.fair.min(), labelled.fair.max())
    )
    return Curve(np.array([knots, heights.clip(low, high)]))


def cross_fitted(case: Case, sign: int) -> Array:
    """Each row's calibrated score. A labelled row's comes from a curve that never saw its label."""
    _, normal, position = _normal_scores(sign * case.score)
    rows = np.flatnonzero(case.labelled)
    labelled, at = case.take(rows), normal[position[rows]]
    calibrated, fold = _rising(normal, at, labelled)(normal)[position], labelled.units % FOLDS
    for held in (fold == number for number in np.unique(fold)):
        if not held.all():
            calibrated[rows[held]] = _rising(normal, at[~held], labelled.take(~held))(at[held])
    return np.asarray(calibrated)


def curve_of(case: Case, label_rows: Array, sign: int) -> Curve:
    """From the score's own unit, by these labels."""
    distinct, normal, position = _normal_scores(sign * case.score)
    heights = _rising(normal, normal[position[label_rows]], case.take(label_rows))(normal)
    if len(distinct) > OWN_KNOTS:  # knots between the scores, so that none is a person's
        between = np.interp(
            np.linspace(normal[0], normal[-1], TABLE_POINTS), normal, np.arange(len(normal))
        )
        knots = np.interp(
            np.floor(between).clip(max=len(normal) - 2) + 0.5, np.arange(len(normal)), distinct
        )
        distinct, heights = knots, np.interp(knots, distinct, heights)
    return Curve.through(sign * distinct, heights)
