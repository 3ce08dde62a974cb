"""Min-max scaling from the user's units to the unit box, in which all learners work."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from wmelm_core.errors import InputError
from wmelm_core.numerics.compiled import kernel
from wmelm_core.preprocessing.calendar import CalendarInput, with_calendar
from wmelm_core.rows import subsample
from wmelm_core.stored import Floats, Ints, Stored, expect

# New rows often fall just past the outermost ones, where the nodes still know best. So the box
# reaches past each edge by as far as the outermost few rows span, up to a twentieth of the range.
MARGIN_ROWS, MAX_MARGIN = 4, 0.05
# The values of a space-filling design are distinct, and no farther from an even spread than this
# over √n (Kolmogorov's statistic). Its box ends within about the widest gap of its outermost runs.
EVEN, WIDE_GAP, MAX_SLACK = 1.7, 0.95, 0.1
LARGEST = 1e150  # squares must stay finite
EDGE = 1e-7  # rounding must not put the outermost training row outside
TILE_ROWS = 64  # taken an input at a time, while they are in the CPU's nearest cache


@dataclass(frozen=True, eq=False)
class MinMaxScaler(Stored, kind="box"):
    """u = (x[columns] − low) · per_span. The training rows span `reach`, (2, d), in u.

    If they fill a box evenly, that box is taken to be `slack`, (d,), wider at each end.
    The columns of the `calendar` are made from x, and numbered after its own.
    """

    columns: Ints
    low: Floats
    per_span: Floats
    reach: Floats
    slack: Floats | None = None
    calendar: tuple[CalendarInput, ...] = ()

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
        unit = (subsample(x)[:, columns] - least) / span
        signature = np.random.default_rng(0).random(len(unit)) @ unit
        unit.sort(axis=0)
        inner = min(MARGIN_ROWS, len(unit) - 1)
        margins = np.minimum([unit[inner], 1 - unit[-1 - inner]], MAX_MARGIN) * numeric[columns]
        slack = _slack(unit) * numeric[columns]
        margins = np.maximum(margins, slack)
        size = 1 + margins.sum(axis=0)
        reach = np.array([margins[0], margins[0] + 1]) / size
        order = np.argsort(signature)
        low, per_span = least - margins[0] * span, 1 / (span * size)
        reach, slack = reach.take(order, axis=1), (slack / size)[order]
        return cls(columns[order], low[order], per_span[order], reach, slack)

    @cached_property
    def limits(self) -> Floats:
        """(2, d): beyond these a row is outside."""
        return self.reach if self.slack is None else self.reach + np.outer([-1, 1], self.slack)

    def __call__(self, x: Floats) -> Floats:
        """c, (n, d): u clipped to [0, 1]."""
        return self.enter(x, np.zeros(self.reach.shape), 1)[0]

    def enter(self, x: Floats, slopes: Floats, n_outputs: int) -> tuple[Floats, Floats, Floats]:
        """c; outputs that are 0 but for Σ slopeᵢ·(uᵢ − cᵢ) in the first; and by how much each row
        lies past `limits`, summed over the inputs. `slopes`, (2, d), are the low and high faces'.
        """
        n_rows, x = len(x), with_calendar(x, self.calendar)
        unit = np.empty((n_rows, len(self.columns)))
        out, past = np.zeros((n_rows, n_outputs)), np.zeros(n_rows)
        _enter(x, self.columns, self.low, self.per_span, self.limits, slopes, unit, out, past)
        return unit, out, past

    def check(self, width: int) -> None:
        for part in self.calendar:
            part.check(width)
        width += 2 * len(self.calendar)
        expect(self.columns, (None,), np.int64)
        expect(self.low, self.columns.shape)
        expect(self.per_span, self.columns.shape)
        expect(self.reach, (2, len(self.columns)))
        if self.slack is not None:
            expect(self.slack, self.columns.shape)
        if not len(self.columns) or not np.isin(self.columns, range(width)).all():
            raise ValueError("the box names an input that does not exist")
        if not (np.isfinite([self.low, self.per_span]).all() and (self.per_span > 0).all()):
            raise ValueError("the box has no size")


def is_latin(ordered: Floats) -> bool:
    """Whether each sorted column has one value in each of n equal strata, at no fixed place."""
    n, unit = len(ordered), (ordered - ordered[0]) / (ordered[-1] - ordered[0] + 1 / LARGEST)
    stratified = abs(unit - np.linspace(0, 1, n)[:, None]).max() < 1.1 / n
    return bool(stratified and np.diff(unit, axis=0).std() > 0.2 / n)


def _slack(ordered: Floats) -> Floats:
    """How far past its outermost values each sorted column's design may reach.

    An input that was set to levels is taken to have been run at its very ends. So is a single
    input, unless it was drawn as in a Latin hypercube.
    """
    n, gaps = len(ordered), np.diff(ordered, axis=0)
    uneven = abs(ordered - np.linspace(0, 1, n)[:, None]).max(axis=0)
    filled = (uneven < EVEN / np.sqrt(n)) & (np.mean(gaps > 0, axis=0) > 0.8)
    if n < 2 * MARGIN_ROWS or (filled.sum() < 2 and not is_latin(ordered)):
        return np.zeros(len(filled))
    return filled * np.minimum(np.quantile(gaps, WIDE_GAP, axis=0), MAX_SLACK)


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
def _enter(
    x: Floats,
    columns: Ints,
    low: Floats,
    per_span: Floats,
    reach: Floats,
    slopes: Floats,
    unit: Floats,
    out: Floats,
    past: Floats,
) -> None:
    for start in range(0, len(x), TILE_ROWS):
        for axis in range(len(columns)):
            column, origin, factor = np.uint64(columns[axis]), low[axis], per_span[axis]
            first, last = max(reach[0, axis] - EDGE, 0.0), min(reach[1, axis] + EDGE, 1.0)
            for row in range(np.uint64(start), np.uint64(min(start + TILE_ROWS, len(x)))):
                at = (x[row, column] - origin) * factor
                if at < first or at > last:
                    far = min(max(at, -1e100), 1e100)
                    at = min(max(at, 0.0), 1.0)
                    out[row, 0] += slopes[int(far > 1), axis] * (far - at)
                    past[row] += max(reach[0, axis] - EDGE - far, far - reach[1, axis] - EDGE, 0.0)
                unit[row, axis] = at
