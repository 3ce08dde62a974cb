"""`python -m wmelm_cli` is the `wmelm` command."""

from wmelm_cli.main import main

if __name__ == "__main__":
    main(prog_name="wmelm")
