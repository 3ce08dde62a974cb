"""How much of each run, and of each part, goes into the final network."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product
from operator import add

import numpy as np

from wmelm_core.layers.base import Layer
from wmelm_core.learners.wavelets.growing import WaveletFit
from wmelm_core.learners.wavelets.network import WaveletNetwork
from wmelm_core.stored import Floats, Ints

FOLDS = 5
TEMPERATURE = 30  # of score; far above the likelihood's 2, since different near-misses cancel
FREEDOM = 10  # of Student's t: the few held-out rows that fall on a jump must not decide
TRUST = 2  # prior log odds on the first part, whole levels, which seldom fail badly
GRID = 12  # steps from a share of 0 to 1
SLIGHT = 0.08  # a smaller share is not worth its nodes


@dataclass(frozen=True)
class Part:
    """One fit. Column k of `errors` is from a run that has not seen fold k; `noise` is its σ, and
    `layers` gives a share of it."""

    errors: Floats
    noise: float
    layers: Callable[[float], list[Layer]]

    def held(self, fold: Ints) -> Floats:
        return self.errors[np.arange(len(fold)), fold]


def averaged(runs: Sequence[WaveletFit]) -> WaveletNetwork:
    """The mean of networks fitted to the same rows, leaning to those that found a better fit."""
    scores = np.array([run.score for run in runs])
    odds = np.exp((scores.min() - scores) / TEMPERATURE)
    shares = _without_slight(odds / odds.sum())
    kept = [(run.finished, share) for run, share in zip(runs, shares, strict=True) if share]
    return reduce(add, (replace(net, weights=share * net.weights) for net, share in kept))


def shares(errors: Floats, fold: Ints, w: Floats) -> Floats:
    """The posterior mean of the parts' shares, which add up to 1.

    `errors` is (rows, parts, runs), and run `fold[i]` has not seen row i. A single run on part of
    the rows is worse than the mean of all runs, by about the variance between them: that is
    taken off each mixture's loss.
    """
    n, n_parts, n_runs = errors.shape
    errors = errors * w[:, None, None] ** 0.5
    steps = product(range(GRID + 1), repeat=n_parts)
    grid = np.array([step for step in steps if sum(step) == GRID]) / GRID
    squares = (grid @ errors[np.arange(n), :, fold].T) ** 2 + 1e-30
    variance = np.quantile(squares[squares.sum(axis=1).argmin()], 0.68)
    loss = (FREEDOM + 1) * np.log1p(squares / (FREEDOM * variance)).sum(axis=1)
    apart = ((errors - errors.mean(axis=2, keepdims=True)) / variance**0.5).clip(-1, 1)
    between = np.einsum("iak,ibk->ab", apart, apart) / n_runs
    loss -= (FREEDOM + 1) / (FREEDOM + 3) * ((grid @ between) * grid).sum(axis=1)
    odds = np.exp((loss.min() - loss) / 2 + TRUST * grid[:, 0])
    return _without_slight(odds @ grid / odds.sum())


def _without_slight(shares: Floats) -> Floats:
    kept = shares * (shares >= SLIGHT)
    return kept / kept.sum()
