"""Two cheap approximations of the marginal likelihood of many rows.

Each gives the likelihood as innovations, (2, n): every row's standardised error, and its standard
deviation, when it is predicted from the rows before it. These are L⁻¹y and the diagonal of L,
where LLᵀ is the covariance of y.
"""

from itertools import pairwise

import numpy as np
from scipy.linalg.blas import dtrsv

from wmelm_core.learners.gaussian_process.kernel import Kernel
from wmelm_core.learners.gaussian_process.multiscale.kernel import ROUNDING
from wmelm_core.learners.gaussian_process.solvers import Basis
from wmelm_core.numerics import cholesky
from wmelm_core.numerics.neighbourhoods import neighbourhoods
from wmelm_core.rows import Rows
from wmelm_core.stored import Floats

NEIGHBOURS = 32  # a neighbourhood has this many rows times the number of inputs plus one


class Blocks:
    """A composite likelihood, which treats blocks of rows as independent.

    One block of random rows reveals the coarse levels, and neighbourhoods of `max_rows` rows in
    all reveal the fine ones. A small table is a single block, so its likelihood is exact.
    """

    def __init__(self, data: Rows, max_rows: int, rng: np.random.Generator) -> None:
        n, size = len(data), NEIGHBOURS * (data.x.shape[1] + 1)
        blocks = [np.arange(n)]
        if n > 4 * size:
            near = neighbourhoods(data.x, size)
            blocks = [rng.permutation(n)[: 3 * size]]
            blocks += [near[index] for index in rng.permutation(len(near))[: max_rows // size]]
        self.spans = [slice(*ends) for ends in pairwise(np.cumsum([0, *map(len, blocks)]))]
        self.data = data.take(np.concatenate(blocks))

    def innovations(self, kernel: Kernel) -> Floats:
        points, out = kernel.points(self.data.x), np.empty((2, len(self.data)))
        noise = kernel.noise_variances(points, self.data.w)
        for span in self.spans:
            block = points[:, span].copy()
            out[:, span] = _innovations(kernel.matrix(block, block), noise[span], self.data.y[span])
        return out


class Projection:
    """The likelihood of all the rows, for a function so smooth that its values at a few centres c
    give the rest: f(x) = A·f(c).

    With QR = √W·A, the projection z = Qᵀ√W·y has covariance R·k(c, c)·Rᵀ + I. The rest of y is
    noise, whatever the kernel.
    """

    def __init__(self, data: Rows, basis: Basis) -> None:
        root = data.w**0.5
        q, self.r = np.linalg.qr(root[:, None] * basis.features(slice(None)) @ basis.whitener.T)
        self.centres, self.z = data.x[basis.centres], q.T @ (root * data.y)
        self.rest = np.ones((2, len(data) - len(self.z)))
        self.rest[0] = np.linalg.norm(root * data.y - q @ self.z) / self.rest.shape[1] ** 0.5

    def innovations(self, kernel: Kernel) -> Floats:
        points = kernel.points(self.centres)
        signal = self.r @ kernel.matrix(points, points) @ self.r.T
        return np.hstack(
            [_innovations(signal, 1 + ROUNDING * signal.diagonal(), self.z), self.rest]
        )


def _innovations(signal: Floats, noise: Floats, y: Floats) -> tuple[Floats, Floats]:
    lower = cholesky.factor(signal, noise)
    return dtrsv(lower, y, lower=True), lower.diagonal()
