"""Products of sigmoids as ONNX operators."""

from wmelm_core.layers.onnx_graph import Value
from wmelm_core.learners.monotone.layer import SigmoidProducts


def sigmoid_products(layer: SigmoidProducts, x: Value) -> Value:
    first, second = (
        (x @ slopes + biases).op("Tanh") * 0.5 + 0.5
        for slopes, biases in zip(layer.slopes, layer.biases, strict=True)
    )
    return (first * second) @ layer.weights
