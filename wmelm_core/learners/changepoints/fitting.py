"""Fit the change-point model, allowing for noise that varies along the curve."""

from dataclasses import replace

import numpy as np

from wmelm_core.learners.changepoints.curve import Curve
from wmelm_core.learners.changepoints.layer import ORDER
from wmelm_core.learners.changepoints.partition import (
    FIRST_BINS,
    FIRST_VARIANCES,
    MIN_NOISE_VARIANCE,
    SPLIT,
    Partition,
    Prior,
)
from wmelm_core.learners.noise_weights import precision
from wmelm_core.rows import Rows
from wmelm_core.run import Run
from wmelm_core.stored import Floats

MAX_PASSES, MIN_PASSES = 12, 4


def fit_changepoints(data: Rows, run: Run) -> tuple[Partition, Floats]:
    """The fitted model, and each row's relative precision.

    An unweighted fit overfits where the noise is large, and so underestimates it there. The
    precisions are therefore estimated a second time, from a weighted fit.
    """

    def precision_under(found: Partition) -> Floats:
        fitted = found.layer().at(data.x)
        return precision(data.x, fitted, (data.y - fitted) * data.w**0.5)

    found = fit_partition(Curve.of(data), run)
    if np.ptp(weights := precision_under(found)):
        found = fit_partition(Curve.of(replace(data, w=data.w * weights)), run)
        weights = precision_under(found)
        weighted = replace(found, curve=Curve.of(replace(data, w=data.w * weights)))
        noise = weighted.noise_variance(found.residuals, found.degrees_of_freedom)
        found = replace(weighted, prior=replace(found.prior, noise=noise))
    return found, weights


def fit_partition(curve: Curve, run: Run) -> Partition:
    """Each pass splits the bins near likely breaks, and re-estimates the prior and the noise."""
    differences = np.diff(curve.y) ** 2 / (1 / curve.w[1:] + 1 / curve.w[:-1])
    # A robust first guess at σ²; 0.455 is the median of χ² with one degree of freedom.
    noise = np.median(differences) / 0.455 + MIN_NOISE_VARIANCE
    prior = Prior(noise, 5.0, np.full(ORDER, 1 / ORDER), FIRST_VARIANCES)
    cuts = np.unique(np.linspace(0, len(curve), FIRST_BINS + 1).round().astype(np.int64))
    current = Partition(curve, cuts, np.zeros(len(cuts) - 1, np.int64), prior)
    for done in range(1, MAX_PASSES):
        run.progress(done / MAX_PASSES)
        cuts = current.refined_cuts()
        converged = len(np.setdiff1d(cuts, current.cuts)) < SPLIT and done >= MIN_PASSES
        current = Partition(curve, cuts, current.firsts_for(cuts), current.reestimated_prior())
        if converged or run.expired:
            break
    return current
