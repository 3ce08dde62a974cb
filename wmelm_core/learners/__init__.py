"""The learners. Each folder holds one learner's fit, its layer and its ONNX form.

- One to three inputs: `wavelets`, `changepoints` (one input) and `splines` (many rows).
- Any number of inputs: `linear`, `ridgelets`, `gaussian_process` and `trees`.
- `paper`: the published ELM, WM-ELM and RL-ELM, which are fitted alone when asked for.
"""
