"""A table of counts: its margins, and labels that sum up the outcomes of a row's people."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fairaudit.contract import Array, Case, Finding
from fairaudit.errors import InputError
from fairaudit.inputs import headers, limits
from fairaudit.inputs.margins import margin_rows
from fairaudit.inputs.settings import ColumnSettings
from fairaudit.inputs.table import InputTable


def _could_be_rates(labels: Array, counts: Array) -> bool:
    """Return whether each label times its count is a whole number, to the labels' precision."""
    places = next(
        (digits for digits in range(2, 7) if np.allclose(labels, labels.round(digits), 0, 1e-9)), 6
    )
    rounding_error = np.abs(labels - (labels * counts).round() / counts)
    return bool(
        0 <= labels.min() <= labels.max() <= 1 and rounding_error.max() <= 0.51 * 10.0**-places
    )


def check_counts(data: InputTable, settings: ColumnSettings, names: Sequence[str]) -> None:
    """Settle the rows that sum up others, and refuse counts that are no numbers of people."""
    if settings.count is None:
        return
    if settings.totals != "keep":
        headers.settle_totals(data, *margin_rows(data, settings.count, names))
    if settings.totals == "drop" and all(
        finding.code != "totals-dropped" for finding in data.findings
    ):
        message = f"No row of {data.called} was found to sum up others, so none was left out."
        data.findings.append(Finding("totals-dropped", message, "note"))
    counts = data.numbers(settings.count)
    if (wrong := ~((counts >= 0) & (counts == counts.round()))).any():
        raise data.fault(int(wrong.argmax()), settings.count, "is no whole number of people")
    limits.refuse_above(limits.PEOPLE, int(counts.sum()), "people")
    if counts.sum() < limits.FEWEST_ROWS:
        raise InputError(f"{data.name} counts under {limits.FEWEST_ROWS} people, too few to audit.")


def with_outcomes(case: Case, data: InputTable, settings: ColumnSettings) -> Case:
    """Replace a label that is a rate by outcomes of 0 and 1. A row's first people get the 1."""
    assert data.counted is not None
    (_, row, place), counts = data.counted, data.numbers(settings.count or "")
    labels = case.fair[case.labelled]
    if settings.label_kind == "fair-score" or case.labels.rater or np.isin(labels, (0, 1)).all():
        return case
    if settings.scale != "ratio" and _could_be_rates(labels, counts[case.labelled]):
        events = case.fair * counts
        return case.with_labels(np.where(case.labelled, place < events.round(), np.nan))
    if case.clustered:
        return case
    # Any other mean of outcomes does not tell how they scatter, so its row is one observation.
    if settings.label_kind:
        return case.with_clusters(row)
    labelling = replace(case.design.labelling, may_be_means=True)
    return replace(case, design=replace(case.design, labelling=labelling))
