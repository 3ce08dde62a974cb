"""`wmelm solve`, `optimize`, `suggest` and `sensitivity`."""

import csv
import sys
from typing import TYPE_CHECKING, Any

import click

from wmelm_cli.connection import connected, json_option, model_argument
from wmelm_cli.printing import one_line, print_json, print_table
from wmelm_cli.scope import scope_options

if TYPE_CHECKING:
    from wmelm_client import Client

GOALS = click.Choice(["min", "max"])
interval_option = click.option(
    "--interval", default=0.9, show_default=True, metavar="P", help="The share that it holds."
)
whole_option = click.option(
    "--whole",
    metavar="A,B",
    callback=lambda _, __, text: None if text is None else [*filter(None, text.split(","))],
    help='The inputs that take only whole numbers; "" for none.  [default: those like counts]',
)


@click.command(context_settings={"ignore_unknown_options": True})  # a reading may be negative
@model_argument
@click.argument("readings", metavar="READING...", type=float, nargs=-1, required=True)
@click.option("--vary", metavar="INPUT", help="The input to find.  [default: the one not in --at]")
@interval_option
@scope_options
@json_option
@connected
def solve(
    client: "Client", model: str, readings: tuple[float, ...], as_json: bool, **options: Any
) -> None:
    """Find the input that gives each reading."""
    found = client.solve(model, readings, **options)
    columns = {
        part: [value if value == value else None for value in getattr(found, part).tolist()]
        for part in ("values", "lower", "upper")
    }
    if not _as_json(found, as_json, **columns):
        rows = zip(readings, *columns.values(), strict=True)
        print_table([("reading", found.vary, "lower", "upper"), *rows])


@click.command()
@model_argument
@click.option("--goal", type=GOALS, default="min", show_default=True)
@interval_option
@whole_option
@scope_options
@json_option
@connected
def optimize(client: "Client", model: str, as_json: bool, **options: Any) -> None:
    """Find the setting with the best prediction."""
    found = client.optimize(model, **options)
    if not _as_json(found, as_json):
        result = [(part, getattr(found, part)) for part in ("prediction", "lower", "upper")]
        print_table([*found.x.items(), *result])


@click.command()
@model_argument
@click.option("-n", "--n", default=1, show_default=True, help="How many runs.")
@click.option("--goal", type=GOALS, help="What to look for.  [default: learn the most]")
@whole_option
@scope_options
@json_option
@connected
def suggest(client: "Client", model: str, as_json: bool, **options: Any) -> None:
    """Plan the next runs, as CSV on standard output."""
    from wmelm_core.spreadsheets import inert

    found = client.suggest(model, **options)
    if not _as_json(found, as_json):
        csv.writer(sys.stdout, lineterminator="\n").writerows(
            [inert(one_line(cell)) if isinstance(cell, str) else cell for cell in row]
            for row in [found.X[0], *(run.values() for run in found.X)]
        )


@click.command()
@model_argument
@scope_options
@json_option
@connected
def sensitivity(client: "Client", model: str, as_json: bool, **options: Any) -> None:
    """Rank the inputs by their Sobol indices."""
    found = client.sensitivity(model, **options)
    if not _as_json(found, as_json):
        names = sorted(found.total, key=found.total.__getitem__, reverse=True)
        rows = [(name, f"{found.first[name]:.3f}", f"{found.total[name]:.3f}") for name in names]
        print_table([("input", "first", "total"), *rows])


def _as_json(found: Any, as_json: bool, **plain: Any) -> bool:
    """Print the warnings, and the whole answer if JSON was asked for. Returns whether it was."""
    for warning in found.warnings:
        click.echo(f"Warning: {one_line(warning)}", err=True)
    if as_json:
        print_json(vars(found) | plain)
    return as_json
