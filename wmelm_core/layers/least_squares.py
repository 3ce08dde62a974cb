"""Output weights by penalised least squares: β = (HᵀWH + Λ)⁻¹ HᵀWy."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

from wmelm_core.layers import base
from wmelm_core.layers.base import Layer
from wmelm_core.numerics.compiled import in_threads
from wmelm_core.stored import Floats

BLOCK_ROWS = 1024
# Rows are summed in this many parts whatever the number of threads, so that results repeat.
PARTS, MAX_PART_BYTES = 4, 2**25


def normal_equations(
    layers: Sequence[Layer], x: Floats, y: Floats, w: Floats
) -> tuple[Floats, Floats]:
    """HᵀWH, (m, m), and HᵀWy, (m, k), a block of rows at a time.

    Neighbouring rows share a block, so that with local nodes only a few columns take part in it.
    """
    size = len(base.penalty(layers))
    strips = max(1, round((len(x) / BLOCK_ROWS) ** (1 / x.shape[1])))
    order = np.lexsort((x[:, -1], *np.floor(x[:, :-1][:, :2] * strips).T))

    def add_up(part: np.ndarray) -> tuple[Floats, Floats]:
        gram, moment = np.zeros((size, size)), np.zeros((size, y.shape[1]))
        for start in range(0, len(part), BLOCK_ROWS):
            rows = part[start : start + BLOCK_ROWS]
            hidden, root = base.hidden(layers, x[rows]), np.sqrt(w[rows])[:, None]
            moment += hidden.T @ (w[rows, None] * y[rows])
            if sparse.issparse(hidden):
                active = np.flatnonzero(np.bincount(hidden.indices, minlength=size))
                block = hidden[:, active].toarray() * root
                gram[np.ix_(active, active)] += block.T @ block
            else:
                block = hidden * root
                gram += block.T @ block
        return gram, moment

    split = len(x) > PARTS * BLOCK_ROWS and 8 * size**2 < MAX_PART_BYTES
    grams, moments = zip(
        *in_threads(add_up, np.array_split(order, PARTS if split else 1)), strict=True
    )
    return sum(grams[1:], grams[0]), sum(moments[1:], moments[0])


@dataclass(frozen=True)
class GrowingSolve:
    """A solve that takes in further nodes without refactorising the earlier ones.

    With LLᵀ = G + Λ and Lz = b for the nodes so far, new columns extend both:

        L₂₁ = G₂₁L⁻ᵀ,   L₂₂L₂₂ᵀ = G₂₂ + λI − L₂₁L₂₁ᵀ,   z₂ = L₂₂⁻¹(b₂ − L₂₁z).

    This is the block update of the error-minimised ELM, in Cholesky form.
    """

    factor: Floats = field(default_factory=lambda: np.empty((0, 0)))
    rotated: Floats = field(default_factory=lambda: np.empty((0, 1)))

    def extended(self, gram: Floats, moment: Floats, ridge: float) -> Self:
        """Add the nodes of which `gram`, (new, old + new), and `moment`, (new, 1), are the rows."""
        old, new = len(self.factor), len(gram)
        side = solve_triangular(self.factor, gram[:, :old].T, lower=True, check_finite=False).T
        remainder = gram[:, old:] - side @ side.T
        remainder[np.diag_indices(new)] += ridge
        corner = np.linalg.cholesky(remainder)
        rotated = solve_triangular(corner, moment - side @ self.rotated, lower=True)
        factor = np.block([[self.factor, np.zeros((old, new))], [side, corner]])
        return type(self)(factor, np.vstack([self.rotated, rotated]))

    def weights(self) -> Floats:
        """β = L⁻ᵀz, (m, 1)."""
        return solve_triangular(self.factor, self.rotated, lower=True, trans="T")
