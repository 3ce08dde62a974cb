"""Which columns the parser may read straight into floats, judged by their first cells."""

import re

from service.formats.tables.context import Context
from wmelm_core.preprocessing.columns.cells import numbers

PADDED_CELLS = 20  # of a column, to look up among a model's labels
# A number with no leading zero and at most 15 whole digits. Any other may be a code.
SPELLING = r"[+-]?(?:(?:0|[1-9][0-9]{{0,14}})(?:[{0}][0-9]*)?|[{0}][0-9]+)(?:[eE][+-]?[0-9]+)?"
PLAIN = {mark: re.compile(SPELLING.format(mark)) for mark in ".,"}


def numeric_columns(columns: list[set[str]], mark: str | None, context: Context) -> set[int]:
    return {
        i
        for i, cells in enumerate(columns if not context.verbatim else [])
        if mark and cells and _are_plain(cells, mark) and not _may_be_labels(cells, context)
    }


def decimal_mark(columns: list[set[str]], separator: str, context: Context) -> str | None:
    """The decimal mark, or None if the first rows leave it in doubt."""
    proved = {mark for mark in PLAIN if any(_proves(cells, mark) for cells in columns)}
    if len(proved) == 1:
        context.notes["decimal"] = min(proved)
    mark = context.options.decimal or context.notes.get("decimal")
    has_labels = context.schema and "level" in context.schema.roles
    if mark == "," and (separator == "," or has_labels or context.options.categorical):
        return None
    if mark or len(proved) == 2:
        return mark
    commas = any(re.search(r"\d,\d", cell) for cells in columns for cell in cells)
    grouped = separator == "\t" and any(map(numbers.may_be_grouped, columns))
    in_doubt = commas or grouped or separator == ";" or context.parse_options.decimal == ","
    return None if in_doubt else "."


def _are_plain(cells: set[str], mark: str) -> bool:
    return all(map(PLAIN[mark].fullmatch, cells))


def _proves(cells: set[str], mark: str) -> bool:
    shown = any(mark in cell and not re.match(numbers.AMBIGUOUS, cell) for cell in cells)
    return shown and _are_plain(cells, mark)


def _may_be_labels(cells: set[str], context: Context) -> bool:
    """Whether a float would lose a last zero that tells a label, such as 1.10, from another."""
    padded = [cell for cell in cells if cell[-1] == "0" and re.search(r"\.[0-9]+0$", cell)]
    if context.schema:
        return any(map(context.is_label, padded[:PADDED_CELLS]))
    return bool(padded and context.options.categorical) or numbers.spelt_in_two_ways(cells)
