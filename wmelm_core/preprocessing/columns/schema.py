"""What a model knows about its input columns."""

import math
from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from wmelm_core.errors import InputError
from wmelm_core.preprocessing.columns.choosing import Choice, choose
from wmelm_core.preprocessing.columns.dependence import Dependence
from wmelm_core.preprocessing.columns.faults import quote
from wmelm_core.preprocessing.columns.features import MOST_COLUMNS, Category, Quantity, Unsupported
from wmelm_core.preprocessing.columns.names import listed, match_columns, nearest
from wmelm_core.preprocessing.columns.parse_options import ParseOptions
from wmelm_core.preprocessing.columns.plain_rows import PlainRows
from wmelm_core.preprocessing.columns.table import Table, as_table
from wmelm_core.stored import Floats, Ints, Stored

LEVEL_COLUMNS = 1024  # shared by all the categories of a table
FEWEST_COLUMNS = 4  # for one category, however many there are
FEW_CELLS = 48  # up to here Python sums an array faster than NumPy
GROUPS = "groups"  # the reason to leave out the column that holds the groups
NO_ROWS = np.empty(0, dtype=np.int64)
NO_ROWS.flags.writeable = False


class Encoded(NamedTuple):
    """`unsupported` rows had an unseen category, or lacked a value that training always had."""

    matrix: Floats
    unsupported: Ints
    warnings: list[str]


@dataclass(frozen=True, eq=False)
class Schema(Stored, kind="schema"):
    """The columns that training was `given`, the `inputs` made of them, and those `left_out`."""

    given: tuple[str, ...]
    named: bool
    inputs: tuple[Quantity | Category, ...]
    left_out: list[dict[str, str]]
    habits: ParseOptions = field(
        default_factory=ParseOptions
    )  # the name is part of the file format

    @classmethod
    def learn(
        cls,
        X: Any,
        y: Floats | None = None,
        groups: str | None = None,
        required: Container[str] = (),
        held_together: Ints | None = None,
    ) -> "Schema":
        """`y` settles what a column's cells leave open, such as whether "mW" is "MW".

        The column named by `groups` is no input. Those in `required` are, whatever they look like.
        `held_together` has each row's group, however the groups were given.
        """
        table = as_table(X)
        _check_shape(table)
        target = Dependence(table, y, held_together)

        def chosen(place: int, most_columns: int) -> Choice:
            if (name := table.names[place]) == groups:
                return Choice(None, GROUPS)
            return choose(name, table.column(place), target, most_columns, name in required)

        choices = [chosen(place, MOST_COLUMNS) for place in range(len(table.names))]
        wide = {
            i: len(c.feature.roles)
            for i, c in enumerate(choices)
            if isinstance(c.feature, Category)
        }
        if sum(wide.values()) > LEVEL_COLUMNS:
            most = max(LEVEL_COLUMNS // len(wide), FEWEST_COLUMNS)
            for i in wide:
                choices[i] = chosen(i, most)
        if all(choice.reason for choice in choices):
            # With nothing else to learn from, keep row numbers as inputs.
            choices = [replace(c, reason=None) if c.feature else c for c in choices]
        return cls(
            given=tuple(table.names),
            named=any(name != f"x{i}" for i, name in enumerate(table.names)),
            inputs=tuple(c.feature for c in choices if c.feature and not c.reason),
            left_out=[
                {"column": name, "reason": choice.reason}
                for name, choice in zip(table.names, choices, strict=True)
                if choice.reason
            ],
            habits=ParseOptions(
                decimal=next((c.decimal for c in choices if c.decimal), None),
                date_order=next((c.date_order for c in choices if c.date_order), None),
            ),
        )

    @cached_property
    def features(self) -> list[str]:
        return [feature.name for feature in self.inputs]

    @property
    def group_column(self) -> str | None:
        return next((c["column"] for c in self.left_out if c["reason"] == GROUPS), None)

    @cached_property
    def roles(self) -> tuple[str, ...]:
        """For each column of the matrix: "number", "level" or "missing"."""
        return tuple(role for feature in self.inputs for role in feature.roles)

    @cached_property
    def width(self) -> int:
        return len(self.roles)

    @cached_property
    def source(self) -> Ints:
        """For each column of the matrix, the index of the feature that it comes from."""
        widths = [len(feature.roles) for feature in self.inputs]
        return np.repeat(np.arange(len(widths)), np.array(widths, dtype=np.int64))

    @cached_property
    def _plain(self) -> bool:
        """Whether every feature is a plain number, so that finite rows need no encoding."""
        numbers = all(feature.holds == "number" for feature in self.inputs)
        return numbers and self.width == len(self.inputs) > 0 and not self.habits.missing_values

    def describe(self) -> list[dict[str, Any]]:
        """Each feature's name and kind, with its levels or its typical value."""
        return [feature.describe() for feature in self.inputs]

    def words_among_numbers(self) -> list[dict[str, Any]]:
        """The features that hold both numbers and words, and how each is read."""
        found = [
            (feature.name, feature.words, "marks" if isinstance(feature, Quantity) else "category")
            for feature in self.inputs
        ]
        return [
            {"column": c, "words": list(words), "read_as": how} for c, words, how in found if words
        ]

    def encode(self, X: Any) -> Encoded:
        """Frames are matched by name. Arrays are as wide as `given`, or as `features`."""
        if isinstance(X, Encoded):
            return X
        if type(X) is np.ndarray and self._is_matrix(X):
            return Encoded(X, NO_ROWS, [])
        if encoded := self.encode_plain(X):
            return encoded
        table = as_table(X)
        places, warnings = self._places(table)
        if self._plain and table.array is not None:
            matrix = np.take(table.array, places, axis=1)
            if self._is_matrix(matrix := np.ascontiguousarray(matrix)):
                return Encoded(matrix, NO_ROWS, warnings)
        matrix = np.empty((table.n_rows, self.width))
        unsupported: list[Unsupported] = []
        start = 0
        for feature, place in zip(self.inputs, places, strict=True):
            stop = start + len(feature.roles)
            column = table.column(place, feature.name)
            unsupported += feature.encode(column, self.habits, matrix[:, start:stop])
            start = stop
        rows = (
            np.unique(np.concatenate([rows for rows, _ in unsupported])) if unsupported else NO_ROWS
        )
        return Encoded(matrix, rows, warnings + [why for _, why in unsupported])

    def encode_plain(self, X: Any) -> Encoded | None:
        """`encode`, in microseconds, for a few rows of plain Python values. Otherwise None."""
        if type(X) not in (list, dict) or self.habits.missing_values:
            return None
        matrix = self._plain_rows.matrix(X)
        return None if matrix is None else Encoded(matrix, NO_ROWS, [])

    @cached_property
    def _plain_rows(self) -> PlainRows:
        return PlainRows(self.given, self.inputs)

    def _is_matrix(self, X: np.ndarray) -> bool:
        if not (self._plain and X.ndim == 2 and X.shape[1] == self.width):
            return False
        if X.dtype != np.float64 or not X.flags.c_contiguous:
            return False
        if X.size <= FEW_CELLS:
            return math.isfinite(sum(X.ravel().tolist()))
        return bool(np.isfinite(X).all())

    def _places(self, table: Table) -> tuple[list[int], list[str]]:
        """Each feature's position in the table, and a warning if names could not be used."""
        warnings = []
        if table.named:
            places = match_columns(self.features, self._as_given(table.names))
            absent = [name for name, at in zip(self.features, places, strict=True) if at is None]
            if not absent:
                return [place for place in places if place is not None], []
            if self.named or len(absent) < len(places):
                others = f" (nor {listed(absent[1:])})" if absent[1:] else ""
                raise InputError(
                    f"There is no column {quote(absent[0])}{others}, which the model needs. Add "
                    f"it, with null where its value is unknown. {nearest(absent[0], table.names)}",
                    "missing_column",
                )
            warnings = ["The model was trained without column names, so columns go by position."]
        width = len(table.names)
        if table.flat and len(self.given) > 1 and len(self.inputs) != 1:
            raise InputError(
                f"X is a flat list, but the model takes {len(self.given)} values a row. "
                "Reshape your data into a list of rows, even if there is only one.",
                "wrong_width",
            )
        if width == len(self.given):
            place_of = {name: place for place, name in enumerate(self.given)}
            return [place_of[name] for name in self.features], warnings
        if width == len(self.inputs):
            return list(range(width)), warnings
        raise InputError(
            f"X has {width} features, but the model is expecting {len(self.inputs)} features as "
            f"input. Give each row a value for {listed(self.features)}, in that order.",
            "wrong_width",
        )

    def _as_given(self, names: Sequence[str]) -> Sequence[str]:
        """A model trained on pandas' columns 0, 1, 2 knows them as x0, x1, x2, in any order."""
        if self.named:
            return names
        numbered = [f"x{name}" for name in names]
        return numbered if set(numbered) == set(self.given) else names

    def check(self) -> None:
        """Raise ValueError unless the fields agree, as those of an imported file may not."""
        entries = [text for entry in self.left_out for text in (entry["column"], entry["reason"])]
        if not (
            all(isinstance(text, str) for text in (*self.given, *entries))
            and all(isinstance(feature, Quantity | Category) for feature in self.inputs)
            and isinstance(self.habits, ParseOptions)
            and len(set(self.given)) == len(self.given)
            and len(set(self.features) & set(self.given)) == len(self.features)
        ):
            raise ValueError("the inputs do not match the columns given")
        self.habits.check()
        for feature in self.inputs:
            feature.check()


def _check_shape(table: Table) -> None:
    shape = (table.n_rows, len(table.names))
    if 0 in shape:
        what = "feature(s)" if table.n_rows else "rows"
        message = f"X has 0 {what} (shape={shape}) while a minimum of 1 is required."
        raise InputError(message, "empty_data")
    if table.flat:
        raise InputError(
            "X is one-dimensional. Reshape your data into rows: for one input, X.reshape(-1, 1).",
            "invalid_shape",
        )
