"""The ways in which people write that there is no value."""

from collections.abc import Sequence

import polars as pl

PADDING = " \t\r\n\x00\xa0\u2009\u202f\u200b\u3000\ufeff"

SPREADSHEET_ERRORS = (
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"),
    *("#ERROR!", "#NV", "#WERT!", "#ZAHL!", "#BEZUG!", "#VALEUR!", "#N/D", "#¡DIV/0!", "#¡VALOR!"),
)
# Missing in any column. Case counts, since "Na" and "Nan" are also names.
BLANKS = ("", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "NaT", r"\N")
# Missing among numbers and dates, in any case. Among words, "none" and "-" mean something.
NO_NUMBER = r"(?i)^(?:n[./]?a\.?|[+-]?nan|null|none|nil|missing|[-–—.*?#]+|err:\d+)$"


def tidy(text: pl.Series, codes: Sequence[str] = ()) -> pl.Series:
    """`text` without padding, and null where it is blank or one of the user's `codes`."""
    text = text.str.strip_chars(PADDING)
    return text.set(text.is_in([*BLANKS, *SPREADSHEET_ERRORS, *codes]), None)


def unread(text: pl.Series, values: pl.Series) -> pl.Series:
    """The rows where tidied `text` holds something that did not become a value."""
    rows = (values.is_null() & text.is_not_null()).arg_true()
    return rows.filter(~text.gather(rows).str.contains(NO_NUMBER)) if len(rows) else rows


def code_numbers(codes: Sequence[str]) -> list[float]:
    """The missing-value codes that are numbers, so that -200 also covers -200.0 and -200,0."""
    numbers = pl.Series([code.replace(",", ".") for code in codes], dtype=pl.String)
    return numbers.cast(pl.Float64, strict=False).drop_nulls().to_list()
