"""An ONNX file as a model: its inputs, its outputs, its weight files, and its trees' ties."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairaudit.contract import Array
from fairaudit.errors import InputError
from fairaudit.inputs.model.calling import OpenModel
from fairaudit.inputs.table import as_text

DTYPES = {"float": "float32", "double": "float64"}  # where numpy has another name for the type
TIE_WIDTH = 1e-5  # of a threshold's size and its input's spread: float32's error after scaling
TIE_PAIRS = 32
EXACT_STEP = 2.0**-10  # a threshold that is a multiple of this has lost nothing in float32


def _graph_of(path: Path) -> Any:
    """Parse the file, without the weights that it keeps in other files."""
    if path.suffix.lower() != ".onnx":
        raise InputError(f"{path.name} is no ONNX file. A pickle is never opened: pass it loaded.")
    try:
        import onnx
    except ImportError:
        raise InputError("An ONNX model needs fairaudit's extra [onnx].") from None
    try:
        return onnx.load(path, format="protobuf", load_external_data=False)
    except Exception as error:
        raise InputError(f"{path.name} cannot be run as ONNX: {error}") from error


def _parts(message: Any, kind: str) -> Iterator[Any]:
    """Yield every protobuf message of this kind within another, subgraphs included."""
    if message.DESCRIPTOR.name == kind:
        yield message
    for field, value in message.ListFields():
        if field.message_type is not None:
            for child in [value] if hasattr(value, "ListFields") else value:
                yield from _parts(child, kind)


def _weight_files(path: Path, graph: Any) -> list[Path]:
    locations = {
        entry.value
        for tensor in _parts(graph, "TensorProto")
        for entry in tensor.external_data
        if entry.key == "location"
    }
    for location in sorted(locations):
        if Path(location).is_absolute() or ".." in Path(location).parts:
            raise InputError(
                f"{path.name} keeps weights in {location!r}, outside its folder. Save them "
                "beside it."
            )
        if not (path.parent / location).is_file():
            raise InputError(f"{path.name} keeps weights in {location!r}, which is not beside it.")
    return [path.parent / location for location in sorted(locations)]


def onnx_files(path: Path) -> list[Path]:
    """Return the model's file, and then each file that holds its external weights."""
    return [path, *_weight_files(path, _graph_of(path))]


def _session(source: str | bytes, path: Path) -> Any:
    try:
        import onnxruntime
    except ImportError:
        raise InputError("An ONNX model needs fairaudit's extra [onnx].") from None
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # Its errors are raised, so they need not be printed too.
    try:
        return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    except Exception as error:
        raise InputError(f"{path.name} cannot be run as ONNX: {error}") from error


def _width(slot: Any) -> int | None:
    """Return how many columns an input takes, or None if the graph leaves that open."""
    width = slot.shape[1] if len(slot.shape) == 2 else 1
    return width if isinstance(width, int) else None


def _tensor(slot: Any, columns: pd.DataFrame) -> Array:
    kind = slot.type.removeprefix("tensor(").rstrip(")")
    if kind == "string":
        texts = columns.astype(object).map(as_text, na_action="ignore")
        values = texts.astype(object).fillna("").to_numpy(object)
    elif kind.startswith(("float", "double")):
        values = columns.astype(float).to_numpy(DTYPES.get(kind, kind))
    else:  # pandas refuses a blank here, where numpy would make a number of it
        values = columns.astype(kind).to_numpy()
    return np.asarray(values if len(slot.shape) == 2 else values.ravel())


def _run(session: Any, output: str, rows: pd.DataFrame) -> Array:
    """Return one output. A graph with a fixed batch size gets the rows in batches of that size."""
    slots, feeds, start = session.get_inputs(), {}, 0
    for slot in slots:
        stop = rows.shape[1] if len(slots) == 1 else start + (_width(slot) or 1)
        feeds[slot.name], start = _tensor(slot, rows.iloc[:, start:stop]), stop
    fixed = [slot.shape[0] for slot in slots if slot.shape and isinstance(slot.shape[0], int)]
    size = max(fixed, default=0) or len(rows)
    batches = []
    for first in range(0, len(rows), size):
        batch = np.arange(first, first + size) % len(rows)  # The last batch is filled up.
        (values,) = session.run([output], {name: feed[batch] for name, feed in feeds.items()})
        if isinstance(values, list):  # A classifier may give a dict of probabilities per row.
            values = pd.DataFrame(values)[sorted(values[0])].to_numpy()
        batches.append(np.reshape(values, (size, -1)))
    return np.concatenate(batches)[: len(rows)]


def _classes(graph: Any, session: Any) -> list[str]:
    """Return a classifier's classes, in the order in which `_run` gives their probabilities."""
    as_dicts = any(output.type.startswith("seq(map") for output in session.get_outputs())
    for node in reversed(graph.graph.node):
        for attribute in node.attribute:
            if attribute.name.startswith("classlabels_"):
                classes = [*attribute.ints, *(text.decode() for text in attribute.strings)]
                return list(map(str, sorted(classes) if as_dicts else classes))
    return []


def _tie_widths(attributes: dict[str, Any]) -> Array:
    """Return how near an input must be to each threshold for rounding to decide its branch."""
    thresholds = np.array(attributes["nodes_values"].floats)
    modes = np.array(attributes["nodes_modes"].strings)
    ordered = np.isin(modes, [b"BRANCH_LEQ", b"BRANCH_LT", b"BRANCH_GTE", b"BRANCH_GT"])
    ordered &= np.isfinite(thresholds)
    thresholds = np.where(ordered, thresholds, np.nan)
    by_input = pd.Series(thresholds).groupby(np.array(attributes["nodes_featureids"].ints))
    spread = (by_input.transform("quantile", 0.75) - by_input.transform("quantile", 0.25)).values
    # Some libraries split indicators and counts at the very values that people have, such as 0.
    exact = np.abs(thresholds - (thresholds / EXACT_STEP).round() * EXACT_STEP) < 1e-30
    exact &= thresholds != 0  # A true 0 is the midpoint of two scaled values.
    return np.where(ordered & ~exact, TIE_WIDTH * (np.abs(thresholds) + spread), 0)


def _tie_variants(path: Path) -> Iterator[OpenModel]:
    """Yield copies whose tree thresholds are each moved up or down by a rounding error.

    They come in pairs of opposite moves. A graph without single-precision trees has none.
    """
    import onnx

    graph, rng = onnx.load(path, format="protobuf"), np.random.default_rng(0)
    nodes = ({a.name: a for a in node.attribute} for node in _parts(graph, "NodeProto"))
    ensembles = [
        (node["nodes_values"].floats, np.array(node["nodes_values"].floats), _tie_widths(node))
        for node in nodes
        if "nodes_values" in node
    ]
    for _ in range(TIE_PAIRS if ensembles else 0):
        moves = [widths * rng.choice([-1, 1], len(widths)) for *_, widths in ensembles]
        for sign in (1, -1):
            for (stored, thresholds, _), move in zip(ensembles, moves, strict=True):
                stored[:] = (thresholds + sign * move).tolist()
            session = _session(graph.SerializeToString(), path)
            yield OpenModel(_methods(session), classes=_classes(graph, session))


def _methods(session: Any) -> dict[str, Any]:
    """Return a call for each output. A classifier's probabilities come before its label."""
    return {out.name: partial(_run, session, out.name) for out in session.get_outputs()[::-1]}


def open_onnx(path: Path) -> OpenModel:
    """Open an ONNX file. It may read no other file than weights in its own folder."""
    graph = _graph_of(path)
    _weight_files(path, graph)
    session = _session(str(path), path)
    slots = session.get_inputs()
    widths = [_width(slot) for slot in slots]
    return OpenModel(
        _methods(session),
        input_names=[slot.name for slot in slots] if set(widths) == {1} else None,
        width=None if widths == [None] else sum(width or 1 for width in widths),
        input_kinds=[
            "text" if slot.type == "tensor(string)" else "number"
            for slot, width in zip(slots, widths, strict=True)
            for _ in range(width or 1)
        ],
        takes_any_table=False,
        classes=_classes(graph, session),
        tie_variants=partial(_tie_variants, path),
    )
