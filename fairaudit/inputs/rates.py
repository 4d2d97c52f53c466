"""In a table of counts, a label may sum up the outcomes of all the people in its row."""

import numpy as np

from fairaudit.contract import Array, Case
from fairaudit.inputs.settings import Columns

ROUNDED = 0.005  # how far a rate that was given as a whole percentage may be off


def with_outcomes(case: Case, counts: Array, settings: Columns) -> Case:
    """A rate becomes that many outcomes of 0 and 1. The case has a row for each person.

    `counts` has the count of the table's row that each person comes from, and they are in order.
    """
    labels = case.fair[case.labelled]
    if settings.label_kind == "fair-score" or case.labels.rater or np.isin(labels, (0, 1)).all():
        return case
    row = np.floor(np.cumsum(1 / counts) - 0.5 / counts).astype(int)
    events = case.fair * counts
    if 0 <= labels.min() <= labels.max() <= 1 and settings.scale != "ratio":
        whole = np.abs(events - events.round()) <= ROUNDED * counts
        if settings.label_kind or whole[case.labelled].all():
            place = np.arange(len(case)) - np.searchsorted(row, row)
            return case.with_labels(np.where(case.labelled, place < events.round(), np.nan))
    # Any other mean of outcomes does not tell how they scatter, so its row is one observation.
    return case.with_clusters(row) if settings.label_kind and not case.clustered else case
