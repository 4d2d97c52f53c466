"""Finding the inputs and the methods of a function, a fitted estimator or an ONNX file."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from fairaudit.errors import InputError
from fairaudit.inputs.model.calling import OpenModel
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
    classes = list(map(str, getattr(estimator, "classes_", ())))
    return OpenModel(methods, names, width, classes=classes)


def open_model(model: Any) -> OpenModel:
    """Open the value of the setting `model`."""
    if is_path(model):
        return open_onnx(existing(model))
    if hasattr(model, "predict"):
        return _from_estimator(model)
    if callable(model):
        return OpenModel({"output": model})
    raise InputError("The model must be an ONNX file, a function, or a fitted estimator.")
