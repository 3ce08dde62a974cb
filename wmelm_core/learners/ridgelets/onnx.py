"""Ridgelets as ONNX operators."""

from wmelm_core.layers.onnx_graph import Value, side_by_side, total
from wmelm_core.learners.ridgelets.layer import Ridgelets


def ridgelets(layer: Ridgelets, x: Value) -> Value:
    networks = []
    for first, second, weights in zip(layer.first, layer.second, layer.weights, strict=True):
        nodes = gaussian(x @ first[:, :-1].T + first[:, -1])
        if len(second):
            nodes = side_by_side([nodes, gaussian(nodes @ second[:, 1:].T + second[:, 0])])
        networks.append(nodes @ weights)
    return total(networks)


def gaussian(t: Value) -> Value:
    return t.op("Neg") * (t.squared() * -0.5).exp()
