"""What came of reading a column of text."""

from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True)
class Reading:
    """`values` is null where a cell is missing or was not understood.

    `style` is the decimal mark or date order that the cells themselves prove, if any. `open_row`
    is a row that reads in two ways, where neither the cells nor a given habit say which.
    """

    values: pl.Series
    style: str | None = None
    open_row: int | None = None
