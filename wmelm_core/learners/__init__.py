"""The learners. Each folder holds one's fit, its layer and its ONNX form."""
