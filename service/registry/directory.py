"""A cache of the model that each id or name refers to, so that a prediction needs no SQL."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from starlette.concurrency import run_in_threadpool

from service.board import Board, new_signal
from service.problems import Outage
from service.registry.records import Record
from service.registry.registry import Registry

log = logging.getLogger("wmelm.database")


class Directory:
    """It is emptied whenever the database announces a change. Use it from the event loop only.

    The first of a server's processes to learn of a change signals it on the board, which the others
    check before each use of their caches.
    """

    def __init__(self, registry: Registry, board: Board) -> None:
        self._registry, self._board = registry, board
        self._known: dict[str, Record] = {}
        self._served: set[str] = set()
        self._listeners: list[Callable[[str], None]] = []
        self._count: int | None = None
        self._known_at = self._followed = board.changed
        self._waiting: dict[asyncio.Future[Record | None], str] = {}
        self.closing = False
        self.reachable = True

    def known(self, reference: str) -> Record | None:
        if self._known_at != (changed := self._board.changed):
            self._known, self._known_at = {}, changed
        return self._known.get(reference)

    async def resolve(self, reference: str) -> Record:
        """The ready model that `reference` serves, without its report; else a 404 or a 409."""
        if record := self.known(reference):
            return record
        changed = self._known_at
        record = replace(await run_in_threadpool(self._registry.find, reference), report=None)
        record.check_serves(reference)
        self._served.add(record.id)
        if changed == self._board.changed:
            self._known[reference] = record
        return record

    def on_delete(self, listener: Callable[[str], None]) -> None:
        """Call `listener` with the id of each model that is deleted after being resolved."""
        self._listeners.append(listener)

    def forget(self) -> None:
        """Empty the cache of every process of this server."""
        self._board.changed = new_signal()

    async def follow_board(self) -> None:
        """Catch up at once with a change that another process has seen."""
        if self._followed != self._board.changed:
            self._followed = self._board.changed
            await self.refresh()

    async def refresh(self) -> None:
        """Catch up with the database. While it is unreachable, cached entries stay in use."""
        try:
            count = await run_in_threadpool(self._registry.database.changes)
            if count != self._count:
                self.forget()
                await self._announce_deletions()
                await self._wake_waiters()
                self._count = count
            reachable = True
        except Outage:
            reachable = False
        if reachable != self.reachable:
            log.warning("database_back" if reachable else "database_lost")
        self.reachable = reachable

    async def _announce_deletions(self) -> None:
        if served := set(self._served):
            for model_id in served - await run_in_threadpool(self._registry.existing, served):
                self._served.discard(model_id)
                for listener in self._listeners:
                    listener(model_id)

    async def _wake_waiters(self) -> None:
        """One query serves all the requests that wait for a job."""
        if not (ids := set(self._waiting.values())):
            return
        if ended := await run_in_threadpool(self._registry.ended, ids):
            # A client that is told that a version is ready must find that its name serves it.
            self.forget()
        for future, model_id in self._waiting.items():
            if model_id in ended and not future.done():
                future.set_result(ended[model_id])

    async def wait(self, record: Record, seconds: float) -> Record:
        """The model once it is finished, or as it stands after `seconds` or at shutdown."""
        if seconds > 0 and not record.finished:
            future = asyncio.get_running_loop().create_future()
            self._waiting[future] = record.id
            try:
                record = await self._current(record)  # it may have ended a moment ago
                if not (record.finished or self.closing):
                    await asyncio.wait([future], timeout=seconds)
                    if future.done() and (ended := future.result()):
                        return ended
                    record = await self._current(record)
            finally:
                del self._waiting[future]
        if record.finished:
            await self.refresh()
        return record

    async def _current(self, record: Record) -> Record:
        with suppress(Outage):
            return await run_in_threadpool(self._registry.find, record.id)
        return record

    def close(self) -> None:
        self.closing = True
        for future in self._waiting:
            if not future.done():
                future.set_result(None)
