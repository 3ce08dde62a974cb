"""What the comments of a header and of a table have in common."""

import re
import unicodedata
from typing import Any

from wmelm_core.queries.axes import Range

LONGEST = 80  # characters of a name


def plain(text: Any) -> str:
    """ASCII that cannot end a comment, continue a line, form a trigraph or split a cell."""
    bare = "".join(
        c for c in unicodedata.normalize("NFKD", str(text)) if not unicodedata.combining(c)
    )
    return re.sub(r"[^A-Za-z0-9 ._:%/()\[\]-]", "_", bare)[:LONGEST]


def units(axis: Range) -> str:
    """What the number is, for an input that is a date or a time."""
    return {"date": " (seconds since 1970 in UTC)", "time": " (seconds)"}.get(
        axis.feature.holds, ""
    )
