"""Curves and surfaces as look-up tables, so that a prediction costs the same for any model.

A fitted network may sum thousands of nodes. To predict, those are replaced by a piecewise
polynomial or a B-spline lattice that differs from them by a small share of the model's own error.
The tables are not stored: they are made when a model is trained or loaded.

`tables` decides what is replaced, within a `tolerance`. `processes` tabulates a Gaussian process,
with `nearby` for its finest levels, and `functions` any other smooth layer. Both sample on
`grids`. `curves` joins whatever is left of a curve.
"""
