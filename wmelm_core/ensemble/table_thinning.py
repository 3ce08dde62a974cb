"""A table's blend keeps only the nodes that its accuracy needs.

Each learner drops centres, trees or networks, and weighs the rest again to match what it predicted
before. The changes are independent of the errors, so their mean squares add to the loss. A small
budget for that is shared among the learners, by the time that each takes to predict.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from wmelm_core.ensemble.blender import Blender
from wmelm_core.layers.base import Layer, Wrapper
from wmelm_core.numerics.compiled import in_threads
from wmelm_core.rows import subsample
from wmelm_core.stored import Floats
from wmelm_core.validation.candidate import Candidate
from wmelm_core.validation.cross_validation import CrossValidation

BUDGET = 0.005  # of the held-out loss, and so a quarter of a per cent of the RMSE
NANOSECONDS = {"ridgelets": 0.8, "bells": 1.3, "steps": 0.012}  # for a node of each stored kind
MIN_PROBES, MAX_PROBES = 800, 2000


def thinned(blender: Blender) -> Blender:
    cv, candidates, weights = blender.cv, blender.candidates, blender.final_weights()
    blended = blender.predicted(weights)
    times = [_time(each.layers) if w else 0 for each, w in zip(candidates, weights, strict=True)]
    budget, probes = BUDGET * cv.losses(blended).mean() / _curvature(cv, blended), _probes(cv.x)

    def thin(index: int) -> Candidate:
        candidate = candidates[index]
        if candidate.thinned is None or not times[index]:
            return candidate
        allowed = budget * times[index] / sum(times) / weights[index] ** 2
        return replace(candidate, layers=candidate.thinned(probes, allowed))

    return replace(blender, candidates=in_threads(thin, range(len(candidates))))


def _curvature(cv: CrossValidation, blended: Floats) -> float:
    """The rise of the loss for each unit of squared change, summed over the outputs.

    For classes it is twice a bound, since a change falls mostly on the likely classes of the rows
    that are in doubt.
    """
    if not cv.has_classes:
        return 1.0
    chances = softmax(blended + cv.intercept, axis=1)
    return float(1 + 1e-6 - np.mean(np.sum(chances**2, axis=1)))


def _probes(x: Floats) -> Floats:
    """Training rows; and if those are few, points between pairs of them."""
    rng = np.random.default_rng(0)
    first, second = x[rng.integers(len(x), size=(2, max(MIN_PROBES - len(x), 0)))]
    between = first + rng.random((len(first), 1)) * (second - first)
    return np.vstack([subsample(x, MAX_PROBES), between])


def _time(layers: Sequence[Layer]) -> float:
    return sum(
        _time(layer.layers)
        if isinstance(layer, Wrapper)
        else layer.n_nodes * NANOSECONDS.get(layer.kind, 0)
        for layer in layers
    )
