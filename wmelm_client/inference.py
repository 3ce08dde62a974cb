"""Operations on /v2, the Open Inference Protocol. `predict` is the easier way."""

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from wmelm_client.exchange import Operation, Session
from wmelm_client.managing import model_path
from wmelm_client.results import Model

if TYPE_CHECKING:
    from numpy.typing import NDArray

JSON_LENGTH = "Inference-Header-Content-Length"
DTYPES = {"FP64": "<f8", "INT64": "<i8", "BOOL": "?"}


def metadata(self: Session, model: Model | str | None = None) -> Operation[dict[str, Any]]:
    """A model's versions and its input and output tensors; or the server's version."""
    return (yield from self._send("GET", "/v2" if model is None else _path(model))).json()


def infer(
    self: Session,
    model: Model | str,
    inputs: Mapping[str, Any],
    *,
    outputs: Sequence[str] = (),
    **parameters: Any,
) -> Operation[dict[str, "NDArray[Any]"]]:
    """Send named tensors and get named tensors back. Send one matrix, or a tensor per feature.

    `parameters` are `interval`, `interval_kind` and `gradient`. Numbers travel as binary tensors.
    """
    from wmelm_client.tables import as_array, as_json

    tensors, blocks = [], []
    for name, values in inputs.items():
        array = as_array(values)
        tensor: dict[str, Any] = {"name": name, "shape": array.shape}
        if array.dtype.kind in "fiu":
            blocks.append(array.astype(DTYPES["FP64"], copy=False).tobytes())
            tensor |= {"datatype": "FP64", "parameters": {"binary_data_size": len(blocks[-1])}}
        else:
            texts = [None if cell is None else str(cell) for cell in as_json(array.ravel())]
            tensor |= {"datatype": "BYTES", "data": texts}
        tensors.append(tensor)
    request = {"inputs": tensors, "parameters": {"binary_data_output": True, **parameters}}
    head = json.dumps(request | {"outputs": [{"name": name} for name in outputs]}).encode()
    body: dict[str, Any] = {
        "content": b"".join([head, *blocks]),
        "headers": {JSON_LENGTH: str(len(head))},
    }
    reply = yield from self._send("POST", f"{_path(model)}/infer", **body)

    found, end = {}, int(reply.headers[JSON_LENGTH])
    for tensor in json.loads(reply.content[:end])["outputs"]:
        block = reply.content[end : (end := end + tensor["parameters"]["binary_data_size"])]
        found[tensor["name"]] = _cells(block, tensor["datatype"]).reshape(tensor["shape"])
    return found


def _path(model: Model | str) -> str:
    return "/v2" + model_path(model).replace("@", "/versions/")


def _cells(block: bytes, datatype: str) -> "NDArray[Any]":
    import numpy as np

    if datatype in DTYPES:
        return np.frombuffer(block, DTYPES[datatype]).copy()
    texts, end = [], 0
    while end < len(block):  # each is a four-byte length and its UTF-8
        start = end + 4
        end = start + int.from_bytes(block[end:start], "little")
        texts.append(block[start:end].decode())
    return np.array(texts)
