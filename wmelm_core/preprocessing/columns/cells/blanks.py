"""The ways in which people write that there is no value."""

from collections.abc import Sequence
from typing import cast

import polars as pl

FEW_ROWS = 64  # up to here a Python loop beats setting up a query
PADDING = " \t\r\n\x00\x1a\xa0\u2009\u202f\u200b\u3000\ufeff"

SPREADSHEET_ERRORS = (
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"),
    *("#ERROR!", "#NV", "#WERT!", "#ZAHL!", "#BEZUG!", "#VALEUR!", "#N/D", "#¡DIV/0!", "#¡VALOR!"),
)
# Missing in any column. Case counts, since "Na" and "Nan" are also names.
BLANKS = ("", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "NaT", r"\N")
MISSING = frozenset((*BLANKS, *SPREADSHEET_ERRORS))
# Missing among numbers and dates, in any case. Among words, "none" and "-" are labels.
NO_NUMBER = r"(?i)^(?:n[./]?a\.?|[+-]?nan|null|none|nil|missing|[-–—.*?#]+|err:\d+)$"


def tidy(text: pl.Series, codes: Sequence[str] = ()) -> pl.Series:
    """`text` without padding, and null where it is blank or one of the user's `codes`."""
    blanks = MISSING.union(codes)
    if len(text) <= FEW_ROWS:
        cells = [(cell or "").strip(PADDING) for cell in text.to_list()]
        return pl.Series(text.name, [None if c in blanks else c for c in cells], pl.String)
    cell = pl.first().str.strip_chars(PADDING)
    return text.to_frame().select(pl.when(~cell.is_in(list(blanks))).then(cell)).to_series()


def unparsed(text: pl.Series, values: pl.Series) -> Sequence[int]:
    """The rows where tidied `text` holds something that did not become a value."""
    if values.null_count() == text.null_count():
        return []
    rows = (values.is_null() & text.is_not_null()).arg_true()
    return cast(Sequence[int], rows.filter(~text.gather(rows).str.contains(NO_NUMBER)))


def code_numbers(codes: Sequence[str]) -> list[float]:
    """The missing-value codes that are numbers, so that -200 also covers -200.0 and -200,0."""
    numbers = pl.Series([code.replace(",", ".") for code in codes], dtype=pl.String)
    return numbers.cast(pl.Float64, strict=False).drop_nulls().to_list()
