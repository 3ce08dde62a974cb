"""What a file's columns are called."""

import re

import polars as pl

from service.formats.tables.context import Context
from service.formats.tables.layout.grid import PROFILE_ROWS, WORD, cell_type
from wmelm_core.errors import InputError
from wmelm_core.preprocessing.columns.cells.blanks import PADDING
from wmelm_core.preprocessing.columns.faults import quote
from wmelm_core.preprocessing.columns.names import listed, match_columns, positional_name


def name_columns(header: list[str] | None, frame: pl.DataFrame, context: Context) -> dict[int, str]:
    """A distinct name for each column's position. Columns with no name and no cells get none."""
    context.notes["header"] = header is not None
    if header is None:
        width = frame.width
        while width > 1 and _is_empty(frame.to_series(width - 1)):
            width -= 1
        return dict(enumerate(_expected_names(width, frame.width, context)))
    names: dict[int, str] = {}
    counts: dict[str, int] = {}
    for place, written in enumerate(header):
        name = re.sub(r"\s*[\r\n]\s*", " ", written.strip(PADDING))
        if not name and _is_empty(frame.to_series(place)):
            continue
        name = first = name or f"Unnamed: {place}"
        while name in counts:
            counts[first] += 1
            name = f"{first} ({counts[first]})"
        if name != first:
            _note_repeat(first, name, context)
        names[place], counts[name] = name, 1
    return names


def side_notes(names: dict[int, str], frame: pl.DataFrame, context: Context) -> set[int]:
    """The unnamed columns that hold settings beside the first rows, as oscilloscopes write them."""
    rest = frame[min(PROFILE_ROWS, frame.height * 3 // 4) :]
    unnamed = [j for j, name in names.items() if name in (positional_name(j), f"Unnamed: {j}")]
    spare = [j for j in unnamed if names[j] not in context.expected_names]
    places = [j for j in spare if _is_empty(rest.to_series(j)) and not _is_empty(frame[:, j])]
    if len(places) < 2 or cell_type(str(frame[0, places[0]])) != WORD:
        return set()
    notes = listed([names[j] for j in places])
    context.remark("columns_left_out", f"Left out the settings beside the first rows, in {notes}.")
    return set(places)


def _is_empty(series: pl.Series) -> bool:
    if series.dtype == pl.String:
        return not (series.str.strip_chars(PADDING) != "").any()
    return series.null_count() == len(series)


def _note_repeat(name: str, renamed: str, context: Context) -> None:
    schema = context.schema
    if schema and renamed not in schema.given and match_columns([name], schema.features) != [None]:
        message = f"The file has more than one column called {quote(name)}. Rename all but one."
        raise InputError(message, "ambiguous_column")
    if len(context.notes["remarks"]) < 10:
        context.remark(
            "choice", f"A second column called {quote(name)} was named {quote(renamed)}."
        )


def _expected_names(fewest: int, most: int, context: Context) -> list[str]:
    """Names for a file with no header: the training file's columns, or the model's inputs."""
    schema = context.schema
    if schema is None:
        return [positional_name(place) for place in range(fewest)]
    choices = [schema.habits.columns, schema.given, schema.features]
    for names in sorted(choices, key=lambda names: len(names) != most):
        if fewest <= len(names) <= most:
            return list(names)
    if not schema.features:
        return [positional_name(place) for place in range(fewest)]
    raise InputError(
        f"The file has {fewest} columns and no header, but the model takes "
        f"{len(schema.features)}: {listed(schema.features)}. Add a header row, or send those "
        "columns in that order.",
        "wrong_width",
    )
