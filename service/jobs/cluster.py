"""Dask schedulers and workers, set up alike inside a server and on machines of their own."""

import asyncio
import faulthandler
import logging
import multiprocessing
import os
import secrets
import signal
import threading
from collections.abc import Callable, Coroutine
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

import dask
from distributed import Scheduler, Worker
from distributed.comm import connect, tcp
from distributed.security import Security

from service.jobs import worker
from service.jobs.supervision import Supervisor, machine_memory
from service.jobs.tls import security_from
from service.middleware.logs import configure_logging
from service.settings import Settings, StartError

log = logging.getLogger("wmelm.cluster")

DEATHS_ALLOWED = 2  # workers that a task may kill and still be run again
LOOPBACK = "127.0.0.1"
_MEMORY_SHARE = 0.8  # one job may use this much of the machine; the rest is for the server
_HUNG_SECONDS = 300  # far longer than any library call holds the interpreter's lock

_CONFIG = {
    "distributed.scheduler.allowed-failures": DEATHS_ALLOWED,
    "distributed.scheduler.work-stealing-interval": "250ms",
    "distributed.scheduler.active-memory-manager.start": False,
    # Dask always opens an HTTP port, without authentication: leave nothing on it.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.comm.timeouts.connect": "5s",
    # The remaining settings cut the CPU time that idle processes use.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "2s",
    "distributed.admin.tick.cycle": "10s",
    "distributed.admin.tick.limit": "60s",
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.client.scheduler-info-interval": "60s",
    "distributed.diagnostics.nvml": False,
}


def configure_dask() -> None:
    dask.config.set(_CONFIG)
    # Dask logs a task's arguments and every routine restart. The dispatcher reports what matters.
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    # Dask derives the largest message from any soft memory limit, which can be tiny.
    tcp.MAX_BUFFER_SIZE = machine_memory() / 2


def shared_cluster(settings: Settings) -> tuple[str, Security]:
    """The address of the scheduler in the settings, and the means to connect to it."""
    address = settings.scheduler_address
    if address.startswith("tcp://"):
        return address, Security(require_encryption=False)
    return address, security_from(settings.link_secret)


async def embedded_scheduler() -> tuple[str, Security]:
    """Start a scheduler in this process, under a secret that is used only here."""
    security = security_from(secrets.token_hex(32))
    return (await _scheduler(LOOPBACK, 0, security)).address, security


def _scheduler(host: str, port: int, security: Security) -> Scheduler:
    return Scheduler(
        host=host,
        port=port,
        protocol="tls",
        security=security,
        dashboard=False,
        dashboard_address=f"{LOOPBACK}:0",
    )


def supervisors(
    address: str, security: Security, host: str | None, settings: Settings
) -> list[Supervisor]:
    """One for each worker process. Each waits for the scheduler whenever that is away."""
    # With one malloc arena, threads reuse each other's freed memory: 100 MB less in a large fit.
    os.environ.setdefault("MALLOC_ARENA_MAX", "1")
    os.environ.setdefault("PYTHONHASHSEED", "0")  # every worker then orders a set alike
    main = partial(_work, address, security, host)
    memory = settings.worker_memory or int(_MEMORY_SHARE * machine_memory())
    reachable = partial(reach, address, security)
    return [Supervisor(main, memory, reachable) for _ in range(settings.workers)]


def _work(address: str, security: Security, host: str | None, pipe: Connection) -> None:
    """The whole life of a worker process. It runs one task at a time, and ends with its parent."""

    def end_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    async def work() -> None:
        # This timer ends a hung process even if the interpreter's lock is never released.
        faulthandler.dump_traceback_later(_HUNG_SECONDS, exit=True)
        worker.prepare(on_step=lambda: pipe.send(None))
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # after the import of Polars, which traps it
        running = await Worker(
            address,
            host=host,
            security=security,
            nthreads=1,
            memory_limit=0,  # the supervisor enforces it
            dashboard_address=f"{LOOPBACK}:0",
        )
        worker.warm_when_idle()
        closed = asyncio.create_task(running.finished())
        while not closed.done():
            faulthandler.dump_traceback_later(_HUNG_SECONDS, exit=True)
            await asyncio.wait([closed], timeout=_HUNG_SECONDS / 30)
        pipe.send("lost its scheduler")

    threading.Thread(target=end_with_parent, daemon=True).start()
    configure_dask()
    try:
        asyncio.new_event_loop().run_until_complete(work())
    except Exception as error:
        pipe.send(f"failed with {error.__cause__ or error!r:.300}")
    os._exit(1)  # a normal exit would wait for the running task


def run_scheduler(host: str, port: int) -> None:
    settings = Settings.read()

    async def schedule() -> None:
        security = security_from(settings.link_secret)
        try:
            scheduler = await _scheduler(host, port, security)
        except RuntimeError as error:
            raise StartError(f"Cannot listen on {host}:{port}: {error.__cause__}") from None
        log.info("scheduler_listening", extra={"address": scheduler.address})
        await scheduler.finished()

    _run(schedule, settings)


def run_workers(scheduler: str | None, workers: int | None, host: str | None) -> None:
    """Work for the scheduler until stopped, waiting for it whenever it is away."""
    settings = Settings.read(scheduler=scheduler, workers=workers)
    address, security = shared_cluster(settings)
    if not settings.workers:
        raise StartError("--workers must be at least 1.")

    async def work() -> None:
        log.info("workers_starting", extra={"workers": settings.workers})
        await asyncio.gather(*(s.run() for s in supervisors(address, security, host, settings)))

    _run(work, settings)


async def reach(
    address: str, security: Security, on_failure: Callable[[str], object] = lambda reason: None
) -> None:
    """Return once the scheduler answers and each side has accepted the other."""
    reported = None
    while True:
        try:
            link = await connect(address, timeout=2, **security.get_connection_args("client"))
        except OSError as error:
            refused = "CERTIFICATE" in f"{error} {error.__cause__}".upper()
            fault = "has another WMELM_CLUSTER_SECRET" if refused else "does not answer"
            on_failure(reason := f"The scheduler {fault}.")
            if reason != reported:
                log.warning("waiting_for_scheduler", extra={"address": address, "reason": reason})
            reported = reason
            await asyncio.sleep(0.5)
        else:
            return await link.close()


def _run(main: Callable[[], Coroutine[Any, Any, None]], settings: Settings) -> None:
    """There is no orderly shutdown: the rest of the cluster recovers as it does from a crash."""
    settings.ensure_temporary_folder()
    configure_logging(settings)
    configure_dask()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    asyncio.run(main())
