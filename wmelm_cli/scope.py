"""The options that say which part of a model a question or an export is about."""

import csv
from typing import Any

import click

from wmelm_cli.connection import together


def _pairs(_: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    """Values stay text, which the service reads as it would a table's cells."""
    found: dict[str, Any] = {}
    for pair in given:
        name, equals, text = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"write {option.metavar}, not {pair!r}")
        cells = [cell.strip() or None for cell in next(csv.reader([text]))]
        found[name] = cells if option.name == "bounds" else text
    return found


scope_options = together(
    click.option(
        "--at", multiple=True, callback=_pairs, metavar="INPUT=VALUE", help="Fix an input; repeat."
    ),
    click.option(
        "--bounds",
        multiple=True,
        callback=_pairs,
        metavar="INPUT=LOW,HIGH",
        help="Limit an input, or list a category's levels; repeat.  [default: the training range]",
    ),
    click.option("--target", metavar="COLUMN", help="Which of several targets."),
)
