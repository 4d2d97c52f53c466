"""In a table of counts, a label may sum up the outcomes of all the people in its row."""

from dataclasses import replace

import numpy as np

from fairaudit.contract import Array, Case
from fairaudit.inputs.settings import ColumnSettings


def _could_be_rates(labels: Array, counts: Array) -> bool:
    """Return whether each label times its count is a whole number, to the labels' precision."""
    places = next(
        (digits for digits in range(2, 7) if np.allclose(labels, labels.round(digits), 0, 1e-9)), 6
    )
    rounding_error = np.abs(labels - (labels * counts).round() / counts)
    return bool(
        0 <= labels.min() <= labels.max() <= 1 and rounding_error.max() <= 0.51 * 10.0**-places
    )


def with_outcomes(case: Case, counts: Array, settings: ColumnSettings) -> Case:
    """Replace a label that is a rate by the corresponding outcomes of 0 and 1.

    The case has a row for each person, in the table's order. `counts` has the count of the
    table's row that each person comes from.
    """
    labels = case.fair[case.labelled]
    if settings.label_kind == "fair-score" or case.labels.rater or np.isin(labels, (0, 1)).all():
        return case
    row = np.floor(np.cumsum(1 / counts) - 0.5 / counts).astype(int)
    if settings.scale != "ratio" and _could_be_rates(labels, counts[case.labelled]):
        place, events = np.arange(len(case)) - np.searchsorted(row, row), case.fair * counts
        return case.with_labels(np.where(case.labelled, place < events.round(), np.nan))
    if case.clustered:
        return case
    # Any other mean of outcomes does not tell how they scatter, so its row is one observation.
    if settings.label_kind:
        return case.with_clusters(row)
    labelling = replace(case.design.labelling, may_be_means=True)
    return replace(case, design=replace(case.design, labelling=labelling))
