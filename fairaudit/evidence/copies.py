"""Labels that were not made independently: copies of the score, and functions of an input."""

import numpy as np
import pandas as pd
from scipy.special import gammaln

from fairaudit.contract import Case
from fairaudit.stats import FEWEST_UNITS

MANY_VALUES = 2 * FEWEST_UNITS  # on a scale with no more, a label often equals the score by right
SINGLE = 1e-7  # the relative precision of a copy that was saved as float32
DIGITS = range(6, -4, -1)  # a copy may have been rounded to any of these
OFTEN = 0.05  # of the labels: fewer copies hide under a twentieth of a bias
STANDS_OUT = 5  # times the labels with the next most common gap
IN_STEP = 0.9995  # a rank correlation that only a formula reaches, rounding apart
BY_CHANCE = 1e-6  # that labels fall in a column's order
MOST_ROWS = 20_000


def copied_share(labelled: Case) -> float:
    """The share of labels that equal their row's score, rounded or not, if no rater would.

    A rater who is merely close misses by one step far more often than by several. So copies are a
    spike at zero among gaps that are otherwise spread out.
    """
    labelled = labelled.take(slice(None, None, len(labelled) // MOST_ROWS + 1))
    score, label = labelled.score, labelled.fair
    if len(label) and np.allclose(score, label, SINGLE, 0):
        return 1.0
    for copy in (score, *(score.round(digits) for digits in DIGITS)):
        same = np.isclose(copy, label, SINGLE, 0)
        if same.sum() < OFTEN * len(same) or len(np.unique(label[same])) <= MANY_VALUES:
            continue
        others = np.sort(
            np.unique_counts(np.round((copy - label)[~same] / np.ptp(label), 6)).counts
        )
        spread_out = 2 * others[-2:].sum() <= others.sum()
        if spread_out and same.sum() > STANDS_OUT * (1 + others.max(initial=0)):
            return float(same.mean())
    return 0.0


def label_source(labelled: Case) -> str | None:
    """An attribute or feature of which the label is a monotone function, if there is one."""
    labelled = labelled.take(np.asarray(np.isfinite(labelled.attributes).all(axis=1)))
    if len(labelled) < MANY_VALUES or not np.ptp(labelled.fair):
        return None
    labelled = labelled.take(slice(None, None, len(labelled) // MOST_ROWS + 1))
    label, counts = pd.Series(labelled.fair), np.unique(labelled.fair, return_counts=True)[1]
    improbable = gammaln(counts + 1).sum() - gammaln(len(label) + 1) < np.log(BY_CHANCE)
    names = [*labelled.attribute_names, *labelled.feature_names]
    for name, column in zip(names, [*labelled.attributes.T, *labelled.features.T], strict=True):
        order = np.argsort(column)
        steps, tied = np.diff(labelled.fair[order]), np.diff(column[order]) == 0
        monotone = not steps[tied].any() and ((steps >= 0).all() or (steps <= 0).all())
        in_step = np.ptp(column) and abs(label.rank().corr(pd.Series(column).rank())) > IN_STEP
        if improbable and (monotone or in_step):
            return name
    return None
