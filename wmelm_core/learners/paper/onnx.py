"""The layers of the paper's ELM and WM-ELM as ONNX operators."""

import numpy as np

from wmelm_core.layers.onnx_graph import Value
from wmelm_core.learners.paper.dyadic import BSPLINE_WINDOW, MORLET_FREQUENCY, WINDOW, Dyadic
from wmelm_core.learners.paper.sigmoids import Sigmoids
from wmelm_core.learners.ridgelets.onnx import gaussian
from wmelm_core.learners.splines.onnx import bspline, grid_sum


def sigmoids(layer: Sigmoids, x: Value) -> Value:
    return (x @ layer.inputs + layer.biases).op("Tanh") @ layer.weights[:, None]


def dyadic(layer: Dyadic, x: Value) -> Value:
    weights = np.squeeze(layer.weights)
    wavelet = {"gaussian": gaussian, "morlet": _morlet, "bspline": bspline}[layer.wavelet]
    window = min(len(weights), BSPLINE_WINDOW if wavelet is bspline else WINDOW)
    return grid_sum(weights, x * float(len(weights)), wavelet, window)


def _morlet(t: Value) -> Value:
    return (t * MORLET_FREQUENCY).cos() * (t.squared() * -0.5).exp()
