"""A metric's arguments, checked and made into a case. Rows are matched by position."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import fdtrc

from fairaudit.contract import Array, Case, Categorical
from fairaudit.contract.robust import MANY_VALUES
from fairaudit.errors import InputError, listed
from fairaudit.inputs import limits
from fairaudit.stats import FEWEST_UNITS

UNNAMED = "sensitive_feature"
BY_CHANCE = 1e-5  # that the values along an ordered column seem to jump about


def _as_floats(values: ArrayLike, name: str) -> Array:
    array = np.asarray(values)
    if array.dtype == object:
        array = np.where(pd.isna(array), np.nan, array)
    try:
        numbers = array.astype(float)
    except (TypeError, ValueError):
        raise InputError(
            f"{name} must hold numbers or booleans. For classes in words, compare them with the "
            "positive one first, as in y == 'yes'."
        ) from None
    if np.isinf(numbers).any():
        raise InputError(f"{name} has infinite values.")
    return numbers


def _require_length(name: str, length: int, rows: int) -> None:
    if length != rows:
        raise InputError(f"{name} has {length:,} rows, but there are {rows:,} scores.")


def number_column(values: ArrayLike, name: str, rows: int | None = None) -> Array:
    """Return one float per row, from the shape (n,) or (n, 1). A missing value is NaN."""
    numbers = _as_floats(values, name)
    if numbers.ndim == 0 or numbers.shape[1:] not in ((), (1,)):
        raise InputError(f"{name} must have one value per row, but has the shape {numbers.shape}.")
    if rows is not None:
        _require_length(name, len(numbers), rows)
    return numbers.ravel()


def _predictions(y_pred: ArrayLike) -> Array:
    numbers = _as_floats(y_pred, "y_pred")
    if np.isnan(numbers).any():
        raise InputError("y_pred has missing values. Every row needs a prediction.")
    if numbers.shape[1:] == (2,) and np.allclose(numbers.sum(axis=1), 1, atol=1e-3):
        numbers = numbers[:, 1]  # These are the two columns of predict_proba.
    return number_column(numbers, "y_pred")


def _labels(y_true: ArrayLike, score: Array) -> Array:
    labels = number_column(y_true, "y_true", len(score))
    classes = np.unique(labels[~np.isnan(labels)])
    if not len(classes):
        raise InputError("y_true has no label: all its values are missing.")
    are_probabilities = score.min() >= 0 and score.max() <= 1 and not np.isin(score, classes).all()
    if len(classes) == 2 and are_probabilities and (classes[0] < 0 or classes[1] > 1):
        raise InputError(
            f"y_pred looks like probabilities, but y_true has the classes {classes[0]:g} and "
            f"{classes[1]:g}. Give y_true as 0 and 1, as in y == {classes[1]:g}."
        )
    return labels


def weight_column(sample_weight: ArrayLike, rows: int) -> Array:
    """Return one weight per row. None is negative, and some are positive."""
    weight = number_column(sample_weight, "sample_weight", rows)
    if not (weight >= 0).all() or not weight.any():
        raise InputError("sample_weight must not be missing, negative or all zero.")
    return weight


def _feature_columns(features: Any, rows: int) -> dict[str, pd.Series]:
    if features is None:
        raise InputError("sensitive_features is None. Give the columns to compare people by.")
    if isinstance(features, str):
        raise InputError(f"sensitive_features takes the values of a column, as X[{features!r}].")
    if isinstance(features, Mapping | pd.DataFrame):
        named = list(features.items())
    elif hasattr(features, "columns"):  # This is another library's frame, such as polars'.
        named = [(name, features[name].to_list()) for name in features.columns]
    elif np.ndim(features) == 2:
        named = [(f"{UNNAMED}_{i}", column) for i, column in pd.DataFrame(features).items()]
    else:
        named = [(getattr(features, "name", None) or UNNAMED, features)]
    columns = {str(name): pd.Series(values).infer_objects() for name, values in named}
    if not columns or len(columns) < len(named):
        raise InputError("sensitive_features needs one column or more, each with its own name.")
    for name, column in columns.items():
        _require_length(f"The sensitive feature {name!r}", len(column), rows)
    return columns


def _jumps_about(codes: Array, values: Array) -> bool:
    """Whether the codes' mean values surely differ, and neighbours are no more alike than others.

    The first is a one-way analysis of variance. The second is von Neumann's ratio, which is
    near 2 for means in no order, and near 0 along a curve or a step.
    """
    known = (codes >= 0) & ~np.isnan(values)
    _, codes, counts = np.unique(codes[known], return_inverse=True, return_counts=True)
    between_df, within_df = len(counts) - 1, len(codes) - len(counts)
    if min(between_df, within_df) < 1:
        return False
    values = values[known] - values[known].mean()
    means = np.bincount(codes, values) / counts
    between = counts @ means**2 / between_df
    within = np.sum((values - means[codes]) ** 2) / within_df
    successive = np.mean(np.diff(means) ** 2 / (1 / counts[1:] + 1 / counts[:-1]))
    if successive - within <= (between - within) / 2:
        return False
    return bool(within == 0 or fdtrc(between_df, within_df, between / within) < BY_CHANCE)


def _attribute_or_group(name: str, column: pd.Series, compared: Array) -> Array | Categorical:
    """Read a column as amounts or as categories. `compared` is what its windows will average."""
    if column.dtype.kind in "mM":
        raise InputError(f"The sensitive feature {name!r} has times. Give ages or other numbers.")
    if column.dtype.kind not in "iuf":
        group = Categorical.of(column)
        limits.refuse_above(limits.GROUP_CATEGORIES, len(group.names), f"categories in {name!r}")
        return group
    numbers = number_column(column, f"The sensitive feature {name!r}")
    codes, distinct = pd.factorize(numbers, sort=True)
    has_few_values = len(distinct) <= min(MANY_VALUES, len(numbers) / FEWEST_UNITS)
    may_be_codes = len(distinct) <= limits.GROUP_CATEGORIES and not (distinct % 1).any()
    if has_few_values or (may_be_codes and _jumps_about(codes, compared)):
        names = (np.format_float_positional(value, trim="-") for value in distinct)
        return Categorical(codes, tuple(names))
    return numbers


def case_of(
    y_true: ArrayLike | None,
    y_pred: ArrayLike,
    sensitive_features: Any,
    sample_weight: ArrayLike | None,
) -> Case:
    """Return the rows of positive weight, in an order that does not depend on the given one."""
    score = _predictions(y_pred)
    rows = len(score)
    if not rows:
        raise InputError("y_pred is empty.")
    labels = np.full(rows, np.nan) if y_true is None else _labels(y_true, score)
    weight = np.ones(rows) if sample_weight is None else weight_column(sample_weight, rows)
    compared = score if y_true is None else score - labels
    used = weight > 0
    columns = {
        name: _attribute_or_group(name, column[used], compared[used])
        for name, column in _feature_columns(sensitive_features, rows).items()
    }
    attributes = {name: c for name, c in columns.items() if not isinstance(c, Categorical)}
    groups = {name: c for name, c in columns.items() if isinstance(c, Categorical)}
    if empty := [name for name, group in groups.items() if not group.names]:
        raise InputError(f"The sensitive feature {listed(empty)} has only missing values.")
    case = Case.of(
        attributes,
        score[used],
        fair=labels[used],
        groups=groups,
        weight=None if sample_weight is None else weight[used],
    )
    # Standard errors come from seeded bundles of rows, which would otherwise follow their order.
    keys = [case.score, case.fair, case.weight, *case.attributes.T]
    keys += [group.codes for group in groups.values()]
    hashes = pd.util.hash_pandas_object(pd.DataFrame(dict(enumerate(keys))), index=False)
    return case.take(np.argsort(hashes.to_numpy()))
