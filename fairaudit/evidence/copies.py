"""Labels that equal their row's score. Nothing in the data tells a copy from an exact label."""

import numpy as np

from fairaudit.contract import Array, Case

FLOAT32_PRECISION = 1e-7  # the relative precision of a copy that was saved as float32
DIGITS = range(6, -4, -1)  # a copy may have been rounded to any of these
FEWEST_SCORES = 100  # distinct ones: with fewer, honest labels may well be in their order
LEAST_COPIED = 0.05  # of the labels: fewer copies hide under a twentieth of a bias


def _are_steps(score: Array, label: Array) -> bool:
    """Whether the labels are the score made coarse in any way, such as cut off or truncated."""
    scores, first, inverse = np.unique(score, return_index=True, return_inverse=True)
    rises = np.diff(label[first])
    is_coarser = len(scores) >= FEWEST_SCORES and 0 < np.count_nonzero(rises) < len(scores) / 2
    return bool(is_coarser and (label == label[first][inverse]).all() and (rises >= 0).all())


def possible_copies(case: Case, rounded: bool = True) -> Array:
    """Mark the rows whose label is their score, `rounded` or not, provided that they are many."""
    rows, copies = np.flatnonzero(case.labelled), np.zeros(len(case), dtype=bool)
    score, label = case.score[rows], case.fair[rows]
    forms = [score, *(score.round(digits) for digits in DIGITS if rounded)]
    equal = max(
        (np.isclose(form, label, FLOAT32_PRECISION, 0) for form in forms), key=np.count_nonzero
    )
    copies[rows] = (equal & (equal.sum() >= LEAST_COPIED * len(rows))) | _are_steps(score, label)
    return copies


def without(case: Case, rows: Array) -> Case:
    """Return the case with no labels on these rows."""
    return case.with_labels(np.where(rows, np.nan, case.fair))
