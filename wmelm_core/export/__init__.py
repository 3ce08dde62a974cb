"""Models as ONNX graphs, which predict without Python.

`models` builds the graph, from `inputs` (encoding) and `layers` (each learner's formula).
"""

from wmelm_core.export.models import to_onnx

__all__ = ["to_onnx"]
