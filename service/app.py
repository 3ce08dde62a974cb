"""Puts the routes together."""

import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from service.api import health, inference, metrics, models, plot, predict, preview, train, transfer
from service.api.state import State
from service.formats.tables import read_table
from service.middleware.logs import Log
from service.middleware.stack import surround
from service.page import routes as page
from service.parts import Parts
from service.problems import invalid_fields, responses
from service.serving.threads import SWITCH_SECONDS
from wmelm_core.warming import warm_prediction

_DESCRIPTION = """Send a table, get back a small, fast model with honest error bars.

Try `POST /train` with its first example, and then `POST /predict`."""
_ROUTES = (train, preview, predict, transfer, models, plot, inference, health, metrics, page)
# FastAPI would answer each in a way of its own.
_ANSWERED = (RequestValidationError, HTTPException, Exception)
_PRELOADED = 8  # the newest models, which are the likeliest to be asked for
_PRELOAD_SECONDS = 0.5  # how long being ready waits for them; the rest load meanwhile


def create_app(parts: Parts, log: Log) -> ASGIApp:
    app = FastAPI(
        title="wmelm",
        version=version("wmelm"),
        description=_DESCRIPTION,
        lifespan=_lifespan,
        responses=responses("4XX", "5XX"),
        generate_unique_id_function=lambda route: route.name,
    )
    app.state = State.around(parts)  # type: ignore[assignment]
    for routes in _ROUTES:
        app.include_router(routes.router)
    for kind in _ANSWERED:
        app.add_exception_handler(kind, _leave_to_the_edge)
    return surround(app, parts.settings, log, {**predict.SHORTCUTS, **inference.SHORTCUTS})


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
    await state.lanes.run(read_table, b"a,b\n0.5,x\n")


async def _leave_to_the_edge(_: Request, error: Exception) -> Response:
    raise invalid_fields(error.errors()) if isinstance(error, RequestValidationError) else error
