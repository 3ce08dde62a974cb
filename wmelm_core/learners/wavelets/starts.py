"""The nodes that a lead might turn out to be, as starting points for refinement."""

from collections.abc import Iterator, Sequence

import numpy as np

from wmelm_core.learners.wavelets.formula import (
    AMPLITUDE,
    EDGE,
    EXPONENTS,
    PHASE,
    POWER,
    ROLES,
    SHARPNESS,
    TERMS,
    TURN,
    WINDOW,
    n_terms,
)
from wmelm_core.learners.wavelets.network import NO_EDGE, WaveletNetwork
from wmelm_core.learners.wavelets.scanning import Lead
from wmelm_core.learners.wavelets.tiles import Tiles
from wmelm_core.stored import Floats

STEP_SCALE = 0.25  # of the box; over this a step's height may come to vary
CUSP_GAIN = 30  # a weaker lead cannot pay for the shape of its window


def trend(d: int) -> WaveletNetwork:
    """A node without a window: a plane, which may later bend."""
    node = _level(np.full(d, 0.5), 0.5)
    node.coefs[0, AMPLITUDE], node.terms[0, AMPLITUDE], node.weights[0] = 0, 1 + d, 10
    return node


def trend_with_jumps(jumps: Floats) -> WaveletNetwork:
    """The trend, and a step for each of a curve's jumps: its place, its width and its height."""
    network = trend(1)
    for place, width, height in jumps:
        step = _with_edge(_level(np.full(1, place), STEP_SCALE), [0, 1], 6 * STEP_SCALE / width)
        step.weights[0] = height / 2
        network += step
    return network


def starts(lead: Lead, tiles: Tiles, wavelet: str) -> Iterator[WaveletNetwork]:
    """Nodes of height 1 that resemble the residual `tiles.y` near the lead."""
    x, rate = tiles.points, float(np.linalg.norm(lead.frequency))
    u = (x - lead.centre) / lead.scale
    taper, phase = np.exp(-(u**2).sum(axis=1)), float(np.angle(lead.amplitude))
    tapered = taper * tiles.white.ravel()
    crest = x[(tapered * np.cos(phase + u @ lead.frequency)).argmax()]
    centre, scale = (crest, 2 * lead.scale / rate) if rate else (lead.centre, lead.scale)

    yield _bump(centre, scale)
    if lead.gain > CUSP_GAIN:
        cusp = _bump(crest, scale)
        cusp.terms[0, POWER:WINDOW], cusp.coefs[0, POWER:WINDOW, 0] = 1, (np.log(0.5), -1)
        yield cusp
    if rate and wavelet != "gaussian":
        yield _with_polynomial(_bump(lead.centre, lead.scale), PHASE, [phase, *lead.frequency])
    if wavelet != "auto":
        return

    d, normals = x.shape[1], [lead.frequency] * bool(rate)
    if d > 1:
        squares = EXPONENTS[d - 1, 1 : n_terms(d, 2)].max(axis=1) == 2
        yield _with_edge(_level(centre, scale), [0.7, *-1.0 * squares], 2)  # a plateau
        plane = np.column_stack([np.ones(len(u)), u])
        gram = (plane.T * taper) @ plane + 1e-6 * np.eye(d + 1)
        normals.append(np.linalg.solve(gram, (plane.T * taper) @ tiles.y.ravel())[1:])
    sharpness = 2 * rate if d == 1 else lead.rows ** (1 / d) / 2
    bends = [0.0] * (n_terms(d, 2) - d - 1) * (d > 1)
    for normal in normals:
        normal = normal / (np.linalg.norm(normal) + 1e-300)
        order = np.argsort(along := u @ normal)
        cut = np.abs(np.cumsum(tapered[order][:-1])).argmax()
        place = lead.centre + lead.scale * normal * along[order[cut : cut + 2]].mean()
        yield _with_edge(_level(place, lead.scale), [0, *normal, *bends], sharpness)
        yield _with_edge(_bump(place, 2 * lead.scale), [0, *normal], 2 * sharpness)


def _level(centre: Floats, scale: float) -> WaveletNetwork:
    """One node that is 1 everywhere."""
    frames = np.empty((1, 2, len(centre) + 1))
    frames[..., :-1], frames[..., -1] = centre, scale
    coefs, terms = np.zeros((1, ROLES, TERMS)), np.zeros((1, ROLES), np.int64)
    coefs[0, AMPLITUDE, 0] = terms[0, AMPLITUDE] = 1
    return WaveletNetwork(frames, coefs, terms, np.ones(1), np.full(1, NO_EDGE))


def _bump(centre: Floats, scale: float) -> WaveletNetwork:
    d, node = len(centre), _level(centre, scale)
    for axis in range(d):
        node.coefs[0, WINDOW + axis, 1 + axis], node.terms[0, WINDOW + axis] = 1, 1 + d
    return node


def _with_polynomial(node: WaveletNetwork, role: int, coefs: Sequence[float]) -> WaveletNetwork:
    node.coefs[0, role, : len(coefs)], node.terms[0, role] = coefs, len(coefs)
    return node


def _with_edge(node: WaveletNetwork, q: Sequence[float], sharpness: float) -> WaveletNetwork:
    node.coefs[0, SHARPNESS, 0], node.coefs[0, TURN, 0] = np.log(sharpness), np.pi / 2
    node.terms[0, SHARPNESS : TURN + 1], node.edges[0] = 1, 0
    return _with_polynomial(node, EDGE, q)
