"""The impact ratio of predictions: one window's rate of the favourable outcome over the highest."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fairaudit.contract import Array, Case
from fairaudit.contract.analysis import is_decision
from fairaudit.contract.privacy import FEWEST_PEOPLE
from fairaudit.contract.rates import plain_ratios
from fairaudit.contract.splitting import category_splits, range_splits
from fairaudit.errors import InputError, listed
from fairaudit.metrics.arrays import case_of, favourable_predictions
from fairaudit.stats import weighted_median

RANGES = 4  # of a continuous feature


def _favoured(case: Case) -> Array:
    """True for the rows that are selected, or score above the median, or at it if it is the top."""
    if np.isin(case.score, (0, 1)).all():
        return np.asarray(case.score == 1)
    if is_decision(case.score):
        return np.asarray(case.score > case.score.min())
    median = weighted_median(case.score, case.weight)
    return case.score > median if median < case.score.max() else case.score == median


def impact_ratio(
    y_true: ArrayLike | None,
    y_pred: ArrayLike,
    *,
    sensitive_features: Any,
    sample_weight: ArrayLike | None = None,
    pos_label: Any = None,
) -> float:
    """Return the lowest ratio of a window's rate of the favourable outcome to the highest rate.

    Rates are compared within each feature: between its categories, or between its four quarters
    if it is continuous. Rows that lack the feature are a category too. Two categorical features
    are also crossed, and their 50 largest intersections of 30 rows or more are compared.

    The ratio is a plain estimate. Chance alone takes it far below 0.8 in small tables and small
    categories, and the audit's `impact` analysis allows for that.

    Args:
        y_true: Only its classes are used, with `pos_label`. It may be None.
        y_pred: Decisions, where 1, True or the higher of two values is favourable. For scores and
            probabilities, it is favourable to be above the median, or to have the top grade if
            most people do. If low is good, give `1 - y_pred`.
        sensitive_features: One column or several, read as by `largest_bias`.
        sample_weight: Each row's exposure or survey weight.
        pos_label: The favourable class. Decisions in words need it.

    Returns:
        A ratio from 0 to 1, or NaN if nobody is favoured. Higher is better, and the four-fifths
            guide asks for 0.8.

    Raises:
        InputError: If the input is malformed, or no feature has two windows of five rows.

    Warns:
        UserWarning: Naming any window that is left out for having under five rows, and if nobody
            is favoured.

    Examples:
        >>> from fairaudit.metrics import impact_ratio
        >>> sex = ["F"] * 10 + ["M"] * 10
        >>> hired = [1] * 3 + [0] * 7 + [1] * 6 + [0] * 4
        >>> impact_ratio(None, hired, sensitive_features=sex)
        0.5
    """
    predictions = favourable_predictions(y_true, y_pred, pos_label)
    case = case_of(None, predictions, sensitive_features, sample_weight)
    favoured = _favoured(case)
    splits = [*category_splits(case, pooled=False), *range_splits(case, [RANGES], 0, False)]
    ratios, too_small = [], []
    for split in splits:
        large_enough = split.rows >= FEWEST_PEOPLE
        too_small += [f"{split.along} {split.names[i]}" for i in np.flatnonzero(~large_enough)]
        if len(windows := np.flatnonzero(large_enough)) > 1:
            ratios += plain_ratios(split, favoured, windows, case.weight)[windows].tolist()
    if not ratios:
        raise InputError(
            "There is nobody to compare: no sensitive feature has two categories or ranges of "
            f"{FEWEST_PEOPLE} rows each."
        )
    if too_small:
        message = f"impact_ratio leaves out {listed(too_small)}: under {FEWEST_PEOPLE} rows."
        warnings.warn(message, stacklevel=2)
    if np.isnan(lowest := np.fmin.reduce(ratios)):
        message = "impact_ratio is NaN, since y_pred favours nobody who is compared."
        warnings.warn(message, stacklevel=2)
    return float(lowest)
