"""Whole levels of Gaussian nodes, held in the dual.

Put a Gaussian node at every shift of level j, with independent weights of one variance, and the
level has covariance vⱼ·exp(−4ʲ·r²), where r = |(x − x′)·M|. The best weights for all the levels
then come down to one number αᵢ for each of some centres cᵢ:

    f(x) = Σᵢ αᵢ k(x, cᵢ),    k = Σⱼ vⱼ exp(−4ʲ r²)

Each level's Gaussian is the fourth power of the one before, so all of them cost one exponential.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from wmelm_core.layers.base import Layer
from wmelm_core.numerics.compiled import exp, inlined, kernel
from wmelm_core.stored import Floats, expect

MOVABLE = 512  # new rows move the weights of this many leading centres
_FLOOR = 1e-60  # its fourth power is still a normal float; subnormal ones are slow
_RUN = 256  # pairs at a time, to stay in the first-level cache


@dataclass(frozen=True, eq=False)
class MultiscaleProcess(Layer, kind="radial"):
    """`metric` is M, (d, d); `variances` is v over the noise variance; `centres` is (m, d)."""

    metric: Floats
    variances: Floats
    centres: Floats
    weights: Floats

    @property
    def n_nodes(self) -> int:
        return len(self.weights)

    @cached_property
    def _points(self) -> Floats:
        return scaled(self.centres, self.metric)

    def add_values(self, x: Floats, out: Floats) -> None:
        out[:, 0] += weighted_sums(
            scaled(x, self.metric), self._points, self.variances, self.weights
        )

    def add_gradient(self, x: Floats, out: Floats) -> None:
        # ∂k/∂x = −2·M·Mᵀ·(x − c)·Σⱼ 4ʲ vⱼ exp(−4ʲ r²)
        steep = self.variances * 4.0 ** np.arange(len(self.variances))
        at = scaled(x, self.metric)
        moments = (self.weights, *(self.weights * self._points[: x.shape[1]]))
        total, *firsts = (weighted_sums(at, self._points, steep, each) for each in moments)
        out[:, 0] -= 2 * (self.metric @ (at[: x.shape[1]] * total - firsts)).T

    @cached_property
    def _whitener(self) -> Floats:
        """L⁻ᵀ for the movable centres, with LLᵀ = k(c, c): it makes their weights independent."""
        points = self._points[:, :MOVABLE].copy()
        gram = covariance(points, points, self.variances)
        gram += 1e-11 * gram[0, 0] * np.eye(len(gram))
        return np.linalg.inv(np.linalg.cholesky(gram)).T

    def hidden(self, x: Floats) -> Floats:
        points = self._points[:, :MOVABLE].copy()
        return covariance(scaled(x, self.metric), points, self.variances) @ self._whitener

    @property
    def penalty(self) -> Floats:
        return np.ones(min(self.n_nodes, MOVABLE))

    def moved(self, delta: Floats) -> Self:
        weights = self.weights.copy()
        weights[:MOVABLE] += self._whitener @ delta[:, 0]
        return replace(self, weights=weights)

    def check(self, n_inputs: int, n_outputs: int) -> None:
        expect(self.metric, (n_inputs, n_inputs))
        expect(self.variances, (None,))
        expect(self.weights, (None,))
        expect(self.centres, (self.n_nodes, n_inputs))
        if n_inputs > 3 or n_outputs != 1 or not self.n_nodes:
            raise ValueError("radial nodes take up to three inputs and give one output")
        if not 0 < len(self.variances) <= 32 or (self.variances <= 0).any():
            raise ValueError("radial nodes need 1 to 32 levels, each of positive variance")


def scaled(x: Floats, metric: Floats) -> Floats:
    """(x·M)ᵀ, padded with zeros to (3, n), as the kernels take their points."""
    points = np.zeros((3, len(x)))
    points[: x.shape[1]] = metric.T @ x.T
    return points


@inlined
def _finer(bell: float) -> float:
    return max((bell * bell) ** 2, _FLOOR)


@inlined
def _fill(
    at: Floats, points: Floats, start: int, variances: Floats, bell: Floats, out: Floats
) -> None:
    """k between one point and a run of `points`, into `out`."""
    first, second, third = points[0, start:], points[1, start:], points[2, start:]
    a, b, c = at[0], at[1], at[2]
    for i in range(len(out)):
        bell[i] = exp(-min((first[i] - a) ** 2 + (second[i] - b) ** 2 + (third[i] - c) ** 2, 138.0))
        out[i] = 0
    for level in range(0, len(variances), 3):  # three at a time, so that most work is in registers
        last = len(variances) - 1
        u = variances[level]
        v = variances[min(level + 1, last)] * (level + 1 <= last)
        w = variances[min(level + 2, last)] * (level + 2 <= last)
        for i in range(len(out)):
            finer = _finer(bell[i])
            finest = _finer(finer)
            out[i] += u * bell[i] + v * finer + w * finest
            bell[i] = _finer(finest)


@kernel
def covariance(rows: Floats, columns: Floats, variances: Floats) -> Floats:
    """k between two sets of scaled points."""
    out, bell = np.empty((rows.shape[1], columns.shape[1])), np.empty(_RUN)
    for row in range(len(out)):
        for start in range(0, columns.shape[1], _RUN):
            _fill(rows[:, row], columns, start, variances, bell, out[row, start : start + _RUN])
    return out


@kernel
def weighted_sums(rows: Floats, columns: Floats, variances: Floats, weights: Floats) -> Floats:
    """`covariance(rows, columns, variances) @ weights`, without the matrix."""
    out, bell, run = np.zeros(rows.shape[1]), np.empty(_RUN), np.empty(_RUN)
    for row in range(len(out)):
        total = 0.0
        for start in range(0, len(weights), _RUN):
            part = weights[start : start + _RUN]
            _fill(rows[:, row], columns, start, variances, bell, run[: len(part)])
            for i in range(len(part)):
                total += run[i] * part[i]
        out[row] = total
    return out
