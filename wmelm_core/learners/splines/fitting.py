"""Whole levels of B-splines for many rows, each fitted to what the coarser ones leave.

A node's pull g = Σ w h r would have variance s = Σ (w h r)² if r were noise. Where z² = g²/s runs
above 1, over the whole level or around one node, the excess gives the weights a prior variance

    v / σ² = (z² − 1) / Σ w h²

and the level's weights solve (HᵀWH + σ²/v)·β = HᵀWr. Elsewhere they stay at zero.
"""

import numpy as np
from scipy.ndimage import uniform_filter
from scipy.sparse.linalg import LinearOperator, cg

from wmelm_core.learners.splines.bins import Bins
from wmelm_core.learners.splines.layer import SQUARES, add_lattices, lattice_values, spread
from wmelm_core.rows import Rows
from wmelm_core.run import Run
from wmelm_core.stored import Floats, Ints

# Each for one, two and three inputs.
MOST_CELLS = (2**17, 2**20, 2**20)  # 8 MB of weights
STANDS_OUT = (3.0, 1.6, 1.0)  # an excess of z² over 5ᵈ nodes that noise seldom reaches
CELLS_PER_ROW = 8
LEAST_MASS = 0.5  # about h² at a row in the middle of a node, for each input
SMALL = 5000  # nodes; a larger level gets only a few steps, and the next one mends the rest


def ladder(scales: Floats, most: int) -> list[Ints]:
    """The sides of each level, with up to `most` cells; an input of smaller scale starts later."""
    lags = np.round(np.log2(scales.max() / scales)).astype(np.int64)
    every = (2 ** np.maximum(level - lags, 0) for level in range(most.bit_length()))
    return [sides for sides in every if np.prod(sides) <= most]


def fit(data: Rows, scales: Floats, run: Run) -> Floats:
    """The weights of the sum of all the levels that find something."""
    rungs = ladder(scales, min(MOST_CELLS[len(scales) - 1], max(CELLS_PER_ROW * len(data), 256)))
    fine = Bins.of(data.x, data.w, data.y, rungs[-1])
    residuals, total = fine.total / fine.w, np.zeros(rungs[0] + 2)
    for done, sides in enumerate(rungs):
        run.progress(done / len(rungs))
        cells = fine.left_with(residuals, np.maximum(2 * sides, rungs[4]))
        if (weights := _fit_level(cells, tuple(sides + 2))) is not None:
            residuals -= lattice_values(fine.x, weights)
            total = add_lattices(total, weights)
        if np.prod(sides) > SMALL and run.expired:
            break
        if weights is None and np.prod(sides) > len(data) / 32:
            break
    return total


def _fit_level(cells: Bins, shape: tuple[int, ...]) -> Floats | None:
    x, d = cells.x, len(shape)
    pull = spread(x, cells.total, shape)
    scatter = spread(x, cells.scatter, shape, SQUARES)
    seen = scatter > 0
    if not seen.any():
        return None
    excess = pull**2 / (scatter + 1e-300) - seen
    around = uniform_filter(seen.astype(float), 5) + 0.05
    local = uniform_filter(excess, 5) / around
    standing = local > STANDS_OUT[d - 1]
    ordinary = excess[seen & ~standing] if standing[seen].mean() < 0.5 else excess[seen]
    overall = ordinary.mean() * (ordinary.mean() > 5 / len(ordinary) ** 0.5)
    signal = np.maximum(local * standing, overall) * seen
    if not signal.any():
        return None
    mass = spread(x, cells.w, shape, SQUARES)
    # A node that its rows barely touch must not get the huge variance that would fit them.
    usual = uniform_filter(mass, 5) / around
    usual = np.maximum(np.maximum(mass, usual), LEAST_MASS**d * np.median(cells.w))
    # Solve for β / √(v/σ²), so that a variance of zero needs no special care.
    root = (signal / usual) ** 0.5
    diagonal = (1 + root**2 * mass).ravel()

    def times(scaled: Floats) -> Floats:
        fitted = lattice_values(x, root * scaled.reshape(shape))
        return (root * spread(x, cells.w * fitted, shape)).ravel() + scaled

    size = (diagonal.size,) * 2
    scaled, _ = cg(
        LinearOperator(size, times, dtype=float),
        (root * pull).ravel(),
        rtol=1e-3 if pull.size < SMALL else 0.05,
        maxiter=30 if pull.size < SMALL else 6,
        M=LinearOperator(size, lambda v: v / diagonal, dtype=float),
    )
    return root * scaled.reshape(shape)
