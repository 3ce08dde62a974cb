"""Words that recur among numbers, such as "T" for a trace of rain, or "<0.1"."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl

from wmelm_core.preprocessing.columns.cells.blanks import NO_NUMBER, tidy, unparsed
from wmelm_core.preprocessing.columns.cells.kinds import (
    LABEL,
    MANY_CODES,
    as_text,
    read_text,
    recurs,
)
from wmelm_core.preprocessing.columns.parse_options import ParseOptions
from wmelm_core.stored import Floats, Ints

MOST_WORDS = 8
# Text with no digit, or a bound. An amount with a unit, such as "12 kg", is neither.
WORD = r"^(?:\D+|[<>≤≥]=? ?[+-]?[0-9.,]+|[0-9]+\+)$"


def recurring_words(text: pl.Series) -> tuple[str, ...]:
    """The words in tidied text that recur, each in its commonest spelling."""
    if text.dtype != pl.String:
        return ()
    strays = text[unparsed(text, read_text(text, "number", ParseOptions()).values)]
    strays = strays.filter(strays.str.contains(WORD))
    keys = _keys(strays)
    spellings = {key: word for (key, word), _ in reversed(_ranked(zip(keys, strays, strict=True)))}
    common = [key for key, count in _ranked(keys) if recurs(count, len(text))]
    return tuple(spellings[key] for key in common[:MOST_WORDS])


def take_words(column: Floats | pl.Series, words: Sequence[str]) -> tuple[pl.Series, Floats]:
    """The column with no value in place of each word, and the words' 0/1 marks, (n, words)."""
    column = pl.Series(column)
    marks = np.zeros((len(column), len(words)))
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column, marks
    text = tidy(as_text(column))
    keys = _keys(text)
    for place, key in enumerate(_keys(pl.Series(words))):
        marks[:, place] = keys.eq_missing(key).to_numpy()
    return text.set(pl.Series(marks.sum(axis=1) > 0), None), marks


def are_codes(text: pl.Series) -> bool:
    """Whether tidied text is a short list of whole numbers that recur."""
    count = text.n_unique()
    return count <= min(MANY_CODES, len(text) / 5) and text.str.contains(r"^[0-9]+$").all()


def take_labels(column: pl.Series, options: ParseOptions) -> tuple[pl.Series, list[str], Ints]:
    """The column with no value in place of each whole word, those words, and their rows."""
    if column.dtype != pl.String:
        return column, [], np.empty(0, np.int64)
    text = tidy(column)
    worded = text.str.contains(LABEL) & ~text.str.contains(NO_NUMBER)
    worded = (worded & ~text.is_in(list(map(str, options.missing_values)))).fill_null(False)
    words = text.filter(worded).unique().sort().to_list()
    return text.set(worded, None), words, np.flatnonzero(worded.to_numpy())


def _keys(text: pl.Series) -> pl.Series:
    return text.str.to_lowercase().str.replace_all(" ", "", literal=True)


def _ranked(items: Iterable[Any]) -> list[tuple[Any, int]]:
    """Each item with its count, the commonest first, in an order that the rows' does not change."""
    return sorted(Counter(items).items(), key=lambda pair: (-pair[1], pair[0]))
