"""Monotone fits: the unconstrained fit is distilled into layers that cannot turn back.

Up to three inputs, it becomes a B-spline `lattice` with ordered weights. With more, it becomes
products of `sigmoids` whose weights have fixed signs, and `trees` whose leaves are ordered.
`fitting` chooses between them, and `layer` keeps the result monotone through updates.

A direction is 1 for an input that the target rises with, −1 if it falls, and 0 if it is free.
"""
