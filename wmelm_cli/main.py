"""The `wmelm` command. Heavy imports wait until a command runs, so that --help is instant."""

import click

from wmelm_cli import evaluating, learning, managing, predicting, questions, serve


class Commands(click.Group):
    """Lists commands in the order in which a user meets them, and keeps errors to one line."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            message = " ".join(error.format_message().split())
            message += "" if message.endswith((".", "?")) else "."
            raise click.UsageError(
                f"{message} See {(error.ctx or ctx).command_path} --help."
            ) from None


@click.group(
    cls=Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    commands=[
        serve.serve,
        learning.train,
        predicting.predict,
        evaluating.evaluate,
        questions.solve,
        questions.optimize,
        questions.suggest,
        questions.sensitivity,
        managing.models,
        managing.show,
        managing.plot,
        learning.preview,
        learning.update,
        learning.cancel,
        managing.pin,
        managing.unpin,
        managing.export,
        managing.import_,
        managing.delete,
        serve.scheduler,
        serve.worker,
    ],
)
@click.option("--url", metavar="URL", help="The service. May also follow the command.")
@click.version_option(package_name="wmelm")
@click.pass_context
def main(context: click.Context, url: str | None) -> None:
    """Fit curves, surfaces and tables with wavelet and ridgelet extreme learning machines.

    \b
      wmelm serve &
      wmelm train furnace.csv --target temperature --name furnace
      wmelm predict furnace new.csv --interval 0.9

    MODEL is an id, a name or NAME@VERSION. A key is read from WMELM_API_KEY.
    """
    context.obj = url
