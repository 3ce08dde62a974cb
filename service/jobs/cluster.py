"""Dask schedulers and workers, set up alike inside a server and on machines of their own."""

import asyncio
import logging
import os
import secrets
import signal
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

import dask
from distributed import Nanny, Scheduler
from distributed.comm import connect
from distributed.security import Security
from distributed.system import MEMORY_LIMIT

from service.jobs.tls import security_from
from service.middleware.logs import configure_logging
from service.settings import Settings, StartError

log = logging.getLogger("wmelm.cluster")

DEATHS_ALLOWED = 2  # a task that has killed one worker more than this is given up
_LOOPBACK = "127.0.0.1"
_MEMORY_SHARE = 0.8  # a lone job may use this much of the machine; the rest is the server's

_CONFIG = {
    "distributed.scheduler.allowed-failures": DEATHS_ALLOWED,
    "distributed.scheduler.work-stealing-interval": "250ms",
    "distributed.scheduler.active-memory-manager.start": False,
    # Dask always opens an HTTP port, without authentication: leave nothing on it.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # Dask would hold BLAS to one thread, and make malloc hand back every large array. Instead, let
    # each thread reuse what another has freed, which takes about 100 MB off a large fit.
    "distributed.nanny.pre-spawn-environ": {"MALLOC_ARENA_MAX": 1},
    # A fit's memory cannot be spilled, and a paused worker would never resume.
    **{f"distributed.worker.memory.{action}": False for action in ("target", "spill", "pause")},
    "distributed.comm.timeouts.connect": "5s",
    # The rest keeps idle processes idle.
    "distributed.worker.memory.monitor-interval": "500ms",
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
    os.environ.setdefault("DASK_LOGGING__DISTRIBUTED", "critical")  # for the workers


def shared_cluster(settings: Settings) -> tuple[str, Security]:
    """The address of the scheduler in the settings, and the means to connect to it."""
    address = settings.scheduler_address
    if address.startswith("tcp://"):
        return address, Security(require_encryption=False)
    return address, security_from(settings.link_secret)


async def embedded_cluster(settings: Settings) -> tuple[str, Security]:
    """Start a scheduler in this process and workers beside it, under a secret used only here."""
    security = security_from(secrets.token_hex(32))
    scheduler = await _scheduler(_LOOPBACK, 0, security)
    await _start_workers(scheduler.address, security, _LOOPBACK, settings)
    return scheduler.address, security


def _scheduler(host: str, port: int, security: Security) -> Scheduler:
    return Scheduler(
        host=host,
        port=port,
        protocol="tls",
        security=security,
        dashboard=False,
        dashboard_address=f"{_LOOPBACK}:0",
    )


async def _start_workers(
    address: str, security: Security, host: str | None, settings: Settings
) -> list[Nanny]:
    """Each worker runs one task at a time, and its nanny replaces it if it dies."""
    nannies = [
        Nanny(
            address,
            host=host,
            security=security,
            nthreads=1,
            memory_limit=settings.worker_memory or int(_MEMORY_SHARE * MEMORY_LIMIT),
            preload=[*dask.config.get("distributed.worker.preload"), "service.jobs.worker"],
            dashboard_address=f"{_LOOPBACK}:0",
        )
        for _ in range(settings.workers)
    ]
    await asyncio.gather(*(nanny.start() for nanny in nannies))
    return nannies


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
        while True:
            await reach(address, security)
            with suppress(OSError, RuntimeError):
                nannies = await _start_workers(address, security, host, settings)
                log.info("workers_started", extra={"workers": len(nannies)})
                closings = [asyncio.create_task(nanny.finished()) for nanny in nannies]
                await asyncio.wait(closings, return_when=asyncio.FIRST_COMPLETED)
            await asyncio.gather(*(nanny.close() for nanny in list(Nanny._instances)))

    _run(work, settings)


async def reach(address: str, security: Security) -> None:
    """Return once the scheduler answers and each side has accepted the other."""
    reported = None
    while True:
        try:
            link = await connect(address, timeout=2, **security.get_connection_args("client"))
        except OSError as error:
            refused = "CERTIFICATE" in f"{error} {error.__cause__}".upper()
            reason = "It has another WMELM_CLUSTER_SECRET." if refused else "It does not answer."
            if reason != reported:
                log.warning("waiting_for_scheduler", extra={"address": address, "reason": reason})
            reported = reason
            await asyncio.sleep(0.5)
        else:
            return await link.close()


def _run(main: Callable[[], Coroutine[Any, Any, None]], settings: Settings) -> None:
    """Any stop is a crash to the rest of the cluster, which is built for that."""
    configure_logging(settings)
    configure_dask()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    asyncio.run(main())
