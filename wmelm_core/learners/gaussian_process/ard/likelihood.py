"""Choose the ARD kernel's hyperparameters θ by their marginal likelihood.

Adam takes each step on a small random block of m rows. With α = K⁻¹y, and the overall variance at
its best, the block's negative log likelihood and its gradient are

    L = ½·log det K + ½·m·log(yᵀα),    ∂L/∂K = ½·(K⁻¹ − m·ααᵀ/yᵀα).

The kernel sees each input as u = (1 − s)·x + s·rank(x), with x and its rank both standardised.
θ holds the 3·d log scales, the d shares s, the 3 log signal variances and the log noise variance.

With groups, each group has a random effect: an offset, and a process of the same three terms. Its
covariance is added to K between the rows of one group, and its 4 log variances lead θ. So what
belongs to one group alone is not taken for the function that they share.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import blas

from wmelm_core.layers.warp import Warp
from wmelm_core.learners.gaussian_process.ard.covariance import covariance, distances, sign, terms
from wmelm_core.learners.gaussian_process.ard.kernel import LEAST_NOISE, ARDKernel, floored_noise
from wmelm_core.numerics import cholesky
from wmelm_core.numerics.compiled import inlined, kernel
from wmelm_core.run import Run
from wmelm_core.stored import Floats, Ints
from wmelm_core.validation.cross_validation import CrossValidation

BLOCK = 256  # rows at most, since a step costs their cube
LEARNING_RATE = 0.3  # for the log scales; the variances move twice as fast
PRIOR_PRECISION = 0.1  # of the log scales and the shares
# Added to L for each share, since a needless warp makes gradients wiggle, and for each unit of the
# smooth term's log variance, since a huge variance makes weights that cancel and lose digits.
SHARE_COST, VARIANCE_COST = 0.5, 1.0
GROUP_START = np.array([-2.0, -3, -3, -2])
ROWS_PER_GROUP = 4  # in a block, where there are groups enough to choose
IRRELEVANT = 0.003  # an input that adds less than this share of the noise variance is dropped


@dataclass(frozen=True)
class Likelihood:
    """`x` is standardised, and `x + to_ranks` is its standardised ranks. `y` is (n, k).

    `stds`, (2, d), is what the inputs and their ranks were divided by.
    """

    x: Floats
    to_ranks: Floats
    y: Floats
    w: Floats
    rank_warp: Warp
    stds: Floats
    groups: Ints | None = None

    @classmethod
    def of(cls, cv: CrossValidation) -> Self:
        ranks = cv.rank_warp(cv.x)
        stds = np.array([cv.x.std(axis=0), ranks.std(axis=0)]) + 1e-9
        x = cv.x / stds[0]
        return cls(x, ranks / stds[1] - x, cv.centred, cv.w, cv.rank_warp, stds, cv.rows.groups)

    @property
    def prior_mean(self) -> Floats:
        """A function that is mostly smooth, with some noise."""
        d = self.x.shape[1]
        scales = np.repeat(np.log([0.15 / d, 1 / d, 0.5 / d]), d)
        return np.r_[GROUP_START[: self._lead], scales, [0.5] * d, 0, -1, -3, -3]

    @property
    def _lead(self) -> int:
        """How many entries of θ are the random effect's."""
        return 0 if self.groups is None else len(GROUP_START)

    def kernel(self, theta: Floats) -> ARDKernel:
        """The kernel for θ, on inputs that are not standardised."""
        scales, shares, variances = _unpacked(theta[self._lead :])
        relevance = variances @ scales
        stretch = (1 - shares) / self.stds[0] + shares / self.stds[1]
        scales *= stretch ** np.array([[2], [2], [1]])  # two terms square δ, and the third does not
        scales *= relevance >= min(IRRELEVANT, relevance.max())
        return ARDKernel(self.rank_warp.partly(shares / self.stds[1] / stretch), scales, variances)

    def random_effect(self, theta: Floats, rows: Ints) -> Floats:
        """Its covariance among these rows, over the noise variance."""
        assert self.groups is not None
        scales, shares, _ = _unpacked(theta[self._lead :])
        u, own = self.x[rows] + shares * self.to_ranks[rows], _group_variances(theta)
        same = self.groups[rows, None] == self.groups[rows]
        return same * (covariance(u, u.T.copy(), scales, own[:3]) + own[3])

    def _drawn(self, rows: Ints, size: int, rng: np.random.Generator) -> Ints:
        """A random block. Of many small groups it takes only some, to see several rows of each."""
        if self.groups is not None:
            rows = rng.choice(rows, min(len(rows), 200 * size), replace=False)
            places = rng.permutation(self.groups.max() + 1)[self.groups[rows]]
            distinct = np.unique(places)
            last = distinct[: max(size // ROWS_PER_GROUP, 1)][-1]
            rows = rows[places <= max(last, np.sort(places)[size - 1])]
        return rng.choice(rows, size, replace=False)

    def optimised(self, theta: Floats, rows: Ints, block: int, steps: int, run: Run) -> Floats:
        """θ after `steps` steps of Adam, each on `block` of these `rows`."""
        d, prior_mean, block = self.x.shape[1], self.prior_mean, min(block, len(rows))
        lead = np.ones(self._lead)
        rates = LEARNING_RATE * np.r_[2 * lead, np.repeat([1, 1, 0.6, 0.25], d), 2, 2, 2, 2]
        # A block has only part of the likelihood, so it gets only part of the prior and the costs.
        precision = PRIOR_PRECISION * np.r_[lead, np.ones(4 * d), np.zeros(4)] * block / len(rows)
        costs = np.r_[
            0 * lead, np.zeros(3 * d), [SHARE_COST] * d, VARIANCE_COST, 0, 0, -VARIANCE_COST
        ]
        costs *= np.sqrt(block / len(rows))
        momentum, mean_square = np.zeros((2, len(theta)))
        for step in range(steps):
            if run.expired:
                break
            _, gradient = self.loss(theta, self._drawn(rows, block, run.rng))
            gradient = gradient + precision * (theta - prior_mean) + costs
            momentum += 0.3 * (gradient - momentum)
            mean_square += 0.1 * (gradient**2 - mean_square)
            size = np.sqrt(mean_square / (1 - 0.9 ** (step + 1))) + 0.03
            theta = theta - min(1, 2 * (1 - step / steps)) * rates * momentum / size
            theta[-4 - d : -4] = theta[-4 - d : -4].clip(0, 1)
            run.progress((step + 1) / steps)
        return theta

    def loss(self, theta: Floats, rows: Ints) -> tuple[float, Floats]:
        """L for a block of rows, and its gradient by θ."""
        scales, shares, variances = _unpacked(theta[self._lead :])
        m, y, to_ranks = len(rows), self.y[rows], self.to_ranks[rows]
        u = self.x[rows] + shares * to_ranks
        columns, kept = u.T.copy(), np.empty((m, 3, m))
        signal = _lower_triangle(u, columns, scales, variances, kept)
        if self.groups is not None:
            signal += self.random_effect(theta, rows)
            unspent = kept.copy()
        lower = cholesky.factor(signal.T, floored_noise(self.w[rows], variances))
        half_log_det = np.log(lower.diagonal()).sum()
        inverse = cholesky.inverse(lower)
        alpha = blas.dsymm(1.0, inverse, y, lower=True)
        misfit = abs(np.vdot(alpha, y)) + 1e-100
        by_entry = blas.dsyrk(-m / misfit, alpha, 1.0, inverse, lower=True).copy()  # 2·∂L/∂K
        inputs, half_trace = (columns, to_ranks.T.copy(), scales), by_entry.trace() / 2
        by_input, by_variance = _gradient(by_entry, *inputs, variances, kept)
        by_variance, by_effect = by_variance + half_trace * variances, np.empty(0)
        if self.groups is not None:
            own, within = (
                _group_variances(theta),
                by_entry * (self.groups[rows, None] == self.groups[rows]),
            )
            further, by_effect = _gradient(within, *inputs, own[:3], unspent)
            by_effect = np.r_[by_effect, own[3] * np.tril(within, -1).sum()] + half_trace * own
            by_input += further
        by_noise = -by_variance.sum() - by_effect.sum()
        gradient = np.concatenate([by_effect, by_input.ravel(), by_variance, [by_noise]])
        return half_log_det + m / 2 * np.log(misfit), gradient


def _unpacked(theta: Floats) -> tuple[Floats, Floats, Floats]:
    """The scales, (3, d); the shares, (d,); and the signal variances over the noise's, (3,)."""
    by_input, variances = theta[:-4].reshape(4, -1), np.exp(theta[-4:-1] - theta[-1])
    return np.exp(by_input[:3]), by_input[3], variances / (1 + LEAST_NOISE * variances.sum())


def _group_variances(theta: Floats) -> Floats:
    """Those of the random effect's three terms and of its offset, over the noise's."""
    variances = np.exp(theta[:4] - theta[-1])
    return variances / (1 + LEAST_NOISE * variances.sum())


@kernel
def _lower_triangle(
    u: Floats, columns: Floats, scales: Floats, variances: Floats, kept: Floats
) -> Floats:
    """k(u, u) on and below its diagonal. `columns` is uᵀ. The distances are left in `kept`."""
    matrix, v0, v1, v2 = np.zeros((len(u), len(u))), variances[0], variances[1], variances[2]
    for row in range(len(u)):
        count, own = _padded(row, len(u)), kept[row]
        distances(u[row], columns, count, scales, own)
        for i in range(count):
            k = terms(own[0, i], own[1, i], own[2, i])
            matrix[row, i] = v0 * (1 + k[0]) + v1 * k[1] + v2 * k[2]
    return matrix


@inlined
def _padded(row: int, size: int) -> int:
    """The columns up to the diagonal, rounded up so that vectorised loops have no slow tail."""
    return min((row + 32) & -32, size)


@kernel
def _gradient(
    by_entry: Floats, u: Floats, to_ranks: Floats, scales: Floats, variances: Floats, kept: Floats
) -> tuple[Floats, Floats]:
    """The chain rule below K's diagonal, from the derivatives `by_entry` of K to those by the log
    scales and the shares, (4, d), and by the log variances, (3,). `u` and `to_ranks` are (d, m).
    """
    by_input, by_variance = np.zeros((4, len(u))), np.zeros(3)
    for row in range(len(by_entry)):
        smooth, rough, kinked = kept[row, 0], kept[row, 1], kept[row, 2]
        count, v0, v1, v2 = _padded(row, len(by_entry)), 0.0, 0.0, 0.0
        for i in range(count):
            weight, k = by_entry[row, i] * (i < row), terms(smooth[i], rough[i], kinked[i])
            smooth[i], rough[i], kinked[i] = weight * k[3], weight * k[4], weight * k[5]
            v0, v1, v2 = v0 + weight * (1 + k[0]), v1 + weight * k[1], v2 + weight * k[2]
        by_variance[0] += variances[0] * v0
        by_variance[1] += variances[1] * v1
        by_variance[2] += variances[2] * v2
        for axis in range(len(u)):
            a0, a1 = variances[0] * scales[0, axis], variances[1] * scales[1, axis]
            a2 = variances[2] * scales[2, axis]
            s0, s1, s2, share = 0.0, 0.0, 0.0, 0.0
            for i in range(count):
                gap = u[axis, i] - u[axis, row]
                s0 += smooth[i] * (gap * gap)
                s1 += rough[i] * (gap * gap)
                s2 += kinked[i] * abs(gap)
                derivative = (2 * a0 * smooth[i] + 2 * a1 * rough[i]) * gap + a2 * kinked[i] * sign(
                    gap
                )
                share += derivative * (to_ranks[axis, i] - to_ranks[axis, row])
            by_input[0, axis] -= a0 * s0
            by_input[1, axis] -= a1 * s1
            by_input[2, axis] -= a2 * s2
            by_input[3, axis] -= share
    return by_input, by_variance
