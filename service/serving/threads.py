"""Where the work of a request runs, so that large requests never hold up small ones.

A few rows are answered on the event loop, in less time than handing them to a thread takes
(middleware/shortcuts.py). Other requests queue for a limited number of threads, which bounds their
memory. Small and large requests have separate queues.
"""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from anyio import CancelScope, CapacityLimiter, to_thread
from starlette.requests import ClientDisconnect, Request

from service.formats.extras import Extras
from wmelm_core.model.model import Model

Result = TypeVar("Result")

# The event loop releases the GIL at every system call. With Python's default interval, it would
# then wait 5 ms to get it back from a busy thread.
SWITCH_SECONDS = 0.0001
_SMALL_THREADS, _LARGE_THREADS = 8, 3
_LOOP_CELLS = 2048  # a large model answers so many input cells in about half a millisecond
_ROW_CELLS = 8  # the least that a row counts as
_CALL_CELLS = 128  # what a call to a target's network, or a row's interval or gradient, counts as


def fits_event_loop(model: Model, n_rows: int, n_cells: int, extras: Extras) -> bool:
    """Whether answering is quick enough for the loop."""
    if extras.interval_kind == "confidence":  # a model's first such answer fits a Gaussian process
        return False
    calls = n_rows if extras.wanted else 1
    cells = max(
        n_cells, n_rows * _ROW_CELLS, n_rows * len(model.classes or ()), _CALL_CELLS * calls
    )
    return cells * len(model.targets) <= _LOOP_CELLS


class ThreadLimiter:
    def __init__(self) -> None:
        self._small, self._large = CapacityLimiter(_SMALL_THREADS), CapacityLimiter(_LARGE_THREADS)

    async def run(
        self, function: Callable[..., Result], *arguments: Any, small: bool = False
    ) -> Result:
        limiter = self._small if small else self._large
        return await to_thread.run_sync(function, *arguments, limiter=limiter)


@contextmanager
def while_connected(request: Request) -> Iterator[None]:
    """Cancel the block if the client leaves. The request's body must have been read.

    Work that has started in a thread stops at its next `anyio.from_thread.check_cancelled`.
    """

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        scope.cancel()

    with CancelScope() as scope:
        watcher = asyncio.create_task(watch())
        try:
            yield
        finally:
            watcher.cancel()
    if scope.cancelled_caught:
        raise ClientDisconnect
