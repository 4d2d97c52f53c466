"""Labels that were not made independently, but are a function of an input."""

import numpy as np
import pandas as pd
from scipy.special import gammaln

from fairaudit.contract import Case
from fairaudit.stats import FEWEST_UNITS

FEWEST_LABELS = 2 * FEWEST_UNITS
IN_STEP = 0.9995  # a rank correlation that only a formula reaches, rounding apart
BY_CHANCE = 1e-6  # that labels fall in a column's order
MOST_ROWS = 20_000


def label_source(labelled: Case) -> str | None:
    """Return an attribute or feature of which the label is a monotone function, if any."""
    labelled = labelled.take(np.asarray(np.isfinite(labelled.attributes).all(axis=1)))
    if len(labelled) < FEWEST_LABELS or not np.ptp(labelled.fair):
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
