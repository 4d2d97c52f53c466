"""Finding the inputs and the methods of a function, a fitted estimator or an ONNX file."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from fairaudit.errors import InputError
from fairaudit.inputs.model.calling import InputKind, OpenModel
from fairaudit.inputs.model.onnx_model import open_onnx
from fairaudit.inputs.reader import existing, is_path

# XGBoost's Booster takes a DataFrame only in `inplace_predict`.
METHODS = ("predict_proba", "decision_function", "inplace_predict", "predict")
NAME_ATTRIBUTES = ("feature_names_in_", "feature_names", "feature_names_", "feature_name")
WIDTH_ATTRIBUTES = ("n_features_in_", "num_features")
INTERCEPT = "const"  # the column that statsmodels' add_constant makes


def _first_attribute(estimator: Any, attributes: tuple[str, ...]) -> Any:
    """Return the first of these that the estimator has, calling it if it is a method."""
    for attribute in attributes:
        value = getattr(estimator, attribute, None)
        if value is not None:
            return value() if callable(value) else value
    return None


def _from_design_matrix(results: Any) -> OpenModel:
    """Open a statsmodels result that was fitted without a formula, and supply its intercept."""
    terms = list(map(str, results.model.exog_names))[: results.model.exog.shape[1]]
    names = [term for term in terms if term != INTERCEPT]

    def predict(rows: pd.DataFrame) -> Any:
        design = rows.set_axis(names, axis=1).assign(**{INTERCEPT: 1.0})
        return results.predict(design[terms].astype(float))

    return OpenModel({"predict": predict}, names, len(names))


def _input_kinds(estimator: Any, width: int | None) -> list[InputKind]:
    """Return the kinds of a booster's inputs, if it was trained on pandas categories."""
    booster = _first_attribute(estimator, ("get_booster", "booster_")) or estimator
    types = getattr(booster, "feature_types", None) or ()  # XGBoost
    positions = [position for position, kind in enumerate(types) if kind == "c"]
    if categories := getattr(booster, "pandas_categorical", None):  # LightGBM
        named = booster.params.get("categorical_column", booster.params.get("categorical_feature"))
        if isinstance(named, list) and len(named) == len(categories):
            positions = [position for position in named if isinstance(position, int)]
    if not positions or width is None:
        return []
    return ["category" if position in positions else "number" for position in range(width)]


def _from_estimator(estimator: Any) -> OpenModel:
    specification = getattr(estimator, "model", None)
    if hasattr(specification, "exog_names") and not getattr(specification, "formula", None):
        return _from_design_matrix(estimator)
    names = _first_attribute(estimator, NAME_ATTRIBUTES)
    names = None if names is None else list(map(str, names))
    width = len(names) if names else _first_attribute(estimator, WIDTH_ATTRIBUTES)

    def call(method: Callable[[Any], Any], rows: pd.DataFrame) -> Any:
        if names:
            return method(rows.set_axis(names, axis=1))
        return method(rows if width is None else rows.to_numpy())

    methods = {
        name: partial(call, getattr(estimator, name))
        for name in METHODS
        if hasattr(estimator, name)
    }
    # After early stopping, XGBoost's Booster keeps the later trees, and uses them unless told.
    best = getattr(estimator, "best_iteration", None) if "inplace_predict" in methods else None
    if best is not None and best + 1 < estimator.num_boosted_rounds():
        stopped = partial(estimator.inplace_predict, iteration_range=(0, best + 1))
        methods["best_iteration"] = partial(call, stopped)
    classes = list(map(str, getattr(estimator, "classes_", ())))
    kinds = _input_kinds(estimator, width) if names else []
    return OpenModel(methods, names, width, kinds, classes=classes)


def open_model(model: Any) -> OpenModel:
    """Open the value of the setting `model`."""
    if is_path(model):
        return open_onnx(existing(model))
    if hasattr(model, "predict"):
        return _from_estimator(model)
    if callable(model):
        return OpenModel({"output": model})
    raise InputError("The model must be an ONNX file, a function, or a fitted estimator.")
