"""What a column holds ("number", "date", "time" or "text"), and its cells as floats."""

import numpy as np
import polars as pl

from wmelm_core.preprocessing.columns.cells.blanks import FEW_ROWS, NO_NUMBER, tidy, unparsed
from wmelm_core.preprocessing.columns.cells.dates import MONTHS, iso_seconds, read_dates, read_times
from wmelm_core.preprocessing.columns.cells.numbers import read_numbers
from wmelm_core.preprocessing.columns.cells.parsed import Parsed
from wmelm_core.preprocessing.columns.faults import CellError, not_a_cell
from wmelm_core.preprocessing.columns.parse_options import ParseOptions
from wmelm_core.stored import Floats

SAMPLE = 1000  # cells that decide a column's kind; every cell must then be of that kind
MANY_CODES = 12  # the most distinct values in a short list of labels
RECURS = 3  # times; a word among numbers that occurs less often may be a typing error
SHORT = 100  # rows; in no more than this, one row is a share that a real category may have
LABEL = r"^\pL{4,}$"  # a word that is too long to be a slip among digits
WITH_UNIT = (
    r"^[<>~≈\[']? ?[+-]?[0-9]+(?:[.,][0-9]{3})*(?:[.,][0-9]+)? ?"
    r"(?:[\p{L}°µ/²³\]']{0,12}|\S*[ms]\^?[23]|(?:±|\+/-) ?[0-9.,]+)$"
)
# How dates and times begin. Other text skips the date parser, which is slow to set up.
DATE_OR_TIME = (
    r"(?i)^(?:\d{4,}\D.*\d|\d+\D.*(?:\d\D+\d|\d{4})|\d\d?(?::\d\d| ?[ap]\.?m)|q[1-4].?\d{4}"
    r"|\d\d?\W*\pL{3}.*\d|\d{4}[ /-]\pL{3}"
    rf"|(?:{'|'.join(MONTHS)}|mon|tue|wed|thu|fri|sat|sun).*\d)"
)
NOUNS = {"number": "a number", "date": "a date", "time": "a time"}


def tidied(series: pl.Series) -> pl.Series:
    return tidy(series) if series.dtype == pl.String else series


def kind_of(series: pl.Series) -> str:
    """The kind that a series has by its type or, if it is tidied text, by most of its cells."""
    dtype = series.dtype
    if dtype.is_numeric() or dtype == pl.Null:
        return "number"
    if dtype.is_temporal():
        return "date" if dtype in (pl.Date, pl.Datetime) else "time"
    if dtype != pl.String:
        return "text"
    cells = series.drop_nulls()
    cells = cells.gather_every(len(cells) // SAMPLE + 1)
    cells = cells.filter(~cells.str.contains(NO_NUMBER))
    if cells.is_empty():
        return "number" if series.n_unique() <= 1 else "text"
    if not cells.str.contains(rf"^\P{{L}}*\d|^[A-Z]{{1,3}}\W*\d|{DATE_OR_TIME}").any():
        return "text"  # no cell is like a number or a date
    shares, dated = {}, cells.str.contains(DATE_OR_TIME)
    for kind in NOUNS:
        read = read_text(cells, kind, ParseOptions()).values.is_not_null()
        if read.all():
            return kind
        if kind == "number" and read.any() and _are_codes(cells, read):
            return "text"
        # Count distinct values too, so that a column with "ND" in most rows is still numeric.
        distinct = cells.filter(read).n_unique()
        by_value = distinct / cells.n_unique() if distinct > 2 else 0
        shares[kind] = max(read.sum() / len(cells), by_value)
        if not (dated & ~read).any():
            break
    kind = max(shares, key=lambda kind: shares[kind])
    if shares[kind] >= 0.5:
        return kind
    return "number" if _are_measures(cells) else "text"


def _are_codes(cells: pl.Series, read: pl.Series) -> bool:
    """Whether whole numbers are labels: among many different words, as in the tickets 349909 and
    PC 17599, or in a short list that recurs, such as 1, 2 and 3+."""
    words = cells.filter(~read)
    many = words.n_unique() > max(MANY_CODES, len(cells) // 20) and not _are_measures(words)
    few = cells.n_unique() <= MANY_CODES and (
        all(recurs(count, len(cells)) for count in words.unique_counts())
        or (5 * cells.n_unique() <= len(cells) <= SHORT and words.str.contains(LABEL).all())
    )
    return (many or few) and cells.filter(read).str.contains(r"^[0-9]+$").all()


def recurs(count: int, n_rows: int) -> bool:
    """Whether a word among numbers occurs too often to be a typing error."""
    return count >= RECURS or (count > 1 and n_rows <= count * SHORT)


def _are_measures(cells: pl.Series) -> bool:
    """Whether the cells are amounts such as "12.5 kg", which get an error and are not labels."""
    amounts = cells.filter(cells.str.contains(WITH_UNIT))
    units = amounts.str.extract(r"([^0-9]*)$").n_unique()
    return len(amounts) >= len(cells) / 2 and amounts.n_unique() > MANY_CODES and units <= 3


def read_text(
    text: pl.Series, kind: str, options: ParseOptions, forced: ParseOptions | None = None
) -> Parsed:
    """Tidied text as floats. `forced` always applies, and `options` only break ties."""
    forced = forced or ParseOptions()
    if kind == "number":
        return read_numbers(text, options.decimal, forced.decimal)
    if kind == "date":
        return read_dates(text, options.date_order, forced.date_order)
    return read_times(text)


def check_parsed(name: str, text: pl.Series, kind: str, parsed: Parsed) -> None:
    """Raise for the first cell that was not understood, or that reads in two ways."""
    if len(strays := unparsed(text, parsed.values)):
        others = f" (nor are {len(strays) - 1:,} more cells)" if len(strays) > 1 else ""
        fault = (
            f"is not {NOUNS[kind]}{others}. Correct it, or list it in `missing_values` if it "
            "means that there is no value. To train on the column's values as labels, name it in "
            "`categorical` (in a data frame, give it a categorical type)."
        )
        raise CellError(strays[0], name, text[strays[0]], fault, f"not_a_{kind}")
    if (row := parsed.ambiguous_row) is not None:
        fault = (
            "could have a decimal mark or a thousands separator. Set `decimal` to '.' or ','."
            if kind == "number"
            else "could have the day or the month first. Set `date_order` to 'dmy' or 'mdy', "
            "or write dates as 2024-01-31."
        )
        raise CellError(row, name, text[row], fault, f"ambiguous_{kind}")


def to_floats(
    name: str, series: pl.Series, kind: str, options: ParseOptions
) -> tuple[Floats, str | None]:
    """The cells as numbers, NaN where missing, and their spelling: see `features.quantities`.

    Dates and times become seconds. Plain numbers pass as they are, whatever the `kind`.
    """
    check_flat(name, series)
    dtype = series.dtype
    if dtype.is_numeric() or series.null_count() == len(series):
        return series.cast(pl.Float64, strict=False).to_numpy(), None
    if dtype.is_temporal() and kind_of(series) == kind:
        if dtype == pl.Time:
            return series.cast(pl.Int64).to_numpy() / 1e9, ""
        if dtype == pl.Duration:
            return series.dt.total_microseconds().to_numpy() / 1e6, ""
        return series.dt.epoch("us").to_numpy() / 1e6, ""
    text = tidy(as_text(series), options.missing_values)
    if kind == "date" and len(text) <= FEW_ROWS and (seconds := iso_seconds(text.to_list())):
        return np.array(seconds), ""
    plain = text.cast(pl.Float64, strict=False)
    if not len(unparsed(text, plain)):
        return plain.to_numpy(), None
    parsed = read_text(text, kind, options)
    check_parsed(name, text, kind, parsed)
    return parsed.values.to_numpy(), parsed.style or ""


def check_flat(name: str, series: pl.Series) -> None:
    """Raise if the cells are lists, records or other objects."""
    if series.dtype.is_nested() or series.dtype in (pl.Object, pl.Binary):
        for row in series.is_not_null().arg_true().head(1):
            raise not_a_cell(row, name, series[row : row + 1].to_list()[0])


def as_text(series: pl.Series) -> pl.Series:
    if series.dtype == pl.String:
        return series
    if series.dtype == pl.Duration:
        return series.dt.to_string()
    if series.null_count() == len(series):
        return pl.Series(series.name, dtype=pl.String).clear(len(series))
    return (series.fill_nan(None) if series.dtype.is_float() else series).cast(pl.String)
