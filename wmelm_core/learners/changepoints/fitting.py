"""Segments under noise that may vary along the curve."""

from dataclasses import replace

import numpy as np

from wmelm_core.learners.changepoints.curve import Curve
from wmelm_core.learners.changepoints.partition import Partition, partition
from wmelm_core.learners.noise_weights import precision
from wmelm_core.rows import Rows
from wmelm_core.run import Run
from wmelm_core.stored import Floats


def fit_changepoints(data: Rows, run: Run) -> tuple[Partition, Floats]:
    """The segments, and each row's precision. Segments overfit where the noise is loud, and so
    understate it, until they have been weighted once."""

    def precision_under(found: Partition) -> Floats:
        fitted = found.layer().at(data.x)
        return precision(data.x, fitted, (data.y - fitted) * data.w**0.5)

    found = partition(Curve.of(data), run)
    if np.ptp(evenness := precision_under(found)):
        found = partition(Curve.of(replace(data, w=data.w * evenness)), run)
        evenness = precision_under(found)
        weighted = replace(found, curve=Curve.of(replace(data, w=data.w * evenness)))
        noise = weighted.noise_left(found.residuals, found.freedom)
        found = replace(weighted, prior=replace(found.prior, noise=noise))
    return found, evenness
