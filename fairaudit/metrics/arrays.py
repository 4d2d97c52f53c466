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
        raise InputError(f"{name} must hold numbers or booleans.") from None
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


def _classes(labels: ArrayLike) -> list[Any]:
    """Return the labels' distinct values, in scikit-learn's order."""
    distinct = pd.Series(np.asarray(labels, dtype=object).ravel()).dropna().unique()
    return sorted(distinct, key=lambda value: (isinstance(value, str), value))


def _are_words(values: ArrayLike) -> bool:
    try:
        np.asarray(pd.Series(np.asarray(values).ravel()).dropna(), dtype=float)
    except (TypeError, ValueError):
        return True
    return False


def _are_predicted_classes(y_true: ArrayLike | None, y_pred: ArrayLike) -> bool:
    """Whether these are what a classifier's `predict` gives: a few classes, typed as its labels."""
    predictions = np.asarray(y_pred)
    labels = predictions if y_true is None else np.asarray(y_true)
    if predictions.shape[1:] not in ((), (1,)):
        return False
    if _are_words(predictions):
        return True
    if (_as_floats(predictions, "y_pred") % 1 != 0).any():
        return False
    # Floats are a regressor's or are probabilities, unless a classifier was trained on floats.
    if predictions.dtype.kind == "f" and (labels.dtype.kind != "f" or np.isnan(labels).any()):
        return False
    classes = _classes(labels)
    are_whole = _are_words(labels) or all(float(value) % 1 == 0 for value in classes)
    return are_whole and 1 < len(classes) <= MANY_VALUES


def favourable_predictions(y_true: ArrayLike | None, y_pred: ArrayLike, pos_label: Any) -> Array:
    """Return the predictions as numbers that are higher where `pos_label` is predicted."""
    if pos_label is None:
        if _are_words(y_pred):
            words = listed(_classes(y_pred))
            raise InputError(f"y_pred holds {words}. Name the favourable one as pos_label.")
        return _predictions(y_pred)
    classes = _classes(y_pred if y_true is None else y_true)
    if not _are_predicted_classes(y_true, y_pred):
        return _predictions(y_pred, 0 if y_true is not None and pos_label in classes[:-1] else 1)
    if len(classes) > 1 and pos_label not in classes:
        raise InputError(f"pos_label is {pos_label!r}, but the classes are {listed(classes)}.")
    return _predictions(_indicator(y_pred, pos_label))


def _indicator(values: ArrayLike, positive: Any) -> Array:
    """Return 1 for the positive class, 0 for any other, and NaN where the value is missing."""
    cells = np.asarray(values, dtype=object)
    missing = pd.isna(cells)
    return np.where(missing, np.nan, np.where(missing, np.nan, cells) == positive)


def _predictions(y_pred: ArrayLike, positive_column: int = 1) -> Array:
    numbers = _as_floats(y_pred, "y_pred")
    if np.isnan(numbers).any():
        raise InputError("y_pred has missing values. Every row needs a prediction.")
    is_proba = numbers.ndim == 2 and np.allclose(numbers.sum(axis=1), 1, atol=1e-3)
    if is_proba and numbers.shape[1] == 2:
        numbers = numbers[:, positive_column]
    elif is_proba and numbers.shape[1] > 2:
        raise InputError(
            f"y_pred has the probabilities of {numbers.shape[1]} classes. Take one at a time, as "
            "y_true == classes_[k] beside y_pred[:, k]."
        )
    return number_column(numbers, "y_pred")


def label_column(y: ArrayLike, name: str, score: Array, pos_label: Any = None) -> Array:
    """Return one float per row. Two classes beside probabilities become 0 and 1.

    The positive class is `pos_label`, or else the last in sorted order, as in scikit-learn.
    """
    are_probabilities, are_words = not ((score < 0) | (score > 1)).any(), _are_words(y)
    if pos_label is None and not are_words:
        labels = number_column(y, name, len(score))
        are_codes = are_probabilities and ((labels < 0) | (labels > 1)).any()
        if not are_codes or len(np.unique(labels[~np.isnan(labels)])) != 2:
            return labels
    classes = _classes(y)
    if len(classes) > 2:
        raise InputError(
            f"{name} has more than two classes: {listed(classes)}. Take one at a time, as in "
            f"{name} == {classes[-1]!r}."
        )
    if not are_probabilities:
        raise InputError(f"{name} holds classes, so the scores must be probabilities, from 0 to 1.")
    if pos_label is not None and len(classes) == 2 and pos_label not in classes:
        raise InputError(f"pos_label is {pos_label!r}, but {name} holds {listed(classes)}.")
    positive = classes[-1] if pos_label is None else pos_label
    return number_column(_indicator(y, positive), name, len(score))


def _scores_and_labels(
    y_true: ArrayLike | None, y_pred: ArrayLike, pos_label: Any
) -> tuple[Array, Array]:
    """Return the scores, and the labels with NaN where there is none."""
    if not np.asarray(y_pred).size:
        raise InputError("y_pred is empty.")
    if y_true is None:
        score = _predictions(y_pred)
        return score, np.full(len(score), np.nan)
    if _are_predicted_classes(y_true, y_pred):
        raise InputError(
            "y_pred holds predicted classes, whose mean error is no bias: the true probabilities, "
            "once cut at a half, can look more biased than a wrong model. Give probabilities, as "
            'with make_scorer(..., response_method="predict_proba"). For more than two classes, '
            "take one at a time. If these whole numbers are amounts or probabilities, give y_true "
            "as integers and y_pred as floats."
        )
    is_first = pos_label is not None and pos_label in _classes(y_true)[:-1]
    score = _predictions(y_pred, 0 if is_first else 1)
    labels = label_column(y_true, "y_true", score, pos_label)
    if np.isnan(labels).all():
        raise InputError("y_true has no label: all its values are missing.")
    return score, labels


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
    if isinstance(features, pd.MultiIndex):
        features = features.to_frame(index=False, allow_duplicates=True)
    are_series = isinstance(features, list | tuple) and all(
        hasattr(f, "name") and hasattr(f, "shape") for f in features
    )
    if isinstance(features, Mapping | pd.DataFrame):
        named = list(features.items())
    elif are_series and len(features) != rows:
        named = [(column.name or f"{UNNAMED}_{i}", column) for i, column in enumerate(features)]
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
        if len(column) > rows and (are_series or isinstance(features, Mapping)):
            raise InputError(
                f"The sensitive feature {name!r} has {len(column):,} rows, but there are {rows:,} "
                "scores. scikit-learn does not split a dict or a list of columns into folds, so "
                "give it a DataFrame."
            )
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
    pos_label: Any = None,
) -> Case:
    """Return the rows of positive weight, in an order that does not depend on the given one."""
    score, labels = _scores_and_labels(y_true, y_pred, pos_label)
    rows = len(score)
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
