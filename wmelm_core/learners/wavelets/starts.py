"""Starting points for refinement: the first network, and the shapes to try at a detection."""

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
from wmelm_core.learners.wavelets.scanning import Detection
from wmelm_core.learners.wavelets.tiles import Tiles
from wmelm_core.stored import Floats

STEP_SCALE = 0.25  # the length, in the unit box, over which a jump's height may vary
CUSP_GAIN = 30  # a weaker detection cannot pay for a cusp's two further coefficients


def trend(d: int) -> WaveletNetwork:
    """A network of one node without a window: a plane, which may later gain curvature."""
    node = _constant(np.full(d, 0.5), 0.5)
    node.coefs[0, AMPLITUDE], node.terms[0, AMPLITUDE], node.weights[0] = 0, 1 + d, 10
    return node


def trend_with_jumps(jumps: Floats) -> WaveletNetwork:
    """The trend of a curve, and an edge for each row of `jumps`: position, width and height."""
    network = trend(1)
    for position, width, height in jumps:
        step = _with_edge(
            _constant(np.full(1, position), STEP_SCALE), [0, 1], 6 * STEP_SCALE / width
        )
        step.weights[0] = height / 2
        network += step
    return network


def starts(detection: Detection, tiles: Tiles, wavelet: str) -> Iterator[WaveletNetwork]:
    """Bumps, cusps, waves and edges of height 1 that resemble `tiles.y` near the detection."""
    x, wavenumber = tiles.points, float(np.linalg.norm(detection.frequency))
    u = (x - detection.centre) / detection.scale
    taper, phase = np.exp(-(u**2).sum(axis=1)), float(np.angle(detection.amplitude))
    tapered = taper * tiles.whitened.ravel()
    crest = x[(tapered * np.cos(phase + u @ detection.frequency)).argmax()]
    centre, scale = (
        (crest, 2 * detection.scale / wavenumber)
        if wavenumber
        else (detection.centre, detection.scale)
    )

    yield _bump(centre, scale)
    if detection.gain > CUSP_GAIN:
        cusp = _bump(crest, scale)
        cusp.terms[0, POWER:WINDOW], cusp.coefs[0, POWER:WINDOW, 0] = 1, (np.log(0.5), -1)
        yield cusp
    if wavenumber and wavelet != "gaussian":
        yield _with_polynomial(
            _bump(detection.centre, detection.scale), PHASE, [phase, *detection.frequency]
        )
    if wavelet != "auto":
        return

    d, normals = x.shape[1], [detection.frequency] * bool(wavenumber)
    if d > 1:
        squares = EXPONENTS[d - 1, 1 : n_terms(d, 2)].max(axis=1) == 2
        yield _with_edge(_constant(centre, scale), [0.7, *-1.0 * squares], 2)  # a disc
        plane = np.column_stack([np.ones(len(u)), u])
        gram = (plane.T * taper) @ plane + 1e-6 * np.eye(d + 1)
        normals.append(np.linalg.solve(gram, (plane.T * taper) @ tiles.y.ravel())[1:])
    sharpness = 2 * wavenumber if d == 1 else detection.rows ** (1 / d) / 2
    curvature = [0.0] * (n_terms(d, 2) - d - 1) * (d > 1)
    for normal in normals:
        normal = normal / (np.linalg.norm(normal) + 1e-300)
        order = np.argsort(along := u @ normal)
        cut = np.abs(np.cumsum(tapered[order][:-1])).argmax()
        position = detection.centre + detection.scale * normal * along[order[cut : cut + 2]].mean()
        yield _with_edge(_constant(position, detection.scale), [0, *normal, *curvature], sharpness)
        yield _with_edge(_bump(position, 2 * detection.scale), [0, *normal], 2 * sharpness)


def _constant(centre: Floats, scale: float) -> WaveletNetwork:
    """One node that is 1 everywhere."""
    frames = np.empty((1, 2, len(centre) + 1))
    frames[..., :-1], frames[..., -1] = centre, scale
    coefs, terms = np.zeros((1, ROLES, TERMS)), np.zeros((1, ROLES), np.int64)
    coefs[0, AMPLITUDE, 0] = terms[0, AMPLITUDE] = 1
    return WaveletNetwork(frames, coefs, terms, np.ones(1), np.full(1, NO_EDGE))


def _bump(centre: Floats, scale: float) -> WaveletNetwork:
    d, node = len(centre), _constant(centre, scale)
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
