"""POST /predict."""

import json
import re
from dataclasses import replace
from functools import partial

from fastapi import APIRouter, Request, Response
from starlette.requests import ClientDisconnect

from service.api import predict_docs
from service.api.state import State
from service.formats import replies
from service.formats.questions import Question, inflated, whole
from service.formats.tables import Scan
from service.formats.uploads import IN_MEMORY_BYTES, Upload, gathered, is_json_object, receive
from service.problems import Problem
from service.serving.answers import Answers, answer, answer_all
from service.serving.cache import Loaded
from service.serving.threads import FEW_CELLS, SMALL_BYTES, Reply
from service.settings import Settings

router = APIRouter(tags=["Predict"])

# A JSON object without this is itself a table, or the first line of one.
_ROWS_KEY = re.compile(rb'"X"\s*:\s*[\[{]')
_OPTIONS_BYTES = 4096  # more than can stand before X
_WARNING_HEADER_BYTES = 2000  # proxies refuse headers from 4 kB


@router.post(
    "/predict",
    summary="Predict",
    response_model=predict_docs.Predictions,
    responses=predict_docs.RESPONSES,
    openapi_extra=predict_docs.REQUEST,
)
async def predict(request: Request) -> Response:
    """Predictions in the order of the rows.

    Send JSON, or a table (CSV, Parquet, Arrow, npy, a workbook) as the body or as a form's `file`.
    `Accept` picks the reply's format. The examples use the model that /train's first example makes.
    """
    scope = request.scope
    state: State = scope["app"].state
    headers = dict(scope["headers"])
    media_type = replies.negotiate(headers.get(b"accept", b""))
    settings, encoding = state.parts.settings, headers.get(b"content-encoding")
    if (body := await plain_body(request, headers)) is None:
        async with receive(request, settings) as upload:
            small = isinstance(upload.source, bytes) and len(upload.source) < SMALL_BYTES
            small = small and not encoding
            question = await state.lanes.run(_read, upload, settings, encoding, small=small)
            return await _respond(state, question, media_type, small)
    fields = gathered(request.query_params.multi_items()) if scope["query_string"] else {}
    upload = Upload(fields, body or None, is_json_object(body), headers.get(b"content-type", b""))
    if len(body) < SMALL_BYTES:
        return await _respond(state, _read(upload, settings), media_type, True)
    return await _respond(state, await state.lanes.run(_read, upload, settings), media_type, False)


SHORTCUTS = {"/predict": predict}


async def plain_body(request: Request, headers: dict[bytes, bytes]) -> bytes | None:
    """The body, unless it is a form, is packed, or may be too long to hold."""
    if (
        int(headers.get(b"content-length", IN_MEMORY_BYTES)) >= IN_MEMORY_BYTES
        or b"content-encoding" in headers
        or headers.get(b"content-type", b"")[:10].lower() == b"multipart/"
    ):
        return None
    pieces = []
    while "body" in (message := await request.receive()):  # twice as fast as `request.body`
        pieces.append(message["body"])
        if not message["more_body"]:
            return b"".join(pieces)
    raise ClientDisconnect


def _read(upload: Upload, settings: Settings, encoding: bytes | None = None) -> Question:
    if upload.source is None:
        detail = 'There are no rows. Send {"model_id": ..., "X": [[...]]}, or a file.'
        raise Problem(422, "invalid_request", detail)
    source = upload.source
    if encoding == b"deflate" or (
        encoding == b"gzip" and is_json_object(upload.unzipped_head(512))
    ):
        # The table reader unpacks gzip itself, as it goes. A JSON request it would not know.
        source = inflated(whole(source, settings), settings)
        upload = replace(upload, source=source, is_json=is_json_object(source))
    named = "model_id" in upload.fields
    if upload.is_json and (not named or _ROWS_KEY.search(upload.head(_OPTIONS_BYTES))):
        return Question.from_json(upload.fields, whole(source, settings))
    if not named:
        detail = "model_id: give it in the query or the form, or send a JSON request, which starts "
        raise Problem(422, "invalid_request", detail + f"with {{. This starts {upload.head(12)!r}.")
    if upload.lost_its_lines():
        detail = "The body is neither JSON nor lines, as `curl -d` removes a file's line breaks. "
        raise Problem(422, "no_line_breaks", detail + "Send it with `-F file=@FILE`.")
    return Question.from_file(upload.fields, source)


async def _respond(state: State, question: Question, media_type: str, small: bool) -> Response:
    options = question.options
    if media_type == replies.NPY and (options.gradient or options.interval):
        detail = f"An npy reply holds only predictions. For more, send Accept: {replies.NPZ}."
        raise Problem(406, "not_acceptable", detail)
    loaded = await state.models.get(options.model_id)
    matrix = question.matrix(loaded) if small and media_type in replies.LIGHT else None
    if matrix is None or matrix.size > FEW_CELLS:
        return await state.lanes.run(_work, state, loaded, question, media_type, small=small)
    return _reply(state, answer(loaded, matrix, options.interval, options.gradient), media_type)


def _work(state: State, loaded: Loaded, question: Question, media_type: str) -> Response:
    options, tables = question.options, question.tables(loaded, state.parts.settings)
    answers = answer_all(loaded, tables, options.interval, options.gradient, state.lanes.folder)
    if isinstance(tables, Scan):
        answers.warnings = tables.left_out + answers.warnings
    return _reply(state, answers, media_type)


def _reply(state: State, answers: Answers, media_type: str) -> Response:
    state.metrics.count_rows(answers)
    if media_type == replies.JSON and answers.n_rows <= FEW_CELLS:
        return Reply(replies.json_bytes(answers.document()), media_type)
    headers = {} if media_type == replies.JSON else _headers(answers)
    write = partial(replies.WRITERS[media_type], answers)
    size = sum(values.nbytes for values in answers.fields.values())
    return state.lanes.reply(write, size, media_type, headers)


def _headers(answers: Answers) -> dict[str, str]:
    """What a JSON reply says beside its numbers."""
    n_outside = len(answers.fields["outside"])
    headers = {"Wmelm-Model-Id": answers.loaded.id, "Wmelm-Outside": str(n_outside)}
    warnings = [warning[:300] for warning in answers.warnings]
    while len(text := json.dumps(warnings)) > _WARNING_HEADER_BYTES:
        warnings.pop()
    return headers | {"Wmelm-Warnings": text} if warnings else headers
