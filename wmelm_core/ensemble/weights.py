"""The weights of a blend: none negative, with the least penalised loss on held-out rows."""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import nnls

from wmelm_core.stored import Floats

PRIOR, CLASS_PRIOR = 4.0, 1.0  # each weight's precision about 0, which keeps them alike and finite
MAX_CREDIT = 0.9  # of the loss's curvature in any direction, so that the loss keeps a minimum
NEWTON_STEPS = 30


def least_squares(
    predicted: Floats,
    y: Floats,
    w: Floats,
    in_sum: Floats,
    fold_variances: Floats,
    group_size: float = 1.0,
) -> Floats:
    """For `predicted` of shape (rows, candidates), the weights a that minimise

        Σ w·(y − predicted·a)² − Σw·Σ fold_variances·a² + σ²·(PRIOR·|a|² + (in_sum·a − s)²)

    where s is the largest entry of `in_sum`. The last term pulls the weights to a sum of 1. σ² is
    multiplied by `group_size`, so that a group counts against the prior as one row does.
    """
    root, size = np.sqrt(w), predicted.shape[1]
    columns, y = predicted * root[:, None], y * root
    noise = nnls(columns, y, maxiter=200)[1] / np.sqrt(len(y)) + 1e-12
    noise *= np.sqrt(group_size)
    prior = noise * np.vstack([np.sqrt(PRIOR) * np.eye(size), in_sum])
    q, r = np.linalg.qr(np.vstack([columns, prior]))
    wanted = q.T @ np.r_[y, np.zeros(size), noise * in_sum.max()]
    credit = solve_triangular(r, np.diag(np.sqrt(w.sum() * fold_variances)), trans="T")
    credit = credit @ credit.T
    credit *= MAX_CREDIT / max(float(np.linalg.norm(credit, 2)), MAX_CREDIT)
    factor = np.linalg.cholesky(np.eye(size) - credit)
    return nnls(factor.T @ r, np.linalg.solve(factor, wanted), maxiter=200)[0]


def logistic(values: Floats, targets: Floats, w: Floats, intercept: Floats) -> Floats:
    """For logits `values` of shape (candidates, classes, rows), the weights of least log loss.

    Each step of Newton's method is a non-negative least-squares problem, halved while it loses.
    """
    size, flat = len(values), values.reshape(len(values), -1)
    weights, step, least = np.zeros(size), np.full(size, 1 / size), np.inf
    for _ in range(NEWTON_STEPS):
        trial = weights + step
        logits = (trial @ flat).reshape(targets.shape) + intercept
        logits -= logits.max(axis=0)
        logits -= np.log(np.exp(logits).sum(axis=0))
        loss = CLASS_PRIOR * trial @ trial / 2 - w @ (logits * targets).sum(axis=0)
        if loss > least:
            step = step / 2
            continue
        weights, least, chances = trial, loss, np.exp(logits)
        means = (values * chances).sum(axis=1)
        hessian = (flat * (w * chances).ravel()) @ flat.T - (means * w) @ means.T
        gradient = flat @ (w * (chances - targets)).ravel() + CLASS_PRIOR * weights
        root = np.linalg.cholesky(hessian + CLASS_PRIOR * np.eye(size))
        step = nnls(root.T, root.T @ weights - np.linalg.solve(root, gradient))[0] - weights
        if abs(step).max() < 1e-3:
            break
    return weights
