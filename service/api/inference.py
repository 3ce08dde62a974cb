"""The Open Inference Protocol, as KServe, Triton and MLServer speak it."""

from functools import partial
from importlib.metadata import version as package_version
from typing import IO, Any

from fastapi import APIRouter, Request, Response
from numpy.typing import NDArray
from starlette.concurrency import run_in_threadpool

from service.api import inference_docs as docs
from service.api.state import State
from service.formats import tensors
from service.formats.documents import whole
from service.formats.replies import Answers
from service.formats.uploads import SMALL_BYTES, Upload, receive_small
from service.parts import PartsDep
from service.registry.records import ID
from service.serving.answers import answer_all
from service.serving.cache import Loaded
from service.serving.responses import written_reply
from service.serving.threads import fits_event_loop, while_connected
from wmelm_core.model.model import Model
from wmelm_core.preprocessing.columns.faults import quote

router = APIRouter(prefix="/v2", tags=["Open Inference Protocol"], responses=docs.ERRORS)

JSON_LENGTH = "Inference-Header-Content-Length"
_JSON_LENGTH_KEY = JSON_LENGTH.lower().encode()
_MOST_VERSIONS = 500


@router.get("", summary="Server metadata")
async def server() -> docs.Server:
    return docs.Server("wmelm", package_version("wmelm"), ["binary_tensor_data"])


@router.get("/health/live", summary="Server live")
async def server_live() -> dict[str, bool]:
    return {"live": True}


@router.get("/health/ready", summary="Server ready")
async def server_ready(parts: PartsDep) -> dict[str, bool]:
    parts.check_ready()
    return {"ready": True}


async def _find(request: Request) -> Loaded:
    """The model that the path names."""
    models, path = request.app.state.models, request.path_params
    if "version" not in path:
        return await models.get(path["name"])
    loaded = await models.get(path["name"]) if ID.fullmatch(path["name"]) else None
    if loaded and str(loaded.version) == path["version"]:
        return loaded
    return await models.get("{name}@{version}".format_map(path))


async def metadata(request: Request, parts: PartsDep) -> docs.Metadata:
    loaded = await _find(request)
    numbers = [loaded.version]
    if loaded.name:
        page = partial(parts.registry.page, limit=_MOST_VERSIONS, name=loaded.name, status="ready")
        numbers = sorted(record.version for record in (await run_in_threadpool(page))[0])
    inputs, outputs = _inputs(loaded.model), _outputs(loaded.model)
    return docs.Metadata(loaded.name or loaded.id, [*map(str, numbers)], "wmelm", inputs, outputs)


async def model_ready(request: Request) -> docs.Ready:
    loaded = await _find(request)
    return docs.Ready(loaded.name or loaded.id, ready=True)


async def infer(request: Request) -> Response:
    """Send one tensor of rows, or a tensor for each feature under its name."""
    state: State = request.app.state
    loaded, headers = await _find(request), dict(request.scope["headers"])
    json_length = headers.get(_JSON_LENGTH_KEY)

    def read(upload: Upload) -> tuple[tensors.Inference, NDArray[Any]]:
        body = whole(upload, state.parts.settings.max_json_bytes)
        inference, inputs = tensors.read_inference(body, json_length)
        return inference, tensors.as_rows(inputs, loaded.model.features)

    if upload := await receive_small(request, headers):
        inference, rows = read(upload)
        extras = inference.extras()
        if rows.dtype.kind == "f" and fits_event_loop(loaded.model, len(rows), rows.size, extras):
            return _infer(state, loaded, inference, rows)
        small = upload.size * len(loaded.model.targets) < SMALL_BYTES
        with while_connected(request):
            return await state.threads.run(_infer, state, loaded, inference, rows, small=small)
    async with state.uploads.receive(request) as received:
        with while_connected(request):
            return await state.threads.run(
                lambda: _infer(state, loaded, *read(received)), small=received.is_small
            )


SHORTCUTS = {}
for path, suffix in ("/models/{name}", ""), ("/models/{name}/versions/{version}", "_of_version"):
    about = partial(docs.operation, path, suffix)
    router.get(path, **about("Model metadata"))(metadata)
    router.get(f"{path}/ready", **about("Model ready"))(model_ready)
    router.post(f"{path}/infer", **about("Infer", docs.BODY), **docs.INFERRED)(infer)
    SHORTCUTS[f"{router.prefix}{path}/infer"] = infer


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


def _infer(
    state: State, loaded: Loaded, inference: tensors.Inference, rows: NDArray[Any]
) -> Response:
    parameters = inference.parameters or tensors.Parameters()
    wanted = inference.wanted()
    known = [output.name for output in _outputs(loaded.model)] if wanted else []
    if unknown := wanted.keys() - known:
        raise tensors.refusal(f"There is no output {quote(min(unknown))}; there are {known}.")
    answers = answer_all(loaded, [rows], inference.extras(), state.parts.settings.incoming)
    state.metrics.count_rows(answers)

    fields = answers.fields | {"outside": answers.outside_mask()}
    outputs = []
    for name in wanted or fields:
        binary = options.binary_data if (options := wanted.get(name)) else None
        outputs.append(
            (name, fields[name], parameters.binary_data_output if binary is None else binary)
        )
    return _reply(state, _head(inference, loaded, answers), outputs)


def _head(inference: tensors.Inference, loaded: Loaded, answers: Answers) -> dict[str, Any]:
    parameters = {"model_id": loaded.id}
    if answers.warnings:
        parameters["warnings"] = " ".join(answers.warnings)
    head = {"model_name": loaded.name or loaded.id, "model_version": str(loaded.version)}
    return head | ({"id": inference.id} if inference.id else {}) | {"parameters": parameters}


def _reply(
    state: State, head: dict[str, Any], outputs: list[tuple[str, NDArray[Any], bool]]
) -> Response:
    headers: dict[str, str] = {}

    def write(out: IO[bytes]) -> None:
        if length := tensors.write_outputs(head, outputs, out):
            headers[JSON_LENGTH] = str(length)

    binary = any(as_binary for *_, as_binary in outputs)
    size = sum(values.nbytes for _, values, _ in outputs)
    media_type = "application/octet-stream" if binary else "application/json"
    return written_reply(write, size, media_type, headers, state.parts.settings.incoming)
