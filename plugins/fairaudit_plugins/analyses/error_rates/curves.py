"""The error rates in each tenth of an attribute, as a curve."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from fairaudit.contract import Case, Chart, Metric, Series
from fairaudit.contract.presenting import Column, Format, table_of
from fairaudit.contract.privacy import blurred_quantile
from fairaudit.contract.roles import UNKNOWN_NAME
from fairaudit.contract.splits import Split
from fairaudit.contract.splitting import range_splits
from fairaudit.contract.wording import is_absent

RANGES = 10


def curve_splits(case: Case) -> Iterator[Split]:
    """Yield the tenths of each attribute that is not judged by its cuts."""
    for split in range_splits(case, [RANGES], 0, promised=False):
        ranges = np.flatnonzero(split.listed & (np.array(split.names) != UNKNOWN_NAME))
        if len(ranges) > 1:
            yield split.only(ranges)


def _middles(split: Split) -> dict[str, float]:
    """Return the median in each range, rounded so that it is nobody's own value."""
    assert split.in_cells is not None
    ordered = split.case.census.attribute(split.along)
    below = np.append(0, split.in_cells[0].cumsum()).astype(int)
    first = below[split.membership.toarray().argmax(axis=0)]
    medians = ordered[[first + (split.rows - 1) // 2, first + split.rows // 2]].mean(axis=0)
    return {
        name: blurred_quantile(ordered, median)
        for name, median in zip(split.names, medians, strict=True)
    }


def curve_chart(
    name: str, split: Split, rates: Mapping[str, Sequence[Metric]], caption: str
) -> Iterator[Chart]:
    """Yield a chart with a line and a band for each title's rows, if any of them has a value."""
    middles = _middles(split)
    series = []
    for title, rows in rates.items():
        points = [(middles[row.where], row.value, row.lower, row.upper) for row in rows]
        if not all(is_absent(row.value) for row in rows):
            series.append(Series(title, *zip(*points, strict=True)))
    columns: dict[str, Column] = {
        title.capitalize(): (rows, Format(percent=True)) for title, rows in rates.items()
    }
    if series:
        table = table_of(columns)
        yield Chart(name, caption, split.along, "error rate", series, table=table, percent=True)
