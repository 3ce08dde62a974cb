"""Commands on stored models."""

from typing import IO, TYPE_CHECKING, Any

import click

from wmelm_cli.connection import connected, file_argument, json_option, model_argument, output
from wmelm_cli.learning import watch
from wmelm_cli.printing import print_json, print_model, print_models
from wmelm_cli.scope import scope_options

if TYPE_CHECKING:
    from wmelm_client import Client

output_option = click.option(
    "-o",
    "--output",
    "path",
    metavar="FILE",
    help="Where to write; - is standard output.  [default: named after MODEL]",
)


@click.command()
@click.option("--name", help="Only the versions of this name.")
@click.option("--status", type=click.Choice(["queued", "training", "ready", "failed", "cancelled"]))
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Only the newest N.")
@json_option
@connected
def models(client: "Client", as_json: bool, **filters: Any) -> None:
    """List the models, newest first."""
    found = client.models(**filters)
    if as_json:
        print_json([model.document for model in found])
    else:
        print_models(found)


@click.command()
@model_argument
@click.option("--wait", is_flag=True, help="Wait until it is ready.")
@json_option
@connected
def show(client: "Client", model: str, wait: bool, as_json: bool) -> None:
    """Describe a model. --json adds its whole report."""
    print_model(watch(client, model) if wait else client.get(model), as_json)


@click.command()
@model_argument
@output_option
@click.option(
    "--chart",
    default="fit",
    help="fit (the default), regions, agreement, effects, importance, growth or nodes.",
)
@click.option("--target", metavar="COLUMN", help="Which of several targets.")
@click.option(
    "--format", type=click.Choice(["png", "svg", "json"]), help="[default: as FILE ends, or png]"
)
@json_option
@connected
def plot(
    client: "Client", model: str, path: str | None, format: str | None, as_json: bool, **which: Any
) -> None:
    """Save a picture of the fit."""
    path = path or f"{model}.{format or 'png'}"
    client.plot(model, output(path), format=format, **which)
    _saved(path, as_json)


@click.command()
@model_argument
@output_option
@click.option(
    "--format",
    type=click.Choice(["npz", "onnx", "joblib", "c", "csv"]),
    help="c is a header, and csv a look-up table; the options below are for these.  "
    "[default: as FILE ends, or npz]",
)
@click.option("--tolerance", type=float, help="The most that it may differ from the model.")
@click.option("--precision", type=click.Choice(["double", "single"]), help="[default: double]")
@click.option("--name", help="The NAME of NAME_predict.  [default: the model's]")
@scope_options
@json_option
@connected
def export(
    client: "Client", model: str, path: str | None, format: str | None, as_json: bool, **how: Any
) -> None:
    """Save a model as npz, ONNX, joblib, a C header or a look-up table."""
    path = path or f"{model}.{'h' if format == 'c' else format or 'npz'}"
    client.export(model, output(path), format=format, **how)
    _saved(path, as_json)


@click.command("import")
@file_argument
@click.option("-n", "--name", help="A name to serve it under.")
@json_option
@connected
def import_(client: "Client", file: IO[bytes], name: str | None, as_json: bool) -> None:
    """Add a model that was exported as npz."""
    print_model(client.import_model(file, name=name), as_json)


@click.command()
@model_argument
@json_option
@connected
def pin(client: "Client", model: str, as_json: bool) -> None:
    """Have a name serve one version: wmelm pin NAME@2."""
    print_model(client.pin(model), as_json)


@click.command()
@click.argument("name")
@json_option
@connected
def unpin(client: "Client", name: str, as_json: bool) -> None:
    """Have a name serve its newest promoted version again."""
    print_model(client.unpin(name), as_json)


@click.command()
@click.argument("references", metavar="MODEL...", nargs=-1, required=True)
@json_option
@connected
def delete(client: "Client", references: tuple[str, ...], as_json: bool) -> None:
    """Delete models. A bare name deletes all of its versions."""
    for reference in references:
        client.delete(reference)
        click.echo(f"Deleted {reference}", err=True)
    if as_json:
        print_json({"deleted": references})


def _saved(path: str, as_json: bool) -> None:
    if path == "-":
        return
    if as_json:
        print_json({"saved": path})
    else:
        click.echo(f"Saved {path}", err=True)
