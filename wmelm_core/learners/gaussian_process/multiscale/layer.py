"""The stored mean of a Gaussian process with the multiscale kernel, without its linear trend:

    f(x) = Σᵢ αᵢ k(x, cᵢ),    k(x, c) = Σⱼ vⱼ exp(−4ʲ r²),    r = |(x − c)·M|.

Level j is what infinitely many Gaussian nodes of one width add up to, if their weights are random.
Each level's Gaussian is the fourth power of the one before, so all of them cost one exponential.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from wmelm_core.learners.gaussian_process.layer import ProcessLayer
from wmelm_core.numerics.compiled import inlined, kernel
from wmelm_core.numerics.elementary import exp
from wmelm_core.stored import Floats, expect

_FLOOR = 1e-60  # for a Gaussian, so that its fourth power is no subnormal float, which is slow
_CHUNK = 256  # pairs at a time, to stay in the first-level cache


@dataclass(frozen=True, eq=False)
class MultiscaleProcess(ProcessLayer, kind="radial"):
    """`metric` is M, (d, d); `variances` is v; `centres` is (m, d); `weights` is α, (m,)."""

    MOVABLE, JITTER = 512, 1e-11

    metric: Floats
    variances: Floats
    centres: Floats
    weights: Floats

    @cached_property
    def _points(self) -> Floats:
        return scaled(self.centres, self.metric)

    @property
    def floor(self) -> float:
        """By how much the kernel is lowered, down to zero. Only one with a cut-off is."""
        return 0.0

    def levels(self, first: int, last: int) -> Self:
        """The process with only the levels from `first` up to `last`."""
        return replace(self, metric=self.metric * 2.0**first, variances=self.variances[first:last])

    def add_values(self, x: Floats, out: Floats) -> None:
        out[:, 0] += weighted_sums(
            scaled(x, self.metric), self._points, self.variances, self.weights
        )

    def add_gradient(self, x: Floats, out: Floats) -> None:
        # ∂k/∂x = −2·M·Mᵀ·(x − c)·Σⱼ 4ʲ vⱼ exp(−4ʲ r²)
        factors = self.variances * 4.0 ** np.arange(len(self.variances))
        at = scaled(x, self.metric)
        moments = (self.weights, *(self.weights * self._points[: x.shape[1]]))
        total, *firsts = (weighted_sums(at, self._points, factors, each) for each in moments)
        out[:, 0] -= 2 * (self.metric @ (at[: x.shape[1]] * total - firsts)).T

    def _covariance(self, x: Floats | None) -> Floats:
        centres = self._points[:, : self.MOVABLE].copy()
        return covariance(centres if x is None else scaled(x, self.metric), centres, self.variances)

    def check(self, n_inputs: int, n_outputs: int) -> None:
        expect(self.metric, (n_inputs, n_inputs))
        expect(self.variances, (None,))
        expect(self.weights, (None,))
        expect(self.centres, (self.n_nodes, n_inputs))
        if n_inputs > 3 or n_outputs != 1 or not self.n_nodes:
            raise ValueError("a multiscale process has centres, up to three inputs and one output")
        if not 0 < len(self.variances) <= 32 or (self.variances <= 0).any():
            raise ValueError("a multiscale process needs 1 to 32 levels of positive variance")


def scaled(x: Floats, metric: Floats) -> Floats:
    """(x·M)ᵀ, padded with zeros to (3, n), as the compiled loops take their points."""
    points = np.zeros((3, len(x)))
    points[: x.shape[1]] = metric.T @ x.T
    return points


@inlined
def _finer(gaussian: float) -> float:
    """The next level's Gaussian."""
    return max((gaussian * gaussian) ** 2, _FLOOR)


@inlined
def fill(
    at: Floats, points: Floats, start: int, variances: Floats, gaussian: Floats, out: Floats
) -> None:
    """k between one point and the `points` from `start` on, into `out`. `gaussian` is scratch."""
    first, second, third = points[0, start:], points[1, start:], points[2, start:]
    a, b, c = at[0], at[1], at[2]
    for i in range(len(out)):
        square = (first[i] - a) ** 2 + (second[i] - b) ** 2 + (third[i] - c) ** 2
        gaussian[i] = exp(-min(square, 138.0))  # e⁻¹³⁸ is about the floor
        out[i] = 0
    for level in range(0, len(variances), 3):  # three at a time, so that most work is in registers
        last = len(variances) - 1
        u = variances[level]
        v = variances[min(level + 1, last)] * (level + 1 <= last)
        w = variances[min(level + 2, last)] * (level + 2 <= last)
        for i in range(len(out)):
            finer = _finer(gaussian[i])
            finest = _finer(finer)
            out[i] += u * gaussian[i] + v * finer + w * finest
            gaussian[i] = _finer(finest)


@kernel
def covariance(rows: Floats, columns: Floats, variances: Floats) -> Floats:
    """k between two sets of scaled points."""
    out, gaussian = np.empty((rows.shape[1], columns.shape[1])), np.empty(_CHUNK)
    for row in range(len(out)):
        for start in range(0, columns.shape[1], _CHUNK):
            fill(
                rows[:, row], columns, start, variances, gaussian, out[row, start : start + _CHUNK]
            )
    return out


@kernel
def weighted_sums(rows: Floats, columns: Floats, variances: Floats, weights: Floats) -> Floats:
    """`covariance(rows, columns, variances) @ weights`, without the matrix."""
    out, gaussian, values = np.zeros(rows.shape[1]), np.empty(_CHUNK), np.empty(_CHUNK)
    for row in range(len(out)):
        total = 0.0
        for start in range(0, len(weights), _CHUNK):
            part = weights[start : start + _CHUNK]
            fill(rows[:, row], columns, start, variances, gaussian, values[: len(part)])
            for i in range(len(part)):
                total += values[i] * part[i]
        out[row] = total
    return out
