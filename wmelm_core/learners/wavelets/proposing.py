"""From a lead to a node: its possible shapes race on the nearby tiles, and the best go on."""

import numpy as np

from wmelm_core.learners.wavelets.formula import AMPLITUDE, PHASE, TILE, TURN, WINDOW
from wmelm_core.learners.wavelets.network import Refined, WaveletNetwork
from wmelm_core.learners.wavelets.scanning import Lead
from wmelm_core.learners.wavelets.starts import starts
from wmelm_core.learners.wavelets.stretching import stretched, traced
from wmelm_core.learners.wavelets.tiles import Tiles

# The share of its gain that a shape is credited with. A wave can half-fit two jumps or peaks at
# once, and a window can half-fit the slopes beside a jump; either leaves a mess for later nodes.
WAVE_CREDIT, WINDOWED_EDGE_CREDIT, PEAK_CREDIT = 0.7, 0.85, 0.9
HOPELESS = 0.2  # a shape that gains less than this share of the leader's drops out
CLEAR_GAIN = 15  # a node that gains this much is surely real, and is worth following further
PLENTY = 100  # a gain that still shows clearly on a share of the tiles
RACE_TILES = 16


def propose(lead: Lead, left: Tiles, wavelet: str) -> Refined | None:
    """The best node for this lead, fitted to the residual `left.y`; None if it has gone stale."""
    d = len(lead.centre)
    order = np.argsort(((left.x[:, :, TILE // 2] - lead.centre) ** 2).sum(axis=1))
    count = min(2 * d + 1 + lead.rows // 40, len(order))
    near = left[order[: count : int(max(1, min(count / RACE_TILES, lead.gain / PLENTY)))]]

    sized = [(node, _fit_height(node, near)) for node in starts(lead, near, wavelet)]
    most = max(gain for _, gain in sized)
    if most < HOPELESS * min(lead.gain, PLENTY):
        return None
    raced = [node.refined(near, 6, 0.1) for node, gain in sized if gain > HOPELESS * most]
    raced.sort(key=lambda refined: -_merit(refined, near))
    top = _merit(raced[0], near)
    finalists = {_family(raced[0]): raced[0]}
    for rival in raced if top > 2 * CLEAR_GAIN else ():
        if _merit(rival, near) > 1.5 * HOPELESS * top:
            finalists.setdefault(_family(rival), rival)

    finished = []
    for (_, windowed), best in finalists.items():
        best = best.network.refined(near, 8, best.damping)
        node, gain = best.network, near.squares - best.score
        if gain < -CLEAR_GAIN / 2:
            continue
        if d > 1 and not windowed and gain > CLEAR_GAIN:
            node = traced(node, left, order, count)
        # The amplitude's prior is set by what the rows show, so a needle between them is dear.
        size = np.abs(node.layer().hidden(near.points)).max() + 1e-9
        node.weights[0] *= size
        node.coefs[0, AMPLITUDE] /= size
        best = node.refined(left, 3, best.damping)
        finished.append(stretched(best, left) if left.squares - best.score > CLEAR_GAIN else best)
    return max(finished, key=lambda refined: _merit(refined, left), default=None)


def _fit_height(node: WaveletNetwork, tiles: Tiles) -> float:
    """Set the node's weight by least squares, and return the gain."""
    node.weights[0], node.coefs[0, AMPLITUDE, 0] = 1e3, 0
    _, normal = node.linearised(tiles)
    node.weights[0], node.coefs[0, AMPLITUDE, 0] = 1e3 * normal[0, -1] / normal[0, 0], 1
    return normal[0, -1] ** 2 / normal[0, 0]


def _family(refined: Refined) -> tuple[bool, bool]:
    """Whether the node has an edge, and whether a window."""
    terms = refined.network.terms[0]
    return terms[TURN] > 0, terms[WINDOW] > 0


def _merit(refined: Refined, tiles: Tiles) -> float:
    gain, (edged, windowed) = tiles.squares - refined.score, _family(refined)
    credit = WINDOWED_EDGE_CREDIT**windowed if edged else PEAK_CREDIT
    return min(gain, gain * (WAVE_CREDIT if refined.network.terms[0, PHASE] else credit))
