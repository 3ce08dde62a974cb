"""One kernel, decomposed once, and then solved for any number of columns, each with its own noise.

With W½KW½ = U·diag(s)·Uᵀ, a column z with the nugget λ has the fitted values
U·diag(s/(s + λ))·Uᵀ·W½z. For many rows, K is its Nyström approximation through some of them.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wmelm_core.learners.gaussian_process.kriging.likelihood import SEARCH_ROWS, Likelihood
from wmelm_core.learners.gaussian_process.kriging.prior import Form, Prior
from wmelm_core.learners.shared_basis.layer import SharedKernel
from wmelm_core.numerics.cholesky import whitener
from wmelm_core.rows import Rows, subsample
from wmelm_core.stored import Floats, Ints

MAX_CENTRES, MIN_CENTRES, MAX_CELLS = 1000, 200, 10_000_000  # cells are rows times centres
NUGGETS = 10.0 ** np.arange(-13, 4.1, 0.25)
ROUNDING = 1e-14  # of an eigenvalue, as a share of the largest
ILL_CONDITIONED = 1e-7  # below this nugget, that rounding shows
JITTER = 1e-9  # on the centres' own covariances, where not every row is one
REFINING_ROWS, REFINING_EVALUATIONS = 500, 25
LEAST_RATE, LEAST_SHARE = -1.0, -5.0  # a log and a logit, as in `Prior`


def likeliest_kernel(rows: Rows, form: Form) -> SharedKernel:
    """The kernel, without weights, under which the columns of `rows.y` are likeliest."""
    prior = Prior.of(replace(rows, y=rows.y[:, 0]), form)
    likelihood = Likelihood(prior, prior.axes(rows.x), rows.y, rows.w)
    theta = likelihood.search().theta
    if not form.noisy and len(rows) > SEARCH_ROWS:
        more = likelihood.take(subsample(np.arange(len(rows)), REFINING_ROWS))
        # An input that few rows could do without has no gradient left, so it is brought back.
        least = np.repeat([LEAST_RATE, LEAST_SHARE, -np.inf], rows.x.shape[1])
        theta[:-3] = np.maximum(theta[:-3], least)
        theta = more.optimised(theta, REFINING_EVALUATIONS).theta
    return SharedKernel(prior.axes, prior.hyperparameters(theta), rows.x[:0], rows.y[:0])


@dataclass(frozen=True)
class Smoother:
    """`vectors` U is (n, m), and `to_weights`, (m, m), turns a solution along them into weights.

    The rows of each of the `blocks` are held out together, and all others one by one.
    `matrix` is K, where every row is a centre.
    """

    kernel: SharedKernel
    root: Floats
    vectors: Floats
    values: Floats
    to_weights: Floats
    blocks: list[Ints]
    matrix: Floats | None = None

    @classmethod
    def of(cls, kernel: SharedKernel, rows: Rows, blocks: list[Ints]) -> Self:
        count = int(np.clip(MAX_CELLS // len(rows), MIN_CENTRES, MAX_CENTRES))
        kernel, root = replace(kernel, centres=subsample(rows.x, count)), np.sqrt(rows.w)[:, None]
        among = kernel.hidden(kernel.centres)
        if len(rows) <= count:
            values, vectors = np.linalg.eigh(root * among * root.T)
            return cls(kernel, root, vectors, values.clip(0), root * vectors, blocks, among)
        inverse_root = whitener(among, JITTER)
        features = root * (kernel.hidden(rows.x) @ inverse_root)
        vectors, sizes, turn = np.linalg.svd(features, full_matrices=False)
        return cls(kernel, root, vectors, sizes**2, inverse_root @ turn.T * sizes, blocks)

    @property
    def is_exact(self) -> bool:
        return self.matrix is not None

    def likeliest_nuggets(self, z: Floats) -> Floats:
        """For each column, by its marginal likelihood."""
        (n, m), z = self.vectors.shape, self.root * z
        along = self.vectors.T @ z
        across = 0.0 if self.is_exact else ((z - self.vectors @ along) ** 2).sum(axis=0)
        totals, nuggets = self.values + NUGGETS[:, None], NUGGETS[:, None]
        misfits = (1 / totals) @ along**2 + across / nuggets + 1e-300
        volumes = np.log(totals).sum(axis=1, keepdims=True) + (n - m) * np.log(nuggets)
        return NUGGETS[(volumes + n * np.log(misfits)).argmin(axis=0)]

    def solve(self, z: Floats, nuggets: Floats) -> tuple[Floats, Floats]:
        """The kernel's weights, (m, k), and the held-out residuals, (n, k)."""
        vectors, z = self.vectors, self.root * z
        along, totals = vectors.T @ z, self.values[:, None] + nuggets
        left = nuggets / totals  # the share of each eigenvector that the fit leaves
        residuals, diagonal = vectors @ (left * along), vectors**2 @ left
        if not self.is_exact:
            residuals += z - vectors @ along
            diagonal += (1 - (vectors**2).sum(axis=1, keepdims=True)).clip(0)
        held = residuals / diagonal
        for nugget in np.unique(nuggets) if self.blocks else ():
            columns = np.flatnonzero(nuggets == nugget)
            for block in self.blocks:
                cells = np.ix_(block, columns)
                held[cells] = self.without(block, nugget, residuals[cells])
        weights = self.to_weights @ (along / totals)
        if self.matrix is not None and nuggets.min() < ILL_CONDITIONED:
            # Without noise the weights are huge, and magnify the decomposition's rounding.
            # Iterative refinement removes most of that, and the rest counts as error.
            for _ in range(2):
                rounding = z - residuals - self.root * (self.matrix @ weights)
                step = self.to_weights @ (
                    vectors.T @ rounding / (totals + ROUNDING * self.values.max())
                )
                weights += step
            held += rounding - self.root * (self.matrix @ step)
        return weights, held / self.root

    def without(self, block: Ints, nugget: float, residuals: Floats) -> np.ndarray:
        """These rows' weighted `residuals`, had they been left out: (I − H)⁻¹ over the block."""
        some, left = self.vectors[block], nugget / (self.values + nugget)
        if self.is_exact:
            return np.linalg.solve((some * left) @ some.T, residuals)
        some = some * np.sqrt(1 - left)
        if len(block) <= len(left):
            return np.linalg.solve(np.eye(len(block)) - some @ some.T, residuals)
        inner = np.eye(len(left)) - some.T @ some  # the smaller side of Woodbury's identity
        return residuals + some @ np.linalg.solve(inner, some.T @ residuals)

    def filled(self, z: Floats) -> Floats:
        """`z` with each NaN predicted from the rest of its column."""
        gaps, nugget = np.isnan(z), max(self.kernel.hyper.nugget, NUGGETS[0])
        z = self.root * np.nan_to_num(z)
        columns = np.flatnonzero(gaps.any(axis=0))
        shrunk = (self.values / (self.values + nugget))[:, None] * (self.vectors.T @ z[:, columns])
        for column, fitted in zip(columns, (self.vectors @ shrunk).T, strict=True):
            block = np.flatnonzero(gaps[:, column])
            z[block, column] = self.without(block, nugget, fitted[block])
        return z / self.root
