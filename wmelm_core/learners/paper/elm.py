"""The plain ELM: random nodes, added five at a time, their number chosen by cross-validation."""

from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular

from wmelm_core.layers.least_squares import GrowingSolve, normal_equations
from wmelm_core.learners.fit import Fit
from wmelm_core.learners.paper.sigmoids import Sigmoids
from wmelm_core.numerics import cholesky
from wmelm_core.rows import Rows
from wmelm_core.run import Run
from wmelm_core.settings import ELMParams
from wmelm_core.stored import Floats, Ints
from wmelm_core.validation.folds import make_folds

STEP = 5
# The standard deviation of a node's argument over the data. Few inputs allow much steeper nodes.
SCALES_FEW_INPUTS, SCALES_MANY_INPUTS = (1.0, 4.0, 16.0, 50.0), (0.5, 1.5)
RIDGES = (1e-10, 1e-7, 1e-4)  # per row; the least is what float64 needs to stay regular
SELECTION_ROWS = 4000


def fit(data: Rows, params: ELMParams, run: Run) -> Fit:
    """Choose the weight scale, the penalty and the size by leaving out each row, or its group."""
    rows = run.rng.permutation(len(data))[:SELECTION_ROWS]
    sample, blocks = data.take(rows), np.array_split(np.arange(len(rows)), 2)
    if sample.groups is not None:
        blocks = list(make_folds(sample, run.rng))
    max_nodes = params.n_nodes or min(params.max_nodes, max(STEP, len(sample) // STEP * STEP))
    sizes = [max_nodes] if params.n_nodes else [*range(STEP, max_nodes, STEP), max_nodes]
    scales: tuple[float, ...] = SCALES_FEW_INPUTS if data.x.shape[1] <= 3 else SCALES_MANY_INPUTS
    scales = (params.weight_scale,) if params.weight_scale else scales

    tried, residuals = [], []
    for scale in scales:
        nodes = _random_nodes(sample.x, max_nodes, scale, run.rng)
        hidden = nodes.hidden(sample.x) * np.sqrt(sample.w)[:, None]
        for ridge in RIDGES:
            tried.append((scale, replace(nodes, ridge=ridge * len(data))))
            problem = hidden, sample.y * np.sqrt(sample.w), ridge * len(sample)
            singly = sample.groups is None
            missed = _leave_one_out(*problem) if singly else _leave_out(blocks, *problem)
            residuals.append(missed[:, np.subtract(sizes, 1)])
            run.progress(0.8 * len(tried) / (len(scales) * len(RIDGES)))
        if run.expired:
            break
    missed = np.hstack(residuals)
    errors = np.sqrt((missed**2).mean(axis=0)).reshape(len(tried), len(sizes))
    setting, size = np.unravel_index(errors.argmin(), errors.shape)

    scale, nodes = tried[setting]
    keep = sizes[size]
    layer = Sigmoids(
        nodes.inputs[:, :keep].copy(), nodes.biases[:keep], np.zeros(keep), nodes.ridge
    )
    solve = GrowingSolve().extended(
        *normal_equations([layer], data.x, data.y[:, None], data.w), layer.ridge
    )
    # Each block of rows is scored under the setting that the others would choose.
    held = np.empty(len(rows))
    for block in blocks:
        others = np.delete(missed, block, axis=0)
        held[block] = missed[block, (others**2).sum(axis=0).argmin()]
    history = [{"nodes": n, "rmse": float(e)} for n, e in zip(sizes, errors[setting], strict=True)]
    return Fit(
        (layer.moved(solve.weights()),),
        rows,
        (sample.y - held / np.sqrt(sample.w)),
        {"weight_scale": scale, "history": history},
    )


def _random_nodes(x: Floats, count: int, scale: float, rng: np.random.Generator) -> Sigmoids:
    """Nodes that each cross zero at a random row. The first is constant."""
    spread = np.maximum(x.std(axis=0), 0.01) * np.sqrt(x.shape[1])
    inputs = rng.normal(size=(x.shape[1], count)) * (scale / spread)[:, None]
    biases = -(x[rng.integers(len(x), size=count)] * inputs.T).sum(axis=1)
    inputs[:, 0], biases[0] = 0, 1
    return Sigmoids(inputs, biases, np.zeros(count), 0.0)


def _leave_one_out(hidden: Floats, y: Floats, ridge: float) -> Floats:
    """Leave-one-out residuals, (n, m), of the networks of the first 1, 2, ... m nodes.

    With LLᵀ = HᵀH + λI and Q = HL⁻ᵀ, fits and leverages are running sums over Q's columns.
    """
    factor = np.linalg.cholesky(hidden.T @ hidden + ridge * np.eye(hidden.shape[1]))
    q = solve_triangular(factor, hidden.T, lower=True, check_finite=False).T
    leverage = np.cumsum(q * q, axis=1)
    return (y[:, None] - np.cumsum(q * (y @ q), axis=1)) / np.maximum(1 - leverage, 1e-12)


def _leave_out(folds: list[Ints], hidden: Floats, y: Floats, ridge: float) -> Floats:
    """The same, but with each row predicted without its whole fold."""
    residuals = np.empty(hidden.shape)
    for fold in folds:
        others = np.delete(hidden, fold, axis=0)
        whitener = cholesky.whitener(others.T @ others, ridge)
        coefs = np.delete(y, fold) @ others @ whitener
        residuals[fold] = y[fold, None] - np.cumsum(hidden[fold] @ whitener * coefs, axis=1)
    return residuals
