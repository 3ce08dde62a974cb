"""Errors about one cell, all worded alike."""

from typing import Any

from wmelm_core.errors import InputError

LONGEST_QUOTE = 60  # characters of a user's value that a message repeats


class CellError(InputError):
    """A cell that cannot be used. Rows count from 0, as indices do everywhere else."""

    def __init__(self, row: int, column: str, value: Any, fault: str, code: str) -> None:
        place = f"Row {row} (counting from 0), column {quote(column)}"
        super().__init__(f"{place}: {quote(value)} {fault}", code)
        self.parts = (row, column, value, fault, code)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.parts

    def moved(self, rows: int) -> "CellError":
        """The same fault, in a chunk that starts `rows` into its file."""
        row, *others = self.parts
        return type(self)(row + rows, *others)


class CellTypeError(CellError, TypeError):
    """A cell that holds a list, a mapping or some other object."""


def quote(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= LONGEST_QUOTE else f"{text[:LONGEST_QUOTE]}..."


def not_finite(row: int, column: str, value: Any) -> CellError:
    fault = "is not a finite number. Correct it, or leave it empty (null) if it is missing."
    return CellError(row, column, value, fault, "not_finite")


def not_a_cell(row: int, column: str, value: Any) -> CellError:
    fault = "is not a single value. Each cell of the argument must be a string, date or number."
    return CellTypeError(row, column, value, fault, "invalid_cell")
