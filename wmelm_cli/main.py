"""The `wmelm` command. Heavy imports wait until a command runs, so that --help is instant."""

import click

from wmelm_cli.serve import serve


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="wmelm")
def main() -> None:
    """Train wavelet and ridgelet extreme learning machines, and predict with them."""


main.add_command(serve)
