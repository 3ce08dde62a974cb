"""The linear learner: ridge regression, with the penalty chosen by marginal likelihood."""

import time

import numpy as np

from wmelm_core.layers.linear import Linear
from wmelm_core.numerics.compiled import in_threads
from wmelm_core.rows import subsample
from wmelm_core.run import Run
from wmelm_core.stored import Floats, Ints
from wmelm_core.validation.candidate import Candidate
from wmelm_core.validation.cross_validation import CrossValidation

NAME = "linear"
RIDGES = np.r_[1e9, 10.0 ** np.arange(2, -5, -0.5), 1e-6, 1e-8, 1e-10, 1e-12]  # per row
EXACT = 1e-13  # a mean squared error this small is only rounding
# A solve takes rows·inputs² products. Past this many it leaves rows out, down to so many an input.
MAX_PRODUCTS, ROWS_PER_INPUT = 2e9, 20
PRODUCTS_PER_SECOND = 5e9  # on one slow core


def ridge_path(
    columns: Floats, y: Floats, w: Floats, ridges: Floats = RIDGES
) -> tuple[Floats, Floats]:
    """For each penalty λ: the weights, (ridges, 1 + m, k), intercept first, and the evidence.

    With HᵀWH = V·diag(s)·Vᵀ and b = VᵀHᵀWy, the weights are β = V·(b/(s + λ)), and the log evidence
    is

        −½·(n − 1)·log(yᵀWy − Σ b²/(s + λ)) − ½·Σ log(1 + s/λ).
    """
    w = w / w.sum()
    centre, mean_y, root = w @ columns, w @ y, np.sqrt(w)[:, None]
    scaled, y = columns - centre, (y - mean_y) * root
    scaled *= root
    dual = scaled.shape[1] > len(scaled)  # then HHᵀ is the smaller matrix
    eigenvalues, eigenvectors = np.linalg.eigh(scaled @ scaled.T if dual else scaled.T @ scaled)
    eigenvalues = abs(eigenvalues)
    moment = eigenvectors.T @ (y if dual else scaled.T @ y)
    rotated = moment / (eigenvalues + ridges[:, None])[:, :, None]
    weights = (scaled.T @ eigenvectors if dual else eigenvectors) @ rotated
    explained = (rotated * moment).sum(axis=2) @ (
        eigenvalues if dual else np.ones(len(eigenvalues))
    )
    misfit = np.maximum(np.vdot(y, y) - explained, 1e-15)
    log_det = np.log1p(eigenvalues / ridges[:, None]).sum(axis=1)
    evidence = -((np.count_nonzero(w) - 1) * np.log(misfit) + log_det) / 2
    return np.concatenate([(mean_y - centre @ weights)[:, None], weights], axis=1), evidence


def is_exact(cv: CrossValidation, candidate: Candidate) -> bool:
    """Whether the candidate predicts held-out rows to within rounding."""
    return not cv.has_classes and cv.losses(candidate.out_of_fold).mean() < EXACT


def affordable(cv: CrossValidation, run: Run) -> bool:
    """A solve cannot stop halfway, so it is not begun unless it fits in the time that is left."""
    small, large = sorted([min(len(cv.x), _most_rows(cv)), cv.x.shape[1]])
    products = len(cv.left_out) * small**2 * (large + small)
    return time.monotonic() + products / PRODUCTS_PER_SECOND < run.deadline


def _most_rows(cv: CrossValidation) -> int:
    d = cv.x.shape[1]
    return max(int(MAX_PRODUCTS / d**2), ROWS_PER_INPUT * d)


def fit(cv: CrossValidation) -> Candidate:
    spread = cv.x.std(axis=0) + 1e-12
    columns = cv.x / spread

    def fold_model(fold: Ints) -> Floats:
        rows = subsample(np.delete(np.arange(len(columns)), fold), _most_rows(cv))
        path, evidence = ridge_path(columns[rows], cv.centred[rows], cv.w[rows])
        return path[np.flatnonzero(evidence > evidence.max() - 0.01)[-1]]  # in a tie, the least λ

    models = in_threads(fold_model, cv.left_out)
    outputs = [weights[0] + columns @ weights[1:] for weights in models]
    return cv.candidate(NAME, [Linear(models[-1] / np.r_[1, spread][:, None])], outputs)
