"""What a user may say about a file, and how large a file may be."""

import codecs
import io
import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import orjson
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationInfo,
    field_validator,
)

from wmelm_core.errors import LimitError

SEPARATOR_NAMES = {
    "tab": "\t",
    "\\t": "\t",
    "space": " ",
    "comma": ",",
    "semicolon": ";",
    "pipe": "|",
}
NOT_CHARACTER_SETS = ("idna", "punycode", "unicode-escape", "raw-unicode-escape", "undefined")
# Any comma but one in a code such as -999,0 or -99,99. So 999,9999 is two codes.
COMMA_BETWEEN_NUMBERS = r"(?<!\d),|,(?!(?:\d\d?|0+)\b)"
Word = Annotated[str, StringConstraints(max_length=1000, strip_whitespace=True)]


class ReadOptions(BaseModel):
    """An option that is not given is worked out from the file."""

    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)

    missing_values: Annotated[list[Word], Field(max_length=100)] | Word = Field(
        default=[], description="Codes that mean no value, such as -200, or -999;ND."
    )
    categorical: list[Word] = Field(
        default=[], max_length=10_000, description="Columns whose values are labels, not amounts."
    )
    separator: str | None = Field(
        default=None, description="One character, or `tab`, or `space` for runs of blanks."
    )
    decimal: Literal[".", ","] | None = Field(default=None, description="The decimal mark.")
    header: bool | None = Field(default=None, description="Whether a row names the columns.")
    skip_rows: int | None = Field(
        default=None, ge=0, le=1_000_000, description="How many lines stand above the table."
    )
    sheet: Word | None = Field(default=None, description="A sheet's name, or its number from 1.")
    encoding: str | None = Field(default=None, description="A text encoding, such as `cp1251`.")
    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(
        default=None, description="How to read a date such as 01/02/2024."
    )

    @field_validator("missing_values", "categorical", mode="before")
    @classmethod
    def _as_list(cls, value: Any, about: ValidationInfo) -> Any:
        """A form gives a list as JSON, or with commas between. Codes wait for the decimal mark."""
        if isinstance(value, str):
            if value.startswith("["):
                return orjson.loads(value)
            if value and about.field_name == "missing_values":
                return value
            return value.split(",") if value else []
        return [] if value is None else value if isinstance(value, list | tuple) else [value]

    def missing_codes(self, decimal_commas: bool) -> list[str]:
        """`missing_values` as a list. In a file with decimal commas, -999,0 is one number."""
        if not isinstance(codes := self.missing_values, str):
            return codes
        between = ";" if ";" in codes else COMMA_BETWEEN_NUMBERS if decimal_commas else ","
        return [code.strip() for code in re.split(between, codes)]

    @field_validator("decimal", "date_order", mode="before")
    @classmethod
    def _any_spelling(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        return {"point": ".", "comma": ",", "": None}.get(value.lower(), value.lower())

    @field_validator("separator")
    @classmethod
    def _one_character(cls, value: str | None) -> str | None:
        if not value:
            return None
        value = SEPARATOR_NAMES.get(value.lower(), value)
        if len(value) != 1 or not value.isascii() or value.isalnum() or value in '"\r\n\0':
            raise ValueError("give one punctuation character, or 'tab' or 'space'")
        return value

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str | None) -> str | None:
        if not value:
            return None
        try:
            name = codecs.lookup(io.TextIOWrapper(io.BytesIO(), value).encoding).name
        except LookupError:
            name = "undefined"
        if name in NOT_CHARACTER_SETS:
            raise ValueError("give a text encoding, such as 'utf-8', 'utf-16' or 'cp1252'")
        return name


@dataclass(frozen=True)
class Limits:
    """Sizes count after unpacking. `max_memory_bytes` is for whatever is read in one piece."""

    max_bytes: int = 16 << 30
    max_memory_bytes: int = 1 << 30
    max_rows: int = 2_000_000_000
    max_columns: int = 10_000

    def check_shape(self, n_rows: int, n_columns: int) -> None:
        for count, limit, what in (
            (n_columns, self.max_columns, "columns"),
            (n_rows, self.max_rows, "rows"),
        ):
            if count > limit:
                message = f"The table has {count:,} {what} or more, and the limit is {limit:,}."
                raise LimitError(message, f"too_many_{what}")


def check_size(size: int, limit: int, what: str = "The file") -> None:
    if size > limit:
        raise LimitError(
            f"{what} takes {size:,} bytes or more once unpacked, and the limit is {limit:,}. Send "
            "fewer rows, or send CSV or Parquet, which are read in chunks and may be larger."
        )
