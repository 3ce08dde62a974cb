"""The straight line as a part of a table's network, and the ridge regression behind it."""

import numpy as np

from wmelm_core.layers.linear import Linear
from wmelm_core.numerics.compiled import in_threads
from wmelm_core.stored import Floats, Ints
from wmelm_core.validation.candidate import Candidate
from wmelm_core.validation.cross_validation import CrossValidation

RIDGES = np.r_[1e9, 10.0 ** np.arange(2, -5, -0.5), 1e-6, 1e-8, 1e-10, 1e-12]  # per row
EXACT = 1e-13  # a squared error that is only the rounding of the inputs


def ridge_path(
    columns: Floats, y: Floats, w: Floats, ridges: Floats = RIDGES
) -> tuple[Floats, Floats]:
    """For each penalty λ: the weights, (ridges, 1 + m, k), the constant first; and the evidence.

    With HᵀWH = V·diag(s)·Vᵀ and b = VᵀHᵀWy, the weights are β = V·(b/(s + λ)), and the log
    evidence is −½·(n − 1)·log(yᵀWy − Σ b²/(s + λ)) − ½·Σ log(1 + s/λ).
    """
    w = w / w.sum()
    centre, level, root = w @ columns, w @ y, np.sqrt(w)[:, None]
    scaled, y = columns - centre, (y - level) * root
    scaled *= root
    dual = scaled.shape[1] > len(scaled)  # the same, through the smaller matrix
    spectrum, axes = np.linalg.eigh(scaled @ scaled.T if dual else scaled.T @ scaled)
    spectrum = abs(spectrum)
    moment = axes.T @ (y if dual else scaled.T @ y)
    turned = moment / (spectrum + ridges[:, None])[:, :, None]
    weights = (scaled.T @ axes if dual else axes) @ turned
    explained = (turned * moment).sum(axis=2) @ (spectrum if dual else np.ones(len(spectrum)))
    misfit = np.maximum(np.vdot(y, y) - explained, 1e-15)
    volume = np.log1p(spectrum / ridges[:, None]).sum(axis=1)
    evidence = -((np.count_nonzero(w) - 1) * np.log(misfit) + volume) / 2
    return np.concatenate([(level - centre @ weights)[:, None], weights], axis=1), evidence


def is_exact(cv: CrossValidation, part: Candidate) -> bool:
    return not cv.has_classes and cv.losses(part.out_of_fold).mean() < EXACT


def fit(cv: CrossValidation) -> Candidate:
    spread = cv.x.std(axis=0) + 1e-12
    columns = cv.x / spread

    def member(fold: Ints) -> Floats:
        path, evidence = ridge_path(columns, cv.centred, cv.weights_without(fold))
        return path[np.flatnonzero(evidence > evidence.max() - 0.01)[-1]]  # in a tie, the least λ

    members = in_threads(member, cv.left_out)
    outputs = [weights[0] + columns @ weights[1:] for weights in members]
    return cv.candidate("line", [Linear(members[-1] / np.r_[1, spread][:, None])], outputs)
