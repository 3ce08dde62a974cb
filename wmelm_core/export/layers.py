"""The ONNX formula of each kind of layer, from (n, d) inputs in the unit box to (n, k) outputs."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from wmelm_core.layers.base import Layer
from wmelm_core.layers.exponential import MAX_EXPONENT, Exponential
from wmelm_core.layers.gated import Gated
from wmelm_core.layers.linear import Linear
from wmelm_core.layers.onnx_graph import Value, cannot_express
from wmelm_core.layers.warp import Warp, Warped
from wmelm_core.learners.changepoints import onnx as changepoints
from wmelm_core.learners.gaussian_process import onnx as gaussian_process
from wmelm_core.learners.monotone import onnx as monotone
from wmelm_core.learners.monotone.layer import Monotone
from wmelm_core.learners.paper import onnx as paper
from wmelm_core.learners.ridgelets import onnx as ridgelets
from wmelm_core.learners.shared_basis import onnx as shared_basis
from wmelm_core.learners.splines import onnx as splines
from wmelm_core.learners.trees import onnx as trees
from wmelm_core.learners.wavelets import onnx as wavelets


def summed(layers: Sequence[Layer], x: Value, start: Value | None = None) -> Value:
    result = start or x.columns([0]) * 0.0
    for layer in layers:
        if layer.kind not in FORMULAS:
            raise cannot_express(f"there is no formula for its {layer.kind!r} nodes")
        result += FORMULAS[layer.kind](layer, x)
    return result


def warped(warp: Warp, x: Value) -> Value:
    """Each input's Hermite curve, through the cubic of the piece that it lies on."""
    n_inputs, n_knots = warp.knots.shape
    width, rise = np.diff(warp.knots), np.diff(warp.heights)
    left, right = warp.slopes[:, :-1] * width, warp.slopes[:, 1:] * width
    later = (x.unsqueeze() < warp.knots[:, 1:]).astype(float).sum().clip(1.0, float(n_knots))
    piece = np.arange(1, n_inputs + 1) * (n_knots - 1) - later.astype(np.int64)
    t = (x - piece.look_up(warp.knots[:, :-1].ravel())) * piece.look_up(1 / width.ravel())
    height = piece.look_up((left + right - 2 * rise).ravel())
    for coefficient in (3 * rise - 2 * left - right, left, warp.heights[:, :-1]):
        height = height * t + piece.look_up(coefficient.ravel())
    return height.clip(0.0, 1.0)


def exp_to_knee(z: Value, knee: float = 0.0) -> Value:
    within = z.op("Min", knee)
    return within.op("Max", -MAX_EXPONENT).exp() * (z - within + 1.0)


def _linear(layer: Linear, x: Value) -> Value:
    return x @ layer.weights[1:] + layer.weights[0]


def _warped(layer: Warped, x: Value) -> Value:
    return summed(layer.layers, warped(layer.warp, x))


def _exponential(layer: Exponential, x: Value) -> Value:
    z = summed(layer.layers, x) + layer.shift
    return summed(layer.corrections, x, exp_to_knee(z) * layer.factor)


def _monotone(layer: Monotone, x: Value) -> Value:
    return summed(layer.layers, x) + float(layer.level)


def _gated(layer: Gated, x: Value) -> Value:
    gaps = (x.columns(layer.flags) > 0.5).any().unsqueeze()
    values = summed(layer.layers, x.columns(layer.columns))
    return gaps.where(0.0, values) if layer.complete else gaps.where(values, 0.0)


FORMULAS: dict[str, Callable[[Any, Value], Value]] = {
    "linear": _linear,
    "sigmoids": paper.sigmoids,
    "warped": _warped,
    "gated": _gated,
    "exponential": _exponential,
    "monotone": _monotone,
    "sigmoid_products": monotone.sigmoid_products,
    "ridgelets": ridgelets.ridgelets,
    "bells": gaussian_process.ard,
    "steps": trees.trees,
    "dyadic": paper.dyadic,
    "lattice": splines.lattice,
    "pieces": changepoints.pieces,
    "radial": gaussian_process.multiscale,
    "bayesian_process": gaussian_process.bayesian,
    "kriging": gaussian_process.kriging,
    "shared_kernel": shared_basis.shared_kernel,
    "atoms": wavelets.wavelets,
}
