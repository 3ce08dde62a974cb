"""Which labels of a text column get a column of the matrix."""

import numpy as np

from wmelm_core.errors import LimitError
from wmelm_core.preprocessing.columns.dependence import Dependence
from wmelm_core.preprocessing.columns.faults import quote
from wmelm_core.preprocessing.columns.features import Category
from wmelm_core.preprocessing.columns.table import Column
from wmelm_core.stored import Floats, Ints

MOST_LEVELS = 100_000  # more than a country has postcodes
SENTENCE = 4  # words
# A level is grouped by its mean target only if it has this many rows, so that no row's own target
# has a noticeable say in where it goes, and held-out scores stay honest.
ROWS_TO_GROUP = 25
GROUPS = 16
MOST_TESTS = 32  # labels of one column whose spellings are compared


def learn_category(
    name: str, column: Column, target: Dependence, most_columns: int, required: bool
) -> tuple[Category | None, str | None]:
    """The category, or else the reason to leave the column out."""
    from wmelm_core.preprocessing.columns.cells.labels import NO_LABEL

    if not isinstance(column, np.ndarray) and len(column) > MOST_LEVELS:
        n_distinct = column.n_unique()
        if not required and n_distinct > (len(column) - column.null_count()) / 2 > MOST_LEVELS / 2:
            return None, "identifier"
        if n_distinct > MOST_LEVELS:
            raise LimitError(
                f"Column {quote(name)} has {n_distinct:,} categories, and the limit is "
                f"{MOST_LEVELS:,}. Leave it out, or merge its categories.",
                "too_many_categories",
            )
    levels, rows = _levels(name, column, target)
    if len(levels) < 2:
        return None, "empty" if levels == [NO_LABEL] else "constant"
    counts = np.bincount(rows)
    first = int(levels[0] == NO_LABEL)
    if not required and (reason := _not_labels(levels[first:], counts[first:], len(rows))):
        return None, reason
    slots = _slots(counts, rows, target.shared_y(rows), most_columns)
    shares = np.bincount(slots + 1, counts)[1:] / len(rows)
    return Category(name, tuple(levels), slots, shares), None


def told_apart(name: str, column: Column, target: Dependence) -> bool:
    """Whether the target differs between two spellings of one value, such as 1.1 and 1.10."""
    from wmelm_core.preprocessing.columns.cells.labels import label_key

    levels = _levels(name, column, target)[0]
    return len(levels) > len(set(map(label_key, levels)))


def _levels(name: str, column: Column, target: Dependence) -> tuple[list[str], Ints]:
    """The levels, and each row's. Spellings of one label, such as "mW" and "MW", are one level
    unless the column has a categorical type or the target tells them apart."""
    from wmelm_core.preprocessing.columns.cells import labels

    merged, rows = labels.group_labels(name, column)
    if isinstance(column, np.ndarray):
        return merged, rows
    spelled, fine = labels.spellings(name, column)
    if labels.is_categorical(column):
        return spelled, fine
    level_of = np.empty(len(spelled), np.int64)
    level_of[fine] = rows
    varied = np.flatnonzero(np.bincount(level_of) > 1)
    commonest = varied[np.argsort(-np.bincount(rows)[varied], kind="stable")[:MOST_TESTS]]
    apart = {
        labels.label_key(merged[level])
        for level in commonest
        if target.on_groups(name, np.where(rows == level, len(merged) + fine, rows), rows)
    }
    return labels.group_labels(name, column, apart) if apart else (merged, rows)


def nearly_empty(n_filled: int, n_rows: int) -> bool:
    """Whether only a cell or two are filled, such as a note beside the table."""
    return bool(n_filled < 3 < n_rows / 4)


def _not_labels(levels: list[str], counts: Ints, n_rows: int) -> str | None:
    """The reason to leave out text that rarely repeats, and so says nothing about new rows."""
    once = int((counts == 1).sum())
    wordy = sum(len(level.split()) for level in levels) >= SENTENCE * len(levels)
    if wordy and once >= max(3, len(levels) / 3):
        return "free text"
    if nearly_empty(counts.sum(), n_rows):
        return "nearly empty"
    if len(levels) > max(counts.sum() / 2, 8) or once == len(levels) > 3:
        return "identifier"
    return None


def _slots(counts: Ints, rows: Ints, y: Floats | None, most_columns: int) -> Ints:
    """A column each for the commonest levels. The others share."""
    if len(counts) == 2:
        return np.array([-1, 0])
    if len(counts) <= most_columns:
        return np.arange(len(counts))
    order = np.argsort(-counts, kind="stable")
    n_groups = min(GROUPS, most_columns // 2)
    grouped = _by_mean_target(order[most_columns - n_groups - 1 :], rows, y, n_groups)
    own = order[: most_columns - len(grouped) - 1]
    own = own[counts[own] > 1]
    slots = np.full(len(counts), len(own) + len(grouped))
    slots[own] = np.arange(len(own))
    for slot, members in enumerate(grouped, len(own)):
        slots[members] = slot
    return np.unique(slots, return_inverse=True)[1]


def _by_mean_target(levels: Ints, rows: Ints, y: Floats | None, n_groups: int) -> list[Ints]:
    """Groups of levels with similar mean targets, if they differ by clearly more than chance."""
    if y is None:
        return []
    target = y.reshape(len(y), -1)[:, 0]
    known = np.isfinite(target)
    rows, target = rows[known], target[known]
    size = int(levels.max()) + 1
    counts = np.bincount(rows, minlength=size)
    levels = levels[counts[levels] >= ROWS_TO_GROUP]
    if len(levels) < n_groups:
        return []
    means = np.bincount(rows, target, minlength=size)[levels] / counts[levels]
    between = (counts[levels] * (means - target.mean()) ** 2).mean()
    if between <= 2 * target.var():
        return []
    return np.array_split(levels[np.argsort(means, kind="stable")], n_groups)
