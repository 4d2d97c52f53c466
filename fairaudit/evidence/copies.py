"""Labels that equal their row's score. Nothing in the data tells a copy from an exact label."""

import numpy as np

from fairaudit.contract import Array, Case

SINGLE = 1e-7  # the relative precision of a copy that was saved as float32
DIGITS = range(6, -4, -1)  # a copy may have been rounded to any of these
OFTEN = 0.05  # of the labels: fewer copies hide under a twentieth of a bias


def possible_copies(case: Case, rounded: bool = True) -> Array:
    """The rows whose label is their score, `rounded` or not. None, unless they are many."""
    rows, copies = np.flatnonzero(case.labelled), np.zeros(len(case), dtype=bool)
    score, label = case.score[rows], case.fair[rows]
    forms = [score, *(score.round(digits) for digits in DIGITS if rounded)]
    equal = max((np.isclose(form, label, SINGLE, 0) for form in forms), key=np.count_nonzero)
    copies[rows] = equal & (equal.sum() >= OFTEN * len(rows))
    return copies


def without(case: Case, rows: Array) -> Case:
    """With no labels on these rows."""
    return case.with_labels(np.where(rows, np.nan, case.fair))
