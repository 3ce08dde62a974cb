"""Fields of a request that name one column or several."""

import json
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator

from wmelm_core.preprocessing.columns.names import find_column, match_columns


def decoded(value: Any) -> Any:
    """A form or a query can only carry a list or an object as JSON text."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            return value
    return value


Columns = Annotated[str | list[str] | None, BeforeValidator(decoded)]


def find_columns(given: str | list[str], columns: Sequence[str]) -> list[str]:
    """Names may be separated by commas, but a column whose own name has a comma wins."""
    names: list[str] = []
    for text in [given] if isinstance(given, str) else given:
        whole = "," not in text or match_columns([text], columns) != [None]
        names += [text] if whole else filter(str.strip, text.split(","))
    exact = set(columns)
    return list(dict.fromkeys(n if n in exact else find_column(n, columns) for n in names))
