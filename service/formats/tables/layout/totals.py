"""Rows of totals, recognised because they add up."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from wmelm_core.stored import Floats

FEWEST_ROWS = 8  # in fewer, a last row such as 10 after 1, 2, 2, 5 may add up by chance
ROUNDING = 1e-3  # a spreadsheet adds up digits that it does not show
# A total must be this many times the largest cell, since each term of a doubling series is also
# about the sum of those before it.
TOTAL_RATIO = 3
SUBTOTAL = r"(?i)\S total$|^sub-?total|^total \S"
HUGE = 1e290  # a sum of larger cells could overflow
MOST_SUBTOTALS = 10_000  # each takes a pass in Python


def without_totals(frame: pl.DataFrame) -> pl.DataFrame:
    """`frame` without the subtotal under each group, or a last row that adds up the rest."""
    for labels in [series for series in frame if series.dtype == pl.String][:2]:
        marked = labels.str.contains(SUBTOTAL).fill_null(False)
        if 0 < marked.sum() <= MOST_SUBTOTALS and pl.Float64 in frame.dtypes:
            numbers = frame.select(pl.col(pl.Float64)).to_numpy()
            groups = np.split(numbers, marked.arg_true().to_numpy() + 1)[:-1]
            if all(_adds_up(group.T, 1) for group in groups):
                frame = frame.filter(~marked)
                break
    columns = (series.to_numpy() for series in frame if series.dtype == pl.Float64)
    return frame[:-1] if frame.height > FEWEST_ROWS and _adds_up(columns, TOTAL_RATIO) else frame


def _adds_up(columns: Iterable[Floats], ratio: float) -> bool:
    """Whether each column ends in its sum or mean, and some sum is `ratio` times its largest."""
    found = False
    for column in columns:
        if np.isnan(last := column[-1]):
            continue
        above = column[:-1][~np.isnan(column[:-1])]
        if not len(above) or not (largest := np.abs(above).max()) < HUGE:
            return False
        slack = ROUNDING * np.abs(above).sum()
        if abs(last - above.sum()) <= slack:
            found |= bool(abs(last) >= ratio * largest > 0)
        elif abs(last - above.mean()) > slack / len(above):
            return False
    return found
