"""Models as ONNX graphs, which predict without Python."""

from wmelm_core.export.models import to_onnx

__all__ = ["to_onnx"]
