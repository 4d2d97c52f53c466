"""`calibrate`: one monotone curve from a score that only orders people to the labels' unit.

The curve is a function of each score's rank, so the score's own unit cannot matter.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from fairaudit.contract import Array, Case
from fairaudit.contract.census import SPACED
from fairaudit.correction.curve import Curve
from fairaudit.fitting.ramps import ramps

FEWEST_TO_CALIBRATE = 20
FOLDS = 20
FEW_VALUES = 25  # a score with no more values than this, such as deciles, has a knot at each
MOST_KNOTS = 16
FINER = (1, 2, 4)  # times the knots that suit noisy labels
MOST_JUMPS = 8
CHOOSING_LABELS = 20_000  # are enough to choose among those
TABLE_POINTS = 129  # of the stored curve, which is in the score's own unit
LEAST_SHARE = 0.01  # of the way to the labels' mean: a calibrated score is never a certainty


def _normal_scores(case: Case, sign: int = 1) -> tuple[Array, Array]:
    """Return everyone's distinct scores times the sign, and their mid-ranks' normal scores.

    Of a large table, they are those at even steps of the normal score.
    """
    ordered = case.census.scores
    people = len(ordered)
    ranks = np.arange(min(people, SPACED))
    if people > SPACED:
        lowest = ndtri(0.5 / people)
        ranks = (ndtr(np.linspace(lowest, -lowest, SPACED)) * people).astype(int)
    distinct = np.unique(ordered[ranks])[::sign]
    below, up_to = ordered.searchsorted(distinct), ordered.searchsorted(distinct, "right")
    return sign * distinct, sign * ndtri((below + up_to) / 2 / people)


def direction(case: Case) -> int:
    """Return +1 if the labels rise with the score, −1 if they fall, and 0 if they cannot say."""
    labelled = case.take(case.labelled)
    if len(labelled) < FEWEST_TO_CALIBRATE or not np.ptp(labelled.fair):
        return 0
    ranks = np.interp(labelled.score, *_normal_scores(labelled))
    covariance = np.cov(ranks, labelled.fair, aweights=labelled.label_weight)[0, 1]
    return -1 if covariance < 0 else 1


def _knots(normal: Array, count: int) -> Array:
    """Return knots at even steps of the normal score.

    These are finer in the tails, where a risk curve bends most.
    """
    last = ndtri(1 - min(0.5 / count**1.5, 0.2))
    inner = np.linspace(-last, last, count)
    return np.concatenate(
        [normal[:1], inner[(inner > normal[0]) & (inner < normal[-1])], normal[-1:]]
    )


def _monotone_fit(knots: Array, ranks: Array, labelled: Case) -> tuple[float, Array]:
    """Fit a rising linear spline by least squares. Return its Schwarz criterion and heights.

    `ranks` are the labelled rows' normal scores, here and below.
    """
    from scipy.optimize import nnls

    weight = labelled.label_weight / labelled.label_weight.sum()
    steps = ramps(ranks, knots)
    centre, mean = weight @ steps, weight @ labelled.fair
    design, root = steps - centre, np.sqrt(weight)
    orthogonal, triangle = np.linalg.qr(design * root[:, None])
    rises = nnls(triangle, orthogonal.T @ (root * (labelled.fair - mean)), maxiter=1000)[0]
    error, labels = weight @ (labelled.fair - mean - design @ rises) ** 2, 1 / (weight @ weight)
    heights = mean - centre @ rises + np.append(0, rises.cumsum())
    return error * labels ** (len(knots) / labels), heights


def _around_a_jump(knots: Array, ranks: Array, labelled: Case) -> Array:
    """Return the two neighbouring ranks between which a step would explain the most."""
    from scipy.linalg import orth

    order, root = np.argsort(-ranks), np.sqrt(labelled.label_weight)
    ranks, fair, root = ranks[order], labelled.fair[order], root[order]
    design = np.column_stack([np.ones(len(ranks)), ramps(ranks, knots)]) * root[:, None]
    basis = orth(design, 1e-9)
    residuals = root * fair - basis @ (basis.T @ (root * fair))
    # A step is one for the rows above it, so its sums over them are running sums.
    unexplained = np.cumsum(root**2) - (np.cumsum(basis * root[:, None], axis=0) ** 2).sum(axis=1)
    gain = np.cumsum(root * residuals) / np.sqrt(np.maximum(unexplained, 1e-6 * root.mean() ** 2))
    above = np.argmax(gain[:-1] * (np.diff(ranks) < 0))
    return np.asarray(ranks[above : above + 2])


def _best_knots(normal: Array, ranks: Array, labelled: Case) -> Array:
    """Return the knots with the least Schwarz criterion. `normal` has all normal scores.

    With precise labels, what a coarse curve misses would show as a bias, so they get a finer one. A
    jump, which no even knots can follow, gets a knot on each side.
    """
    if len(normal) <= FEW_VALUES:
        return normal
    thinned = slice(None, None, len(ranks) // CHOOSING_LABELS + 1)
    count = int(np.clip(len(ranks) ** (1 / 3), 3, MOST_KNOTS))
    choices = [
        _knots(normal, finer * count)
        for finer in FINER
        if finer == 1 or finer * count < len(ranks) / 4
    ]
    sample = labelled.take(thinned)

    def criterion(knots: Array) -> float:
        return _monotone_fit(knots, ranks[thinned], sample)[0]

    def with_jumps(knots: Array) -> tuple[float, Array]:
        least = criterion(knots)
        for _ in range(MOST_JUMPS):
            more_knots = np.union1d(knots, _around_a_jump(knots, ranks[thinned], sample))
            if (extended := criterion(more_knots)) >= least:
                break
            least, knots = extended, more_knots
        return least, knots

    return min(map(with_jumps, choices), key=lambda pair: pair[0])[1]


def _monotone_curve(knots: Array, ranks: Array, labelled: Case) -> Curve:
    heights = _monotone_fit(knots, ranks, labelled)[1]
    mean = np.average(labelled.fair, weights=labelled.label_weight)
    low, high = (
        end + LEAST_SHARE * (mean - end) if labelled.scale.is_outcome(end) else end
        for end in (labelled.fair.min(), labelled.fair.max())
    )
    return Curve(np.array([knots, heights.clip(low, high)]))


def cross_fitted(case: Case, sign: int) -> Case:
    """Return everyone with a calibrated score, from a curve that never saw their own label."""
    distinct, normal = _normal_scores(case, sign)
    rows = np.flatnonzero(case.labelled)
    labelled = case.take(rows)
    ranks = np.interp(sign * labelled.score, distinct, normal)
    knots, fold = _best_knots(normal, ranks, labelled), labelled.units % FOLDS
    whole = _monotone_curve(knots, ranks, labelled)

    def of_unlabelled(others: Case) -> Array:
        return whole(np.interp(sign * others.score, distinct, normal))

    calibrated = of_unlabelled(case)
    for held in (fold == number for number in np.unique(fold)):
        if not held.all():
            curve = _monotone_curve(knots, ranks[~held], labelled.take(~held))
            calibrated[rows[held]] = curve(ranks[held])
    return case.with_score(calibrated, of_unlabelled)


def curve_of(case: Case, label_rows: Array, sign: int) -> Curve:
    """Return the curve from the score's unit to the labels', fitted on these rows' labels."""
    (distinct, normal), labelled = _normal_scores(case, sign), case.take(label_rows)
    ranks = np.interp(sign * labelled.score, distinct, normal)
    heights = _monotone_curve(_best_knots(normal, ranks, labelled), ranks, labelled)(normal)
    if len(distinct) > FEW_VALUES:  # knots between the scores, so that none is a person's
        between = np.interp(
            np.linspace(normal[0], normal[-1], TABLE_POINTS), normal, np.arange(len(normal))
        )
        knots = np.interp(
            np.floor(between).clip(max=len(normal) - 2) + 0.5, np.arange(len(normal)), distinct
        )
        distinct, heights = knots, np.interp(knots, distinct, heights)
    return Curve.through(sign * distinct, heights)
