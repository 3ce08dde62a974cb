"""Gradient-boosted decision trees, with histogram splits and Newton leaf weights, as in LightGBM.

As a layer, the trees are nodes like any other: a leaf's indicator is a product of Haar steps.

Read in this order:

1. `layer`, `ranks`, `bulk`, `onnx`: how trees are stored, and how they predict.
2. `boosting`: the presets, the fold models and early stopping.
3. `adding`, `growing`, `histograms`: the compiled loops over trees, over splits and over rows.
"""
