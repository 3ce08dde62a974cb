"""Curves and surfaces with missing inputs.

Filled-in values would draw a false line across a curve or a surface. So the complete rows get a
model of their own, and the ensemble for many inputs serves the others. `marks` are the
missing-value columns.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from wmelm_core.ensemble import many_inputs
from wmelm_core.layers.gated import Gated
from wmelm_core.learners.fit import Fit
from wmelm_core.learners.gaussian_process.bayesian.gated import GatedPosterior
from wmelm_core.learners.gaussian_process.kriging.layer import Kriging
from wmelm_core.rows import Rows
from wmelm_core.run import Run

MIN_COMPLETE_SHARE = 0.5  # of the rows, for them to get a model of their own


def _gate(marks: NDArray[np.bool_]) -> Gated:
    return Gated(np.flatnonzero(~marks), np.flatnonzero(marks), True, ())


def complete_rows(rows: Rows, marks: NDArray[np.bool_]) -> Rows | None:
    """Without the marks, or None if too few rows are complete."""
    complete, x = _gate(marks).served(rows.x)
    whole = rows.take(complete)
    too_few = len(complete) < max(3, MIN_COMPLETE_SHARE * len(rows))
    if too_few or not x.size or not np.ptp(x, axis=0).all() or not np.ptp(whole.y):
        return None
    origin = None if rows.origin is None else rows.origin[np.append(~marks, True)]
    return replace(whole, x=x, w=whole.w / whole.w.mean(), origin=origin)


def with_the_rest(main: Fit, rows: Rows, marks: NDArray[np.bool_], run: Run) -> Fit:
    """From the fit to the `complete_rows`. If that has a posterior, the metrics are for those."""
    gate, rest = _gate(marks), many_inputs.fit(rows, run)
    complete = gate.served(rows.x)[0]
    layers = (
        replace(gate, layers=main.layers),
        Gated(np.arange(len(marks)), gate.flags, False, rest.layers),
    )
    main = replace(main, layers=layers, held_rows=complete[main.held_rows])
    if main.posterior is not None:
        assert not isinstance(main.posterior, Kriging | GatedPosterior)
        return replace(main, posterior=GatedPosterior(gate, main.posterior))
    others = ~np.isin(rest.held_rows, complete)
    return replace(
        main,
        held_rows=np.r_[main.held_rows, rest.held_rows[others]],
        held_values=np.r_[main.held_values, rest.held_values[others]],
    )
