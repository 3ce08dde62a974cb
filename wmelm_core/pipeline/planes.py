"""Changes of scale must not spoil a plane, such as a total that is the sum of its parts."""

from dataclasses import replace

import numpy as np

from wmelm_core.layers.linear import Linear
from wmelm_core.layers.warp import Warp
from wmelm_core.learners import linear
from wmelm_core.pipeline.choice import FEW_INPUTS
from wmelm_core.rows import Rows, subsample
from wmelm_core.validation.cross_validation import CrossValidation

MAX_PRODUCTS = 1e8  # rows times inputs², to which a plane is fitted
# Times the squared error. Choosing a scale by the better plane, without this margin, did harm.
FAR_BETTER = 4.0


def line_across(rows: Rows, warp: Warp) -> Linear:
    """The squeezed inputs' part of a plane in all the inputs."""
    spread, some = rows.x.std(axis=0) + 1e-12, _some(rows)
    path, evidence = linear.ridge_path(some.x / spread, some.y[:, None], some.w)
    slopes = path[evidence.argmax(), 1:, 0] / spread * (np.ptp(warp.slopes, axis=1) > 0)
    return Linear(np.r_[-np.average(rows.x, axis=0, weights=rows.w) @ slopes, slopes][:, None])


def beats(rows: Rows, squared_error: float) -> bool:
    """Whether a plane in many inputs predicts held-out rows far better than this."""
    return _applies(rows) and FAR_BETTER * _squared_error(rows) < squared_error


def is_spoilt_by(rows: Rows, warp: Warp) -> bool:
    return _applies(rows) and beats(rows, _squared_error(replace(rows, x=warp(rows.x))))


def _applies(rows: Rows) -> bool:
    return not rows.n_classes and FEW_INPUTS < rows.x.shape[1] < _n_fitted(rows) / 2


def _n_fitted(rows: Rows) -> int:
    return min(max(int(MAX_PRODUCTS / rows.x.shape[1] ** 2), 500), 100_000, len(rows))


def _some(rows: Rows) -> Rows:
    return rows.take(subsample(np.arange(len(rows)), _n_fitted(rows)))


def _squared_error(rows: Rows) -> float:
    cv = CrossValidation.of(_some(rows), np.random.default_rng(0))
    return float(cv.losses(linear.fit(cv).out_of_fold).mean())
