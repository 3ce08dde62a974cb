"""Numbers and dates that name columns: years, wavelengths, or 0, 1, 2."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from service.formats.tables.layout.grid import VALUE, Grid

YEARS = range(1800, 2101)
DATE = re.compile(r"\d+([-/])\d+\1\d+.*")


def are_names(grid: Grid, i: int) -> bool:
    """Whether a row's values rise or fall steadily from left to right, unlike the rows below."""
    places = [j for j in sorted(grid.value_columns) if grid.types[i][j] == VALUE]
    cells, beside_words = [grid.rows[i][j] for j in places], grid.tally(i)[1] > 0
    rows_below = [[grid.rows[k][j] for j in places] for k in grid.body if k > i]
    if not cells or not rows_below:
        return False
    numbers = list(map(_number, cells))
    below = [list(map(_number, row)) for row in rows_below]
    if any(number != number for number in numbers):
        dated = any(DATE.fullmatch(cell) for row in rows_below for cell in row)
        return len(cells) > 1 and all(map(DATE.fullmatch, cells)) and not dated
    steps = Counter(round(b - a, 6) for a, b in pairwise(numbers))
    if steps and min(steps) <= 0 <= max(steps):
        return False
    unlike = sum(map(_stands_out, numbers, zip(*below, strict=True)))
    if all(number in YEARS for number in numbers):
        n_dated = sum(all(number in YEARS for number in row) for row in below)
        close = bool(steps) and max(map(abs, steps)) <= 10
        return n_dated * 2 < len(below) and (close or (len(below) > 2 and unlike == len(numbers)))
    even = len(steps) == 1
    if even and beside_words and (len(numbers) > 2 or numbers == [1, 2]):
        return True
    if len(below) <= 2:
        return False
    counting = (
        steps.keys() == {1} and numbers[0] in (0, 1) and all(c.strip().isdigit() for c in cells)
    )
    if counting and not any(cell.strip().isdigit() for row in rows_below for cell in row):
        return True
    return len(numbers) >= (3 if even else 8) and unlike >= 0.8 * len(numbers)


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return float("nan")


def _stands_out(number: float, column: Sequence[float]) -> bool:
    """Whether it lies further from the column's values than they spread."""
    known = [value for value in column if value == value]
    if not known:
        return True
    low, high = min(known), max(known)
    return not (2 * low - high <= number <= 2 * high - low)
