"""Importing this registers every kind of layer that a saved model may hold."""

from wmelm_core.layers import (  # noqa: F401
    atoms,
    bells,
    dyadic,
    gated,
    lattice,
    linear,
    pieces,
    radial,
    ridgelets,
    sigmoids,
    steps,
    warp,
)
