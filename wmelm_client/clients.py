"""The sync and the async client: two ways to run the same operations."""

import functools
import os
import time
from collections.abc import Callable, Coroutine
from contextlib import closing
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar

import httpx

from wmelm_client import learning, managing, predicting
from wmelm_client.exchange import Call, Operation, Pause, Session

DEFAULT_URL = "http://127.0.0.1:8000"

P = ParamSpec("P")
T = TypeVar("T")
Http = TypeVar("Http", httpx.Client, httpx.AsyncClient)


class _Connected(Session, Generic[Http]):
    _http_class: type[Http]

    def __init__(
        self,
        url: str | None = None,
        *,
        api_key: str | None = None,
        timeout: float = 120.0,
        retries: int = 3,
        **httpx_options: Any,
    ) -> None:
        """Talk to the service at `url` (default: WMELM_URL, else http://127.0.0.1:8000).

        `api_key` defaults to WMELM_API_KEY. `timeout` is the longest silence, in seconds, within
        one request. Lost connections, a full queue and an unavailable service are tried again
        `retries` times. Other options, such as `verify` or `transport`, go to httpx.
        """
        url = url or os.environ.get("WMELM_URL") or DEFAULT_URL
        self.url = url if "://" in url else f"http://{url}"
        self.timeout = timeout
        self.retries = retries
        if self.url.startswith("http://"):
            httpx_options.setdefault("verify", False)  # no TLS, so skip loading the certificates
        try:
            self._http: Http = self._http_class(base_url=self.url, timeout=timeout, **httpx_options)
        except httpx.InvalidURL as error:
            raise ValueError(f"{url!r} is not a service's address: {error}") from None
        if key := (api_key or os.environ.get("WMELM_API_KEY", "")).strip():
            self._http.headers["Authorization"] = f"Bearer {key}"


def _blocking(
    operation: Callable[Concatenate[Session, P], Operation[T]],
) -> Callable[Concatenate["Client", P], T]:
    @functools.wraps(operation)
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        with closing(operation(self, *args, **kwargs)) as steps:
            try:
                step = next(steps)
                while True:
                    try:
                        reply = self._perform(step)
                    except httpx.RequestError as error:
                        step = steps.throw(error)
                    else:
                        step = steps.send(reply)
            except StopIteration as done:
                return done.value

    return method


def _awaitable(
    operation: Callable[Concatenate[Session, P], Operation[T]],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    @functools.wraps(operation)
    async def method(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        with closing(operation(self, *args, **kwargs)) as steps:
            try:
                step = next(steps)
                while True:
                    try:
                        reply = await self._perform(step)
                    except httpx.RequestError as error:
                        step = steps.throw(error)
                    else:
                        step = steps.send(reply)
            except StopIteration as done:
                return done.value

    return method


class Client(_Connected[httpx.Client]):
    """A blocking client. Threads may share one."""

    _http_class = httpx.Client

    train = _blocking(learning.train)
    update = _blocking(learning.update)
    wait = _blocking(learning.wait)
    cancel = _blocking(learning.cancel)
    preview = _blocking(learning.preview)
    predict = _blocking(predicting.predict)
    predict_to = _blocking(predicting.predict_to)
    get = _blocking(managing.get)
    models = _blocking(managing.models)
    delete = _blocking(managing.delete)
    pin = _blocking(managing.pin)
    unpin = _blocking(managing.unpin)
    export = _blocking(managing.export)
    import_model = _blocking(managing.import_model)
    plot = _blocking(managing.plot)
    charts = _blocking(managing.charts)
    health = _blocking(managing.health)
    metrics = _blocking(managing.metrics)

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _perform(self, step: Call | Pause) -> httpx.Response | None:
        if isinstance(step, Pause):
            time.sleep(step.seconds)
            return None
        with self._http.stream(**step.request) as reply:
            if step.sink and reply.is_success:
                for chunk in reply.iter_bytes():
                    step.deliver(chunk)
            else:
                reply.read()
        return reply


class AsyncClient(_Connected[httpx.AsyncClient]):
    """`Client`, with every method awaitable."""

    _http_class = httpx.AsyncClient

    train = _awaitable(learning.train)
    update = _awaitable(learning.update)
    wait = _awaitable(learning.wait)
    cancel = _awaitable(learning.cancel)
    preview = _awaitable(learning.preview)
    predict = _awaitable(predicting.predict)
    predict_to = _awaitable(predicting.predict_to)
    get = _awaitable(managing.get)
    models = _awaitable(managing.models)
    delete = _awaitable(managing.delete)
    pin = _awaitable(managing.pin)
    unpin = _awaitable(managing.unpin)
    export = _awaitable(managing.export)
    import_model = _awaitable(managing.import_model)
    plot = _awaitable(managing.plot)
    charts = _awaitable(managing.charts)
    health = _awaitable(managing.health)
    metrics = _awaitable(managing.metrics)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _perform(self, step: Call | Pause) -> httpx.Response | None:
        if isinstance(step, Pause):
            import asyncio  # slow to import, and the blocking client has no use for it

            await asyncio.sleep(step.seconds)
            return None
        async with self._http.stream(**step.request) as reply:
            if step.sink and reply.is_success:
                async for chunk in reply.aiter_bytes():
                    step.deliver(chunk)
            else:
                await reply.aread()
        return reply
