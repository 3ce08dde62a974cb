"""A weighted average of kriging means, as a layer that also knows its variance."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from wmelm_core.layers.base import Layer
from wmelm_core.learners.gaussian_process.kriging.process import Hyperparameters, LogAxes, Process
from wmelm_core.stored import Floats, expect

MAX_ROWS, MAX_PROCESSES = 1000, 10


@dataclass(frozen=True, eq=False)
class Kriging(Layer, kind="kriging"):
    """f(x) = Σₖ weightsₖ·meanₖ(x), for K processes through the rows `x` (m, d), `y` and `w`.

    `alphas`, (K, m), are the processes' own weights. They are stored because the solve that gives
    them is ill-conditioned. `inflation` multiplies the processes' variances.
    """

    x: Floats
    y: Floats
    w: Floats
    axes: LogAxes
    hypers: tuple[Hyperparameters, ...]
    alphas: Floats
    weights: Floats
    inflation: float

    @cached_property
    def processes(self) -> list[Process]:
        return [Process.of(hyper, self.axes(self.x), self.y, self.w) for hyper in self.hypers]

    @property
    def n_nodes(self) -> int:
        return len(self.y)

    def _means(self, v: Floats) -> tuple[Floats, Floats]:
        """Each process's y and dy/dz, (K, n)."""
        pairs = zip(self.processes, self.alphas, strict=True)
        both = np.array([each.unwarped(each.mean(v, alpha)) for each, alpha in pairs])
        return both[:, 0], both[:, 1]

    def hidden(self, x: Floats) -> Floats:
        return (self.weights @ self._means(self.axes(x))[0])[:, None]

    def add_values(self, x: Floats, out: Floats) -> None:
        out += self.hidden(x)

    def add_gradient(self, x: Floats, out: Floats) -> None:
        v = self.axes(x)
        factors = self.weights[:, None] * self._means(v)[1]
        for process, alpha, factor in zip(self.processes, self.alphas, factors, strict=True):
            out[:, 0] += (factor * process.gradient(v, alpha) * self.axes.derivative(x)).T

    def variances(self, x: Floats) -> Floats:
        """(2, n): the variance of the curve, with the processes' disagreement; and of the noise."""
        v, weights = self.axes(x), self.weights / self.weights.sum()
        means, stretches = self._means(v)
        scales = stretches**2 * [[process.signal] for process in self.processes]
        own = scales * [process.variance(v) for process in self.processes]
        noise = scales * [[hyper.nugget] for hyper in self.hypers]
        curve = self.inflation * own + (means - weights @ means) ** 2
        return np.array([weights @ curve, weights @ noise])

    @property
    def penalty(self) -> Floats:
        return np.full(1, 1e-8)

    def moved(self, delta: Floats) -> Self:
        return self.scaled(1 + delta.item())

    def check(self, n_inputs: int, n_outputs: int) -> None:
        expect(self.y, (None,))
        m, count = len(self.y), len(self.hypers)
        shapes = {"x": (m, n_inputs), "w": (m,), "alphas": (count, m), "weights": (count,)}
        for name, shape in shapes.items():
            expect(getattr(self, name), shape)
        self.axes.check(n_inputs)
        for hyper in self.hypers:
            hyper.check(n_inputs)
        if not (2 <= m <= MAX_ROWS and 1 <= count <= MAX_PROCESSES and n_outputs == 1):
            raise ValueError("kriging needs one output, 2 to 1,000 rows and 1 to 10 processes")
