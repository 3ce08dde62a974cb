"""Puts the routes together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from service.api import health, models, train
from service.parts import Parts
from service.problems import Problem, as_problem, invalid_fields, problem_response, responses
from wmelm_core.errors import InputError
from wmelm_core.warming import warm_prediction

_DESCRIPTION = """Send a table, get back a small, fast model with honest error bars.

Try `POST /train` with its first example, and then `POST /predict`."""


def create_app(parts: Parts) -> FastAPI:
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
    for router in (train.router, models.router, health.router):
        app.include_router(router)
    for kind in (Problem, InputError, ValidationError, HTTPException, ClientDisconnect, OSError):
        app.add_exception_handler(kind, _answer)
    app.add_exception_handler(RequestValidationError, _answer)
    return app


async def _answer(request: Request, error: Exception) -> Response:
    invalid = isinstance(error, RequestValidationError)
    if not (problem := invalid_fields(error.errors()) if invalid else as_problem(error)):
        raise error
    return problem_response(problem)
