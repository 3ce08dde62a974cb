"""The paper's search for ridgelets: a particle swarm, with all particles moved at once.

A node is ψ((u·x − b)/a), where the unit vector u is given by d − 1 angles. A particle holds every
node's angles, shift b and log scale a. Its output weights β are solved for, and its fitness is

    RMSE + λ·Σ|βᵢ|^½.
"""

from dataclasses import replace

import numpy as np

from wmelm_core.layers import base
from wmelm_core.layers.least_squares import normal_equations
from wmelm_core.layers.linear import Linear
from wmelm_core.learners.ridgelets.layer import Ridgelets, wavelet
from wmelm_core.numerics.compiled import in_threads
from wmelm_core.run import Run
from wmelm_core.settings import RLELMParams
from wmelm_core.stored import Floats, Ints
from wmelm_core.validation.candidate import Candidate
from wmelm_core.validation.cross_validation import CrossValidation

# The paper has no inertia or speed limit. These are the usual constricted values, which converge.
INERTIA, ACCELERATION, SPEED_LIMIT = 0.73, 1.5, 0.2
SHIFTS, LOG_SCALES = (-2.0, 2.0), (-1.5, 1.5)  # for standardised inputs
SEARCH_ROWS = 1000  # each fitness is taken on this many
MAX_NODES, ROWS_PER_NODE = 40, 8
RIDGE = 1e-5  # per row: without it, near copies of a node take huge opposite weights
SMALL = 0.02  # a node whose weight is below this share of the error is deleted


def directions(angles: Floats) -> Floats:
    """u₁ = cos θ₁, u₂ = sin θ₁·cos θ₂, ..., u_d = sin θ₁ ··· sin θ_{d−1}, along the last axis."""
    ones = np.ones((*angles.shape[:-1], 1))
    sines = np.concatenate([ones, np.cumprod(np.sin(angles), axis=-1)], axis=-1)
    return sines * np.concatenate([np.cos(angles), ones], axis=-1)


def matrices(positions: Floats) -> Floats:
    """Each node's [u, −b]/a, from its angles, shift and log scale."""
    unscaled = np.concatenate([directions(positions[..., :-2]), -positions[..., -2:-1]], axis=-1)
    return unscaled / np.exp(positions[..., -1:])


def fitness(
    positions: Floats, x: Floats, y: Floats, w: Floats, penalty: float
) -> tuple[Floats, Floats, Floats]:
    """Each particle's fitness, RMSE and |βᵢ|, for `positions`, (particles, nodes, d + 1)."""
    root, nodes = np.sqrt(w / w.sum()), matrices(positions)
    hidden = wavelet(nodes[..., :-1] @ x.T + nodes[..., -1:])
    hidden -= (hidden @ root**2)[..., None]
    hidden *= root
    y = (y - root**2 @ y) * root[:, None]
    weights = np.linalg.solve(hidden @ hidden.mT + RIDGE * np.eye(positions.shape[1]), hidden @ y)
    error = np.linalg.norm(hidden.mT @ weights - y, axis=(1, 2))
    sizes = np.linalg.norm(weights, axis=2)
    return error + penalty * np.sqrt(sizes).sum(axis=1), error, sizes


def search(
    x: Floats, y: Floats, w: Floats, n_nodes: int, params: RLELMParams, run: Run
) -> tuple[Floats, list[float]]:
    """The best particle's nodes as `matrices`, less the small ones, and its RMSE at each step."""
    rng, d = run.rng, x.shape[1]
    spans = np.array([*[np.pi] * (d - 1), np.ptp(SHIFTS), np.ptp(LOG_SCALES)])
    # Uniform angles would give the first inputs nearly all the weight, so draw uniform directions.
    drawn = rng.normal(size=(params.n_particles, n_nodes, d))
    tails = np.sqrt(np.cumsum(drawn[..., :0:-1] ** 2, axis=-1))[..., ::-1]
    low, high = np.transpose([SHIFTS, LOG_SCALES])
    rest = rng.uniform(low, high, (*drawn.shape[:2], 2))
    positions = np.concatenate([np.arctan2(tails, drawn[..., :-1]), rest], axis=-1)
    velocities, personal_best, best_scores = (
        np.zeros(positions.shape),
        positions.copy(),
        np.full(len(positions), np.inf),
    )
    errors, history = np.zeros(len(positions)), []
    for step in range(params.n_steps):
        score, error, _ = fitness(positions, x, y, w, params.penalty)
        better = score < best_scores
        personal_best[better], best_scores[better], errors[better] = (
            positions[better],
            score[better],
            error[better],
        )
        best = personal_best[best_scores.argmin()]
        history.append(float(errors[best_scores.argmin()]))
        run.progress((step + 1) / params.n_steps)
        if best_scores.min() < params.tol or run.expired:
            break
        accelerations = ACCELERATION * rng.random((2, *positions.shape))
        velocities = (
            INERTIA * velocities
            + accelerations[0] * (personal_best - positions)
            + accelerations[1] * (best - positions)
        )
        velocities = velocities.clip(-SPEED_LIMIT * spans, SPEED_LIMIT * spans)
        positions = positions + velocities
        positions[..., -2:] = positions[..., -2:].clip(2 * low, 2 * high)
    _, (error,), (sizes,) = fitness(best[None], x, y, w, params.penalty)
    return matrices(best[sizes >= min(SMALL * error, sizes.max())]), history


def fit(cv: CrossValidation, params: RLELMParams, run: Run) -> Candidate:
    """Each fold model searches on a sample of its rows, and solves its weights on all of them."""
    centre, spread, y = cv.x.mean(axis=0), cv.x.std(axis=0) + 1e-9, cv.centred
    n_nodes = params.n_nodes or int(np.clip(len(y) // ROWS_PER_NODE, 2, MAX_NODES))

    def fold_model(
        job: tuple[Ints, np.random.Generator],
    ) -> tuple[tuple[base.Layer, ...], list[float]]:
        fold, rng = job
        sample = rng.permutation(np.delete(np.arange(len(y)), fold))[:SEARCH_ROWS]
        fold_run = replace(run.stage(0, 0) if len(fold) else run, rng=rng)
        x = (cv.x[sample] - centre) / spread
        first, history = search(x, y[sample], cv.w[sample], n_nodes, params, fold_run)
        first[:, :-1] /= spread
        first[:, -1] -= first[:, :-1] @ centre
        nodes = Ridgelets.one_stage(first, np.zeros((len(first), y.shape[1])), RIDGE * len(y))
        layers = Linear(np.zeros((1 + len(centre), y.shape[1]))), nodes
        gram, moment = normal_equations(layers, cv.x, y, cv.weights_without(fold))
        gram += nodes.ridge * np.eye(len(gram))
        return base.moved(layers, np.linalg.solve(gram, moment).astype(float)), history

    models = in_threads(fold_model, zip(cv.left_out, run.rng.spawn(len(cv.left_out)), strict=True))
    outputs = [base.values(layers, cv.x, y.shape[1]) for layers, _ in models]
    layers, errors = models[-1]
    history = [{"iteration": step + 1, "rmse": error} for step, error in enumerate(errors)]
    return replace(cv.candidate("ridgelets", layers, outputs), history=history)
