"""Models in forms that predict without Python.

`models` builds an ONNX graph, from `inputs` (encoding) and `layers` (each learner's formula).
`device` writes a C header or a look-up table.
"""

from wmelm_core.export.models import to_onnx

__all__ = ["to_onnx"]
