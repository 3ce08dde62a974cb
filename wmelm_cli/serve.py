"""The commands that run the service. Only they import it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

workers = click.option("--workers", type=int, help="Number of training processes.")


@click.command()
@click.option("--host", help="Address to listen on.  [default: 127.0.0.1]")
@click.option("--port", type=int, help="Port to listen on.  [default: 8000]")
@click.option(
    "--data-dir", type=click.Path(file_okay=False, path_type=Path), help="Where models are kept."
)
@workers
@click.option(
    "--server-workers",
    type=int,
    help="Number of processes that answer requests; 0 for one on each core.  [default: 1]",
)
@click.option(
    "--allow-open", is_flag=True, default=None, help="Listen beyond loopback with no API key."
)
def serve(**options: Any) -> None:
    """Start the service.

    Every setting is also a WMELM_* variable, such as WMELM_PORT or WMELM_API_KEY.
    """
    from service import server

    with _starting():
        server.serve(**options)


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="Address to listen on.")
@click.option("--port", default=8786, show_default=True, help="Port to listen on.")
def scheduler(host: str, port: int) -> None:
    """Start a Dask scheduler, to train on several machines.

    It needs WMELM_CLUSTER_SECRET, as do its workers and the service.
    """
    from service.jobs.cluster import run_scheduler

    with _starting():
        run_scheduler(host, port)


@click.command()
@click.option("--scheduler", metavar="ADDRESS", help="The scheduler.  [default: WMELM_SCHEDULER]")
@click.option("--host", help="Address at which the scheduler and other workers reach this one.")
@workers
def worker(**options: Any) -> None:
    """Start training processes for a scheduler."""
    from service.jobs.cluster import run_workers

    with _starting():
        run_workers(**options)


@contextmanager
def _starting() -> Iterator[None]:
    from service.settings import StartError

    try:
        yield
    except StartError as error:
        raise click.ClickException(str(error)) from None
