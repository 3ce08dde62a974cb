"""The B-spline lattice as ONNX operators."""

from collections.abc import Callable

import numpy as np

from wmelm_core.layers.onnx_graph import Value, total
from wmelm_core.learners.splines.layer import SplineLattice
from wmelm_core.stored import Floats


def lattice(layer: SplineLattice, x: Value) -> Value:
    sides = np.subtract(layer.weights.shape, 2.0)
    return grid_sum(layer.weights, x * sides + 1.0, bspline, window=3)


def bspline(t: Value) -> Value:
    """Quadratic, on [−1, 2]."""
    outer, inner = ((reach - (t - 0.5).op("Abs")).op("Max", 0.0) for reach in (1.5, 0.5))
    return outer.squared() * 0.5 - inner.squared() * 1.5


def grid_sum(weights: Floats, at: Value, wavelet: Callable[[Value], Value], window: int) -> Value:
    """Σₖ weights[k] Πₐ wavelet(atₐ − kₐ), over the `window` nearest shifts along each input."""
    factors, places = [], []
    for axis, size in enumerate(weights.shape):
        along = at.columns([axis])
        first = (along - float((window - 1) // 2)).clip(0.0, float(size - window))
        shifts = first.astype(np.int64) + np.arange(window)
        shape = [-1, *(window if other == axis else 1 for other in range(weights.ndim))]
        factors.append(wavelet(along - shifts.astype(float)).op("Reshape", shape))
        places.append((shifts * int(np.prod(weights.shape[axis + 1 :]))).op("Reshape", shape))
    terms = total(places).look_up(weights.ravel())
    for factor in factors:
        terms *= factor
    return terms.op("Flatten").sum(keepdims=True)
