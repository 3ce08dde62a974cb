"""A few training rows with their held-out predictions, kept for pictures and comparisons."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from wmelm_core.preprocessing.columns import Schema
from wmelm_core.preprocessing.columns.features import Category
from wmelm_core.rows import Rows
from wmelm_core.stored import Floats, Ints, Stored, expect

MAX_ROWS, MAX_CELLS = 2000, 100_000


class Sample(NamedTuple):
    """`inputs` by feature; `actual` and `predicted` are (m, targets), as codes for classes."""

    inputs: dict[str, list[Any]]
    actual: Floats
    predicted: Floats


@dataclass(frozen=True, eq=False)
class HeldRows(Stored, kind="held_rows"):
    """The sample as it is stored, with its inputs `x` still encoded. NaN marks what is unknown.

    A classifier's `chances` are the held-out probabilities of the rows' actual classes. Rows
    have `weights` unless all are equal, and `groups` if the user gave them.
    """

    x: Floats
    actual: Floats
    predicted: Floats
    chances: Floats | None = None
    weights: Floats | None = None
    groups: Ints | None = None

    @classmethod
    def of(cls, rows: Rows, predicted: Floats, chances: Floats | None = None) -> Self:
        """`rows` has a column of `y` for each target."""
        weights = rows.w if len(rows) and np.ptp(rows.w) else None
        return cls(rows.x, rows.y, predicted, chances, weights, rows.given_groups)

    def decoded(self, schema: Schema) -> Sample:
        inputs: dict[str, list[Any]] = {}
        for index, feature in enumerate(schema.inputs):
            cells = self.x[:, schema.source == index]
            if isinstance(feature, Category):
                levels = dict(zip(feature.slots[::-1], feature.levels[::-1], strict=True))
                slots = np.where(cells.any(axis=1), cells.argmax(axis=1), -1)
                inputs[feature.name] = [levels.get(slot) or None for slot in slots]
            else:
                inputs[feature.name] = [None if any(row[1:]) else row[0] for row in cells.tolist()]
        return Sample(inputs, self.actual, self.predicted)

    def check(self, width: int, n_targets: int) -> None:
        expect(self.x, (None, width))
        for values in (self.chances, self.weights):
            if values is not None:
                expect(values, (len(self.x),))
        if self.groups is not None:
            expect(self.groups, (len(self.x),), np.int64)
        for values in (self.actual, self.predicted):
            expect(np.nan_to_num(values), (len(self.x), n_targets))
