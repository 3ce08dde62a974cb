"""Compile the kernels, or load them from Numba's cache, before anyone is waiting for them.

`python -m wmelm_core.warming` fills the cache ahead of time.
"""

from collections.abc import Iterator

import numpy as np

from wmelm_core.box import Box
from wmelm_core.layers.linear import Linear
from wmelm_core.model import Model
from wmelm_core.network import Network
from wmelm_core.recipe import Recipe
from wmelm_core.stored import Floats
from wmelm_core.trust.support import Support

MANY_ROWS = 64  # enough for a layer to take the kernel that it keeps for many rows


def warm_prediction() -> None:
    """Start Numba, which takes far longer than any kernel does to load, on a flat network."""
    x, zeros = np.zeros((1, 1)), np.zeros((2, 1))
    box = Box(np.zeros(1, np.int64), np.zeros(1), np.ones(1), zeros)
    _run(Network(box, (Linear(zeros),), 1, 0.0, 1.0, zeros, Support(x, 1.0, None), None, None), x)


def warm_training() -> None:
    """Ready every machine, by fitting tiny tables."""
    for model in specimens():
        exercise(model)


def exercise(model: Model) -> None:
    """Run every kernel that predicting with this model can need."""
    for network in model.networks:
        for n_rows in (1, MANY_ROWS):
            _run(network, np.zeros((n_rows, model.schema.width)))


def _run(network: Network, x: Floats) -> None:
    predicted, _ = network.assess(x)
    if network.noise is not None:
        network.gradient(x)
        network.error_size(x, predicted[:, 0])


def specimens() -> Iterator[Model]:
    from wmelm_core.training import train

    x = np.random.default_rng(0).random((120, 4))
    y = np.sin(6 * x[:, 0]) + 2 * (x[:, 0] + x[:, 1] / 50 > 0.6)
    for n_inputs in (1, 2, 3, 4):
        yield train(x[:, :n_inputs], y, None, Recipe.parse())
    yield train(x, y > 1, None, Recipe.parse(task="classification"))
    yield train(x, y, None, Recipe.parse("elm"))
    yield train(x[:, :1], y, None, Recipe.parse("wm-elm", {"growth": "levels"}))


if __name__ == "__main__":
    warm_training()
