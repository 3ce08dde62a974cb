"""Cheap stand-ins for all the rows, on which a spectrum's evidence is taken.

Each gives, for every row, its standardised error and its deviation given the rows before it.
"""

from itertools import pairwise

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.blas import dtrsv

from wmelm_core.learners.gaussian_process.multiscale.kernel import MultiscaleKernel, factored
from wmelm_core.learners.gaussian_process.solvers import Coarse
from wmelm_core.numerics.neighbourhoods import neighbourhoods
from wmelm_core.rows import Rows
from wmelm_core.stored import Floats

NEIGHBOURS = 32  # rows to a neighbourhood, for each input and one more


class Blocks:
    """One random block of rows, which sees the coarse levels, and some neighbourhoods, which see
    the fine ones; or, for a small table, one block of all the rows."""

    def __init__(self, data: Rows, most_rows: int, rng: np.random.Generator) -> None:
        n, size = len(data), NEIGHBOURS * (data.x.shape[1] + 1)
        groups = [np.arange(n)]
        if n > 4 * size:
            near = neighbourhoods(data.x, size)
            groups = [rng.permutation(n)[: 3 * size]]
            groups += [near[group] for group in rng.permutation(len(near))[: most_rows // size]]
        self.spans = [slice(*ends) for ends in pairwise(np.cumsum([0, *map(len, groups)]))]
        self.data = data.take(np.concatenate(groups))

    def innovations(self, spectrum: MultiscaleKernel) -> Floats:
        data, out = self.data, np.empty((2, len(self.data)))
        points = spectrum.points(data.x)
        for span in self.spans:
            factor = spectrum.factor(points[:, span], data.w[span])
            out[0, span], out[1, span] = dtrsv(factor, data.y[span], lower=True), factor.diagonal()
        return out


class Projection:
    """All the rows, for a surface so smooth that its values at a few pivots give the rest: f = Φfₚ.

    With RᵀR = ΦᵀWΦ, z = R⁻ᵀΦᵀWy has covariance R·Kₚ·Rᵀ + I, and the rest of y is noise.
    """

    def __init__(self, data: Rows, coarse: Coarse) -> None:
        root, pivots, features = data.w**0.5, coarse.pivots, coarse.features
        basis = solve_triangular(features[:, pivots], features * root)
        q, self.r = np.linalg.qr(basis.T)
        self.x, self.z = data.x[pivots], q.T @ (root * data.y)
        self.rest = np.ones((2, len(data) - len(pivots)))
        self.rest[0] = np.linalg.norm(root * data.y - q @ self.z) / self.rest.shape[1] ** 0.5

    def innovations(self, spectrum: MultiscaleKernel) -> Floats:
        points = spectrum.points(self.x)
        factor = factored(self.r @ spectrum.between(points, points) @ self.r.T, 1.0)
        return np.hstack([[dtrsv(factor, self.z, lower=True), factor.diagonal()], self.rest])
