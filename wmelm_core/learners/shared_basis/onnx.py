"""The shared kernel layer as an ONNX graph."""

from wmelm_core.layers.onnx_graph import Value
from wmelm_core.learners.gaussian_process.onnx import kriging_kernel, on_log_axes
from wmelm_core.learners.shared_basis.layer import SharedKernel


def shared_kernel(layer: SharedKernel, x: Value) -> Value:
    v = on_log_axes(layer.axes, x)
    return kriging_kernel(layer.hyper, layer.warped_centres, v) @ layer.weights
