"""What a user is told of the nodes that were chosen."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from wmelm_core.layers.base import Layer
from wmelm_core.layers.warp import Warped
from wmelm_core.learners.changepoints.layer import PiecewisePolynomial
from wmelm_core.learners.fit import Fit
from wmelm_core.learners.gaussian_process.bayesian.layer import BayesianProcess
from wmelm_core.learners.gaussian_process.kriging.layer import Kriging
from wmelm_core.learners.gaussian_process.multiscale.layer import MultiscaleProcess
from wmelm_core.learners.splines.layer import SplineLattice
from wmelm_core.learners.trees.layer import Trees
from wmelm_core.learners.wavelets.formula import AMPLITUDE, PHASE, POWER, TURN, WINDOW
from wmelm_core.learners.wavelets.layer import Wavelets
from wmelm_core.rows import Rows

# A node is named for the first of these that it has.
KINDS = {TURN: "edge", PHASE: "morlet", POWER: "peak", WINDOW: "gaussian", AMPLITUDE: "trend"}


def describe_nodes(
    fit: Fit, rows: Rows, growth: Sequence[tuple[int, float]], noise: float = np.inf
) -> dict[str, Any]:
    """`growth` holds the number of nodes and the held-out RMSE as one network grew."""
    y = rows.y[fit.held_rows]
    rmse, rounds = (
        fit.rmse or np.mean((y - fit.held_values) ** 2) ** 0.5,
        [(0, np.mean(y**2) ** 0.5), *growth],
    )
    kinds, levels = Counter[str](), Counter[int]()
    for kind, width, count in _census(fit.layers):
        kinds[kind] += count
        levels[max(0, round(-np.log2(width)))] += count
    steps = sorted((dict(rounds) | {kinds.total(): rmse}).items())
    steps = [step for step in steps if step[0] <= kinds.total()]
    return {
        "wavelets": dict(kinds.most_common()),
        "nodes_per_level": {str(level): levels[level] for level in sorted(levels)},
        "history": [{"nodes": nodes, "rmse": error} for nodes, error in steps],
        "noise": min(noise, rmse),
    }


def _census(layers: Sequence[Layer]) -> Iterator[tuple[str, float, int]]:
    """The kind and the width of the nodes, and how many there are of that sort."""
    for layer in layers:
        if isinstance(layer, Warped):
            yield from _census(layer.layers)
        elif isinstance(layer, MultiscaleProcess):
            yield "gaussian process", 1 / np.linalg.norm(layer.metric, 2), layer.n_nodes
        elif isinstance(layer, BayesianProcess):
            yield "gaussian process", min(np.median(layer.processes.lengths), 1), layer.n_nodes
        elif isinstance(layer, Kriging):
            yield "gaussian process", min(1 / layer.hypers[0].rates.max(), 1), layer.n_nodes
        elif isinstance(layer, SplineLattice):
            yield "bspline", 1 / (max(layer.weights.shape) - 2), layer.n_nodes
        elif isinstance(layer, Trees):
            yield "trees", 1 / layer.edges.shape[1], layer.n_nodes
        elif isinstance(layer, PiecewisePolynomial):
            yield from (("polynomial", 2 * half, 1) for half in layer.places()[1][:, 0])
        elif isinstance(layer, Wavelets):
            for terms, half in zip(layer.terms, layer.windows()[1], strict=True):
                kind = next((kind for role, kind in KINDS.items() if terms[role]), "trend")
                yield kind, 2 * half.min(), 1
