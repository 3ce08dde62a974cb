"""An ONNX graph that is written as NumPy is: each operator on a `Value` adds a node."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from wmelm_core.errors import InputError

ML = "ai.onnx.ml"
_OPSETS = {"": 21, ML: 5}  # those of ONNX 1.16, whose TreeEnsemble first worked in doubles
_MOST_BYTES = 2**31 - 1  # of one protobuf message

Shape = Sequence[int | str]


def cannot_express(reason: str) -> InputError:
    message = f"ONNX cannot express this model: {reason}. Export it as npz or joblib."
    return InputError(message, "not_exportable")


class Graph:
    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[tuple[Any, ...], onnx.TensorProto] = {}
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []
        self._numbers, self._names = count(), set[str]()

    def input(self, name: str, dtype: Any, shape: Shape) -> "Value":
        self._inputs.append(self._declared(name, dtype, shape))
        return Value(self, name)

    def output(self, name: str, value: "Value", dtype: Any, shape: Shape) -> None:
        self._outputs.append(self._declared(name, dtype, shape))
        self._add_node("Identity", [value.name], name)

    def _declared(self, name: str, dtype: Any, shape: Shape) -> onnx.ValueInfoProto:
        if not name or name in self._names:
            raise cannot_express(f"an input is called {name!r}, a name that the graph cannot give")
        self._names.add(name)
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return helper.make_tensor_value_info(name, kind, shape)

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> "Value":
        """A node of one output. Inputs that are not values become constants."""
        names = [
            given.name if isinstance(given, Value) else self._constant(given) for given in inputs
        ]
        self._add_node(kind, names, name := self._fresh(), **attributes)
        return Value(self, name)

    def _add_node(self, kind: str, inputs: list[str], output: str, **attributes: Any) -> None:
        # onnxruntime 1.21 names the nodes that it fuses after ours, so unnamed ones would clash.
        name = f"{kind}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, inputs, [output], name, **attributes))

    def _constant(self, given: Any) -> str:
        array = np.asarray(given)
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._constants:
            self._constants[key] = numpy_helper.from_array(array, self._fresh())
        return self._constants[key].name

    def _fresh(self) -> str:
        return f"/{next(self._numbers)}/"

    def finish(self, metadata: dict[str, str]) -> onnx.ModelProto:
        constants = list(self._constants.values())
        parts: list[Any] = [*constants, *self._nodes]
        if (size := sum(part.ByteSize() for part in parts)) > _MOST_BYTES:
            raise cannot_express(f"it would take {size:,} bytes, and a file holds {_MOST_BYTES:,}")
        graph = helper.make_graph(self._nodes, "wmelm", self._inputs, self._outputs, constants)
        domains = {node.domain for node in self._nodes}
        opsets = [helper.make_opsetid(domain, _OPSETS[domain]) for domain in sorted(domains)]
        model = helper.make_model_gen_version(graph, opset_imports=opsets, producer_name="wmelm")
        helper.set_model_props(model, metadata)
        return model


def _operator(kind: str, swapped: bool = False) -> Callable[["Value", Any], "Value"]:
    def apply(value: "Value", other: Any) -> "Value":
        return value.graph.op(kind, other, value) if swapped else value.op(kind, other)

    return apply


@dataclass(frozen=True)
class Value:
    """A tensor. ONNX converts no types, so write 2.0 beside doubles and 2 beside integers."""

    graph: Graph
    name: str

    __array_ufunc__ = None  # so that `array * value` comes here
    __add__ = __radd__ = _operator("Add")
    __mul__ = __rmul__ = _operator("Mul")
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", swapped=True)
    __truediv__, __matmul__ = _operator("Div"), _operator("MatMul")
    __lt__, __gt__ = _operator("Less"), _operator("Greater")
    __or__ = _operator("Or")

    def op(self, kind: str, *others: Any, **attributes: Any) -> "Value":
        return self.graph.op(kind, self, *others, **attributes)

    def exp(self) -> "Value":
        return self.op("Exp")

    def cos(self) -> "Value":
        return (self + np.pi / 2).op("Sin")  # older runtimes have no Cos for doubles

    def squared(self) -> "Value":
        return self * self

    def clip(self, low: float, high: float) -> "Value":
        return self.op("Clip", low, high)

    def astype(self, dtype: Any) -> "Value":
        return self.op("Cast", to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def where(self, then: Any, otherwise: Any) -> "Value":
        return self.op("Where", then, otherwise)

    def sum(self, axis: int = -1, keepdims: bool = False) -> "Value":
        return self.op("ReduceSum", [axis], keepdims=int(keepdims))

    def any(self) -> "Value":
        """Along the last axis."""
        return self.astype(float).sum() > 0.0

    def unsqueeze(self, axis: int = -1) -> "Value":
        return self.op("Unsqueeze", [axis])

    def columns(self, which: Any) -> "Value":
        """self[:, which]."""
        return self.op("Gather", which, axis=1)

    def look_up(self, table: Any) -> "Value":
        """table[self]."""
        return self.graph.op("Gather", table, self)


def side_by_side(values: Sequence[Value]) -> Value:
    return values[0].op("Concat", *values[1:], axis=1)


def total(values: Sequence[Value]) -> Value:
    return sum(values[1:], values[0])
