"""Curves and surfaces under large, lopsided noise, as of counts, claims or rainfall.

- Wavelets and change points would take single events for peaks, and the weights that make a blend
  robust would favour whichever learner predicts the usual value, not the mean. So the
  Gaussian process is averaged with a line and a random forest instead, by plain squared error.
- With many rows as well, a run of zeros would pass for detail. So the rows are pooled in cells,
  whose means have nearly normal noise.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from wmelm_core.ensemble.blender import Blender
from wmelm_core.layers import base
from wmelm_core.learners import linear
from wmelm_core.learners.fit import Fit
from wmelm_core.learners.trees import forest
from wmelm_core.numerics.skewness import is_lopsided
from wmelm_core.rows import Rows, subsample
from wmelm_core.run import Run
from wmelm_core.validation.candidate import Candidate
from wmelm_core.validation.cross_validation import CrossValidation
from wmelm_core.validation.replicates import Replicates

# Of the target's spread. Smaller errors may be lopsided because sharp peaks are not yet fitted.
LARGE_NOISE = 0.35
FEW_ROWS, LARGE_ON_FEW_ROWS = 200, 0.8  # below this noise, few rows gained nothing from the change
POOLED_NOISE = 0.2  # lower, since held-out rows judge the pooled fit, which costs only time
MIN_CELLS, MAX_CELLS, CELL_ROWS = 20, 1000, 20


def applies(cv: CrossValidation, process: Candidate) -> bool:
    y = cv.centred[cv.held_out, 0]
    errors = y - process.out_of_fold[:, 0]
    large = LARGE_NOISE if len(cv.rows) > FEW_ROWS else LARGE_ON_FEW_ROWS
    return bool(errors.std() > large * y.std()) and is_lopsided(errors)


def blender(cv: CrossValidation, processes: list[Candidate], run: Run) -> Blender:
    others = [linear.fit(cv)] + ([] if run.expired else [forest.fit(cv, run)])
    others = [replace(each, noise=cv.noise_variance(each.out_of_fold) ** 0.5) for each in others]
    return Blender(cv, processes + others, np.ones(len(cv.held_out)))


def pooled_if_better(fit: Fit, rows: Rows, fit_cells: Callable[[Rows], Fit]) -> Fit:
    """`fit`, or one to the means of cells if that is better on the same held-out rows."""
    held = rows.take(fit.held_rows)
    errors = held.y - fit.held_values
    # A fit that chases events has errors of both signs, so the target's own skew counts too.
    if errors.std() <= POOLED_NOISE * held.y.std() or not any(map(is_lopsided, (errors, held.y))):
        return fit
    rest = rows.take(np.delete(np.arange(len(rows)), fit.held_rows))
    side = round(min(MAX_CELLS, len(rest) / CELL_ROWS) ** (1 / rows.x.shape[1]))
    keys = np.zeros(len(rest), np.int64)
    for column in rest.x.T:
        edges = np.quantile(subsample(column), np.arange(1, side) / side)
        keys = side * keys + np.searchsorted(edges, column)
    cells = Replicates.of(rest, keys).settings
    if len(cells) < MIN_CELLS or not np.ptp(cells.x, axis=0).all():
        return fit
    pooled = fit_cells(Rows(cells.x, cells.y, cells.w / cells.w.mean()))
    predicted = base.values(pooled.layers, held.x)[:, 0]
    loss = np.average((held.y - predicted) ** 2, weights=held.w)
    if loss >= np.average(errors**2, weights=held.w):
        return fit
    return Fit(pooled.layers, fit.held_rows, predicted, pooled.report | {"noise": loss**0.5})
