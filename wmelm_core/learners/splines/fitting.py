"""Fit the levels from coarse to fine, each to the residual r of those before it.

For a node h, the sum g = Σ w h r would have variance s = Σ (w h r)² if r were noise. Where
z² = g²/s averages above 1, over the whole level or around one node, the excess estimates the prior
variance v of the weights (empirical Bayes):

    v / σ² = (z² − 1) / Σ w h²

The level's weights then solve (HᵀWH + σ²/v)·β = HᵀWr by conjugate gradients. Elsewhere they are 0.
"""

import numpy as np
from scipy.ndimage import uniform_filter
from scipy.sparse.linalg import LinearOperator, cg

from wmelm_core.learners.splines.bins import Bins
from wmelm_core.learners.splines.layer import (
    SQUARES,
    add_lattices,
    lattice_values,
    transposed_product,
)
from wmelm_core.rows import Rows
from wmelm_core.run import Run
from wmelm_core.stored import Floats, Ints

# The triples are for one, two and three inputs.
MAX_NODES = (2**17, 2**20, 2**20)  # 8 MB of weights
SIGNIFICANT = (4.5, 1.6, 1.0)  # a mean of z² − 1 over 5ᵈ nodes that noise seldom reaches
NODES_PER_ROW = 8
MIN_MASS = 0.5  # about h² at a row in the middle of a node, for each input
SMALL = 5000  # nodes; a larger level is solved roughly, and the next one corrects it


def level_sides(scales: Floats, max_nodes: int) -> list[Ints]:
    """Each level's side along each input. An input with a smaller scale is refined later."""
    lags = np.round(np.log2(scales.max() / scales)).astype(np.int64)
    every = (2 ** np.maximum(level - lags, 0) for level in range(max_nodes.bit_length()))
    return [sides for sides in every if np.prod(sides) <= max_nodes]


def fit(data: Rows, scales: Floats, run: Run) -> Floats:
    """The lattice weights of the levels' sum. `scales` has each input's inverse length scale."""
    max_nodes = min(MAX_NODES[len(scales) - 1], max(NODES_PER_ROW * len(data), 256))
    levels = level_sides(scales, max_nodes)
    fine = Bins.of(data.x, data.w, data.y, levels[-1])
    residuals, total = fine.total / fine.w, np.zeros(levels[0] + 2)
    for done, sides in enumerate(levels):
        run.progress(done / len(levels))
        bins = fine.with_residuals(residuals, np.maximum(2 * sides, levels[:5][-1]))
        if (weights := _fit_level(bins, tuple(sides + 2))) is not None:
            residuals -= lattice_values(fine.x, weights)
            total = add_lattices(total, weights)
        if np.prod(sides) > SMALL and run.expired:
            break
        if weights is None and np.prod(sides) > len(data) / 32:
            break
    return total


def _fit_level(bins: Bins, shape: tuple[int, ...]) -> Floats | None:
    """One level's weights, or None if the residual looks like noise at this level."""
    x, d = bins.x, len(shape)
    moment = transposed_product(x, bins.total, shape)
    scatter = transposed_product(x, bins.scatter, shape, SQUARES)
    seen = scatter > 0
    if not seen.any():
        return None
    # z² − 1 at each node, then its mean around each node, and its mean over the level.
    excess = moment**2 / (scatter + 1e-300) - seen
    coverage = uniform_filter(seen.astype(float), 5) + 0.05
    local = uniform_filter(excess, 5) / coverage
    significant = local > SIGNIFICANT[d - 1]
    ordinary = excess[seen & ~significant] if significant[seen].mean() < 0.5 else excess[seen]
    overall = ordinary.mean() * (ordinary.mean() > 5 / len(ordinary) ** 0.5)
    signal = np.maximum(local * significant, overall) * seen
    if not signal.any():
        return None
    mass = transposed_product(x, bins.w, shape, SQUARES)
    # A node that its rows barely touch must not get the huge variance that would fit them.
    usual = uniform_filter(mass, 5) / coverage
    usual = np.maximum(np.maximum(mass, usual), MIN_MASS**d * np.median(bins.w))
    # Solve for β / √(v/σ²), so that a variance of zero needs no special care.
    root = (signal / usual) ** 0.5
    diagonal = (1 + root**2 * mass).ravel()

    def times(scaled: Floats) -> Floats:
        fitted = lattice_values(x, root * scaled.reshape(shape))
        return (root * transposed_product(x, bins.w * fitted, shape)).ravel() + scaled

    size = (diagonal.size,) * 2
    scaled, _ = cg(
        LinearOperator(size, times, dtype=float),
        (root * moment).ravel(),
        rtol=1e-3 if moment.size < SMALL else 0.05,
        maxiter=30 if moment.size < SMALL else 6,
        M=LinearOperator(size, lambda v: v / diagonal, dtype=float),
    )
    return root * scaled.reshape(shape)
