"""Knots for linear or bilinear interpolation, as few as the aim allows.

The model is sampled finely on lines along each input. Each knot is then the farthest sample whose
chord from the knot before stays near every line. The errors along two inputs add up, so they share
the aim.
"""

from typing import Any

import numpy as np

from wmelm_core.export.device import breaks
from wmelm_core.export.device.checking import Approximation
from wmelm_core.queries.surface import Surface
from wmelm_core.stored import Floats

MAX_ROWS = 100_000
MAX_SAMPLES = 1_000_000  # along one input, on all of its lines
FIRST_SAMPLES = {1: 4097, 2: 257}  # along each line, by the number of inputs
FIRST_LINES, MORE_LINES = 49, 16  # at first, and through the worst points of each check
FINE = 1 / 32  # of the aim: the most that a line strays from the chord between two samples
NARROWEST = 1e-11  # of an input's size: the gap between the two knots of a jump
DIGITS = 14  # of a knot; a spreadsheet keeps 15


class Grid(Approximation):
    """`table` has the model's value at each combination of `knots`."""

    def __init__(self, surface: Surface, aim: float, dtype: Any, room: float) -> None:
        super().__init__(surface, aim, dtype, room)
        n_axes = len(self.axes)
        self._samples = [self._spread(i, FIRST_SAMPLES[n_axes]) for i in range(n_axes)]
        self._lines = [self._spread(1 - i, FIRST_LINES) for i in range(2)] if n_axes > 1 else []
        self.knots: list[Floats] = []
        self.table = np.zeros(0)

    def refine(self, points: Floats, values: Floats) -> None:
        if not self.knots:
            self._choose()
        errors = self.errors(points, values)
        if len(missed := points[np.argsort(-errors)[: np.sum(errors > self.aim)]]):
            self._look_at(missed)
            self._choose()

    def errors(self, points: Floats, values: Floats) -> Floats:
        """Between the two knots of a jump, any value is right."""
        from scipy.interpolate import interpn  # slow to import

        errors = abs(interpn(self.knots, self.table, points) - values)
        for knots, x in zip(self.knots, points.T, strict=True):
            cells = np.searchsorted(knots[1:-1], x)
            errors[_narrow(knots)[cells]] = 0
        return errors

    def _spread(self, axis: int, count: int) -> Floats:
        x = self.axes[axis].spread(np.linspace(0, 1, count))
        return np.unique(np.r_[x[0], _round_numbers(x[1:-1], np.diff(x)[1:]), x[-1]])

    def _look_at(self, missed: Floats) -> None:
        """Sample these points too, which come worst first, and draw lines through some."""
        chosen = np.vstack([missed[:1], missed[:: -(-len(missed) // MORE_LINES)]])
        for axis, x in enumerate(chosen.T):
            inner = np.array([float(f"{value:.{DIGITS}g}") for value in x])
            scale = self.axes[axis]
            self._samples[axis] = np.union1d(self._samples[axis], inner.clip(scale.low, scale.high))
            if self._lines:
                self._lines[1 - axis] = np.union1d(self._lines[1 - axis], x)
                seen = breaks.find_break(self, missed[0], axis, scale.low, scale.high)
                breaks.refuse_slanted(self, missed[0], axis, seen)

    def _choose(self) -> None:
        lines = [self._sample(axis) for axis in range(len(self.axes))]
        allowed = self.aim * (1 - 2 * FINE * len(lines))
        self.knots, used = [np.zeros(0)] * len(lines), allowed / len(lines) * (len(lines) - 1)
        # What one input leaves of the aim goes to the other.
        for axis in [0, 1, 0] if self._lines else [0]:
            self.knots[axis], used = _chords(self._samples[axis], lines[axis], allowed - used)
        shape = [len(knots) for knots in self.knots]
        if np.prod(shape) > self.room * MAX_ROWS:
            raise self.unmet(f"the table would need more than {MAX_ROWS:,} rows")
        points = np.stack(np.meshgrid(*self.knots, indexing="ij"), -1).reshape(-1, len(shape))
        digits = -int(np.floor(np.log10(self.aim * FINE)))
        values = [round(value, digits) + 0.0 for value in self.surface.predict(points).tolist()]
        self.table = np.reshape(values, shape)

    def _sample(self, axis: int) -> Floats:
        """(samples, lines), after halving each gap between samples in which some line bends."""
        x = self._samples[axis]
        y = self._on_lines(axis, x)
        gaps = np.flatnonzero(~_narrow(x))
        while len(gaps):
            if y.size + len(gaps) * y.shape[1] > MAX_SAMPLES:
                raise self.unmet(f"the table would need more than {MAX_ROWS:,} rows")
            widths = x[gaps + 1] - x[gaps]
            middle = _round_numbers(x[gaps] + widths / 2, widths)
            there, share = self._on_lines(axis, middle), ((middle - x[gaps]) / widths)[:, None]
            bent = (
                abs(y[gaps] + share * (y[gaps + 1] - y[gaps]) - there).max(axis=1) > FINE * self.aim
            )
            gaps = gaps[bent]
            x, y = np.insert(x, gaps + 1, middle[bent]), np.insert(y, gaps + 1, there[bent], axis=0)
            gaps = ((gaps + np.arange(len(gaps)))[:, None] + [0, 1]).ravel()
            gaps = gaps[~_narrow(x)[gaps]]
        self._samples[axis] = x
        return y

    def _on_lines(self, axis: int, x: Floats) -> Floats:
        if not self._lines:
            return self.surface.predict(x[:, None])[:, None]
        pair = np.broadcast_arrays(x[:, None], self._lines[axis])
        points = np.stack(pair[::-1] if axis else pair, -1)
        return self.surface.predict(points.reshape(-1, 2)).reshape(len(x), -1)


def _chords(x: Floats, y: Floats, allowed: float) -> tuple[Floats, float]:
    """Knots among `x` whose chords stay within `allowed` of each column of `y`, and their error."""
    chosen, reach, worst = [0], 16, 0.0
    while (start := chosen[-1]) < len(x) - 1:
        ahead = slice(start + 1, start + 1 + reach)
        run, rise = (x[ahead] - x[start])[:, None], y[ahead] - y[start]
        least = np.maximum.accumulate((rise - allowed) / run)
        most = np.minimum.accumulate((rise + allowed) / run)
        if (least[-1] <= most[-1]).all() and ahead.stop < len(x):  # a farther chord might do
            reach *= 2
            continue
        last = np.flatnonzero(((least <= rise / run) & (rise / run <= most)).all(axis=1))[-1]
        worst = max(worst, abs(rise[: last + 1] - run[: last + 1] * rise[last] / run[last]).max())
        chosen.append(start + 1 + last)
        reach = max(2 * last, 16)
    return x[chosen], worst


def _narrow(x: Floats) -> np.ndarray:
    """Which gaps are too narrow to halve."""
    size = np.maximum(abs(x[1:]), abs(x[:-1]))
    return np.diff(x) <= NARROWEST * np.maximum(size, NARROWEST * (x[-1] - x[0]))


def _round_numbers(x: Floats, widths: Floats) -> Floats:
    """Numbers with few digits, each within a quarter of its width of x."""
    digits = -np.floor(np.log10(np.maximum(widths / 2, np.finfo(float).tiny))).astype(int)
    return np.array(list(map(round, x.tolist(), digits.tolist()))) + 0.0
