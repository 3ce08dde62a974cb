"""Sends queued jobs to Dask, and records their outcomes. Only the database holds job state."""

import asyncio
import logging
import time
from asyncio import to_thread
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from distributed import Client, Future, KilledWorker
from distributed.client import FutureCancelledError

from service.jobs.cluster import DEATHS_ALLOWED
from service.jobs.graph import Graph
from service.jobs.plan import Plan
from service.jobs.worker import PROGRESS_TOPIC
from service.problems import Outage, Problem, unavailable
from service.registry.orphans import Orphans
from service.registry.promotion import StaleComparisonError
from service.registry.queue import Job, Queue
from service.registry.records import Record
from service.settings import Settings

log = logging.getLogger("wmelm.training")

_BUSY_TICK, _IDLE_TICK = 0.25, 1.0  # seconds between looks at the database


class Dispatcher:
    """`wake` prompts a look at the queue, and `announce` is called when a job has ended."""

    def __init__(
        self,
        queue: Queue,
        orphans: Orphans,
        settings: Settings,
        store: str,
        announce: Callable[[], object],
    ) -> None:
        self.wake = asyncio.Event()
        self._queue, self._orphans, self._settings = queue, orphans, settings
        self._store, self._announce = store, announce
        self._running: dict[str, tuple[Job, asyncio.Task[None]]] = {}
        self._graphs: dict[str, Graph] = {}

    async def run(self, client: Client) -> None:
        """Dispatch until the link to the scheduler is lost."""
        client.subscribe_topic(PROGRESS_TOPIC, self._on_progress)
        link = client.scheduler_comm
        while client.scheduler_comm is link and not link.closed():
            self.wake.clear()
            with suppress(Outage):
                await self._renew()
                await self._claim(client)
            with suppress(TimeoutError):
                async with asyncio.timeout(_BUSY_TICK if self._running else _IDLE_TICK):
                    await self.wake.wait()

    def _on_progress(self, event: tuple[float, Any]) -> None:
        for graph in self._graphs.values():
            graph.report(*event[1])

    async def _renew(self) -> None:
        for key, (job, task) in list(self._running.items()):
            progress = graph.progress if (graph := self._graphs.get(key)) else 0.0
            if not await to_thread(self._queue.renew, job, progress) and graph:
                task.cancel()

    async def _claim(self, client: Client) -> None:
        while await to_thread(self._queue.waiting):
            slots = len(await client.scheduler.ncores_running())
            if not (job := await to_thread(self._queue.claim, slots)):
                return
            self._running[job.key] = job, asyncio.create_task(self._run_job(client, job))

    async def _run_job(self, client: Client, job: Job) -> None:
        started, about = time.monotonic(), {"model_id": job.id, "attempt": job.attempt}
        log.info("job_started", extra=about)
        try:
            outcome = await self._attempt(client, job)
            seconds = round(time.monotonic() - started, 3)
            log.info("job_ended", extra={**about, "outcome": outcome, "seconds": seconds})
            await to_thread(self._orphans.sweep)
            self._announce()
        except asyncio.CancelledError:
            log.info("job_stopped", extra=about)
        # After either of these the lease runs out, and the job is tried again.
        except Outage as outage:
            log.warning("job_dropped", extra={**about, "reason": outage.code})
        except Exception:
            log.exception("job_dropped", extra=about)
        finally:
            del self._running[job.key]
            self.wake.set()

    async def _attempt(self, client: Client, job: Job) -> str:
        try:
            if job.strikes > self._settings.max_attempts:
                detail = (
                    f"The server or scheduler stopped during each of {job.strikes - 1} attempts."
                )
                raise Problem(422, "too_many_attempts", f"{detail} Send the job again.")
            base = await _retrying(self._queue.base_of, job)
            return "ready" if await self._train(client, job, base) else "unwanted"
        except Problem as problem:
            if isinstance(problem, Outage) and job.strikes < self._settings.max_attempts:
                await _retrying(self._queue.postpone, job, 2 ** (job.strikes - 1))
                return f"postponed: {problem.code}"
            if trace := problem.extra.get("trace"):
                log.error("job_crashed", extra={"model_id": job.id, "trace": trace})
            await _retrying(self._queue.fail, job, problem)
            return f"failed: {problem.code}"

    async def _train(self, client: Client, job: Job, base: Record | None) -> bool:
        graph = Graph(client, job.key, self._store, Plan(**job.plan), base)
        with _released(graph.result):
            saved = await self._compute(job, graph, graph.result)
            while True:
                comparison = None
                if served := await _retrying(self._queue.served, job):
                    with _released(graph.compare(served)) as future:
                        comparison = await self._compute(job, graph, future)
                with suppress(StaleComparisonError):
                    return await _retrying(self._queue.complete, job, saved, base, comparison)

    async def _compute(self, job: Job, graph: Graph, future: Future) -> Any:
        """While this waits, the job reports progress and can be cancelled."""
        self._graphs[job.key] = graph
        limit = self._settings.max_job_seconds
        try:
            async with asyncio.timeout(limit):
                return await future
        except TimeoutError:
            detail = (
                f"Training was stopped after {limit:g} s. Send less data, set `time_limit` in "
                "`params`, or allow jobs longer (WMELM_MAX_JOB_SECONDS)."
            )
            raise Problem(422, "job_timed_out", detail) from None
        except KilledWorker as killed:
            # Dask also blames the tasks that were only waiting on those workers.
            if not graph.has_started(killed.task) and job.strikes < self._settings.max_attempts:
                raise unavailable("worker") from None
            detail = (
                f"The worker process died {DEATHS_ALLOWED + 1} times on this job, most likely "
                "out of memory. Send fewer columns, or give workers more (WMELM_WORKER_MEMORY)."
            )
            raise Problem(422, "worker_died", detail) from None
        except (FutureCancelledError, OSError):
            raise unavailable("scheduler") from None
        finally:
            del self._graphs[job.key]


@contextmanager
def _released(future: Future) -> Iterator[Future]:
    try:
        yield future
    finally:
        future.release()


async def _retrying(change: Callable[..., Any], *arguments: Any) -> Any:
    """Call `change` until the database is available, so that finished work is not lost."""
    while True:
        try:
            return await to_thread(change, *arguments)
        except Outage as outage:
            if outage.code != "database_unavailable":
                raise
            await asyncio.sleep(_IDLE_TICK)
