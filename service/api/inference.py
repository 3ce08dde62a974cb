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
from service.formats.negotiation import JSON
from service.formats.replies import Answers, json_bytes, write_json
from service.formats.uploads import SMALL_BYTES, Upload
from service.middleware.guard import Headers
from service.parts import PartsDep
from service.registry.records import ID
from service.serving.answers import answer_all, answer_at_once
from service.serving.cache import Loaded
from service.serving.responses import Reply, written_reply
from service.serving.threads import while_connected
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

    def work(upload: Upload) -> Response:
        inference, rows = _read(state, loaded, headers, upload)
        answers = answer_all(loaded, [rows], inference.extras(), state.parts.settings.incoming)
        return _respond(state, loaded, inference, answers)

    async with state.uploads.receive(request) as upload:
        small = upload.is_small and upload.size * len(loaded.model.targets) < SMALL_BYTES
        with while_connected(request):
            return await state.threads.run(work, upload, small=small)


def _infer_at_once(
    state: State, path: dict[str, str], headers: Headers, upload: Upload
) -> Response | None:
    """The shortcut, for a few plain rows and a model that is loaded."""
    if not (loaded := state.models.at_hand("@".join(path.values()))):
        return None
    inference, rows = _read(state, loaded, headers, upload)
    answers = answer_at_once(loaded, rows, inference.extras())
    return _respond(state, loaded, inference, answers) if answers else None


SHORTCUTS = {}
for path, suffix in ("/models/{name}", ""), ("/models/{name}/versions/{version}", "_of_version"):
    about = partial(docs.operation, path, suffix)
    router.get(path, **about("Model metadata"))(metadata)
    router.get(f"{path}/ready", **about("Model ready"))(model_ready)
    router.post(f"{path}/infer", **about("Infer", docs.BODY), **docs.INFERRED)(infer)
    SHORTCUTS[f"{router.prefix}{path}/infer"] = _infer_at_once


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


def _read(
    state: State, loaded: Loaded, headers: Headers, upload: Upload
) -> tuple[tensors.Inference, NDArray[Any]]:
    body = whole(upload, state.parts.settings.max_json_bytes)
    inference, inputs = tensors.read_inference(body, headers.get(_JSON_LENGTH_KEY))
    rows = tensors.as_rows(inputs, loaded.model.features)
    if inference.outputs:
        known = [output.name for output in _outputs(loaded.model)]
        if unknown := inference.wanted().keys() - known:
            raise tensors.refusal(f"There is no output {quote(min(unknown))}; there are {known}.")
    return inference, rows


def _respond(
    state: State, loaded: Loaded, inference: tensors.Inference, answers: Answers
) -> Response:
    state.metrics.count_rows(answers)
    parameters, wanted = inference.parameters or tensors.Parameters(), inference.wanted()
    fields = answers.fields | {"outside": answers.outside_mask()}
    outputs, size = [], 0
    for name in wanted or fields:
        binary = options.binary_data if (options := wanted.get(name)) else None
        outputs.append(
            (name, fields[name], parameters.binary_data_output if binary is None else binary)
        )
        size += fields[name].nbytes
    document = _head(inference, loaded, answers)
    document["outputs"], blocks = tensors.as_outputs(outputs)
    return _reply(state, document, blocks, size)


def _head(inference: tensors.Inference, loaded: Loaded, answers: Answers) -> dict[str, Any]:
    head: dict[str, Any] = {
        "model_name": loaded.name or loaded.id,
        "model_version": str(loaded.version),
    }
    if inference.id:
        head["id"] = inference.id
    head["parameters"] = {"model_id": loaded.id}
    if answers.warnings:
        head["parameters"]["warnings"] = " ".join(answers.warnings)
    return head


def _reply(state: State, document: dict[str, Any], blocks: list[Any], size: int) -> Response:
    """The JSON, and after it any binary `blocks`. The arrays of both take `size` bytes."""
    if size < SMALL_BYTES and not blocks:
        return Reply(json_bytes(document), JSON)
    headers: dict[str, str] = {}

    def write(out: IO[bytes]) -> None:
        write_json(document, out)
        if blocks:
            headers[JSON_LENGTH] = str(out.tell())
            out.writelines(blocks)

    media_type = "application/octet-stream" if blocks else JSON
    return written_reply(write, size, media_type, headers, state.parts.settings.incoming)
