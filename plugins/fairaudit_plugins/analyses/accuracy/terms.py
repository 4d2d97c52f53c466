"""What the two measures of accuracy share."""

import numpy as np

from fairaudit.contract import (
    Array,
    Categorical,
    Metric,
)
from fairaudit.contract.judging import judge
from fairaudit.contract.splits import Against, Split

FEWEST_LABELS = 20  # in a window, with fewer of which its error is hardly known
MOST_LEVELS = 40  # of the score


def levels_of(score: Array) -> Array:
    """Return each row's range of the score, numbered from one, or zero where it has no score.

    The ranges are of the distinct scores, so that people who share one have others beside them.
    """
    count = int(np.clip(np.isfinite(score).sum() // (2 * FEWEST_LABELS), 2, MOST_LEVELS))
    distinct, position = np.unique(score, return_inverse=True)
    return Categorical.ranges(distinct, count).codes[position] + 1


def failing_rows(rows: list[Metric]) -> list[Metric]:
    """Return the rows that would fail if no doubt held them back."""
    if not any(row.is_test and row.rule(row) == "fail" for row in rows):  # judging only widens
        return []
    return [row for row in judge(rows, (), {}).metrics if row.status == "fail"]


def set_against(split: Split) -> Against:
    """Return whom a window is compared with: a named comparator, or everyone outside it."""
    return "others" if split.named_comparator is None else "comparator"
