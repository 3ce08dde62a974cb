"""Typing a file's columns, the same way in each of its chunks.

A column that does not read as one type stays text. Whether that matters depends on whether the
model uses it, so it is the model's schema that raises the error.
"""

import re
from dataclasses import dataclass, replace

import polars as pl

from service.formats.tables.context import Context
from service.formats.tables.layout import PROFILE_ROWS
from wmelm_core.preprocessing.columns import ParseOptions, find_column
from wmelm_core.preprocessing.columns.cells.blanks import code_numbers, tidy, unparsed
from wmelm_core.preprocessing.columns.cells.kinds import as_text, check_parsed, kind_of, read_text
from wmelm_core.preprocessing.columns.cells.numbers import may_be_grouped
from wmelm_core.preprocessing.columns.cells.parsed import Parsed
from wmelm_core.preprocessing.columns.faults import CellError
from wmelm_core.preprocessing.columns.names import match_columns

TRUTH = {"true": True, "false": False}
NUMBER = re.compile(r"[-+]?(?:\d{1,3}(?:[.,\s]\d{3})+|\d*)[.,]?\d+")  # cannot be a date
CODE = r"^(?:0[0-9]+|[0-9]{16,})$"  # digits that a float would not give back


@dataclass(frozen=True)
class _ColumnType:
    """A column's kind, and the decimal mark or date order that its first cells proved."""

    kind: str
    style: str | None = None


class Converter:
    """`first` infers each column's type from the first chunk, and `later` applies it to the rest.

    `forced` holds the user's options. `defaults` decide only the cells that read in two ways.
    """

    def __init__(self, names: list[str], untyped: bool, context: Context) -> None:
        options, schema = context.options, context.schema
        self.context = context
        self.forced = ParseOptions(options.decimal, options.date_order)
        self.codes = list(
            dict.fromkeys([*options.missing_values, *context.parse_options.missing_values])
        )
        self.numbers = code_numbers(self.codes) if self.codes else []
        self.untyped = untyped
        self.types: dict[str, _ColumnType] = {}
        self.defaults = context.parse_options
        self.expected: dict[str, str] = {}
        if schema is None:
            self.expected = {find_column(name, names): "label" for name in options.categorical}
        else:
            places = match_columns(schema.features, names)
            for feature, place in zip(schema.inputs, places, strict=True):
                if place is not None:
                    self.expected[names[place]] = feature.holds

    def first(self, frame: pl.DataFrame) -> pl.DataFrame:
        columns = {series.name: self._cleaned(series) for series in frame}
        kinds = {name: self._kind(series) for name, series in columns.items()}
        readings = {
            name: read_text(columns[name], kind, ParseOptions(), self.forced)
            for name, kind in kinds.items()
            if kind in ("number", "date") and columns[name].dtype == pl.String
        }
        whole = {
            name: parsed
            for name, parsed in readings.items()
            if not len(unparsed(columns[name], parsed.values))
        }
        self._settle_options([(kinds[name], parsed) for name, parsed in whole.items()])
        for name, kind in kinds.items():
            if name in readings:
                parsed = whole.get(name)
                if parsed and parsed.ambiguous_row is not None:
                    parsed = self._resolve_ambiguous(columns[name], kind)
                if parsed is None:
                    kind = "text"
                else:
                    columns[name] = self._typed(name, kind, parsed)
            self.types[name] = _ColumnType(kind, readings[name].style if name in readings else None)
            if kind in ("label", "boolean"):
                columns[name] = self._convert(columns[name])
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
            return tidy(series, self.codes)
        if series.dtype.is_numeric() and self.numbers:
            return series.set(series.cast(pl.Float64).is_in(self.numbers).fill_null(False), None)
        return series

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
        return "number" if NUMBER.fullmatch(start[0]) else kind_of(series)

    def _settle_options(self, readings: list[tuple[str, Parsed]]) -> None:
        """A decimal mark or date order that some columns prove becomes the default for the rest."""
        notes = self.context.notes
        marks = {parsed.style for kind, parsed in readings if kind == "number"}
        marks = (marks | {notes.get("decimal")}) - {None}
        orders = {parsed.style for kind, parsed in readings if kind == "date"} - {None}
        for key, proved in (("decimal", marks), ("date_order", orders)):
            notes.pop(key, None)
            if style := getattr(self.forced, key) or (proved.pop() if len(proved) == 1 else None):
                notes[key] = style
        self.defaults = ParseOptions(
            notes.get("decimal", self.defaults.decimal),
            notes.get("date_order", self.defaults.date_order),
        )
        if self.codes:
            notes["missing_values"] = self.codes

    def _resolve_ambiguous(self, text: pl.Series, kind: str) -> Parsed | None:
        """Parse a column that reads in two ways. If it is still unclear, raise or return None."""
        parsed = read_text(text, kind, self.defaults)
        if parsed.ambiguous_row is None:
            return parsed
        commas = text.str.contains(",", literal=True)
        # Semicolons come with decimal commas, so between them 1,234 is a fraction (unless whole
        # numbers stand beside it) and 1.234 is in doubt. Elsewhere it is the other way round.
        semicolons = self.context.notes.get("separator") == ";"
        if kind == "number" and semicolons and commas.all():
            self.context.notes["decimal"] = ","
            self.defaults = replace(self.defaults, decimal=",")
            return read_text(text, kind, self.defaults)
        tabs = self.context.notes.get("separator") == "\t"
        doubted = semicolons or (
            tabs and may_be_grouped(text.drop_nulls().head(PROFILE_ROWS).to_list())
        )
        if kind == "number" and not commas.any() and not doubted:
            return parsed
        if text.name in self.expected or (kind == "number" and not commas.any()):
            check_parsed(text.name, text, kind, parsed)
        return None

    def _convert(self, series: pl.Series) -> pl.Series:
        name, column = series.name, self.types[series.name]
        if column.kind == "unknown":
            # It was empty in the first chunk, so it stays text, rewritten in an unambiguous form.
            kind = kind_of(series)
            parsed = kind in ("number", "date") and read_text(
                series, kind, self.defaults, self.forced
            )
            if parsed and parsed.ambiguous_row is None and not len(unparsed(series, parsed.values)):
                return as_text(self._typed(name, kind, parsed))
        if column.kind == "label":
            text = as_text(series)
            return (text.str.replace(r"\.0$", "") if series.dtype.is_float() else text).cast(
                pl.Categorical
            )
        if column.kind == "text" and self.untyped and series.dtype != pl.String:
            return as_text(series).str.replace(r"\.0$", "")
        if series.dtype != pl.String or column.kind not in ("number", "date", "boolean"):
            return series
        if column.kind == "boolean":
            values = series.str.to_lowercase().replace_strict(TRUTH, default=None)
            for row in unparsed(series, values)[:1]:
                fault = "is not true or false, as the rows above are. Correct it."
                raise CellError(row, name, series[row], fault, "not_a_boolean")
            return values
        forced = self.forced
        if column.style:
            forced = (
                ParseOptions(column.style)
                if column.kind == "number"
                else ParseOptions(date_order=column.style)
            )
        habits = replace(self.defaults, decimal=self.defaults.decimal or ".")
        parsed = read_text(series, column.kind, habits, forced)
        check_parsed(name, series, column.kind, parsed)
        return self._typed(name, column.kind, parsed)

    def _typed(self, name: str, kind: str, parsed: Parsed) -> pl.Series:
        values = parsed.values.alias(name)
        if kind == "date":
            return (values * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
        return self._cleaned(values)
