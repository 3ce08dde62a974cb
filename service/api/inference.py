"""The Open Inference Protocol, as KServe, Triton and MLServer speak it."""

from importlib.metadata import version as package_version
from typing import IO, Annotated, Any

import numpy as np
from fastapi import APIRouter, Depends, Path, Request, Response
from numpy.typing import NDArray
from starlette.concurrency import run_in_threadpool

from service.api import inference_docs as docs
from service.api.schemas import Reference
from service.api.uploads import receive
from service.parts import PartsDep
from service.registry.records import ID
from service.serving import tensors
from service.serving.answers import Answers, answer_all
from service.serving.cache import Loaded
from service.serving.lanes import SMALL_BYTES
from service.serving.questions import inflated, whole
from wmelm_core.columns.faults import quote
from wmelm_core.model import Model

router = APIRouter(prefix="/v2", tags=["Open Inference Protocol"], responses=docs.ERRORS)

JSON_LENGTH = "Inference-Header-Content-Length"
DEFAULT_INTERVAL = 0.9  # for a request that asks for `lower` or `upper` and names no level
_MOST_VERSIONS = 500


@router.get("", summary="Server metadata")
async def server() -> docs.Server:
    return docs.Server("wmelm", package_version("wmelm"), ["binary_tensor_data"])


@router.get("/health/live", summary="Server live")
async def live() -> dict[str, bool]:
    return {"live": True}


@router.get("/health/ready", summary="Server ready")
async def ready(parts: PartsDep) -> dict[str, bool]:
    parts.check_ready()
    return {"ready": True}


async def _served(request: Request, name: Reference) -> Loaded:
    return await request.app.state.models.get(name)


async def _version(request: Request, name: Reference, version: Annotated[str, Path(examples=["1"])]) -> Loaded:
    loaded = await request.app.state.models.get(name) if ID.fullmatch(name) else None
    if loaded and str(loaded.version) == version:
        return loaded
    return await request.app.state.models.get(f"{name}@{version}")


def _add_model_routes(path: str, find: Any, suffix: str) -> None:
    Found = Annotated[Loaded, Depends(find)]

    @router.get(path, summary="Model metadata", operation_id=f"metadata{suffix}")
    async def metadata(parts: PartsDep, loaded: Found) -> docs.Metadata:
        numbers = [loaded.version]
        if loaded.name:
            page = dict(limit=_MOST_VERSIONS, offset=0, name=loaded.name, status="ready")  # noqa: C408
            records, _ = await run_in_threadpool(parts.registry.page, **page)
            numbers = sorted(record.version for record in records)
        inputs, outputs = _inputs(loaded.model), _outputs(loaded.model)
        return docs.Metadata(loaded.name or loaded.id, [*map(str, numbers)], "wmelm", inputs, outputs)

    @router.get(f"{path}/ready", summary="Model ready", operation_id=f"ready{suffix}")
    async def model_ready(loaded: Found) -> docs.Ready:
        return docs.Ready(loaded.name or loaded.id, ready=True)

    @router.post(f"{path}/infer", summary="Infer", operation_id=f"infer{suffix}", **docs.INFER)
    async def infer(request: Request, parts: PartsDep, loaded: Found) -> Response:
        """Send one tensor of rows, or a tensor for each feature under its name."""
        async with receive(request, parts.settings) as upload:
            source = upload.source or b""
            small = isinstance(source, bytes) and len(source) < SMALL_BYTES
            return await request.app.state.lanes.run(_infer, request, loaded, source, small=small)


_add_model_routes("/models/{name}", _served, "")
_add_model_routes("/models/{name}/versions/{version}", _version, "_of_version")


def _inputs(model: Model) -> list[docs.Tensor]:
    kinds = [feature.holds for feature in model.schema.inputs]
    if set(kinds) == {"number"}:
        return [docs.Tensor("X", "FP64", [-1, len(kinds)])]
    return [
        docs.Tensor(name, "FP64" if kind == "number" else "BYTES", [-1])
        for name, kind in zip(model.features, kinds, strict=True)
    ]


def _outputs(model: Model) -> list[docs.Tensor]:
    outside = docs.Tensor("outside", "BOOL", [-1])
    if model.classes:
        labels = docs.Tensor("predictions", tensors.datatype_of(model.labels), [-1])
        return [labels, docs.Tensor("probabilities", "FP64", [-1, len(model.classes)]), outside]
    shape = [-1] if model.flat else [-1, len(model.targets)]
    values = [docs.Tensor(name, "FP64", shape) for name in ("predictions", "lower", "upper")]
    return [*values, docs.Tensor("gradients", "FP64", [*shape, len(model.features)]), outside]


def _infer(request: Request, loaded: Loaded, source: Any) -> Response:
    state = request.app.state
    body = whole(source, state.parts.settings)
    if request.headers.get("content-encoding", "identity") != "identity":
        body = inflated(body, state.parts.settings)
    inference, inputs = tensors.read_inference(body, request.headers.get(JSON_LENGTH))
    parameters = inference.parameters or tensors.Parameters()
    wanted = {output.name: output.parameters for output in inference.outputs or ()}
    known = [output.name for output in _outputs(loaded.model)]
    if unknown := wanted.keys() - known:
        raise tensors.refusal(f"There is no output {quote(min(unknown))}; there are {known}.")
    interval = parameters.interval or (DEFAULT_INTERVAL if wanted.keys() & {"lower", "upper"} else None)
    gradient = parameters.gradient or "gradients" in wanted
    answers = answer_all(loaded, [_rows(inputs, loaded.model)], interval, gradient, state.lanes.folder)
    state.metrics.count_rows(answers.n_rows, len(answers.fields["outside"]))

    fields = answers.fields | {"outside": answers.outside_mask()}
    outputs = []
    for name in wanted or [name for name in known if name in fields]:
        binary = options.binary_data if (options := wanted.get(name)) else None
        outputs.append((name, fields[name], parameters.binary_data_output if binary is None else binary))
    return _reply(state.lanes, _head(inference, answers), outputs)


def _rows(inputs: dict[str, NDArray[Any]], model: Model) -> Any:
    """One tensor holds rows, unless it is a column that bears a feature's name."""
    name, first = next(iter(inputs.items()))
    if len(inputs) == 1 and (name not in model.features or first.size > len(first)):
        return first[None] if first.ndim == 1 and len(model.features) > 1 else first
    for name, column in inputs.items():
        if column.size != len(column) or len(column) != len(first):
            shapes = f"[{len(first)}] or [{len(first)}, 1], but is {list(column.shape)}"
            raise tensors.refusal(f"The shape of input {quote(name)} should be {shapes}.")
    table = np.empty(len(first), [(name or " ", column.dtype) for name, column in inputs.items()])
    for name, column in inputs.items():
        table[name or " "] = column.ravel()
    return table


def _head(inference: tensors.Inference, answers: Answers) -> dict[str, Any]:
    loaded = answers.loaded
    parameters = {"model_id": loaded.id}
    if answers.warnings:
        parameters["warnings"] = " ".join(answers.warnings)
    head = {"model_name": loaded.name or loaded.id, "model_version": str(loaded.version)}
    return head | ({"id": inference.id} if inference.id else {}) | {"parameters": parameters}


def _reply(lanes: Any, head: dict[str, Any], outputs: list[tuple[str, NDArray[Any], bool]]) -> Response:
    headers: dict[str, str] = {}

    def write(out: IO[bytes]) -> None:
        if length := tensors.write_outputs(head, outputs, out):
            headers[JSON_LENGTH] = str(length)

    binary = any(as_binary for *_, as_binary in outputs)
    size = sum(values.nbytes for _, values, _ in outputs)
    return lanes.reply(write, size, "application/octet-stream" if binary else "application/json", headers)
