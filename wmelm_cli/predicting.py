"""`wmelm predict`."""

import json
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import click

from wmelm_cli.connection import (
    connected,
    file_argument,
    json_option,
    list_option,
    model_argument,
    output,
    reading_options,
)
from wmelm_cli.printing import counted, sending, warn

if TYPE_CHECKING:
    from wmelm_client import Client


@click.command()
@model_argument
@file_argument
@click.option(
    "--interval", type=float, metavar="P", help="Add bounds that hold this share, such as 0.9."
)
@click.option(
    "--interval-kind",
    type=click.Choice(["prediction", "confidence"]),
    help="Bounds for new readings (the default), or for the curve itself.",
)
@click.option("--gradient", is_flag=True, help="Add the slope along each input.")
@list_option("--keep", help="Columns to copy into the answers, such as an id.")
@click.option(
    "-o",
    "--output",
    "path",
    default="-",
    metavar="FILE",
    help="Write to a .csv, .json, .parquet, .arrow, .npy or .npz file.",
)
@json_option
@reading_options
@connected
def predict(
    client: "Client", model: str, file: IO[bytes], path: str, as_json: bool, **options: Any
) -> None:
    """Predict for each row of a table, as CSV on standard output.

    Columns are matched by name. FILE may be - for standard input.
    """
    if Path(path).is_file() and Path(path).resolve() == Path(file.name).resolve():
        raise ValueError(f"The answers would replace {path}. Give --output another name.")
    format = "json" if as_json else None
    with sending(file) as source:
        headers = client.predict_to(model, source, output(path), format=format, **options)
    warn(json.loads(headers.get("Wmelm-Warnings", "[]")))
    if outside := int(headers.get("Wmelm-Outside", 0)):
        warn([f"{counted(outside)} outside the training data."])
