"""Importing this registers every kind of layer that a saved model may hold."""

from wmelm_core.layers import dyadic, gated, linear, sigmoids, warp  # noqa: F401
