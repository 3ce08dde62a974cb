"""Which columns are inputs, and of what kind."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from wmelm_core.errors import InputError
from wmelm_core.preprocessing.columns.dependence import Dependence
from wmelm_core.preprocessing.columns.features import (
    MOST_COLUMNS,
    Category,
    Quantity,
    in_utc,
    quantities,
)
from wmelm_core.preprocessing.columns.levels import learn_category, nearly_empty, told_apart
from wmelm_core.preprocessing.columns.names import fold
from wmelm_core.preprocessing.columns.parse_options import ParseOptions
from wmelm_core.preprocessing.columns.table import Column, as_table
from wmelm_core.preprocessing.columns.timestamps import UNIX_START, from_digits
from wmelm_core.preprocessing.columns.zones import UTC
from wmelm_core.stored import Floats

if TYPE_CHECKING:
    import polars as pl

MEDIAN_ROWS = 10_000  # the median of so many evenly spread rows is within about 1% in rank
COMMON = 0.05  # a constant with gaps is kept if this share of rows has it, and lacks it

# Values alone cannot tell a row number from a real input that runs 1, 2, 3, so the name matters.
NO_NAME = re.compile(r"(unnamed[\W\d]*( level \d+)?|index level \d+|level 0|\.\.\.\d+)?")
COUNTER = re.compile(
    r"(index|idx|#|no|nr|n°|num|rownames|rowid|(s|sl|sr|lfd)\W*(no|nr)"
    r"|(row|line|record|obs|observation|case|serial|entry)( ?(no|nr|num|number|index|#))?"
    r"|(sample|patient|subject|customer|order|invoice|ticket) ?(no|nr|num|number|#))\.?"
)
IDENTIFIER = re.compile(r"(.* )?(id|uid|uuid|identifier|fid|objectid|userid)|id .*")
YEARS = (1500, 2200)
IN_ORDER = 0.9  # of a counter's steps go one way; stacked tables start again now and then


@dataclass(frozen=True)
class Choice:
    """A column's `feature`, if it can be one, and the `reason` to leave it out, if there is one."""

    feature: Quantity | Category | None
    reason: str | None = None
    date_order: str | None = None
    decimal: str | None = None


def choose(
    name: str, given: Column, target: Dependence, most_columns: int, required: bool
) -> Choice:
    """A `required` column is left out only if it is empty or constant."""

    def category(column: Column) -> Choice:
        return Choice(*learn_category(name, column, target, most_columns, required))

    column, holds, words, worded = given, "number", tuple[str, ...](), np.zeros(1, bool)
    codes = False
    if not isinstance(given, np.ndarray):
        from wmelm_core.preprocessing.columns.cells.kinds import kind_of, tidied
        from wmelm_core.preprocessing.columns.cells.words import (
            are_codes,
            recurring_words,
            take_words,
        )

        column = tidied(given)
        holds = kind_of(column)
        if holds == "number" and column.dtype.to_python() is str:
            if column.n_unique() <= MOST_COLUMNS and told_apart(name, column, target):
                return category(given)
            codes = are_codes(column)
            if words := recurring_words(column):
                column, marks = take_words(column, words)
                worded = marks.sum(axis=1) > 0
    if holds == "text":
        return category(given)

    values, style = quantities(name, column, holds, ParseOptions())
    zone = UTC
    if holds == "date" and not isinstance(column, np.ndarray):
        from wmelm_core.preprocessing.columns.cells.offsets import zone_of

        values = in_utc(column, values, zone := zone_of(column, values))
    if holds == "number" and (seconds := from_digits(values)) is not None:
        holds, values, style = "date", seconds, None
    missing = np.isnan(values)
    known = values[~missing] if missing.any() else values
    if not len(known):
        return Choice(None, "empty")
    if not (required or words) and nearly_empty(len(known), len(values)):
        return Choice(None, "nearly empty")
    spread = known[:: len(known) // MEDIAN_ROWS + 1]
    if not words and (spread == known[0]).all() and (known == known[0]).all():
        marked = required or (COMMON <= missing.mean() <= 1 - COMMON and missing.sum() > 1)
        return category(values) if holds == "number" and marked else Choice(None, "constant")
    median = float(np.partition(spread, len(spread) // 2)[len(spread) // 2])
    early = holds == "date" and bool(known.min() < UNIX_START)
    return Choice(
        Quantity(name, holds, median, bool((missing & ~worded).any()), early, words, zone, codes),
        _numbering(name, values, target) if holds == "number" and not required else None,
        date_order=style if holds == "date" else None,
        decimal=style if holds == "number" else None,
    )


def labels_rows(series: "pl.Series") -> bool:
    """Whether the column would be left out as a label of the rows, whatever the target."""
    try:
        choice = choose(
            series.name, series, Dependence(as_table(series), None), MOST_COLUMNS, False
        )
    except InputError:
        return False
    if choice.reason not in ("row number", "identifier", "free text"):
        return False
    if choice.feature is None or NO_NAME.fullmatch(fold(series.name)):
        return True
    values = quantities(series.name, series, "number", ParseOptions())[0]
    return _counts_rows(values[~np.isnan(values)])


def _numbering(name: str, column: Floats, target: Dependence) -> str | None:
    """The reason to leave out whole numbers that only label the rows, or None.

    A target that depends on them shows that they measure something, unless they count the rows:
    then it shows only how the table was sorted.
    """
    words = fold(re.sub(r"(?<=[a-z])(?=I[Dd]$)|_", " ", name))
    counter = NO_NAME.fullmatch(words) or COUNTER.fullmatch(words)
    if not (counter or IDENTIFIER.fullmatch(words)):
        return None
    values = column[~np.isnan(column)]
    if (values != np.round(values)).any():
        return None
    low, high = values.min(), values.max()
    dated = (YEARS[0] <= low and high <= YEARS[1]) or low >= UNIX_START
    if dated and (NO_NAME.fullmatch(words) or words == "index"):
        return None  # a frame's saved index may be its years or its timestamps
    # Tables that were joined or stacked repeat each number a few times.
    if len(np.unique(values)) <= len(values) / 3:
        return None
    if not (NO_NAME.fullmatch(words) or _counts_rows(values)) and target.on_numbers(name, column):
        return None
    return "row number" if counter else "identifier"


def _counts_rows(values: Floats) -> bool:
    """Whether the numbers run one way down the table, or are consecutive ones in any order."""
    steps = np.diff(values)
    steps = steps[steps != 0]
    counts = np.unique(values, return_counts=True)[1]
    if np.ptp(values) + 1 == len(counts) and not np.ptp(counts):
        return True
    return bool(max((steps > 0).mean(), (steps < 0).mean()) >= IN_ORDER)
