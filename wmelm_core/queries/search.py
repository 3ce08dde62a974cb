"""Global minimisation over the unit cube, for costs that are cheap in batches.

A cost may be flat in places or have steps, as those of trees, counts and categories do. So the best
of many starts are improved by random moves of every size, and gradients only add the last digits.
"""

from collections.abc import Callable

import numpy as np

from wmelm_core.stored import Floats

Cost = Callable[[Floats], Floats]

CLIMBERS, MOVES, ROUNDS = 12, 32, 24
APART = 0.15  # climbers start this far from each other along some axis, to try several basins
STRIDES = (1e-3, 1.0)  # the least and the most that a move's standard deviation may be
POLISHED, POLISH_STEPS = 2, 60
DIFFERENCE = 1e-5  # the step of central differences


def explore(cost: Cost, starts: Floats, seed: int = 0, moves: int = MOVES) -> tuple[Floats, Floats]:
    """Every place that a stochastic hill climb tried, and its cost, the lowest first."""
    rng, n_axes = np.random.default_rng(seed), starts.shape[1]
    tried, costs = [starts], [cost(starts)]
    chosen = _spaced(starts, costs[0], CLIMBERS)
    best, lowest, rows = starts[chosen], costs[0][chosen], np.arange(len(chosen))
    shape = (len(chosen), moves, n_axes)
    for _ in range(ROUNDS):
        stride = np.exp(rng.uniform(np.log(STRIDES[0]), np.log(STRIDES[1]), (*shape[:2], 1)))
        draws = rng.random(shape)  # one axis always moves, and a random share of the others
        moving = draws <= np.maximum(draws.min(axis=2), rng.random(shape[:2]) ** 2)[..., None]
        moved = (best[:, None] + moving * stride * rng.normal(size=shape)).clip(0, 1)
        tried.append(moved.reshape(-1, n_axes))
        costs.append(cost(tried[-1]))
        found = costs[-1].reshape(shape[:2])
        pick = found.argmin(axis=1)
        better = found[rows, pick] < lowest
        best[better], lowest[better] = moved[rows, pick][better], found[rows, pick][better]
    order = np.argsort(np.concatenate(costs), kind="stable")
    return np.vstack(tried)[order], np.concatenate(costs)[order]


def minimise(cost: Cost, starts: Floats) -> Floats:
    """The lowest place that `explore` finds, polished by L-BFGS-B."""
    from scipy.optimize import minimize  # slow to import

    tried, costs = explore(cost, starts)
    n_axes, scale = starts.shape[1], np.ptp(costs) or 1.0
    nudges = DIFFERENCE * np.vstack([np.zeros(n_axes), np.eye(n_axes), -np.eye(n_axes)])

    def with_gradient(place: Floats) -> tuple[float, Floats]:
        around = (place + nudges).clip(0, 1)
        found = (cost(around) - costs[0]) / scale
        widths = np.diagonal(around[1 : n_axes + 1] - around[n_axes + 1 :])
        return found[0], (found[1 : n_axes + 1] - found[n_axes + 1 :]) / widths

    options = {"maxfun": POLISH_STEPS, "ftol": 1e-13, "gtol": 1e-9}
    settings = {"jac": True, "method": "L-BFGS-B", "bounds": [(0, 1)] * n_axes, "options": options}
    polished = [
        minimize(with_gradient, tried[i], **settings).x for i in _spaced(tried, costs, POLISHED)
    ]
    finalists = np.array([tried[0], *polished])
    return finalists[cost(finalists).argmin()]


def _spaced(places: Floats, costs: Floats, count: int) -> list[int]:
    """Up to `count` of the lowest places, no two of them close together."""
    left = np.argsort(costs, kind="stable")
    chosen: list[int] = []
    while len(left) and len(chosen) < count:
        chosen.append(int(left[0]))
        left = left[abs(places[left] - places[left[0]]).max(axis=1) > APART]
    return chosen
