"""The parts that routes work with, and their life from start to shutdown."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from anyio import CapacityLimiter
from fastapi import Depends, Request
from sqlalchemy.exc import SQLAlchemyError
from starlette.concurrency import run_in_threadpool

from service.board import POLL_SECONDS, Board
from service.incoming import Incoming
from service.jobs.trainer import RemoteTrainer, Trainer
from service.problems import Outage, unavailable
from service.registry.database import Database, recover_misplaced
from service.registry.directory import Directory
from service.registry.orphans import Orphans
from service.registry.promotion import StaleComparisonError
from service.registry.queue import Queue
from service.registry.records import Record
from service.registry.registry import Registry
from service.registry.saved import Saved
from service.settings import Settings, StartError
from service.store import Store

if TYPE_CHECKING:
    from wmelm_core.model.model import Model

log = logging.getLogger("wmelm.server")
Result = TypeVar("Result")

_SWEEP_SECONDS = 15
_READERS = 4  # uploads parsed at once, which bounds their memory


class Parts:
    """Opens the data folder, the database and the store, or raises `StartError`.

    In a server of several processes, a child leaves training and cleaning up to its parent.
    """

    def __init__(
        self, settings: Settings, board: Board | None = None, *, is_child: bool = False
    ) -> None:
        self.settings, self.board = settings, Board() if board is None else board
        with _starting(f"the data folder {settings.data_dir}"):
            settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            settings.ensure_temporary_folder()
            self._incoming = Incoming(settings.incoming)
        with _starting(f"the store {settings.store}"):
            self.store = Store(settings.store)
            with _tolerating_full_disk():
                self.store.check()
        with _starting("the database"):
            if isinstance(settings.database, Path):
                recover_misplaced(settings.database)
            database = Database(settings.database)
            database.upgrade()
            orphans = Orphans(database, self.store, settings.replica)
            queue = Queue(database, orphans, settings)
            # No other live server has this address, so whatever is recorded under it is left over.
            if not is_child:
                with _tolerating_full_disk():
                    orphans.expire_own()
                    queue.release(orderly=False)
        self.registry = Registry(database, orphans, settings.max_queue)
        self.directory = Directory(self.registry, self.board)
        self.trainer = RemoteTrainer(self.board) if is_child else Trainer(settings, queue)
        self.readers = CapacityLimiter(_READERS)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await self.directory.refresh()
        work = [_repeat(self.directory.refresh, self.settings.sync_seconds)]
        if isinstance(self.trainer, Trainer):
            work += [
                self.trainer.supervise(self.directory.refresh),
                _repeat(self.trainer.fail_stranded_jobs, 1),
                _repeat(lambda: run_in_threadpool(self._sweep), _SWEEP_SECONDS),
            ]
        else:
            work.append(_repeat(self.directory.follow_board, POLL_SECONDS))
        tasks = list(map(asyncio.create_task, work))
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            if isinstance(self.trainer, Trainer):
                self.trainer.stop(orderly=True)
            self.close()

    def close(self) -> None:
        self.registry.database.engine.dispose()
        self._incoming.close()

    def check_ready(self) -> None:
        if self.directory.closing or not self.directory.reachable:
            raise unavailable("server" if self.directory.closing else "database")

    async def change(self, write: Callable[..., Result], *arguments: Any, **options: Any) -> Result:
        """Write to the registry. Predictions reflect the change by the time this returns."""
        try:
            result = await run_in_threadpool(write, *arguments, **options)
        finally:
            self.trainer.prompt()
        self.directory.forget()
        await self.directory.refresh()
        return result

    async def add_model(self, model: "Model", name: str | None) -> Record:
        """Register a model that was trained elsewhere."""
        return await self.change(self._add_model, model, name)

    def _add_model(self, model: "Model", name: str | None) -> Record:
        from service.jobs.judging import judge  # late, so that the trainer starts sooner

        saved = Saved.of(model)
        while True:
            served = self.registry.served(name) if name else None
            comparison = judge(self.store, lambda: model, served) if served else None
            with suppress(StaleComparisonError):
                return self.registry.add_ready(saved, name, comparison)

    def _sweep(self) -> None:
        self.registry.orphans.sweep()
        self._incoming.sweep()


async def _repeat(task: Callable[[], Awaitable[None]], seconds: float) -> None:
    while True:
        try:
            await task()
        except Exception:
            log.exception("background_task_failed")
        await asyncio.sleep(seconds)


@contextmanager
def _starting(part: str) -> Iterator[None]:
    try:
        yield
    except StartError:
        raise
    except Exception as error:
        cause = error.__cause__ or error
        cause = getattr(cause, "orig", cause) if isinstance(cause, SQLAlchemyError) else cause
        reason = getattr(cause, "strerror", None) or str(cause).partition("\n")[0]
        raise StartError(f"Cannot use {part}: {reason}") from error


@contextmanager
def _tolerating_full_disk() -> Iterator[None]:
    """Start even on a full disk, so as to predict. The skipped clean-up happens later."""
    try:
        yield
    except Outage as outage:
        if outage.code != "disk_full":
            raise
        log.warning("disk_full")


async def _parts(request: Request) -> Parts:
    return request.app.state.parts


PartsDep = Annotated[Parts, Depends(_parts)]
