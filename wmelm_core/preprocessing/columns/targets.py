"""The columns to predict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wmelm_core.errors import InputError, LimitError
from wmelm_core.preprocessing.columns.faults import CellError, not_finite, quote
from wmelm_core.preprocessing.columns.features import quantities
from wmelm_core.preprocessing.columns.parse_options import ParseOptions
from wmelm_core.preprocessing.columns.table import Column, as_table
from wmelm_core.stored import Floats

MOST_CLASSES = 1000


@dataclass(frozen=True)
class Targets:
    """`values` is (n, k), NaN where missing. For classification it indexes `classes`."""

    names: list[str]
    values: Floats
    classes: np.ndarray | None
    flat: bool


def read_targets(y: Any, task: str = "regression") -> Targets:
    if y is None:
        raise InputError("Training requires y to be passed, but the target y is None.", "no_target")
    if not hasattr(y, "__len__") and hasattr(y, "__array__"):
        y = np.asarray(y)
    if hasattr(y, "iloc") and hasattr(y, "cat"):
        y = y.astype(object)  # or a pandas categorical's integers would become text
    table = as_table(y, "y")
    names = list(table.names)
    flat = table.flat or (table.named and len(names) == 1)
    if not names:
        raise InputError("y has no columns. Give one value for each row.", "no_target")
    if task != "classification":
        columns = [_numbers(name, table.column(i)) for i, name in enumerate(names)]
        return Targets(names, np.column_stack(columns), None, flat)
    if len(names) > 1:
        message = f"Classification takes one target, but y has {len(names)} columns."
        raise InputError(message, "invalid_shape")
    classes, codes = _classes(names[0], table.column(0))
    if len(classes) > MOST_CLASSES:
        raise LimitError(
            f"Target {quote(names[0])} has {len(classes):,} classes, and the limit is "
            f"{MOST_CLASSES:,}. If it is a quantity, set `task` to 'regression'.",
            "too_many_classes",
        )
    if isinstance(y, np.ndarray) and y.dtype.kind in "biuf":
        classes = classes.astype(y.dtype)
    return Targets(names, codes[:, None], classes, flat)


def _numbers(name: str, column: Column) -> Floats:
    if not isinstance(column, np.ndarray):
        from wmelm_core.preprocessing.columns.cells.kinds import check_flat, kind_of, tidied

        check_flat(name, column)
        column = tidied(column)
        if kind_of(column) == "text":
            words = column.cast(str).cast(float, strict=False).is_null() & column.is_not_null()
            for row in (words if words.any() else column.is_not_null()).arg_true().head(1):
                fault = "is not a number. To predict labels, set `task` to 'classification'."
                raise CellError(row, name, column[row], fault, "not_a_number")
    return quantities(name, column, "number", ParseOptions())[0]


def _classes(name: str, column: Column) -> tuple[np.ndarray, Floats]:
    """The sorted labels, as booleans, integers or text, and each row's index among them."""
    if not isinstance(column, np.ndarray):
        if not (column.dtype.is_numeric() or column.dtype.to_python() is bool):
            return _text_classes(name, column)
        known = column.is_not_null().to_numpy()
        exact = column.dtype.is_integer() or column.dtype.to_python() is bool
        if exact:
            return _coded(column.drop_nulls().to_numpy(), known)
        column = column.cast(float).to_numpy()
    known = ~np.isnan(column)
    for row in np.flatnonzero(np.isinf(column))[:1].tolist():
        raise not_finite(row, name, float(column[row]))
    for row in np.flatnonzero(known & (column != np.round(column)))[:1].tolist():
        fault = (
            "is not a class label (Unknown label type: continuous). Classes are text, whole "
            "numbers or booleans. To predict a quantity, set `task` to 'regression'."
        )
        raise CellError(row, name, float(column[row]), fault, "not_a_label")
    labels = column[known]
    return _coded(labels.astype(np.int64) if (np.abs(labels) < 2**63).all() else labels, known)


def _coded(labels: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, Floats]:
    classes, places = np.unique(labels, return_inverse=True)
    codes = np.full(len(known), np.nan)
    codes[known] = places
    return classes, codes


def _text_classes(name: str, column: Column) -> tuple[np.ndarray, Floats]:
    """Each text is a class exactly as given. Only null and "" are no class."""
    from wmelm_core.preprocessing.columns.cells.labels import NO_LABEL, distinct

    labels, rows = distinct(name, column)
    known = np.array([label != NO_LABEL for label in labels], dtype=bool)
    classes, codes = _coded(np.array(labels, dtype=object)[known], known)
    return classes, codes[rows]


def class_codes(labels: Sequence[Any], classes: Sequence[Any]) -> Floats:
    """Each label's place among a model's `classes`: else NaN if it means no value, or -1."""
    from wmelm_core.preprocessing.columns.cells.labels import LabelIndex, label_key

    index, texts = LabelIndex(map(str, classes)), list(map(str, labels))
    absent = [-1 if label_key(text) else np.nan for text in texts]
    found = zip(map(index.find, texts), absent, strict=True)
    return np.array([other if code is None else code for code, other in found], np.float64)
