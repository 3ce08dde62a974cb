"""Puts the routes together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp

from service.api import health, inference, metrics, models, plot, predict, preview, train, transfer
from service.edge.layer import error_response, surround
from service.edge.logs import Log
from service.edge.metrics import Metrics
from service.page import routes as page
from service.parts import Parts
from service.problems import Problem, as_problem, invalid_fields, responses
from service.serving.cache import ModelCache
from service.serving.lanes import Lanes
from wmelm_core.errors import InputError
from wmelm_core.warming import warm_prediction

_DESCRIPTION = """Send a table, get back a small, fast model with honest error bars.

Try `POST /train` with its first example, and then `POST /predict`."""


def create_app(parts: Parts, log: Log) -> ASGIApp:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        warm_prediction()
        async with parts.running():
            yield

    app = FastAPI(
        title="wmelm",
        version=version("wmelm"),
        description=_DESCRIPTION,
        lifespan=lifespan,
        responses=responses("4XX", "5XX"),
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.parts = parts
    app.state.models = ModelCache(parts.directory, parts.store, parts.settings.cache_bytes)
    app.state.lanes = Lanes(parts.settings.incoming)
    app.state.metrics = Metrics(parts.registry, app.state.models)
    for routes in (
        train,
        preview,
        predict,
        transfer,
        models,
        plot,
        inference,
        health,
        metrics,
        page,
    ):
        app.include_router(routes.router)
    for kind in (Problem, InputError, ValidationError, HTTPException, ClientDisconnect, OSError):
        app.add_exception_handler(kind, _answer)
    app.add_exception_handler(RequestValidationError, _answer)
    return surround(app, parts.settings, log, {"/predict": predict.predict})


async def _answer(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        error = invalid_fields(error.errors())
    if not (problem := as_problem(error)):
        raise error
    return error_response(problem, request.url.path)
