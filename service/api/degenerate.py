"""Files that read without fault, but hold too little to train on whatever the target."""

from collections.abc import Sequence
from typing import Any

from wmelm_core.errors import InputError
from wmelm_core.preprocessing.columns.names import listed


def require_table(columns: Sequence[str], reading: dict[str, Any]) -> None:
    """Raise unless there are enough rows and columns. `reading` is the reader's notes."""
    # Imported late, since the learners would slow the server's start.
    from wmelm_core.pipeline.training import MIN_ROWS

    if not reading["rows"]:
        raise InputError(
            f"The file has only a header ({listed(columns)}) and no rows. Add at least {MIN_ROWS} "
            "rows of data below it.",
            "too_few_rows",
        )
    if len(columns) < 2:
        raise InputError(
            f"The file has only one column ({listed(columns)}), so there is nothing to predict it "
            "from. Send a table with a target and at least one input. If its lines hold several "
            "values, set `separator` to the character between them.",
            "no_inputs",
        )
    if reading["rows"] < MIN_ROWS:
        raise InputError(
            f"Training needs at least {MIN_ROWS} rows, and the file has {reading['rows']}. Add "
            "rows or, if some were passed over, set `header` or `skip_rows`.",
            "too_few_rows",
        )
