"""POST /predict."""

import json
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response

from service.api import predict_docs
from service.api.uploads import gathered, is_json_object, receive
from service.problems import Problem
from service.serving import replies
from service.serving.answers import Answers, answer, answer_all
from service.serving.cache import Loaded
from service.serving.lanes import FEW_CELLS, SMALL_BYTES
from service.serving.questions import Question, inflated, read_question, whole

router = APIRouter(tags=["Predict"])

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
    state, headers = request.app.state, dict(request.scope["headers"])
    media_type = replies.negotiate(headers.get(b"accept", b""))
    encoding = headers.get(b"content-encoding")
    small = int(headers.get(b"content-length", SMALL_BYTES)) < SMALL_BYTES and not encoding
    if small and not headers.get(b"content-type", b"").lower().startswith(b"multipart/"):
        body, query = await request.body(), request.scope["query_string"]
        fields = gathered(request.query_params.multi_items()) if query else {}
        question = _read(state, fields, body or None, is_json_object(body), None)
        return await _respond(state, question, media_type, small)
    async with receive(request, state.parts.settings) as upload:
        given = upload.fields, upload.source, upload.is_json, encoding
        question = await state.lanes.run(_read, state, *given, small=small)
        return await _respond(state, question, media_type, small)


def _read(state: Any, fields: dict[str, Any], source: Any, is_json: bool, encoding: bytes | None) -> Question:
    settings = state.parts.settings
    if source and (encoding == b"deflate" or (encoding == b"gzip" and "model_id" not in fields)):
        # The table reader unpacks gzip itself, as it goes. A JSON request it would not know.
        source = inflated(whole(source, settings), settings)
        is_json = is_json_object(source)
    return read_question(fields, source, is_json, settings)


async def _respond(state: Any, question: Question, media_type: str, small: bool) -> Response:
    options = question.options
    if media_type == replies.NPY and (options.gradient or options.interval):
        detail = f"An npy reply holds only predictions. For more, send Accept: {replies.NPZ}."
        raise Problem(406, "not_acceptable", detail)
    loaded = await state.models.get(options.model_id)
    matrix = question.matrix(loaded) if small and media_type in replies.LIGHT else None
    if matrix is None or matrix.size > FEW_CELLS:
        return await state.lanes.run(_work, state, loaded, question, media_type, small=small)
    return _reply(state, answer(loaded, matrix, options.interval, options.gradient), media_type)


def _work(state: Any, loaded: Loaded, question: Question, media_type: str) -> Response:
    options, tables = question.options, question.tables(loaded, state.parts.settings)
    answers = answer_all(loaded, tables, options.interval, options.gradient, state.lanes.folder)
    return _reply(state, answers, media_type)


def _reply(state: Any, answers: Answers, media_type: str) -> Response:
    n_outside = len(answers.fields["outside"])
    state.metrics.count_rows(answers.n_rows, n_outside)
    if media_type == replies.JSON and answers.n_rows <= FEW_CELLS:
        return Response(replies.json_bytes(answers.document()), media_type=media_type)
    headers = {}
    if media_type != replies.JSON:
        headers = {"Wmelm-Model-Id": answers.loaded.id, "Wmelm-Outside": str(n_outside)}
        warnings = [warning[:300] for warning in answers.warnings]
        while len(text := json.dumps(warnings)) > _WARNING_HEADER_BYTES:
            warnings.pop()
        if warnings:
            headers["Wmelm-Warnings"] = text
    size = sum(values.nbytes for values in answers.fields.values())
    return state.lanes.reply(partial(replies.WRITERS[media_type], answers), size, media_type, headers)
