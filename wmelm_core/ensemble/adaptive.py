"""The adaptive WM-ELM: refined wavelet nodes for local detail, whole levels for the rest."""

from wmelm_core.ensemble import few_inputs as few_rows
from wmelm_core.ensemble import few_inputs_large as many_rows
from wmelm_core.learners.fit import Fit
from wmelm_core.learners.gaussian_process.multiscale.likelihood import fit_kernel
from wmelm_core.rows import Rows
from wmelm_core.run import Run
from wmelm_core.settings import WMELMParams

# The dual solve's time grows with the square of the rows. It is worth that for longer on a rough
# surface, where the lattice's error is 20 to 80% larger.
MANY, MANY_IF_ROUGH = 20_000, 40_000


def fit(data: Rows, params: WMELMParams, run: Run) -> Fit:
    """B-splines come only as whole levels, so asking for them takes the path that has those."""
    n, d = data.x.shape
    few = n <= MANY or (n <= MANY_IF_ROUGH and d > 1 and _rough(data, run.stage(0, 0)))
    path = few_rows if few and params.wavelet != "bspline" else many_rows
    return path.fit(data, params.wavelet, run)


def _rough(data: Rows, run: Run) -> bool:
    sample = data.take(run.rng.choice(len(data), many_rows.GROWING_ROWS, replace=False))
    return not fit_kernel(sample, run, most_rows=many_rows.JUDGED_ROWS).smooth
