"""The result of parsing a column of text."""

from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True)
class Parsed:
    """`values` is null where a cell is missing or was not understood.

    `style` is the decimal mark or date order that the cells themselves prove, if any.
    `ambiguous_row` is the first row that reads in two ways, if nothing says which is meant.
    """

    values: pl.Series
    style: str | None = None
    ambiguous_row: int | None = None
