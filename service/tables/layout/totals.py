"""A row of totals that no label gives away, known by its arithmetic."""

import numpy as np
import polars as pl

FEWEST_ROWS = 8  # in fewer, a last row such as 10 after 1, 2, 2, 5 may add up by chance
ROUNDING = 1e-3  # a spreadsheet adds up digits that it does not show
TOWERS = 3  # times the largest cell; a series that doubles also equals the sum before it


def ends_with_totals(frame: pl.DataFrame) -> bool:
    """Each number in the last row is its column's sum or mean, and some sum towers over it."""
    if frame.height <= FEWEST_ROWS:
        return False
    towers = False
    for series in frame:
        if series.dtype != pl.Float64 or (last := series[-1]) is None:
            continue
        above = series[:-1].drop_nulls().to_numpy()
        sizes = np.abs(above)
        if not len(above) or not np.isfinite(sizes.sum()):
            return False
        if abs(last - above.sum()) <= ROUNDING * sizes.sum():
            towers |= bool(abs(last) > TOWERS * sizes.max())
        elif abs(last - above.mean()) > ROUNDING * sizes.mean():
            return False
    return towers
