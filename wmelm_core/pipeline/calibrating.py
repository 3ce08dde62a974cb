"""From a fit's held-out errors to the size of its intervals, and of its look-up tables' errors."""

from typing import Any

import numpy as np

from wmelm_core.layers import base
from wmelm_core.learners.fit import Fit
from wmelm_core.model.network import Network
from wmelm_core.rows import Rows
from wmelm_core.run import Run
from wmelm_core.stored import Floats
from wmelm_core.tabulation.tolerance import Tolerance
from wmelm_core.uncertainty.intervals import ErrorScale, betrays_residuals, rare_gaps

MAX_COMPARED = 30_000  # more rows than this are never left out one by one


def error_scale(
    network: Network, rows: Rows, scaled: Rows, marks: np.ndarray, fit: Fit, run: Run
) -> ErrorScale:
    """`scaled` are the `rows` as the learners saw them, and `marks` the missing-value columns."""
    if fit.posterior is not None:
        return ErrorScale.of_posterior(fit.freedom)
    link, held = network.link, scaled.x[fit.held_rows]
    centres = network.standardised(
        link.predictions(network.offset + network.scale * fit.held_values)
    )
    residuals = scaled.y[fit.held_rows] - centres
    if len(held) <= MAX_COMPARED:
        own = network.standardised(network.predict(rows.x[fit.held_rows]))[:, 0]
        centres = own if betrays_residuals(own - centres, residuals) else centres
    on_limits = rows.y[fit.held_rows] == np.array([[link.low], [link.high]], float)
    gaps = rare_gaps(held, marks, residuals)
    usual = (held[:, list(gaps)] < 0.5).all(axis=1) if gaps else slice(None)
    groups = None if scaled.groups is None else scaled.groups[fit.held_rows[usual]]
    noise = ErrorScale.learn(
        held[usual], centres[usual], residuals[usual], on_limits[:, usual], run.rng, groups
    )
    for mark in sorted(gaps, key=gaps.__getitem__):  # the largest σ is cut off first
        noise = noise.with_cell(mark, gaps[mark])
    return noise


def table_tolerance(
    network: Network, unit: Floats, report: dict[str, Any], error: float
) -> Tolerance:
    """How far look-up tables may stray from a network whose held-out RMSE is `error`."""

    def error_size(probes: Floats) -> Floats:
        assert network.noise is not None
        sizes = network.noise.size(probes, base.values(network.layers, probes)[:, 0])
        if network.posterior is None:
            return sizes
        return sizes * np.sqrt(network.posterior.variances(probes).sum(axis=0))

    tolerance = Tolerance.of(unit, error_size, report["noise"] / error)
    # On the lines of a grid or a survey, the model errs far less than it does between them.
    return (
        tolerance.under(report["noise"]) if "lines" in report.get("validation", ()) else tolerance
    )
