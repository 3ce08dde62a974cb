"""Curves and surfaces as look-up tables, so that a prediction costs the same for any model.

A fitted network may sum thousands of nodes. To predict, those are replaced by a piecewise
polynomial or a B-spline lattice that differs from them by a small share of the model's own error.
The tables are made when a model first predicts, and are not stored.

`tables` decides what is replaced, and `curves` and `lattices` do it.
"""
