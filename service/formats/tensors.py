"""The Open Inference Protocol's messages, with Triton's binary tensor extension.

A binary message is its JSON, then each tensor's bytes in order: row-major and little-endian, with
each text cell as a four-byte length and its UTF-8.
"""

import math
import struct
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta, Struct, field
from numpy.typing import NDArray

from service.formats.arrays import check_shape
from service.formats.extras import DEFAULT_LEVEL, Extras, IntervalKind
from service.formats.json_rows import decode_list
from service.problems import Problem
from wmelm_core.preprocessing.columns.faults import quote

_NUMBERS = {
    "BOOL": np.dtype("?"),
    **{f"FP{bits}": np.dtype(f"<f{bits // 8}") for bits in (16, 32, 64)},
    **{f"INT{bits}": np.dtype(f"<i{bits // 8}") for bits in (8, 16, 32, 64)},
    **{f"UINT{bits}": np.dtype(f"<u{bits // 8}") for bits in (8, 16, 32, 64)},
}
DATATYPES = (*_NUMBERS, "BYTES")
_BY_KIND = {"f": "FP64", "i": "INT64", "b": "BOOL", "U": "BYTES"}
_LENGTH = struct.Struct("<I")
Count = Annotated[int, Meta(ge=0, le=2**40)]


class InputParameters(Struct):
    binary_data_size: Count | None = None


class Input(Struct):
    name: Annotated[str, Meta(min_length=1)]
    shape: Annotated[list[Count], Meta(min_length=1, max_length=2)]
    datatype: Literal[DATATYPES]  # type: ignore[valid-type]
    data: msgspec.Raw = msgspec.Raw(b"null")
    parameters: InputParameters | None = None


class OutputParameters(Struct):
    binary_data: bool | None = None
    classification: Literal[0] = 0


class Output(Struct):
    name: str
    parameters: OutputParameters | None = None


class Parameters(Struct):
    binary_data_output: bool = False
    interval: Annotated[float, Meta(gt=0, lt=1)] | None = None
    interval_kind: IntervalKind | None = None
    gradient: bool = False


class Inference(Struct):
    inputs: Annotated[list[Input], Meta(min_length=1, max_length=10_000)]
    id: str | None = None
    outputs: Annotated[list[Output], Meta(max_length=100)] | None = None
    parameters: Parameters | None = field(default_factory=Parameters)

    def wanted(self) -> dict[str, OutputParameters | None]:
        return {output.name: output.parameters for output in self.outputs} if self.outputs else {}

    def extras(self) -> Extras:
        """Naming an output asks for it, as the parameters do."""
        parameters, wanted = self.parameters or Parameters(), self.wanted()
        implied = DEFAULT_LEVEL if "lower" in wanted or "upper" in wanted else None
        gradient = parameters.gradient or "gradients" in wanted
        return Extras.of(parameters.interval or implied, gradient, parameters.interval_kind)


_decode = msgspec.json.Decoder(Inference).decode


def refusal(detail: str) -> Problem:
    return Problem(400, "invalid_inference", detail)


def read_inference(
    body: bytes, json_length: bytes | None
) -> tuple[Inference, dict[str, NDArray[Any]]]:
    """The request, and its tensors by name. `json_length` is Inference-Header-Content-Length."""
    try:
        end = len(body) if json_length is None else int(json_length)
        if not 0 <= end <= len(body):
            raise ValueError(
                f"Inference-Header-Content-Length exceeds the body's {len(body)} bytes"
            )
        inference = _decode(memoryview(body)[:end])
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise refusal(f"The request cannot be read: {error}.") from None
    tensors = {}
    for tensor in inference.inputs:
        if tensor.name in tensors:
            raise refusal(f"Input {quote(tensor.name)} is given twice.")
        size = tensor.parameters.binary_data_size if tensor.parameters else None
        try:
            if size is None:
                cells = _from_json(tensor)
            else:
                cells = _from_bytes(tensor, memoryview(body)[end : (end := end + size)])
            if cells.size != math.prod(tensor.shape) or not cells.size:
                raise ValueError(f"it has {cells.size} values")
        except (ValueError, OverflowError, struct.error, msgspec.ValidationError) as error:
            declared = f"{tensor.datatype} of shape {tensor.shape}"
            raise refusal(f"Input {quote(tensor.name)} is not {declared}: {error}.") from None
        tensors[tensor.name] = cells.reshape(tensor.shape)
        check_shape(tensors[tensor.name])
    if end != len(body):
        raise refusal(f"The body has {len(body)} bytes, but its tensors end at byte {end}.")
    return inference, tensors


def _from_json(tensor: Input) -> NDArray[Any]:
    if not (text := bytes(tensor.data)).startswith(b"["):
        raise ValueError("it has neither a list as `data` nor a `binary_data_size`")
    cells = decode_list(text)
    if isinstance(cells, np.ndarray) and tensor.datatype in _NUMBERS and tensor.datatype != "BOOL":
        if cells.shape[1:] not in ((), (tensor.shape[-1],)):
            raise ValueError("its rows have other lengths")
        return cells
    cells = cells.tolist() if isinstance(cells, np.ndarray) else cells
    if cells and all(type(row) is list for row in cells):
        if {len(row) for row in cells} != {tensor.shape[-1]}:
            raise ValueError("its rows have other lengths")
        cells = [cell for row in cells for cell in row]
    if tensor.datatype == "BYTES":
        return np.array(msgspec.convert(cells, list[str | None]), dtype=object)
    if tensor.datatype == "BOOL":
        return np.array(msgspec.convert(cells, list[bool]))
    return np.array(msgspec.convert(cells, list[float | None]), dtype=np.float64)


def _from_bytes(tensor: Input, data: memoryview) -> NDArray[Any]:
    if tensor.datatype != "BYTES":
        return np.frombuffer(data, _NUMBERS[tensor.datatype])
    cells, end = [], 0
    while end < len(data):
        start = end + _LENGTH.size
        end = start + _LENGTH.unpack_from(data, end)[0]
        cells.append(str(data[start:end], "utf-8"))
    if end > len(data):
        raise ValueError("its last value is cut off")
    return np.array(cells, dtype=object)


def as_rows(inputs: dict[str, NDArray[Any]], features: list[str]) -> NDArray[Any]:
    """A single tensor holds rows, unless it is a column with a feature's name."""
    name, first = next(iter(inputs.items()))
    if len(inputs) == 1 and (name not in features or first.size > len(first)):
        return first[None] if first.ndim == 1 and len(features) > 1 else first
    for name, column in inputs.items():
        if column.size != len(column) or len(column) != len(first):
            shapes = f"[{len(first)}] or [{len(first)}, 1], but is {list(column.shape)}"
            raise refusal(f"The shape of input {quote(name)} should be {shapes}.")
    table = np.empty(len(first), [(name, column.dtype) for name, column in inputs.items()])
    for name, column in inputs.items():
        table[name] = column.ravel()
    return table


def datatype_of(array: NDArray[Any]) -> str:
    return _BY_KIND[array.dtype.kind]


def as_outputs(
    outputs: list[tuple[str, NDArray[Any], bool]],
) -> tuple[list[dict[str, Any]], list[bytes | memoryview]]:
    """From each output's (name, values, whether binary): the JSON tensors, and the binary data."""
    tensors, blocks = [], []
    for name, values, binary in outputs:
        tensor: dict[str, Any] = {
            "name": name,
            "datatype": datatype_of(values),
            "shape": values.shape,
        }
        if binary:
            blocks.append(_as_bytes(values.ravel()))
            tensor["parameters"] = {"binary_data_size": len(blocks[-1])}
        else:
            tensor["data"] = values.ravel()
        tensors.append(tensor)
    return tensors, blocks


def _as_bytes(cells: NDArray[Any]) -> bytes | memoryview:
    if cells.dtype.kind != "U":
        return cells.view(np.uint8).data
    return b"".join([_LENGTH.pack(len(text)) + text for text in map(str.encode, cells)])
