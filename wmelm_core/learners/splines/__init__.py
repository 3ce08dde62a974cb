"""Multilevel B-spline approximation, for one to three inputs and many rows.

Each level is a lattice of quadratic B-splines twice as fine as the last, fitted to the residual by
ridge regression. Its penalty is estimated locally, so fine levels act only where there is detail.
The levels add up to a single lattice. Read `layer`, then `bins` and `fitting`.
"""
