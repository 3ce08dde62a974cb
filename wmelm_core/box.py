"""The map from the user's units to the unit box, in which all nodes live."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from wmelm_core.compiled import kernel
from wmelm_core.errors import InputError
from wmelm_core.rows import glance
from wmelm_core.stored import Floats, Ints, Stored, expect

# New rows often fall just past the outermost ones, where the nodes still know best. So the box
# reaches past each edge by as far as the outermost few rows span, up to a twentieth of the range.
MARGIN_ROWS, MAX_MARGIN = 4, 0.05
LARGEST = 1e150  # squares must stay finite


@dataclass(frozen=True, eq=False)
class Box(Stored, kind="box"):
    """u = (x[columns] − low) · per_span. The training rows span `reach`, (2, d), in u."""

    columns: Ints
    low: Floats
    per_span: Floats
    reach: Floats

    @classmethod
    def around(cls, x: Floats, numeric: NDArray[np.bool_]) -> Self:
        """The box of the columns that vary, in an order that does not depend on the given one."""
        least, most = _extremes(x)
        if max(-least.min(), most.max()) > LARGEST:
            raise InputError(f"An input exceeds {LARGEST:g} in size; rescale it.")
        columns = np.flatnonzero(most - least > 1 / LARGEST)
        if not len(columns):
            raise InputError("No input varies over the rows that have a target.", "no_inputs")
        least, span = least[columns], (most - least)[columns]
        unit = (glance(x)[:, columns] - least) / span
        signature = np.random.default_rng(0).random(len(unit)) @ unit
        unit.sort(axis=0)
        inner = min(MARGIN_ROWS, len(unit) - 1)
        margins = np.minimum([unit[inner], 1 - unit[-1 - inner]], MAX_MARGIN) * numeric[columns]
        size = 1 + margins.sum(axis=0)
        reach = np.array([margins[0], margins[0] + 1]) / size
        order = np.argsort(signature)
        low, per_span = least - margins[0] * span, 1 / (span * size)
        return cls(columns[order], low[order], per_span[order], reach.take(order, axis=1))

    def __call__(self, x: Floats) -> Floats:
        """u, (n, d), which lies outside [0, 1] for rows beyond the box."""
        unit = np.empty((len(x), len(self.columns)))
        _to_unit(x, self.columns, self.low, self.per_span, unit)
        return unit

    def check(self, width: int) -> None:
        expect(self.columns, (None,), np.int64)
        expect(self.low, self.columns.shape)
        expect(self.per_span, self.columns.shape)
        expect(self.reach, (2, len(self.columns)))
        if not len(self.columns) or not np.isin(self.columns, range(width)).all():
            raise ValueError("the box names an input that does not exist")
        if not (np.isfinite([self.low, self.per_span]).all() and (self.per_span > 0).all()):
            raise ValueError("the box has no size")


@kernel
def _extremes(x: Floats) -> tuple[Floats, Floats]:
    least, most = x[0].copy(), x[0].copy()
    for row in range(len(x)):
        for column in range(x.shape[1]):
            if x[row, column] < least[column]:
                least[column] = x[row, column]
            elif x[row, column] > most[column]:
                most[column] = x[row, column]
    return least, most


@kernel
def _to_unit(x: Floats, columns: Ints, low: Floats, per_span: Floats, unit: Floats) -> None:
    for row in range(len(x)):
        for axis in range(len(columns)):
            at = (x[row, columns[axis]] - low[axis]) * per_span[axis]
            unit[row, axis] = min(max(at, -1e100), 1e100)
