"""Three ways to solve a Gaussian process of n rows, each for any kernel.

`Exact` takes time n³. `LowRank` takes n·m² for m centres, and suits a smooth or noisy function.
`Vecchia` takes n², and suits a rough one, for which every row must be a centre.
"""

import numpy as np

from wmelm_core.learners.gaussian_process.kernel import Kernel
from wmelm_core.learners.gaussian_process.solvers.base import Solver
from wmelm_core.learners.gaussian_process.solvers.basis import Basis
from wmelm_core.learners.gaussian_process.solvers.exact import Exact
from wmelm_core.learners.gaussian_process.solvers.low_rank import LowRank
from wmelm_core.learners.gaussian_process.solvers.vecchia import Vecchia
from wmelm_core.numerics import cholesky
from wmelm_core.run import Run
from wmelm_core.stored import Floats, Ints
from wmelm_core.validation.groups import members, numbered

__all__ = ["Basis", "Exact", "LowRank", "Solver", "Vecchia", "held_out_residuals", "solver_for"]

MAX_RANK = 400  # with more centres than this, the Vecchia solver is cheaper
MAX_PARTS = 400  # more groups than this are left out several at a time
MAX_BLOCK = 1500  # a larger group is cheaper to leave out by solving again
JITTER = 1e-12  # of a block's diagonal, against rounding


def solver_for(kernel: Kernel, x: Floats, w: Floats) -> Solver:
    """The cheapest solver that is accurate for these rows, of one to three inputs."""
    basis = Basis.pivoted(kernel, x, w, MAX_RANK)
    return LowRank(kernel, x, w, basis) if basis.complete else Vecchia.of(kernel, x, w, basis)


def held_out_residuals(
    solver: Solver, y: Floats, groups: Ints | None, run: Run, wanted: Ints | slice = slice(None)
) -> Floats:
    """The residuals of `y`, (n, k), when each row is predicted without its group, or else itself.

    For the rows g of a group they are ((K⁻¹)_gg)⁻¹ (K⁻¹y)_g. Those of groups with no
    `wanted` row may be left as 0.
    """
    if groups is None:
        return solver.residuals(y)
    weights, out = solver.inverse_times(y), np.zeros(y.shape)
    parts = numbered(groups) % MAX_PARTS
    by_part = members(parts)
    for rows in (by_part[part] for part in np.unique(parts[wanted])):
        run.progress(0.0)  # raises if the fit was cancelled
        if len(rows) <= MAX_BLOCK:
            block = solver.inverse_block(rows)
            whitener = cholesky.whitener(block, JITTER * block.diagonal())
            out[rows] = whitener @ (whitener.T @ weights[rows])
        else:
            others = np.delete(np.arange(len(y)), rows)
            rest = solver_for(solver.kernel, solver.x[others], solver.w[others])
            out[rows] = y[rows] - rest.mean(solver.x[rows], *rest.solve(y[others], run), run)
    return out
