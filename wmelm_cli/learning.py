"""Commands that train models."""

import json
from typing import IO, TYPE_CHECKING, Any

import click

from wmelm_cli.connection import (
    connected,
    file_argument,
    json_option,
    list_option,
    model_argument,
    reading_options,
    together,
)
from wmelm_cli.printing import print_json, print_model, print_table, progress_bar, sending, warn

if TYPE_CHECKING:
    from wmelm_client import Client, Model

job_options = together(
    click.option("--sample-weight", metavar="COLUMN", help="The column of row weights."),
    click.option(
        "--groups",
        metavar="COLUMN",
        help="The column of patients, runs or sites. Scores are for new ones.",
    ),
    click.option(
        "--promote",
        type=click.Choice(["always", "if_better", "never"]),
        help="Whether the name moves to this version.  [default: always]",
    ),
    click.option("--no-wait", is_flag=True, help="Return once the job is accepted."),
    click.option(
        "--timeout", type=float, metavar="SECONDS", help="Stop waiting; training goes on."
    ),
    json_option,
    reading_options,
)


def _params(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    params = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"{pair!r} is not KEY=VALUE.")
        try:
            params[key] = json.loads(text)
        except ValueError:
            params[key] = text
    return params


@click.command()
@file_argument
@list_option(
    "-t", "--target", required=True, metavar="COLUMN", help="The column to predict, or several."
)
@list_option("-f", "--features", help="The inputs.  [default: all other columns]")
@click.option("-n", "--name", help="A name to serve it under. An existing name gets a new version.")
@click.option("--task", type=click.Choice(["regression", "classification"]))
@click.option("--algorithm", type=click.Choice(["auto", "wm-elm", "rl-elm", "elm"]))
@click.option(
    "-p",
    "--param",
    "params",
    multiple=True,
    callback=_params,
    metavar="KEY=VALUE",
    help="A hyperparameter, such as time_limit=30. May be repeated.",
)
@click.option("--seed", type=int, help="For a repeatable fit.")
@job_options
@connected
def train(
    client: "Client",
    file: IO[bytes],
    no_wait: bool,
    timeout: float | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Train a model on a table, and wait for it.

    FILE is CSV or other text, Excel, Parquet, Arrow or JSON, gzipped or not; - is standard input.
    """
    with sending(file) as source:
        model = client.train(source, wait=False, **options)
    print_model(model if no_wait else watch(client, model, timeout), as_json)


@click.command()
@model_argument
@file_argument
@job_options
@connected
def update(
    client: "Client",
    model: str,
    file: IO[bytes],
    no_wait: bool,
    timeout: float | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Fold new rows into a model, as its next version."""
    with sending(file) as source:
        new = client.update(model, source, wait=False, **options)
    print_model(new if no_wait else watch(client, new, timeout), as_json)


@click.command()
@model_argument
@json_option
@connected
def cancel(client: "Client", model: str, as_json: bool) -> None:
    """Stop a model's training."""
    print_model(client.cancel(model), as_json)


@click.command()
@file_argument
@json_option
@reading_options
@connected
def preview(client: "Client", file: IO[bytes], as_json: bool, **reading: Any) -> None:
    """Show how a file is read."""
    table = client.preview(file, **reading)
    if as_json:
        print_json(table)
        return
    reading = {key: value for key, value in table["reading"].items() if key != "columns"}
    if "separator" in reading:
        reading["separator"] = repr(reading["separator"])  # so that a space or a tab shows
    print_table([line for line in reading.items() if line[1] != []])
    click.echo()
    columns = [
        (column["name"], column["type"], column["missing"], [row[i] for row in table["rows"][:3]])
        for i, column in enumerate(table["columns"])
    ]
    print_table([("COLUMN", "TYPE", "MISSING", "FIRST VALUES"), *columns])
    warn([problem["detail"] for problem in table["problems"]])


def watch(client: "Client", model: "Model | str", timeout: float | None = None) -> "Model":
    """Wait for a model, with a progress bar on a terminal."""
    try:
        with progress_bar() as draw:
            return client.wait(model, timeout=timeout, on_progress=draw)
    except KeyboardInterrupt:
        reference = model if isinstance(model, str) else model.id
        click.echo(f"Training goes on. To stop it: wmelm cancel {reference}", err=True)
        raise
