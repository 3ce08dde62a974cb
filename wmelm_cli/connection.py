"""What commands that talk to a service share: a client, options, and errors as exit codes."""

import functools
import sys
import warnings
from collections.abc import Callable
from typing import IO, Any

import click

from wmelm_cli.printing import one_line

Command = Callable[..., None]

EXIT_CODES = {  # by the name of the error's class, or of the nearest base that is listed
    "WmelmError": 1,
    "InvalidInputError": 3,
    "NotFoundError": 4,
    "ConflictError": 5,
    "AuthError": 6,
    "TransportError": 7,
    "BusyError": 7,
    "ServerError": 7,
    "WaitTimeoutError": 8,
    "OSError": 2,
    "ValueError": 2,
}
INTERRUPTED = 130  # as shells report SIGINT


def connected(command: Command) -> Command:
    """Add --url, hand the command a client, and turn whatever goes wrong into one line."""

    @click.option(
        "--url", metavar="URL", help="The service.  [default: WMELM_URL, or http://127.0.0.1:8000]"
    )
    @functools.wraps(command)
    def run(url: str | None, **options: Any) -> None:
        from wmelm_client import Client, ModelWarning, WmelmError

        try:
            with (
                Client(url or click.get_current_context().obj) as client,
                warnings.catch_warnings(
                    action="ignore", category=ModelWarning
                ),  # commands print them
            ):
                command(client, **options)
            sys.stdout.flush()  # so that a closed pipe is met here, and not at exit
        except BrokenPipeError:
            raise  # click ends quietly, as `wmelm predict ... | head` expects
        except KeyboardInterrupt:
            sys.exit(INTERRUPTED)
        except (WmelmError, OSError, ValueError) as error:
            message = " ".join([str(error), *getattr(error, "__notes__", ())])
            click.echo(f"Error: {one_line(message)}", err=True)
            names = [kind.__name__ for kind in type(error).__mro__]
            sys.exit(next(EXIT_CODES[name] for name in names if name in EXIT_CODES))

    return run


def together(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Combine several click options into one decorator."""
    return lambda command: functools.reduce(lambda f, add: add(f), reversed(decorators), command)


def output(name: str) -> str | IO[bytes]:
    """A path, or standard output for `-`."""
    return sys.stdout.buffer if name == "-" else name


def list_option(*names: str, **settings: Any) -> Callable[[Command], Command]:
    """An option that takes A,B or is repeated."""

    def joined(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> Any:
        # A single value is not split here: only the service knows if a name contains commas.
        return given[0] if len(given) == 1 else given or None

    return click.option(*names, multiple=True, callback=joined, **{"metavar": "A,B", **settings})


model_argument = click.argument("model")
file_argument = click.argument("file", type=click.File("rb"))
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
reading_options = together(
    list_option("--missing-values", help="Cells that mean missing, such as -200."),
    list_option("--categorical", help="Columns of numbers that are really labels."),
    click.option(
        "--separator", help="What separates cells.  [default: found out, as are those below]"
    ),
    click.option("--skip-rows", type=int, metavar="N", help="Rows above the table."),
    click.option("--decimal", help="The decimal mark: . or ,"),
    click.option("--header", help="Whether the first row holds names: true or false."),
    click.option("--date-order", help="dmy, mdy or ymd."),
    click.option("--encoding", help="The text's encoding."),
    click.option("--sheet", help="A workbook's sheet."),
)
