"""The sync and the async client: two ways to run one list of operations."""

import functools
import os
import time
from collections.abc import Callable, Coroutine
from contextlib import closing
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, overload

import httpx

from wmelm_client import inference, learning, managing, predicting, questions
from wmelm_client.exchange import Call, Operation, Outcome, Pause, Session

DEFAULT_URL = "http://127.0.0.1:8000"

P = ParamSpec("P")
T = TypeVar("T")
Http = TypeVar("Http", httpx.Client, httpx.AsyncClient)


class _Method(Generic[P, T]):
    """An operation as a method: a plain one on `Client`, and a coroutine on `AsyncClient`."""

    def __init__(self, operation: Callable[Concatenate[Session, P], Operation[T]]) -> None:
        @functools.wraps(operation)
        def blocking(client: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
            return client._run(operation(client, *args, **kwargs))

        @functools.wraps(operation)
        async def awaitable(client: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
            return await client._run(operation(client, *args, **kwargs))

        self._blocking, self._awaitable = blocking, awaitable

    @overload
    def __get__(self, client: "Client", owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(
        self, client: "AsyncClient", owner: type
    ) -> Callable[P, Coroutine[Any, Any, T]]: ...
    @overload
    def __get__(self, client: None, owner: type) -> Callable[..., Any]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        function: Any = self._awaitable if issubclass(owner, AsyncClient) else self._blocking
        return function.__get__(client, owner)


class _Connected(Session, Generic[Http]):
    _http_class: type[Http]

    train = _Method(learning.train)
    update = _Method(learning.update)
    evaluate = _Method(learning.evaluate)
    wait = _Method(learning.wait)
    cancel = _Method(learning.cancel)
    preview = _Method(learning.preview)
    predict = _Method(predicting.predict)
    predict_to = _Method(predicting.predict_to)
    solve = _Method(questions.solve)
    optimize = _Method(questions.optimize)
    suggest = _Method(questions.suggest)
    sensitivity = _Method(questions.sensitivity)
    get = _Method(managing.get)
    models = _Method(managing.models)
    delete = _Method(managing.delete)
    pin = _Method(managing.pin)
    unpin = _Method(managing.unpin)
    export = _Method(managing.export)
    import_model = _Method(managing.import_model)
    plot = _Method(managing.plot)
    charts = _Method(managing.charts)
    health = _Method(managing.health)
    metrics = _Method(managing.metrics)
    metadata = _Method(inference.metadata)
    infer = _Method(inference.infer)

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


class Client(_Connected[httpx.Client]):
    """A blocking client. Threads may share one."""

    _http_class = httpx.Client

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self, operation: Operation[T]) -> T:
        outcome = None
        with closing(operation):
            try:
                while True:
                    outcome = self._perform(operation.send(outcome))
            except StopIteration as done:
                return done.value

    def _perform(self, step: Call | Pause) -> Outcome:
        if isinstance(step, Pause):
            time.sleep(step.seconds)
            return None
        try:
            with self._http.stream(**step.request) as reply:
                if step.sink and reply.is_success:
                    for chunk in reply.iter_bytes():
                        step.deliver(chunk)
                else:
                    reply.read()
        except httpx.RequestError as error:
            return error
        return reply


class AsyncClient(_Connected[httpx.AsyncClient]):
    """`Client`, with every method awaitable."""

    _http_class = httpx.AsyncClient

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _run(self, operation: Operation[T]) -> T:
        outcome = None
        with closing(operation):
            try:
                while True:
                    outcome = await self._perform(operation.send(outcome))
            except StopIteration as done:
                return done.value

    async def _perform(self, step: Call | Pause) -> Outcome:
        if isinstance(step, Pause):
            import asyncio  # slow to import, and the blocking client has no use for it

            await asyncio.sleep(step.seconds)
            return None
        try:
            async with self._http.stream(**step.request) as reply:
                if step.sink and reply.is_success:
                    async for chunk in reply.aiter_bytes():
                        step.deliver(chunk)
                else:
                    await reply.aread()
        except httpx.RequestError as error:
            return error
        return reply
