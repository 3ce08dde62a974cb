"""One resolution level of the paper's WM-ELM: wavelets at every point of a dyadic grid."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wmelm_core.layers.base import Hidden, Layer
from wmelm_core.numerics.compiled import inlined, kernel
from wmelm_core.numerics.elementary import exp
from wmelm_core.stored import Floats, Ints, expect

WAVELETS = ("gaussian", "morlet", "bspline")
GAUSSIAN, MORLET, BSPLINE = range(3)
MORLET_FREQUENCY = 1.75
# Shifts that reach a row, per input. A Gaussian window is below 1e-13 from eight steps away.
WINDOW, BSPLINE_WINDOW = 16, 3
_COSINES = np.cos(MORLET_FREQUENCY * np.arange(WINDOW))
_SINES = np.sin(MORLET_FREQUENCY * np.arange(WINDOW))


@dataclass(frozen=True, eq=False)
class Dyadic(Layer, kind="dyadic"):
    """Nodes Π ψ(2ʲxᵢ − kᵢ) for every shift kᵢ from 0 to 2ʲ − 1, with j = `level`.

    ψ(t) is −t·exp(−t²/2), cos(1.75t)·exp(−t²/2), or the quadratic B-spline on [−1, 2].
    `weights` has three axes: of length 1 for those not used, then 2ʲ for each input.
    """

    wavelet: str
    level: int
    weights: Floats
    ridge: float

    @classmethod
    def empty(cls, wavelet: str, level: int, n_inputs: int) -> Self:
        return cls(wavelet, level, np.zeros(_shape(level, n_inputs)), 0.0)

    @property
    def n_nodes(self) -> int:
        return self.weights.size

    def add_values(self, x: Floats, out: Floats) -> None:
        _add(x, WAVELETS.index(self.wavelet), self.weights, -1, out.reshape(*out.shape, 1), 0)

    def add_gradient(self, x: Floats, out: Floats) -> None:
        for axis in range(x.shape[1]):
            _add(x, WAVELETS.index(self.wavelet), self.weights, axis, out, axis)

    def hidden(self, x: Floats) -> Hidden:
        from scipy import sparse

        values, nodes = _entries(x, WAVELETS.index(self.wavelet), self.weights)
        starts = np.arange(len(x) + 1) * values.shape[1]
        return sparse.csr_array((values.ravel(), nodes.ravel(), starts), (len(x), self.n_nodes))

    @property
    def penalty(self) -> Floats:
        return np.full(self.n_nodes, self.ridge)

    def moved(self, delta: Floats) -> Self:
        return replace(self, weights=self.weights + delta.reshape(self.weights.shape))

    def check(self, n_inputs: int, n_outputs: int) -> None:
        if self.wavelet not in WAVELETS or not 1 <= self.level <= 20 or not 1 <= n_inputs <= 3:
            raise ValueError("unknown wavelet or level")
        expect(self.weights, _shape(self.level, n_inputs))

    def places(self) -> tuple[Floats, Floats]:
        shifts = np.argwhere(np.ones(np.squeeze(self.weights).shape))
        centres = (shifts + (0.5 if self.wavelet == "bspline" else 0.0)) / 2**self.level
        return centres, np.full(centres.shape, 0.5**self.level)


def _shape(level: int, n_inputs: int) -> tuple[int, ...]:
    return (1,) * (3 - n_inputs) + (2**level,) * n_inputs


@inlined
def _window(wavelet: int, size: int) -> int:
    return min(size, BSPLINE_WINDOW if wavelet == BSPLINE else WINDOW)


@kernel
def _factors(
    point: Floats, wavelet: int, size: int, derivative_axis: int, first: Ints, factors: Floats
) -> None:
    """For each input, the first shift that reaches `point`, and ψ at each shift from there on.

    Input `derivative_axis` gets dψ/dx instead. Inputs fill the last rows of the results.
    """
    window = _window(wavelet, size)
    for axis in range(len(point)):
        slot, at, derivative = 3 - len(point) + axis, point[axis] * size, axis == derivative_axis
        first[slot] = min(max(int(at) - (window - 1) // 2, 0), size - window)
        at -= first[slot]
        if wavelet == GAUSSIAN:
            for shift in range(WINDOW):
                t = at - shift
                factors[slot, shift] = ((t * t - 1) * size if derivative else -t) * exp(-t * t / 2)
        elif wavelet == MORLET:
            cos, sin = np.cos(MORLET_FREQUENCY * at), np.sin(MORLET_FREQUENCY * at)
            for shift in range(WINDOW):
                t = at - shift
                even = cos * _COSINES[shift] + sin * _SINES[shift]
                odd = sin * _COSINES[shift] - cos * _SINES[shift]
                wave = -(t * even + MORLET_FREQUENCY * odd) * size if derivative else even
                factors[slot, shift] = wave * exp(-t * t / 2)
        else:
            for shift in range(BSPLINE_WINDOW):
                t = at - shift - 0.5
                outer, inner = max(1.5 - abs(t), 0.0), max(0.5 - abs(t), 0.0)
                slope = np.sign(t) * (3 * inner - outer) * size
                factors[slot, shift] = slope if derivative else (outer**2 - 3 * inner**2) / 2


@kernel
def _add(
    x: Floats, wavelet: int, weights: Floats, derivative_axis: int, out: Floats, slot: int
) -> None:
    first, factors = np.zeros(3, np.int64), np.ones((3, WINDOW))
    for row in range(len(x)):
        _factors(x[row], wavelet, weights.shape[2], derivative_axis, first, factors)
        total = 0.0
        for i in range(_window(wavelet, weights.shape[0])):
            for j in range(_window(wavelet, weights.shape[1])):
                line, part = weights[first[0] + i, first[1] + j, first[2] :], 0.0
                for k in range(_window(wavelet, weights.shape[2])):
                    part += line[k] * factors[2, k]
                total += part * factors[0, i] * factors[1, j]
        out[row, 0, slot] += total


@kernel
def _entries(x: Floats, wavelet: int, weights: Floats) -> tuple[Floats, Ints]:
    """Each row's non-zero hidden values, and the nodes that they belong to."""
    n_i, n_j, n_k = weights.shape
    reach = _window(wavelet, n_i), _window(wavelet, n_j), _window(wavelet, n_k)
    values = np.empty((len(x), reach[0] * reach[1] * reach[2]))
    nodes = np.empty(values.shape, np.int64)
    first, factors = np.zeros(3, np.int64), np.ones((3, WINDOW))
    for row in range(len(x)):
        _factors(x[row], wavelet, n_k, -1, first, factors)
        for entry, (i, j, k) in enumerate(np.ndindex(reach)):
            values[row, entry] = factors[0, i] * factors[1, j] * factors[2, k]
            nodes[row, entry] = ((first[0] + i) * n_j + first[1] + j) * n_k + first[2] + k
    return values, nodes
