"""`wmelm serve`: the only command that imports the service."""

from pathlib import Path
from typing import Any

import click


@click.command()
@click.option("--host", help="Address to listen on.  [default: 127.0.0.1]")
@click.option("--port", type=int, help="Port to listen on.  [default: 8000]")
@click.option(
    "--data-dir", type=click.Path(file_okay=False, path_type=Path), help="Where models are kept."
)
@click.option("--workers", type=int, help="Number of training processes.")
def serve(**options: Any) -> None:
    """Start the service.

    Every setting is also a WMELM_* variable, such as WMELM_PORT or WMELM_API_KEY.
    """
    from pydantic import ValidationError

    from service import server
    from service.settings import Settings

    try:
        settings = Settings(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        faults = (
            ": ".join([*map(str, fault["loc"]), fault["msg"].removeprefix("Value error, ")])
            for fault in error.errors()
        )
        raise click.UsageError("; ".join(faults)) from None
    server.serve(settings)
