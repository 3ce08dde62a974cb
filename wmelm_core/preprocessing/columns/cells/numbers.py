"""Numbers as people write them: 1,234.5 and 1.234,5 and 1 234,5 and (12) and $5 and 7%."""

import re
from collections.abc import Collection

import polars as pl

from wmelm_core.preprocessing.columns.cells.blanks import FEW_ROWS, unparsed
from wmelm_core.preprocessing.columns.cells.parsed import Parsed

CURRENCY = r"\s?(?:(?:US|[ACR])?\$|[€£¥₹₽₩]|USD|EUR|GBP|CHF|zł|kr\.?)\s?"
AMBIGUOUS = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"  # a fraction, or thousands


def read_numbers(text: pl.Series, default: str | None = None, forced: str | None = None) -> Parsed:
    """Read tidied text with the decimal mark that explains most cells, or the `forced` one.

    Where both marks explain them all, `default` decides. With no default, 1.234 is a fraction and
    1,234 is ambiguous.
    """
    for mark in [forced] if forced else ".,":
        if mark == "," and text.str.contains(".", literal=True).any():
            continue
        plain = _cast(text if mark == "." else text.str.replace(",", ".", literal=True))
        if not any(len(unparsed(text[:n], plain[:n])) for n in (FEW_ROWS, len(text))):
            marked = text.filter(text.str.contains(mark, literal=True) & plain.is_not_null())
            if marked.is_empty():
                return Parsed(plain)
            if forced or any(not s.str.contains(AMBIGUOUS).all() for s in (marked[:9], marked)):
                return Parsed(plain, mark)

    bare, scale = _strip_symbols(text)
    if forced:
        return Parsed(_with_mark(bare, forced) / scale, forced)
    point, comma = _with_mark(bare, ".") / scale, _with_mark(bare, ",") / scale
    if point.null_count() != comma.null_count():
        by_point = point.null_count() < comma.null_count()
        return Parsed(point, ".") if by_point else Parsed(comma, ",")
    differ = (point.ne(comma)).arg_true()
    if differ.is_empty():
        return Parsed(point)
    return Parsed(comma if default == "," else point, None, None if default else differ[0])


def may_be_grouped(cells: Collection[str]) -> bool:
    """Whether whole hundreds stand beside ambiguous cells, as in 974 and 1.011."""
    hundreds = any(re.fullmatch(r"-?[1-9][0-9]{2}", cell) for cell in cells)
    return hundreds and any(re.match(AMBIGUOUS, cell) for cell in cells)


def spelt_in_two_ways(cells: Collection[str]) -> bool:
    """Whether a short list holds a fraction twice, as in 1.1 and 1.10, which may be two labels."""
    if len(cells) > FEW_ROWS:
        return False
    fractions = [cell for cell in cells if re.fullmatch(r"[0-9]+\.[0-9]+", cell)]
    return len(set(map(float, fractions))) < len(fractions)


def _cast(text: pl.Series) -> pl.Series:
    return text.cast(pl.Float64, strict=False)


def _strip_symbols(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The digits with a plain sign, and what to divide by: 100 for a percentage."""
    bare = text.str.normalize("NFKC").str.replace_many(["−", "–", "’"], ["-", "-", "'"])
    bare = bare.str.replace(r"""^'(.+)$|^="(.+)"$""", "${1}${2}")  # a spreadsheet's marks for text
    scale = bare.str.ends_with("%").cast(pl.Float64) * 99 + 1
    bare = bare.str.replace(r"\s?%$", "").str.replace(CURRENCY, "")
    bare = bare.str.replace(r"^\(([0-9.,' ]+)\)$|^([0-9.,' ]+)-$", "-${1}${2}")
    return bare.str.replace(r"([0-9.])[dD]([+-][0-9]+)$", "${1}e${2}"), scale  # Fortran's 1.5D+03


def _with_mark(bare: pl.Series, mark: str) -> pl.Series:
    other = "," if mark == "." else "."
    # Groups of three, or the Indian 12,34,567.
    whole = rf"[1-9][0-9]{{0,2}}(?:[{other} '][0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}"
    grouped = bare.str.contains(rf"^[+-]?(?:{whole})(?:[{mark}][0-9]*)?$")
    digits = bare.str.replace_many([other, " ", "'", mark], ["", "", "", "."])
    return _cast(digits.zip_with(grouped | ~bare.str.contains(f"[{other} ']"), bare.clear(1)))
