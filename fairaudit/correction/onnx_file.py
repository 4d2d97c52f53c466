"""A correction as an ONNX model: traced from its formula, and checked against `predict`."""

import unicodedata
from typing import Any

import numpy as np
import onnx
import pandas as pd
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator

from fairaudit.correction.correction import OUTPUTS, Correction, amended, described, installed
from fairaudit.correction.graph import FLOAT, WHOLE, Graph, Traced, UntraceableError
from fairaudit.correction.model import require_row_by_row
from fairaudit.correction.schema import UNSEEN, InputColumns, Schema
from fairaudit.errors import InputError, PluginError, listed
from fairaudit.inputs.table import category
from fairaudit.version import __version__

OPSET, ML_OPSET, IR_VERSION = 17, 3, 8  # of 2022, so that older runtimes can serve it too
AGREEMENT = 1e-5  # of the corrected scores' standard deviation
PROBES = 400


def _spellings(name: str) -> list[str]:
    """The forms that `predict` takes for the same category, as far as a table can list them."""
    forms = [name, unicodedata.normalize("NFD", name)]
    forms += [name.upper(), name.lower(), name.capitalize(), name.title()]
    if name.lstrip("-").isdecimal():
        forms.append(f"{name}.0")
    return forms


def _inputs(graph: Graph, columns: Schema) -> InputColumns:
    codes: dict[str, Any] = {}
    for name, categories in columns.categorical.items():
        keys = {
            form: code
            for code, label in enumerate(categories)
            for form in _spellings(category(label))
        }
        keys = dict.fromkeys(("", *columns.missing), -1) | keys
        keys |= {category(label): code for code, label in enumerate(categories)}
        codes[name] = graph.node(
            *("LabelEncoder", [name], WHOLE),
            domain="ai.onnx.ml",
            keys_strings=list(keys),
            values_int64s=list(keys.values()),
            default_int64=UNSEEN,
        )
    numbers: dict[str, Any] = {name: Traced(graph, name, FLOAT) for name in columns.numeric}
    return InputColumns(numbers, codes)


def _traced(correction: Correction) -> onnx.ModelProto:
    stored, graph = described(correction), Graph()
    columns = stored.columns.changed(instruments=())  # which only the fit reads
    if taken := {*columns.numeric, *columns.categorical} & set(OUTPUTS):
        raise InputError(f"The graph has an output called {listed(taken)}. Rename that column.")
    for part in stored.components:
        require_row_by_row(installed(part))
    formula = correction._model.formula()
    try:
        outputs: dict[str, Any] = amended(correction, columns=columns)._by_formula(
            _inputs(graph, columns), formula
        )
    except (TypeError, AttributeError) as error:
        raise UntraceableError(
            f"something that is not listed in docs/plugins.md ({error})"
        ) from None
    graph.nodes += [
        helper.make_node("Identity", [output.name], [name]) for name, output in outputs.items()
    ]
    kinds = dict.fromkeys(columns.numeric, TensorProto.DOUBLE)
    kinds |= dict.fromkeys(columns.categorical, TensorProto.STRING)
    results = {
        name: helper.np_dtype_to_tensor_dtype(output.dtype) for name, output in outputs.items()
    }
    inputs, ends = (
        [helper.make_tensor_value_info(name, kind, ["rows"]) for name, kind in types.items()]
        for types in (kinds, results)
    )
    model = helper.make_model(
        helper.make_graph(graph.nodes, "correction", inputs, ends, graph.constants),
        opset_imports=[helper.make_opsetid("", OPSET), helper.make_opsetid("ai.onnx.ml", ML_OPSET)],
        ir_version=IR_VERSION,
        producer_name="fairaudit",
        producer_version=__version__,
    )
    facts = {
        "digest": stored.digest,
        "recommended": stored.recommended,
        "reason": stored.reason,
        "unrecommended": stored.unrecommended,
        "coverage": stored.coverage,
    }
    helper.set_model_props(model, {key: str(value).lower() for key, value in facts.items()})
    return model


def _probes(columns: Schema) -> pd.DataFrame:
    """Made-up rows: inside and beyond every range, with gaps and unknown categories."""
    rng, rows = np.random.default_rng(0), {}
    for name in columns.numeric:
        low, high = columns.ranges.get(name, (0, 1))
        values = low + (high - low) * rng.uniform(-0.05, 1.05, PROBES)
        rows[name] = np.where(rng.random(PROBES) < 0.01, np.nan, values)
    for name, categories in columns.categorical.items():
        rows[name] = rng.choice(
            np.array([*map(category, categories), "", "never seen"], dtype=object), PROBES
        )
    return pd.DataFrame(rows)


def onnx_bytes(correction: Correction) -> bytes:
    """Return the serialised ONNX model, once it agrees with `predict` on made-up rows."""
    model, rows = _traced(correction), _probes(described(correction).columns)
    onnx.checker.check_model(model)
    expected = correction.predict(rows)
    feeds = {column.name: rows[column.name].to_numpy() for column in model.graph.input}
    with np.errstate(all="ignore"):
        outputs = ReferenceEvaluator(model).run(list(OUTPUTS), feeds)
    allowed = AGREEMENT * expected["corrected"].std()
    for name, values in zip(OUTPUTS, outputs, strict=True):
        if not np.allclose(
            np.array(values, dtype=float), expected[name].astype(float), 0, allowed, True
        ):
            raise PluginError(
                f"The graph's {name!r} differs from `predict`'s, so it was not written."
            )
    return bytes(model.SerializeToString())
