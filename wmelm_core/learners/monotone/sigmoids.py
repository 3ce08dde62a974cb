"""A plane and products of two sigmoids, fitted by Levenberg-Marquardt within bounds.

Both factors of a node are positive. So the node is monotone in an input if its weight times each
factor's slope has that input's direction. A node keeps the sign that its weight starts with.
"""

import numpy as np

from wmelm_core.layers.linear import Linear
from wmelm_core.learners.monotone.layer import SigmoidProducts, sigmoid
from wmelm_core.run import Run
from wmelm_core.stored import Floats, Ints

MAX_INPUTS = 48  # those that matter most; the others are left to the trees
PARAMETERS, MIN_NODES, MAX_NODES = 500, 6, 32  # a step costs the square of the parameters
STEPS, PATIENCE = 120, 8
NEAR_ZERO = 1.0  # a bounded parameter that is smaller than this takes shorter steps
SHORTEST = 0.1  # no step shrinks it to less than this share
DECAY = 1e-2  # on the squares of all the parameters, in units of the mean squared error


def fit(
    x: Floats, y: Floats, directions: Ints, effects: Floats, enough: float, run: Run
) -> tuple[Linear, SigmoidProducts]:
    """`effects` say how much each input matters. A gain in squared error below `enough` is none."""
    used = np.argsort(-effects)[:MAX_INPUTS]
    design = np.column_stack([np.ones(len(x)), x[:, used] - 0.5])
    width = design.shape[1]
    count = int(np.clip(PARAMETERS // (2 * width), MIN_NODES, MAX_NODES))
    signs, wanted = np.resize([1.0, -1.0], count), np.r_[0, directions[used]]
    sides = np.r_[wanted, signs, np.tile(np.outer(wanted, signs).ravel(), 2)]
    slopes = _first_slopes(design, effects[used], np.outer(wanted, signs), run.rng)
    theta = np.r_[0.1 * wanted, 0.1 * signs, slopes.ravel()]
    line, weights, slopes = _parts(_descend(theta, sides, design, y, enough, run), width)

    plane, wide = np.zeros((1 + x.shape[1], 1)), np.zeros((2, x.shape[1], count))
    plane[0], plane[1 + used, 0], wide[:, used] = (
        line[0] - line[1:].sum() / 2,
        line[1:],
        slopes[:, 1:],
    )
    biases = slopes[:, :1] - slopes[:, 1:].sum(axis=1, keepdims=True) / 2
    return Linear(plane), SigmoidProducts(wide, biases, weights[:, None].copy())


def _first_slopes(
    design: Floats, effects: Floats, sides: Floats, rng: np.random.Generator
) -> Floats:
    """Each factor starts along one input, and through one of the points."""
    (width, count), odds = sides.shape, np.sqrt(effects) + 1e-9
    slopes = 0.1 * rng.normal(size=(2, width, count))
    for factor in slopes:
        inputs = 1 + rng.choice(width - 1, count, p=odds / odds.sum())
        factor[inputs, np.arange(count)] = rng.choice([-2.0, 2.0], count)
        factor[...] = np.where(sides, sides * abs(factor), factor)
        factor[0] -= (design[rng.integers(len(design), size=count)] * factor.T).sum(axis=1)
    return slopes


def _parts(theta: Floats, width: int) -> tuple[Floats, Floats, Floats]:
    """The plane, the nodes' weights, and their biases and slopes, (2, width, nodes)."""
    count = (len(theta) - width) // (1 + 2 * width)
    line, weights, slopes = np.split(theta, [width, width + count])
    return line, weights, slopes.reshape(2, width, count)


def _residuals(theta: Floats, design: Floats, y: Floats) -> Floats:
    line, weights, slopes = _parts(theta, design.shape[1])
    return y - design @ line - sigmoid(design @ slopes).prod(axis=0) @ weights


def _jacobian(theta: Floats, design: Floats) -> Floats:
    """(parameters, n), in single precision, which is enough to choose a step."""
    _, weights, slopes = _parts(theta.astype(np.float32), design.shape[1])
    inputs = design.T.astype(np.float32, order="C")
    factors = sigmoid(slopes.transpose(0, 2, 1) @ inputs).clip(1e-6)
    nodes = factors.prod(axis=0)
    by_slope = (2 * (1 - factors) * nodes * weights[:, None])[:, None] * inputs[:, None]
    return np.vstack([inputs, nodes, by_slope.reshape(-1, len(design))])


def _descend(
    theta: Floats, sides: Floats, design: Floats, y: Floats, enough: float, run: Run
) -> Floats:
    """Each parameter keeps to its side of zero, if it has one."""
    residuals, damping, errors = _residuals(theta, design, y), 1e-2 * len(y), list[float]()
    for step in range(STEPS):
        run.progress(step / STEPS)
        errors.append(float(np.mean(residuals**2)))
        if step >= PATIENCE and (run.expired or errors[-1 - PATIENCE] - errors[-1] < enough):
            break
        jacobian, decay = _jacobian(theta, design), DECAY * errors[-1]
        downhill = jacobian @ residuals.astype(np.float32) - decay * theta
        gram = (jacobian @ jacobian.T).astype(float)
        loss = residuals @ residuals + decay * theta @ theta
        # A parameter meets more resistance the nearer its step would take it to zero, as in
        # Coleman and Li's interior method. Cutting steps short instead left half the nodes dead.
        barrier = np.maximum(-sides * downhill, 0) / (abs(theta) + 1e-12)
        for _ in range(12):
            resistance = (
                barrier + decay + damping * (1 + NEAR_ZERO * abs(sides) / (abs(theta) + 1e-6))
            )
            trial = theta + np.linalg.solve(gram + np.diag(resistance), downhill)
            trial = np.where(sides * (trial - SHORTEST * theta) < 0, SHORTEST * theta, trial)
            after = _residuals(trial, design, y)
            if after @ after + decay * trial @ trial < loss:
                theta, residuals, damping = trial, after, damping / 4
                break
            damping *= 4
    return theta
