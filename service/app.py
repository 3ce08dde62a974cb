"""Puts the routes together."""

import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from service.api import (
    docs,
    evaluate,
    health,
    inference,
    metrics,
    models,
    plot,
    predict,
    preview,
    questions,
    train,
    transfer,
)
from service.api.state import State
from service.formats.tables import read_table
from service.middleware.logs import Log
from service.middleware.recorder import Recorder
from service.middleware.routing import unmatched
from service.middleware.shortcuts import Shortcuts
from service.middleware.stack import with_middleware
from service.page import routes as page
from service.parts import Parts
from service.problems import invalid_fields, responses
from service.serving.threads import SWITCH_SECONDS
from wmelm_core.warming import warm_prediction

_DESCRIPTION = """Send a table, get back a small, fast model with honest error bars.

Try `POST /train` with its first example, and then `POST /predict`."""
_ROUTES = (
    train,
    preview,
    predict,
    questions,
    evaluate,
    transfer,
    models,
    plot,
    inference,
    health,
    metrics,
    docs,
    page,
)
# FastAPI has its own replies to these errors. They are passed on to the middleware instead.
_PASSED_ON = (RequestValidationError, HTTPException, Exception)
_PRELOADED = 8  # the newest models, which are the likeliest to be asked for
_PRELOAD_SECONDS = 0.5  # how long start-up waits for them; the rest load in the background


def create_app(parts: Parts, log: Log) -> tuple[ASGIApp, Shortcuts]:
    app = FastAPI(
        title="wmelm",
        version=version("wmelm"),
        description=_DESCRIPTION,
        lifespan=_lifespan,
        openapi_url=None,  # api/docs.py serves it
        redirect_slashes=False,
        responses=responses("4XX", "5XX"),
        generate_unique_id_function=lambda route: route.name,
    )
    app.state = state = State(parts)  # type: ignore[assignment]
    for module in _ROUTES:
        app.include_router(module.router)
    app.mount(f"/{docs.ASSETS_PATH}", docs.assets)
    routes: list[Any] = [route for module in _ROUTES for route in module.router.routes]
    for status in (404, 405):
        app.add_exception_handler(status, partial(unmatched, routes))
    for kind in _PASSED_ON:
        app.add_exception_handler(kind, _pass_on)
    recorder = Recorder(parts.settings, state.metrics, log)
    quick = {**predict.SHORTCUTS, **inference.SHORTCUTS}
    endpoints = {route: partial(endpoint, state) for route, endpoint in quick.items()}
    shortcuts = Shortcuts(endpoints, parts.settings, recorder)
    return with_middleware(app, parts.settings, recorder), shortcuts


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    state: Any = app.state
    warm_prediction()
    sys.setswitchinterval(SWITCH_SECONDS)
    async with state.parts.running():
        preloading = asyncio.create_task(_preload(state))
        await asyncio.wait([preloading], timeout=_PRELOAD_SECONDS)
        yield
        preloading.cancel()


async def _preload(state: State) -> None:
    """Do what would make a first request slow: look up and load models, and read a table."""
    newest, _ = state.parts.registry.page(limit=_PRELOADED, status="ready")
    await state.models.preload([ref for r in newest for ref in (r.name, r.id) if ref])
    await state.threads.run(read_table, b"a,b\n0.5,x\n")


async def _pass_on(_: Request, error: Exception) -> Response:
    raise invalid_fields(error.errors()) if isinstance(error, RequestValidationError) else error
