"""Three ways to solve a Gaussian process of n rows, each for any kernel.

`Exact` takes time n³. `LowRank` takes n·m² for m centres, and suits a smooth or noisy function.
`Vecchia` takes n², and suits a rough one, for which every row must be a centre.
"""

from wmelm_core.learners.gaussian_process.kernel import Kernel
from wmelm_core.learners.gaussian_process.solvers.base import Solver
from wmelm_core.learners.gaussian_process.solvers.basis import Basis
from wmelm_core.learners.gaussian_process.solvers.exact import Exact
from wmelm_core.learners.gaussian_process.solvers.low_rank import LowRank
from wmelm_core.learners.gaussian_process.solvers.vecchia import Vecchia
from wmelm_core.stored import Floats

__all__ = ["Basis", "Exact", "LowRank", "Solver", "Vecchia", "solver_for"]

MAX_RANK = 400  # with more centres than this, the Vecchia solver is cheaper
EXACT_ROWS = 1000  # and with more rows than this


def solver_for(kernel: Kernel, x: Floats, w: Floats) -> Solver:
    """The cheapest solver that is accurate for these rows, of one to three inputs."""
    basis = Basis.pivoted(kernel, x, w, MAX_RANK)
    if basis.complete:
        return LowRank(kernel, x, w, basis)
    return Exact.of(kernel, x, w) if len(x) <= EXACT_ROWS else Vecchia.of(kernel, x, w, basis)
