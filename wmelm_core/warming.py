"""Compile the kernels, or load them from Numba's cache, before anyone is waiting for them.

`python -m wmelm_core.warming` fills the cache ahead of time; add `--parallel` to use two cores.
"""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from wmelm_core.layers.linear import Linear
from wmelm_core.model.model import Model
from wmelm_core.model.network import Network
from wmelm_core.preprocessing.scaling import MinMaxScaler
from wmelm_core.settings import Recipe
from wmelm_core.stored import Floats
from wmelm_core.uncertainty.support import Support

MANY_ROWS = 64  # enough for a layer to take the kernel that it keeps for many rows
# Numbers of inputs, and recipes. The two families share few kernels, and compile about as long.
Family = list[tuple[int, dict[str, Any]]]
WAVELETS: Family = [
    (1, {}),
    (2, {}),
    (3, {}),
    (2, {"algorithm": "wm-elm", "params": {"wavelet": "bspline"}}),
]
OTHERS: Family = [
    (4, {}),
    (4, {"task": "classification"}),
    (4, {"algorithm": "rl-elm"}),
    (4, {"algorithm": "elm"}),
    (1, {"algorithm": "wm-elm", "params": {"growth": "levels"}}),
]


def warm_prediction() -> None:
    """Start Numba, which takes far longer than any kernel does to load, on a flat network."""
    x, zeros = np.zeros((1, 1)), np.zeros((2, 1))
    box = MinMaxScaler(np.zeros(1, np.int64), np.zeros(1), np.ones(1), zeros)
    _run(Network(box, (Linear(zeros),), 1, 0.0, 1.0, zeros, Support(x, 1.0, None), None, None), x)


def exercise(model: Model) -> None:
    """Run every kernel that predicting with this model can need."""
    for network in model.distinct_networks:
        for n_rows in (1, MANY_ROWS):
            _run(network, np.zeros((n_rows, model.schema.width)))


def _run(network: Network, x: Floats) -> None:
    predicted, _ = network.assess(x)
    if network.noise is not None:
        network.gradient(x)
        network.error_size(x, predicted[:, 0])


def specimens(family: Family = WAVELETS + OTHERS) -> Iterator[Model]:
    """A model of each kind, fitted to a tiny table."""
    from wmelm_core.pipeline.training import train

    x = np.random.default_rng(0).random((120, 4))
    y = np.sin(6 * x[:, 0]) + 2 * (x[:, 0] + x[:, 1] / 50 > 0.6)
    for n_inputs, recipe in family:
        yield train(x[:, :n_inputs], y > 1 if "task" in recipe else y, None, Recipe.parse(**recipe))
    if family is not WAVELETS:
        yield train(x[:30, :2], np.exp(x[:30, 0] * x[:30, 1]), None, Recipe.parse())  # kriging
        days = np.arange(len(x))
        yield train({"day": days.astype("M8[D]")}, x[:, 0] + days % 7, None, Recipe.parse())


def _compile(family: Family) -> None:
    for model in specimens(family):
        exercise(model)


if __name__ == "__main__":
    Parallel(2 if "--parallel" in sys.argv else 1)(map(delayed(_compile), [WAVELETS, OTHERS]))
