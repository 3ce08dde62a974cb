"""The fitted layer: wavelet nodes, each with its own position, shape, frequency and edge."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wmelm_core.layers.base import Layer
from wmelm_core.learners.wavelets.formula import (
    AMPLITUDE,
    EDGE,
    EXPONENTS,
    LOWERED,
    PARTIAL,
    PHASE,
    ROLES,
    SCRATCH,
    SHARPNESS,
    TERMS,
    TILE,
    TURN,
    VALUE,
    WINDOW,
    U,
    V,
    evaluate,
    tiled,
)
from wmelm_core.numerics.compiled import kernel
from wmelm_core.stored import Floats, Ints, expect

FAINT = 30.0  # a window below e⁻³⁰ is lost in rounding, so its node is skipped


@dataclass(frozen=True, eq=False)
class Wavelets(Layer, kind="atoms"):
    """f(x) = Σ βⱼ hⱼ(x), with h as in `formula`.

    `frames`, (m, 2, d + 1), holds the origin and the scale of u and of v. `coefs` is (m, ROLES,
    TERMS) and `terms` (m, ROLES). `weights` is β, and `ridge` its penalty.
    """

    frames: Floats
    coefs: Floats
    terms: Ints
    weights: Floats
    ridge: Floats

    @property
    def n_nodes(self) -> int:
        return len(self.weights)

    def add_values(self, x: Floats, out: Floats) -> None:
        out += self._sums(x, np.zeros(self.n_nodes, np.int64), self.weights, derivative=False)

    def add_gradient(self, x: Floats, out: Floats) -> None:
        out[:, 0] += self._sums(x, np.zeros(self.n_nodes, np.int64), self.weights, derivative=True)

    def hidden(self, x: Floats) -> Floats:
        return self._sums(x, np.arange(self.n_nodes), np.ones(self.n_nodes), derivative=False)

    def _sums(self, x: Floats, columns: Ints, weights: Floats, derivative: bool) -> Floats:
        width = x.shape[1] if derivative else columns.max(initial=0) + 1
        nodes = self.frames, self.coefs, self.terms
        sums = _sum_nodes(tiled(x), *nodes, weights, columns, width, derivative)
        return sums.transpose(0, 2, 1).reshape(-1, width)[: len(x)]

    @property
    def penalty(self) -> Floats:
        return self.ridge

    def moved(self, delta: Floats) -> Self:
        return replace(self, weights=self.weights + delta[:, 0])

    def check(self, n_inputs: int, n_outputs: int) -> None:
        expect(self.weights, (None,))
        expect(self.ridge, (self.n_nodes,))
        expect(self.frames, (self.n_nodes, 2, n_inputs + 1))
        expect(self.coefs, (self.n_nodes, ROLES, TERMS))
        expect(self.terms, (self.n_nodes, ROLES), np.int64)
        if n_inputs > 3 or n_outputs != 1 or not self.n_nodes:
            raise ValueError("wavelet nodes take up to three inputs and give one output")
        if ((self.terms < 0) | (self.terms > TERMS)).any() or (self.frames[..., -1] <= 0).any():
            raise ValueError("a wavelet node's terms or scale are out of range")

    def windows(self) -> tuple[Floats, Floats]:
        """Each window's centre and half-widths, (m, d), from the linear part of z."""
        d = self.frames.shape[2] - 1
        origin, scale = self.frames[:, 0, :d], self.frames[:, 0, d:]
        z = self.coefs[:, WINDOW : WINDOW + d]
        shape = z[:, :, 1 : d + 1]
        spread = np.linalg.inv(shape.mT @ shape + scale[..., None] ** 2 * np.eye(d))
        centres = origin - scale * (spread @ shape.mT @ z[:, :, :1])[..., 0]
        return centres.clip(0, 1), scale * np.sqrt(np.diagonal(spread, 0, 1, 2))

    def places(self) -> tuple[Floats, Floats] | None:
        """A node with an edge sits on it, and is as narrow as the edge is sharp."""
        local = self.terms[:, [WINDOW, TURN]].any(axis=1)
        centres, half = self.windows()
        d = centres.shape[1]
        tilted = abs(self.coefs[:, EDGE, 1 : d + 1]).max(axis=1) > 1e-12  # an idle q decays to 0
        for node in np.flatnonzero(self.terms[:, TURN] * tilted):
            origin, scale = self.frames[node, 1, :d], self.frames[node, 1, d]
            normal = self.coefs[node, EDGE, 1 : d + 1] / scale  # of q's linear part
            q = self.coefs[node, EDGE, 0] + normal @ (centres[node] - origin)
            centres[node] = (centres[node] - q * normal / (normal @ normal)).clip(0, 1)
            steepness = np.exp(self.coefs[node, SHARPNESS, 0]) * abs(normal)
            half[node] = 1 / np.maximum(steepness, 1 / half[node])
        return (centres[local], half[local]) if local.any() else None


@kernel
def _sum_nodes(
    x: Floats, frames: Floats, coefs: Floats, terms: Ints, weights: Floats, columns: Ints,
    width: int, derivative: bool,
) -> Floats:  # fmt: skip
    """(tiles, width, TILE): the weighted nodes, each added to its column; or their gradient."""
    d = x.shape[1]
    out, table = np.zeros((len(x), width, TILE)), np.zeros(SCRATCH)
    for tile in range(len(x)):
        for node in range(len(weights)):
            if not evaluate(x, tile, frames, coefs, terms, node, FAINT, table):
                continue
            if not derivative:
                column, weight = columns[node], weights[node]
                for i in range(TILE):
                    out[tile, column, i] += weight * table[VALUE, i]
                continue
            for role in range(WINDOW + d):
                if role == EDGE and terms[node, TURN]:
                    start, scale = V, frames[node, 1, d]
                elif role in (AMPLITUDE, PHASE) or role >= WINDOW:
                    start, scale = U, frames[node, 0, d]
                else:
                    continue
                for term in range(1, terms[node, role]):
                    for axis in range(d):
                        factor = weights[node] * coefs[node, role, term] / scale
                        factor *= EXPONENTS[d - 1, term, axis]
                        lower = start + LOWERED[d - 1, term, axis]
                        for i in range(TILE):
                            out[tile, axis, i] += (
                                factor * table[PARTIAL + role, i] * table[lower, i]
                            )
    return out
