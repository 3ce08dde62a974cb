"""What the learners' layers share. A fitted model predicts with a sum of layers.

`base` has the interface. `linear`, `warp` and `gated` are layers that any learner may use.
`least_squares` solves for output weights, and `onnx_graph` is what each ONNX formula is written in.
"""
