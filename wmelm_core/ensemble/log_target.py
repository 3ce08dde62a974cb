"""A learner is fitted again to a logarithm of the target, if the errors grow with the target.

Prices and salaries are products of their causes, so on the scale log(y + c) they are smoother, and
their noise is even. The learner's predictions are turned back before they are blended. So its
weight is judged in the target's units, beside learners that saw the target as it is.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from wmelm_core.layers import base
from wmelm_core.layers.base import Layer
from wmelm_core.layers.exponential import Exponential, exp_to_knee
from wmelm_core.layers.linear import Linear
from wmelm_core.stored import Floats
from wmelm_core.validation.candidate import Candidate
from wmelm_core.validation.cross_validation import CrossValidation

OFFSETS = 0.1, 0.3, 1.0, 3.0  # of log's zero below the least target, in mean heights above that
MIN_GAIN = 0.1  # in the log likelihood of each row; below this, the log scale gained nothing


def fit(
    cv: CrossValidation, others: Floats, learner: Callable[[CrossValidation, Floats], Candidate]
) -> list[Candidate]:
    """One candidate or none. The `learner` takes `others`, the ensemble's out-of-fold outputs."""
    if cv.has_classes or (zero := _zero(cv, others)) is None:
        return []
    logs = np.log(cv.rows.y - zero)
    centre, spread, knee = np.average(logs, weights=cv.w), logs.std(), logs.max()
    logged = replace(cv, rows=replace(cv.rows, y=(logs - centre) / spread))
    found = learner(logged, (_logs(cv, others, zero)[:, None] - centre) / spread)

    def rising(outputs: Floats) -> Floats:
        return exp_to_knee(centre - knee + spread * outputs)

    # The exponential of a mean logarithm is too low, so it is scaled to the held-out rows' total.
    y, w = cv.held_targets
    factor = float(w @ (y[0] - zero) / (w @ rising(found.out_of_fold)[:, 0]))
    floor = Linear.constant(zero - cv.intercept, cv.x.shape[1])
    inner = tuple(layer.scaled(spread) for layer in found.layers)
    layer = Exponential(inner, float(centre - knee), factor)
    outputs = [floor.weights[0] + factor * rising(each) for each in found.outputs]
    turned_back = cv.candidate(f"log {found.name}", (floor, layer), outputs)
    return [replace(turned_back, thinned=partial(_thinned, found, floor, layer, spread))]


def _zero(cv: CrossValidation, others: Floats) -> float | None:
    """The zero of the logarithm under which the `others`' errors are likeliest to be normal."""
    y, least = cv.rows.y[cv.held_out], cv.rows.y.min()

    def gain(zero: float) -> float:
        logs = np.log(y - zero)
        variances = np.var([y - others[:, 0], logs - _logs(cv, others, zero)], axis=1) + 1e-30
        return float(np.log(variances[0] / variances[1]) / 2 - logs.mean())

    zero = max(least - np.multiply(OFFSETS, cv.rows.y.mean() - least), key=gain)
    return float(zero) if gain(zero) > MIN_GAIN else None


def _logs(cv: CrossValidation, outputs: Floats, zero: float) -> Floats:
    return np.log(np.maximum(outputs[:, 0] + cv.intercept, cv.rows.y.min()) - zero)


def _thinned(
    found: Any, floor: Linear, layer: Exponential, spread: float, x: Floats, allowed: float
) -> Sequence[Layer]:
    """A change in the logarithm counts for more where the exponential is steep."""
    slopes = spread * base.values([layer], x)
    fewer = found.thinned(x, allowed / np.sqrt(np.mean(slopes**4)))
    return floor, replace(layer, layers=tuple(each.scaled(spread) for each in fewer))
