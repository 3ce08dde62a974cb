"""Dates and times of day as people write them.

A time without a zone comes out as if it were UTC. `read_offsets` tells which those are.
"""

import datetime as dt
import re
from collections.abc import Sequence
from typing import Any

import polars as pl

from wmelm_core.preprocessing.columns.cells.blanks import FEW_ROWS
from wmelm_core.preprocessing.columns.cells.parsed import Parsed

DIGITS = re.compile(
    r"(?P<first>\d{4}|\d\d?)(?P<mark>[-/.])\d\d?(?P=mark)\d+"
    r"(?:(?P<gap>[T ])\d\d?:\d\d(?P<seconds>:[\d.]+)?(?P<zone>Z|[+-][\d:]+)?)?"
)
ZONE_NAME = r"\[([\w/+-]+)\]$"
YEAR_1000 = -3.06e10  # seconds; anything earlier was a two-digit year
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH = (
    "(jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
DAY = r"(\d{1,2})(?:st|nd|rd|th|\.)?"
# Each brings one spelling to year-month-day, which DATE then reads.
REWRITES = (
    (r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ", ""),
    (r"([+-]\d\d:?\d\d)(?: [a-z]{3,4}|\[.*\]| \(.*\))$", "${1}"),  # a zone's name, after its offset
    (r"^(\d\d?:[\d:]+(?: ?[ap]m)?),? (\d+[-/.]\d+[-/.]\d+)$", "${2} ${1}"),
    (r"^q([1-4])[ /-]?(\d{4})$", "${2}q${1}"),
    *((rf"^((?:19|20)\d\d)[ /-]?q{q + 1}$", f"${{1}}-{3 * q + 1}-1") for q in range(4)),
    (rf"^{MONTH} +{DAY} (\d+:[\d:]+(?: utc| gmt)?) (\d{{4}})$", "${4}-${1}-${2} ${3}"),
    (rf"^(?:{MONTH}[ /-]+{DAY}|{DAY}[ /-]?{MONTH}),? +\d\d?:.*", ""),  # no year, so not a date
    (rf"^{DAY}[ /-]?{MONTH}[ ,/-]*(\d{{4}}|\d\d)\b", "${3}-${2}-${1}"),
    (rf"^{MONTH}[ /-]{DAY}[ ,/-]+(\d{{4}}|\d\d)\b", "${3}-${1}-${2}"),
    (rf"^{MONTH}[ ,/-]+(\d{{4}})$", "${2}-${1}-1"),
    (rf"^{MONTH}-(\d\d)$", "${2}-${1}-1"),  # as Excel shows a month
    (rf"^(\d{{4}})[ /-]{MONTH}$", "${1}-${2}-1"),
    (r"^((?:1[6-9]|2[01])\d\d)[/m-](\d\d)$", "${1}-${2}-1"),
    (r"^(\d\d?)/((?:19|20)\d\d)$", "${2}-${1}-1"),
    (r"^(\d{4})(\d\d)(\d\d)[t _](\d\d):?(\d\d):?(\d\d)", "${1}-${2}-${3} ${4}:${5}:${6}"),
    (r"^(\d{4})[_: ](\d\d)[_: ](\d\d)", "${1}-${2}-${3}"),  # as in files' names and photographs
    (r"(\d[t_ ]\d\d)[-_](\d\d)[-_](\d\d)$", "${1}:${2}:${3}"),
    (r"^(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일]", "${1}-${2}-${3}"),
)
# Hours ahead of UTC. Names that several zones share, such as CST, BST and IST, are not read.
ZONES = dict(cet=1, cest=2, eet=2, eest=3, jst=9, est=-5, edt=-4, mst=-7, mdt=-6, pst=-8, pdt=-7)  # noqa: C408
CLOCK = (
    r"(?<hour>\d{1,2})(?:[:.h](?<minute>\d\d)(?:[:.](?<second>\d\d(?:[.,]\d+)?))?)?"
    r" ?(?:(?<half>[ap])\.?m\.?)?"
)
ZONE = r" ?(?<utc>z|utc|gmt)? ?(?:(?<sign>[+-])(?<zone_hour>\d\d?):?(?<zone_minute>\d\d)?)?"
DATE = (
    r"^(?<a>\d{4}|\d\d?)[-/.] ?(?<b>\d\d?|[a-z]{3})[a-z]*[-/.] ?(?<c>\d{4}|\d\d?)"
    rf"(?:(?:[t_:]|,? +(?:at )?){CLOCK}{ZONE})?$"
)
DAYS = r"(?:(?<days>\d+) days?,? )?"
TIME = rf"^{DAYS}\d\d?(?::\d\d|\.\d\d\.\d\d| ?[ap]\.?m)"  # 18.00 alone is a number
CENTURY_TURNS = 69  # a two-digit year from here up is 19xx, as POSIX has it


def read_dates(text: pl.Series, default: str | None = None, forced: str | None = None) -> Parsed:
    """Seconds since 1970, in the order of day and month that explains most cells.

    `forced` fixes the order. Otherwise `default` decides between two that both explain them all.
    """
    if quick := _in_one_format(_without_zone_names(text), forced):
        return quick
    parts = _parts(text)
    orders = [forced] if forced else ["dmy", "mdy", "ymd"]
    readings = parts.select(
        (_days(order) * 86400.0 + _clock(24) - _zone()).alias(order) for order in orders
    )
    fewest = min(series.null_count() for series in readings)
    best = [series for series in readings if series.null_count() == fewest]
    if all(series.equals(best[0]) for series in best):
        return Parsed(best[0], best[0].name if len(best) == 1 else None)
    if default and default in (series.name for series in best):
        return Parsed(readings[default])
    if best[-1].name == "ymd":
        # Prefer the order with the shorter span: misread, January 2024 covers thirty years.
        if _span(best[-1]) < min(map(_span, best[:-1])) / 2:
            return Parsed(best[-1], "ymd")
        best.pop()
    differ = best[0].ne(best[-1]).arg_true()
    return Parsed(best[0], None, differ[0]) if len(differ) else Parsed(best[0], best[0].name)


def read_offsets(text: pl.Series) -> pl.Series:
    """The seconds by which each date says that it is ahead of UTC, or null if it does not say."""
    text = _without_zone_names(text)
    if text.str.contains(r"^\d+[-/.]\d+[-/.]\d+(?:[T ][\d:.]+)?$").all():
        return pl.Series(dtype=pl.Float64).clear(len(text))
    if text.str.contains(f"^(?:{DIGITS.pattern.replace('(?P=mark)', '[-/.]')})$").all():
        ending = text.str.extract(r":[\d.]+(Z|[+-][\d:]+)$").str.to_lowercase()
        parts = ending.str.extract_groups(f"^{ZONE}$").struct.unnest()
    else:
        parts = _parts(text)
    zoned = pl.col("utc").is_not_null() | pl.col("sign").is_not_null()
    return parts.select(pl.when(zoned).then(_zone())).to_series()


def read_times(text: pl.Series) -> Parsed:
    """Seconds since midnight, or since the start for an elapsed time such as 36:15:00."""
    cell = _plain(pl.first())
    cell = cell.str.replace(r"^(\d\d?:\d\d[.,]\d)$", "0:${1}")  # Excel's mm:ss.0
    parts = pl.when(cell.str.contains(TIME)).then(cell).str.extract_groups(f"^{DAYS}{CLOCK}$")
    fields = text.to_frame().select(parts).to_series().struct.unnest()
    seconds = _number("days").fill_null(0) * 86400 + _clock(99)
    return Parsed(fields.select(pl.when(pl.col("hour").is_not_null()).then(seconds)).to_series())


def zone_name(text: pl.Series) -> str | None:
    """The zone that the first date names, as 2024-01-31T12:00+01:00[Europe/Oslo] does."""
    found = re.search(ZONE_NAME, text.first(ignore_nulls=True) or "")  # type: ignore[arg-type]
    return found[1] if found else None


def _without_zone_names(text: pl.Series) -> pl.Series:
    return text.str.replace(ZONE_NAME, "") if zone_name(text) else text


def _parts(text: pl.Series) -> pl.DataFrame:
    """A column for each group of `DATE`."""
    cell = _plain(pl.first())
    for pattern, replacement in REWRITES:
        cell = cell.str.replace(pattern, replacement)
    cell = cell.str.replace_many({f" {name}": f"{hours:+03}" for name, hours in ZONES.items()})
    return text.to_frame().select(cell.str.extract_groups(DATE)).to_series().struct.unnest()


def _plain(cell: pl.Expr) -> pl.Expr:
    return cell.str.normalize("NFKC").str.to_lowercase()


def _in_one_format(text: pl.Series, forced: str | None) -> Parsed | None:
    """The fast path, for a column of digits that all fit exactly one format."""
    if len(text) <= FEW_ROWS and (seconds := iso_seconds(text.to_list())):
        return Parsed(pl.Series(text.name, seconds, dtype=pl.Float64))
    shape = DIGITS.fullmatch(next(iter(text.drop_nulls()[:1]), ""))
    if not shape:
        return None
    clock = f"{shape['gap']}%H:%M" if shape["gap"] else ""
    clock += (":%S%.f" if shape["seconds"] else "") + ("%#z" if shape["zone"] else "")
    orders = ["ymd"] if len(shape["first"]) == 4 else [forced] if forced else ["dmy", "mdy"]
    readings = []
    for order in orders:
        spelling = shape["mark"].join(f"%{part}" for part in order.replace("y", "Y")) + clock
        moments = text.str.to_datetime(spelling, time_unit="us", strict=False, cache=False)
        values = moments.dt.epoch("us") / 1e6
        if values.null_count() == text.null_count() and not (values < YEAR_1000).any():
            readings.append(Parsed(values, None if order == "ymd" else order))
    return readings[0] if len(readings) == 1 else None


def iso_seconds(cells: Sequence[Any]) -> list[float] | None:
    """Seconds since 1970, if every cell is ISO 8601 text."""
    try:
        moments = [dt.datetime.fromisoformat(cell) for cell in cells if cell[4:8:3] == "--"]
    except (TypeError, ValueError):
        return None
    seconds = [moment.replace(tzinfo=moment.tzinfo or dt.UTC).timestamp() for moment in moments]
    return seconds if len(seconds) == len(cells) else None


def _span(values: pl.Series) -> float:
    return float(values.max() - values.min())  # type: ignore[operator, arg-type]


def _number(name: str) -> pl.Expr:
    return pl.col(name).str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def _days(order: str) -> pl.Expr:
    """Days since 1970. A long year in front, or a month's name, fixes the order by itself."""
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    year_first = (a.str.len_bytes() == 4) | b.is_in(MONTHS)
    if order == "ymd":
        year_first |= c.str.len_bytes() < 4
    numbered = b.replace(MONTHS, [str(number) for number in range(1, 13)])
    year = pl.when(year_first).then(a).when(order != "ymd").then(c)
    month = pl.when(year_first | (order == "dmy")).then(numbered).otherwise(a)
    day = pl.when(year_first).then(c).otherwise(a if order == "dmy" else b)
    century = (
        pl.when(year.cast(pl.Int32, strict=False) < CENTURY_TURNS)
        .then(pl.lit("20"))
        .otherwise(pl.lit("19"))
    )
    length = year.str.len_bytes()
    full_year = pl.when(length == 4).then(year).when(length == 2).then(century + year)
    date = pl.concat_str(full_year, month, day, separator="-").str.to_date("%Y-%m-%d", strict=False)
    return date.cast(pl.Int32)


def _clock(last_hour: int) -> pl.Expr:
    hour, minute, second = (_number(name).fill_null(0) for name in ("hour", "minute", "second"))
    half = pl.col("half")
    valid = (hour <= pl.when(half.is_null()).then(last_hour).otherwise(12)) & (minute < 60)
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + (half == "p") * 12)
    return pl.when(valid & (second < 61)).then(hour * 3600 + minute * 60 + second)


def _zone() -> pl.Expr:
    seconds = _number("zone_hour").fill_null(0) * 3600 + _number("zone_minute").fill_null(0) * 60
    return pl.when(pl.col("sign") == "-").then(-seconds).otherwise(seconds)
