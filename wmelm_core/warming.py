"""Compile the kernels, or load them from Numba's cache, before anyone is waiting for them.

`python -m wmelm_core.warming` fills the cache ahead of time.
"""

from collections.abc import Iterator

import numpy as np

from wmelm_core.model import Model
from wmelm_core.recipe import Recipe


def warm_prediction() -> None:
    """Ready what every prediction needs, whatever its nodes."""


def warm_training() -> None:
    """Ready every machine, by fitting tiny tables."""
    for model in specimens():
        exercise(model)


def exercise(model: Model) -> None:
    """Run every kernel that predicting with this model can need."""
    x = model.held.x[:1].copy()
    model.outputs(x)
    for network in model.networks:
        network.remoteness(x)
        if network.noise is not None:
            network.gradient(x)
            network.error_size(x, np.zeros(len(x)))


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
