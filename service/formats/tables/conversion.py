"""Typing a file's columns, the same way in each of its chunks.

A column that does not read as one type stays text. Whether that matters depends on whether the
model uses it, so it is the model's schema that raises the error.
"""

import re
from dataclasses import replace
from typing import Any

import polars as pl

from service.formats.tables.classes import NA
from service.formats.tables.context import Context
from service.formats.tables.layout.grid import FLAG, PROFILE_ROWS
from service.formats.tables.layout.header import HEAD_ROWS
from wmelm_core.preprocessing.columns import ParseOptions, find_column
from wmelm_core.preprocessing.columns.cells.blanks import NO_NUMBER, code_numbers, tidy, unparsed
from wmelm_core.preprocessing.columns.cells.dates import read_offsets, zone_name
from wmelm_core.preprocessing.columns.cells.kinds import as_text, check_parsed, kind_of, read_text
from wmelm_core.preprocessing.columns.cells.numbers import may_be_grouped, spelt_in_two_ways
from wmelm_core.preprocessing.columns.cells.offsets import with_offsets
from wmelm_core.preprocessing.columns.cells.parsed import Parsed
from wmelm_core.preprocessing.columns.faults import CellError, quote
from wmelm_core.preprocessing.columns.names import match_columns

STYLE_OPTION = {"number": "decimal", "date": "date_order"}
TRUTH = {"true": True, "false": False}
NUMBER = re.compile(r"[-+]?(?:\d{1,3}(?:[.,\s]\d{3})+|\d*)[.,]?\d+")  # cannot be a date
FLAGGED = rf"(?:([\d:]){FLAG}|^:|^\[[cxz]\])$"
CODE = r"^(?:0[0-9]+|[0-9]{16,})$"  # digits that a float would not give back


class Converter:
    """`first` infers each column's type from the first chunk, and `later` applies it to the rest.

    `forced` holds the user's options. `defaults` decide only the cells that read in two ways.
    """

    def __init__(self, names: list[str], untyped: bool, context: Context) -> None:
        options, schema = context.options, context.schema
        self.context = context
        self.forced = ParseOptions(options.decimal, options.date_order)
        self.codes: list[str] = []
        self.numbers: list[float] = []  # the codes that are numbers
        self.untyped = untyped
        self.with_na: str | None = None  # the column in which NA is a class
        self.kinds: dict[str, str] = {}
        self.styles: dict[str, str] = {}  # the decimal mark or date order that a column proved
        self.defaults = context.parse_options
        self.expected: dict[str, str] = {}
        if schema is None:
            self.expected = {find_column(name, names): "label" for name in options.categorical}
        else:
            places = match_columns(schema.features, names)
            for feature, place in zip(schema.inputs, places, strict=True):
                if place is not None:
                    self.expected[names[place]] = "text" if feature.words else feature.holds

    def first(self, frame: pl.DataFrame) -> pl.DataFrame:
        self._settle_codes(frame)
        if self.context.classes and NA not in self.codes:
            self.with_na = self.context.classes.with_na(frame)
        columns = {series.name: self._cleaned(series) for series in frame}
        kinds = self.kinds = {name: self._kind(series) for name, series in columns.items()}
        parsed_columns = {}
        for name, series in columns.items():
            if kinds[name] in ("label", "boolean"):
                columns[name] = self._convert(series)
            elif kinds[name] in STYLE_OPTION and series.dtype == pl.String:
                parsed = read_text(series, kinds[name], ParseOptions(), self.forced)
                if len(unparsed(series, parsed.values)):
                    kinds[name] = "text"
                else:
                    parsed_columns[name] = parsed
        self.styles = {name: p.style for name, p in parsed_columns.items() if p.style}
        self._settle_options()
        for name, parsed in parsed_columns.items():
            if settled := self._disambiguated(columns[name], kinds[name], parsed):
                columns[name] = self._typed(columns[name], kinds[name], settled)
            else:
                kinds[name] = "text"
        return pl.DataFrame(columns)

    def later(self, frame: pl.DataFrame, needed: set[str]) -> pl.DataFrame:
        """A bad cell is an error in a `needed` column, and leaves any other as text."""
        columns = []
        for series in map(self._cleaned, frame):
            try:
                columns.append(self._convert(series))
            except CellError:
                if series.name in needed:
                    raise
                columns.append(series)
        return pl.DataFrame(columns)

    def _cleaned(self, series: pl.Series) -> pl.Series:
        if series.dtype == pl.String and (self.untyped or self.codes):
            if series.name == self.with_na:
                return self._keeping_na(series)
            return self._without_flags(tidy(series, self.codes))
        if series.dtype.is_numeric() and self.numbers:
            return series.set(series.cast(pl.Float64).is_in(self.numbers).fill_null(False), None)
        return series

    def _keeping_na(self, text: pl.Series) -> pl.Series:
        is_na = text.str.strip_chars().eq_missing(NA)
        if is_na.any() and self.context.schema is None:
            sentence = f"Read NA as a class of {quote(text.name)}. If it means no value, list it "
            self.context.remark("choice", sentence + "in `missing_values`.")
        return tidy(text, self.codes).set(is_na, NA)

    def _without_flags(self, text: pl.Series) -> pl.Series:
        """Figures without their flags, such as 125 b, if the column holds nothing but figures."""
        is_label = self.expected.get(text.name, "number") != "number"
        if is_label or not self.untyped or not text.str.contains(FLAGGED).any():
            return text
        bare = text.str.replace(FLAGGED, "${1}").replace(":", "")
        flags = text.str.strip_prefix(bare).drop_nulls()
        is_figure = bare.str.contains(rf"^[-+]?[\d.,]*$|{NO_NUMBER}")
        if not is_figure.all() or (
            flags.n_unique() > 1 and (flags != "").all() and (bare != "").all()
        ):
            return text  # labels, such as 1 b and 2 c
        self.context.remark("choice", "Left out the flags beside figures, as in 125 b or 12.5*.")
        return tidy(bare, self.codes)

    def _settle_codes(self, frame: pl.DataFrame) -> None:
        context, commas = self.context, False
        if context.options.missing_values:
            known = self.forced.decimal or context.notes.get("decimal")
            cells = frame.head(HEAD_ROWS).select(pl.col(pl.String))
            seen = any(
                text.str.contains(r"^\s*-?[\d.]+,(?:\d\d?|\d{4,})\s*$").any() for text in cells
            )
            usual = context.notes.get("separator") == ";" or self.defaults.decimal == ","
            commas = known == "," if known else seen or usual
        given = context.options.missing_codes(commas)
        self.codes = list(dict.fromkeys([*given, *self.defaults.missing_values]))
        self.numbers = code_numbers(self.codes) if self.codes else []
        if self.codes:
            context.notes["missing_values"] = self.codes

    def _kind(self, series: pl.Series) -> str:
        expected = self.expected.get(series.name)
        if expected in ("label", "text", "time"):
            return expected
        if series.dtype != pl.String:
            return "number" if series.dtype == pl.Float64 else "other"
        if not (self.untyped or self.forced != ParseOptions()):
            return "text"
        if series.null_count() == len(series):
            return "number" if self.context.whole else "unknown"
        if expected:
            return expected
        start = series.drop_nulls().head(100)
        if start.str.to_lowercase().is_in(list(TRUTH)).all():
            is_boolean = series.drop_nulls().str.to_lowercase().is_in(list(TRUTH)).all()
            return "boolean" if is_boolean else "text"
        if start.str.contains(CODE).any() and start.str.contains(r"^[0-9]+$").all():
            return "text"
        plain = not self.numbers and self.forced.decimal != ","
        if plain and spelt_in_two_ways(set(series.head(PROFILE_ROWS).drop_nulls())):
            return "text"  # the model's schema asks the target whether they are labels
        return "number" if NUMBER.fullmatch(start[0]) else kind_of(series)

    def _settle_options(self) -> None:
        """A decimal mark or date order that some columns prove becomes the default for the rest."""
        notes = self.context.notes
        for kind, option in STYLE_OPTION.items():
            proved = {style for name, style in self.styles.items() if self.kinds[name] == kind}
            proved |= {notes.pop(option)} if option in notes else set()
            if style := getattr(self.forced, option) or (len(proved) == 1 and proved.pop()):
                notes[option] = style
                self.defaults = _with_style(self.defaults, kind, style)

    def _disambiguated(self, text: pl.Series, kind: str, parsed: Parsed) -> Parsed | None:
        """Settle a column that reads in two ways. If it is still unclear, raise or return None."""
        if parsed.ambiguous_row is not None:
            parsed = read_text(text, kind, self.defaults)
        if parsed.ambiguous_row is None:
            return parsed
        commas = text.str.contains(",", literal=True)
        separator = self.context.notes.get("separator")
        # Semicolons go with decimal commas. Between them 1,234 is a fraction, and 1.234 is unclear.
        if kind == "number" and separator == ";" and commas.all():
            self.context.notes["decimal"] = ","
            self.defaults = replace(self.defaults, decimal=",")
            return read_text(text, kind, self.defaults)
        points = kind == "number" and not commas.any()
        sample = text.drop_nulls().head(PROFILE_ROWS).to_list()
        if points and separator != ";" and not (separator == "\t" and may_be_grouped(sample)):
            return parsed
        if points or text.name in self.expected:
            check_parsed(text.name, text, kind, parsed)
        return None

    def _convert(self, series: pl.Series) -> pl.Series:
        name, kind, is_text = series.name, self.kinds[series.name], series.dtype == pl.String
        if kind == "unknown" and (found := kind_of(series)) in STYLE_OPTION:
            # It was empty in the first chunk, so it stays text, rewritten in an unambiguous form.
            parsed = read_text(series, found, self.defaults, self.forced)
            if parsed.ambiguous_row is None and not len(unparsed(series, parsed.values)):
                return as_text(self._typed(series, found, parsed))
        if kind == "label" or (kind == "text" and self.untyped and not is_text):
            text = as_text(series)
            text = text.str.replace(r"\.0$", "") if series.dtype.is_float() else text
            return text.cast(pl.Categorical) if kind == "label" else text
        if kind == "boolean" and is_text:
            values = series.str.to_lowercase().replace_strict(TRUTH, default=None)
            for row in unparsed(series, values)[:1]:
                fault = "is not true or false, as the rows above are. Correct it."
                raise CellError(row, name, series[row], fault, "not_a_boolean")
            return values
        if not (kind in STYLE_OPTION and is_text):
            return series
        defaults = replace(self.defaults, decimal=self.defaults.decimal or ".")
        forced = _with_style(self.forced, kind, self.styles.get(name))
        parsed = read_text(series, kind, defaults, forced)
        check_parsed(name, series, kind, parsed)
        return self._typed(series, kind, parsed)

    def _typed(self, text: pl.Series, kind: str, parsed: Parsed) -> pl.Series:
        """Dates with a zone stay text, in ISO 8601, since no type holds an offset for each row."""
        values = parsed.values.alias(text.name)
        if kind != "date":
            return self._cleaned(values.fill_nan(None))
        moments = (values * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
        if (offsets := read_offsets(text)).is_null().all():
            return moments
        name = f"[{zone}]" if (zone := zone_name(text)) else ""
        return with_offsets(moments, offsets.to_numpy()) + name


def _with_style(options: ParseOptions, kind: str, style: Any) -> ParseOptions:
    return replace(options, **{STYLE_OPTION[kind]: style}) if style else options
