"""Rows of totals that are known by their arithmetic."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from wmelm_core.stored import Floats

FEWEST_ROWS = 8  # in fewer, a last row such as 10 after 1, 2, 2, 5 may add up by chance
ROUNDING = 1e-3  # a spreadsheet adds up digits that it does not show
TOWERS = 3  # times the largest cell; a series that doubles also equals the sum before it
SUBTOTAL = r"(?i)\S total$|^sub-?total|^total \S"
HUGE = 1e290  # a sum of larger cells could overflow
MOST_SUBTOTALS = 10_000  # each takes a pass in Python


def without_totals(frame: pl.DataFrame) -> pl.DataFrame:
    """Less the subtotals under each group, and a last row that adds up the rest."""
    numbers = frame.select(pl.col(pl.Float64))
    if numbers.is_empty():
        return frame
    for labels in frame.select(pl.col(pl.String))[:, :2]:
        marked = labels.str.contains(SUBTOTAL).fill_null(False)
        if 0 < marked.sum() <= MOST_SUBTOTALS:
            groups = np.split(numbers.to_numpy(), marked.arg_true().to_numpy() + 1)[:-1]
            if all(_adds_up(group.T, 1) for group in groups):
                frame, numbers = frame.filter(~marked), numbers.filter(~marked)
                break
    columns = (series.to_numpy() for series in numbers)
    return frame[:-1] if frame.height > FEWEST_ROWS and _adds_up(columns, TOWERS) else frame


def _adds_up(columns: Iterable[Floats], towers: float) -> bool:
    """Each last cell is its column's sum or mean, and some sum is `towers` times the largest."""
    found = False
    for column in columns:
        if np.isnan(last := column[-1]):
            continue
        above = column[:-1][~np.isnan(column[:-1])]
        if not len(above) or not (largest := np.abs(above).max()) < HUGE:
            return False
        slack = ROUNDING * np.abs(above).sum()
        if abs(last - above.sum()) <= slack:
            found |= bool(abs(last) >= towers * largest > 0)
        elif abs(last - above.mean()) > slack / len(above):
            return False
    return found
