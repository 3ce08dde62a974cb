"""The parse options of a model's training data."""

from dataclasses import dataclass

from wmelm_core.stored import Stored


@dataclass(frozen=True)
class ParseOptions(Stored, kind="habits"):
    """How the training data was written. Later cells that read in two ways are read the same way.

    `decimal` ("." or ",") settles 1,234 and `date_order` ("dmy", "mdy" or "ymd") settles
    01/02/2024. `missing_values` are the user's codes for no value, such as -200. `columns` names
    every column of the training file, for later files that have no header. The decimal mark
    applies only to files with the same `separator`.
    """

    decimal: str | None = None
    date_order: str | None = None
    missing_values: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    separator: str | None = None

    def check(self) -> None:
        texts = (*self.missing_values, *self.columns)
        if (
            self.decimal not in (None, ".", ",")
            or self.date_order not in (None, "dmy", "mdy", "ymd")
            or not all(isinstance(text, str) for text in texts)
        ):
            raise ValueError("the record of how the data was written is not valid")
