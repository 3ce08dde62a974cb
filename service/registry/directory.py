"""A cache of the model that each id or name refers to, so that a prediction needs no SQL."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from starlette.concurrency import run_in_threadpool

from service.problems import Outage
from service.registry.records import Record
from service.registry.registry import Registry

log = logging.getLogger("wmelm.database")


class Directory:
    """It is emptied whenever the database announces a change. Use it from the event loop only."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._known: dict[str, Record] = {}
        self._served: set[str] = set()
        self._listeners: list[Callable[[str], None]] = []
        self._count: int | None = None
        self._changed = asyncio.Event()
        self.closing = False
        self.reachable = True

    def known(self, reference: str) -> Record | None:
        return self._known.get(reference)

    async def resolve(self, reference: str) -> Record:
        """The ready model that `reference` serves, without its report; else a 404 or a 409."""
        if record := self._known.get(reference):
            return record
        changed = self._changed
        record = replace(await run_in_threadpool(self._registry.find, reference), report=None)
        if record.status != "ready":
            raise record.not_ready()
        self._served.add(record.id)
        if not changed.is_set():
            self._known[reference] = record
        return record

    def on_delete(self, listener: Callable[[str], None]) -> None:
        """Call `listener` with the id of each model that is deleted after being resolved."""
        self._listeners.append(listener)

    def forget(self) -> None:
        """Empty the cache, and wake the requests that wait for a job."""
        self._known.clear()
        self._changed.set()
        self._changed = asyncio.Event()

    async def refresh(self) -> None:
        """Catch up with the database. While it is unreachable, cached entries stay in use."""
        try:
            count = await run_in_threadpool(self._registry.database.changes)
            if count != self._count:
                self.forget()
                await self._announce_deletions()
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

    async def wait(self, record: Record, seconds: float) -> Record:
        """The model once it is finished, or as it stands after `seconds` or at shutdown."""
        deadline = asyncio.get_running_loop().time() + seconds
        waiting = seconds > 0
        while waiting and not record.finished:
            changed = self._changed
            waiting = not self.closing and asyncio.get_running_loop().time() < deadline
            with suppress(Outage):
                record = await run_in_threadpool(self._registry.find, record.id)
            if waiting and not record.finished:
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(deadline):
                        await changed.wait()
        if record.finished:
            # A client that is told that a version is ready must find that its name serves it.
            await self.refresh()
        return record

    def close(self) -> None:
        self.closing = True
        self.forget()
