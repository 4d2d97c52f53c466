"""A formula's numpy calls, recorded as an ONNX graph.

A `Traced` column stands in for an array: numpy hands it every operation, and it adds a node.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import NodeProto, TensorProto, helper, numpy_helper

from fairaudit.contract import Array
from fairaudit.errors import InputError

FLOAT, WHOLE, TRUTH = np.dtype(float), np.dtype(np.int64), np.dtype(bool)
OPERATORS = {
    **{"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "power": "Pow"},
    **{"negative": "Neg", "absolute": "Abs", "sqrt": "Sqrt", "exp": "Exp", "log": "Log"},
    **{"floor": "Floor", "ceil": "Ceil", "rint": "Round", "tanh": "Tanh", "sin": "Sin"},
    **{"minimum": "Min", "maximum": "Max", "equal": "Equal", "less": "Less", "greater": "Greater"},
    **{"less_equal": "LessOrEqual", "greater_equal": "GreaterOrEqual", "isnan": "IsNaN"},
    **{"bitwise_or": "Or", "bitwise_and": "And", "invert": "Not", "sign": "Sign"},
}


class UntraceableError(InputError):
    def __init__(self, operation: str) -> None:
        super().__init__(
            f"A component's formula uses {operation}, which cannot be exported to ONNX."
        )


class Graph:
    """The nodes and constants so far. The same operation on the same columns is recorded once."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._known: dict[object, str] = {}
        self.prefix = "fairaudit/"  # which keeps our names apart from the users' columns

    def name_of(self, value: Any, dtype: np.dtype[Any]) -> str:
        if isinstance(value, Traced):
            return value.astype(dtype).name
        array = np.asarray(value, dtype=dtype)
        key = array.tobytes(), array.shape, dtype
        if key not in self._known:
            self._known[key] = f"{self.prefix}{len(self._known)}"
            self.constants.append(numpy_helper.from_array(array, self._known[key]))
        return self._known[key]

    def node(
        self, operator: str, inputs: Sequence[str], dtype: np.dtype[Any], **attributes: Any
    ) -> Traced:
        key = operator, tuple(inputs), repr(attributes)
        if key not in self._known:
            self._known[key] = f"{self.prefix}{len(self._known)}"
            self.nodes.append(helper.make_node(operator, inputs, [self._known[key]], **attributes))
        return Traced(self, self._known[key], dtype)


def _dtype(value: Any) -> Any:
    return value.dtype if isinstance(value, Traced) else value


def _arcsinh(values: Any) -> Any:
    """Return arcsinh from other operations: onnxruntime has it only in single precision."""
    return np.sign(values) * np.log(np.abs(values) + np.sqrt(values * values + 1))


class Traced(NDArrayOperatorsMixin):
    """A column of the graph, which records the numpy operations that are applied to it."""

    def __init__(self, graph: Graph, name: str, dtype: np.dtype[Any]) -> None:
        self.graph, self.name, self.dtype = graph, name, dtype

    def __array__(self, *arguments: object, **options: object) -> Array:
        raise UntraceableError("a column as a whole array")

    def __bool__(self) -> bool:
        raise UntraceableError("a branch on a column's values")

    def astype(self, dtype: Any) -> Traced:
        kind = np.dtype(dtype)
        if kind == self.dtype:
            return self
        return self.graph.node("Cast", [self.name], kind, to=helper.np_dtype_to_tensor_dtype(kind))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        name = ufunc.__name__
        if name == "arcsinh":
            return _arcsinh(inputs[0])
        if name not in OPERATORS or method != "__call__" or options:
            raise UntraceableError(f"numpy's {name}")
        input_type = np.result_type(*map(_dtype, inputs))
        result = ufunc(*[np.ones((), input_type)] * len(inputs)).dtype
        names = [
            self.graph.name_of(value, input_type if result == TRUTH else result) for value in inputs
        ]
        return self.graph.node(OPERATORS[name], names, result)

    def _where(self, condition: Any, first: Any, second: Any) -> Traced:
        kind = np.result_type(_dtype(first), _dtype(second))
        names = [
            self.graph.name_of(v, k) for v, k in ((condition, TRUTH), (first, kind), (second, kind))
        ]
        return self.graph.node("Where", names, kind)

    def _clip(self, values: Any, low: Any, high: Any) -> Any:
        if not (self.dtype == FLOAT and np.isscalar(low) and np.isscalar(high)):
            return np.minimum(np.maximum(values, low), high)
        return self.graph.node(
            "Clip", [self.graph.name_of(v, FLOAT) for v in (values, low, high)], FLOAT
        )

    def _take(self, table: Array, index: Any) -> Traced:
        names = [self.graph.name_of(table, FLOAT), self.graph.name_of(index, WHOLE)]
        return self.graph.node("Gather", names, FLOAT)

    def _interp(self, values: Any, knots: Array, heights: Array) -> Any:
        """Trace `np.interp`. A value's segment is the count of inner knots at or below it."""
        if len(knots) == 1:
            return values * 0 + heights[0]
        graph, inside = self.graph, np.clip(values, knots[0], knots[-1])
        axis = graph.name_of([1], WHOLE)
        column: Any = graph.node("Unsqueeze", [inside.name, axis], FLOAT)
        passed = (column >= np.append(knots[1:-1], np.inf)).astype(FLOAT)
        segment = graph.node("ReduceSum", [passed.name, axis], FLOAT, keepdims=0)
        slopes = np.diff(heights) / np.diff(knots)
        return self._take(heights, segment) + self._take(slopes, segment) * (
            inside - self._take(knots, segment)
        )

    def __array_function__(
        self, function: Callable[..., Any], types: Any, arguments: Any, options: Any
    ) -> Any:
        known: dict[object, Callable[..., Any]] = {
            np.where: self._where,
            np.take_along_axis: lambda table, index, axis: self._take(table, index),
            np.interp: self._interp,
            np.clip: self._clip,
        }
        if function not in known or options:
            raise UntraceableError(f"numpy's {function.__name__}")
        return known[function](*arguments)
