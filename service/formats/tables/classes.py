"""Whether NA, in a file's column of classes, is a class or no value."""

from contextlib import suppress
from dataclasses import dataclass

import polars as pl

from service.formats.column_names import find_columns
from wmelm_core.errors import InputError

NA = "NA"
# Beside the code of a region or a country, NA is North America or Namibia. Answers are no codes.
_CODE, _ANSWERS = r"^(?:[A-Z]{2}|APAC|EMEA|LATAM)$", (NA, "NO", "OK", "NG", "UP", "ON")


@dataclass(frozen=True)
class ClassColumn:
    """The `target` as the request names it. `has_na` says that a model has NA as a class."""

    target: str | list[str]
    has_na: bool = False

    def with_na(self, frame: pl.DataFrame) -> str | None:
        """Its name in a file's first rows, if NA is one of its classes."""
        with suppress(InputError, ValueError):  # a wrong target is refused once the file is read
            (name,) = find_columns(self.target, frame.columns)
            if self.has_na or frame[name].dtype != pl.String:
                return name if self.has_na else None
            labels = frame[name].unique().str.strip_chars()
            if (labels.str.contains(_CODE) & ~labels.is_in(_ANSWERS)).any():
                return name
        return None
