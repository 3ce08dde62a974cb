"""Rows from known functions."""

import numpy as np

from wmelm_core.layers import base
from wmelm_core.rows import Rows
from wmelm_core.validation.cross_validation import CrossValidation


def sample(f, n, d=1, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random((n, d))
    return Rows(x, f(*x.T) + noise * rng.normal(size=n), np.ones(n))


def error(layers, f, d=1):
    """The RMSE against the noise-free function."""
    x = np.random.default_rng(99).random((4000, d))
    return np.sqrt(np.mean((base.values(layers, x)[:, 0] - f(*x.T)) ** 2))


def random_folds(rng, n_classes=0, n=60):
    y = rng.integers(n_classes, size=n).astype(float) if n_classes else rng.normal(size=n)
    return CrossValidation.of(Rows(rng.random((n, 3)), y, rng.uniform(0.5, 1.5, n), n_classes), rng)
