"""The setting `model`: the audited model as a function of its inputs. It is never stored."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairaudit.contract import Array
from fairaudit.contract.wording import counted, number
from fairaudit.errors import InputError, RowError, listed
from fairaudit.inputs.reader import existing, is_path
from fairaudit.inputs.settings import Settings
from fairaudit.inputs.table import InputTable
from fairaudit.progress import tracked

BATCH = 50_000  # rows in one call
AGREEMENT = 1e-3  # of the score's standard deviation, beside its own rounding
ONNX_TYPES = {"float": np.float32, "double": np.float64, "string": object, "bool": bool}

Predict = Callable[[pd.DataFrame], Any]


@dataclass(frozen=True)
class BoundModel:
    inputs: pd.DataFrame
    predict: Predict

    def of_rows(self, rows: Array) -> BoundModel:
        return replace(self, inputs=self.inputs.iloc[rows].reset_index(drop=True))

    def _batch(self, rows: pd.DataFrame) -> Array:
        try:
            scores = np.asarray(self.predict(rows.reset_index(drop=True)), dtype=float)
        except Exception as error:
            raise InputError(f"The model raised {type(error).__name__}: {error}") from error
        if scores.shape not in ((len(rows),), (len(rows), 1)):
            raise InputError(f"The model returned the shape {scores.shape} for {len(rows):,} rows.")
        if not np.isfinite(scores).all():
            raise InputError("The model returned NaN or infinite scores.")
        return scores.ravel()

    def __call__(self, rows: pd.DataFrame) -> Array:
        firsts = tracked(range(0, len(rows), BATCH), "Calling the model")
        return np.concatenate([self._batch(rows.iloc[first : first + BATCH]) for first in firsts])


def _unnamed(width: int, settings: Settings, others: list[str]) -> list[str]:
    """The columns of a model that knows only how many it takes."""
    for names in (settings.features, others):
        if len(names) == width:
            return names
    raise InputError(f"The model takes {width} unnamed inputs. Name them in order with --feature.")


def _from_onnx(
    path: Path, settings: Settings, others: list[str]
) -> tuple[list[str], list[Predict]]:
    if path.suffix.lower() != ".onnx":
        raise InputError(f"{path.name} is no ONNX file. A pickle is never opened: pass it loaded.")
    try:
        import onnxruntime
    except ImportError:
        raise InputError("An ONNX model needs fairaudit's extra [onnx].") from None
    try:  # from its bytes, so that it can name no other file to read
        session = onnxruntime.InferenceSession(
            path.read_bytes(), providers=["CPUExecutionProvider"]
        )
    except Exception as error:
        raise InputError(f"{path.name} cannot be run as ONNX: {error}") from error
    slots = {one: [one.name] for one in session.get_inputs()}
    first = next(iter(slots))
    if len(slots) == 1 and len(first.shape) == 2 and first.shape[1] != 1:
        slots[first] = _unnamed(first.shape[1], settings, others)

    def output(name: str) -> Predict:
        def predict(rows: pd.DataFrame) -> Array:
            feeds = {}
            for slot, columns in slots.items():
                kind = slot.type.removeprefix("tensor(").rstrip(")")
                values = rows[columns].to_numpy(ONNX_TYPES.get(kind, kind))
                feeds[slot.name] = values if len(slot.shape) == 2 else values.ravel()
            found = pd.DataFrame(session.run([name], feeds)[0])  # a classifier may give dicts
            return np.asarray(found.iloc[:, -1] if found.shape[1] == 2 else found)

        return predict

    names = [name for columns in slots.values() for name in columns]
    return names, [output(one.name) for one in session.get_outputs()[::-1]]


def _from_estimator(model: Any) -> Iterator[Predict]:
    def given(rows: pd.DataFrame) -> Any:
        return rows if hasattr(model, "feature_names_in_") else rows.to_numpy()

    if hasattr(model, "predict_proba"):
        yield lambda rows: model.predict_proba(given(rows))[:, -1]
    if hasattr(model, "decision_function"):
        yield lambda rows: model.decision_function(given(rows))
    yield lambda rows: model.predict(given(rows))


def _column(data: InputTable, name: str) -> Any:
    if data.typed:
        return data.cells(name).array
    return data.numbers(name) if data.is_numeric(name) else data.texts(name).to_numpy(object)


def _differing(model: BoundModel, score: Array) -> tuple[Array, Array]:
    """The positions at which the model does not give the score, and what it gives there."""
    rows = np.flatnonzero(np.isfinite(score))
    found, own = model(model.inputs.iloc[rows]), score[rows]
    digits = next((d for d in range(7) if (own.round(d) == own).all()), 7)
    wrong = np.abs(found - own) > AGREEMENT * own.std() + 0.5 * 10.0**-digits * (
        len(np.unique(own)) > 2
    )
    return rows[wrong], found[wrong]


def bound_model(settings: Settings, data: InputTable, score: Array) -> BoundModel:
    """The model with its inputs, once it has reproduced the score column."""
    model = settings.model
    taken = (settings.score, *settings.fair_columns, settings.id, settings.challenger)
    names = [name for name in dict.fromkeys(data.headers) if name and name not in taken]
    if is_path(model):
        names, outputs = _from_onnx(existing(model), settings, names)
    elif hasattr(model, "predict"):
        named = getattr(model, "feature_names_in_", None)
        width = getattr(model, "n_features_in_", None)
        if named is not None:
            names = list(named)
        elif width is not None:
            names = _unnamed(width, settings, names)
        outputs = list(_from_estimator(model))
    elif callable(model):
        outputs = [model]
    else:
        raise InputError("The model must be an ONNX file, a function, or a fitted estimator.")
    data.require(names)
    first, *others = (
        BoundModel(pd.DataFrame({n: _column(data, n) for n in names}), p) for p in outputs
    )
    rows, found = _differing(first, score)
    for other in others if len(rows) else ():  # the score may be another of its outputs
        with suppress(InputError):
            if not len(_differing(other, score)[0]):
                return other
    if len(rows):
        problem = f"The model does not reproduce {settings.score!r} in {counted(len(rows), 'row')}"
        examples = (
            f"{data.row(at)}: {number(own, 6)} for {number(score[at], 6)}"
            for at, own in zip(rows[:3], found, strict=False)
        )
        largest = number(np.abs(found - score[rows]).max())
        raise RowError(
            f"{problem}; the largest difference is {largest}. It gives {listed(examples)}.",
            f"{problem}.",
        )
    return first
