"""Importing this registers every kind of layer that a saved model may hold."""

from wmelm_core.layers import atoms, dyadic, gated, lattice, linear, radial, sigmoids, warp  # noqa: F401
