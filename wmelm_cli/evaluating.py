"""`wmelm evaluate`."""

from typing import IO, TYPE_CHECKING, Any

import click

from wmelm_cli.connection import (
    connected,
    file_argument,
    json_option,
    list_option,
    model_argument,
    reading_options,
)
from wmelm_cli.printing import counted, print_json, print_table, scores, sending, warn

if TYPE_CHECKING:
    from wmelm_client import Client


@click.command()
@model_argument
@file_argument
@list_option("-t", "--target", metavar="COLUMN", help="The true values.  [default: as in training]")
@click.option("--sample-weight", metavar="COLUMN", help="The column of row weights.")
@json_option
@reading_options
@connected
def evaluate(client: "Client", model: str, file: IO[bytes], as_json: bool, **options: Any) -> None:
    """Score a model on a table of new rows, beside a trivial baseline."""
    with sending(file) as source:
        result = client.evaluate(model, source, **options)
    warn(result["warnings"])
    if as_json:
        print_json(result)
        return
    lines = [
        ("id", result["model_id"]),
        ("rows", result["n_rows"]),
        ("skipped", counted(result["n_skipped"])),
        ("outside", counted(result["n_outside"])),
        *(("model", line) for line in scores(result["metrics"])),
        *(("baseline", line) for line in scores(result["baseline"])),
    ]
    print_table([line for line in lines if line[1] is not None])
