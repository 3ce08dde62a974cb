"""Turn a detection into a node: try each starting shape on nearby tiles, and refine the best."""

import numpy as np

from wmelm_core.learners.wavelets.formula import AMPLITUDE, PHASE, TILE, TURN, WINDOW
from wmelm_core.learners.wavelets.network import Refinement, WaveletNetwork
from wmelm_core.learners.wavelets.scanning import Detection
from wmelm_core.learners.wavelets.starts import starts
from wmelm_core.learners.wavelets.stretching import stretched, traced
from wmelm_core.learners.wavelets.tiles import Tiles

# The share of its gain with which each shape is credited. A wave can half-fit two jumps or peaks at
# once, and a window can half-fit the slopes beside a jump. Both leave an awkward residual.
WAVE_CREDIT, WINDOWED_EDGE_CREDIT, PEAK_CREDIT = 0.7, 0.85, 0.9
DROP_SHARE = 0.2  # a shape that gains less than this share of the best gain is dropped
CLEAR_GAIN = 15  # a node that gains this much is not noise, and is worth stretching
AMPLE_GAIN = 100  # trials may skip tiles as long as this much of the gain remains
TRIAL_TILES = 16  # and as long as this many tiles remain
Family = tuple[bool, bool]  # whether a node has an edge, and whether it has a window


def propose(detection: Detection, residual: Tiles, wavelet: str) -> Refinement | None:
    """The best node for this detection, fitted to `residual.y`; None if no shape gains."""
    d = len(detection.centre)
    order = np.argsort(((residual.x[:, :, TILE // 2] - detection.centre) ** 2).sum(axis=1))
    count = min(2 * d + 1 + detection.rows // 40, len(order))
    stride = int(max(1, min(count / TRIAL_TILES, detection.gain / AMPLE_GAIN)))
    near = residual[order[:count:stride]]

    finished = []
    for (_, windowed), best in _finalists(detection, near, wavelet).items():
        best = best.network.refined(near, 8, best.damping)
        node, gain = best.network, near.sum_of_squares - best.score
        if gain < -CLEAR_GAIN / 2:
            continue
        if d > 1 and not windowed and gain > CLEAR_GAIN:
            node = traced(node, residual, order, count)
        # Scale the node to height 1 on the rows, so the prior penalises a spike between them.
        size = np.abs(node.layer().hidden(near.points)).max() + 1e-9
        node.weights[0] *= size
        node.coefs[0, AMPLITUDE] /= size
        best = node.refined(residual, 3, best.damping)
        gain = residual.sum_of_squares - best.score
        finished.append(stretched(best, residual) if gain > CLEAR_GAIN else best)
    return max(finished, key=lambda refined: _credited_gain(refined, residual), default=None)


def _finalists(detection: Detection, near: Tiles, wavelet: str) -> dict[Family, Refinement]:
    """Refine each starting shape briefly, and keep the best of each family that is promising."""
    sized = [(node, _fit_height(node, near)) for node in starts(detection, near, wavelet)]
    best_gain = max(gain for _, gain in sized)
    if best_gain < DROP_SHARE * min(detection.gain, AMPLE_GAIN):
        return {}
    trials = [node.refined(near, 6, 0.1) for node, gain in sized if gain > DROP_SHARE * best_gain]
    trials.sort(key=lambda refined: -_credited_gain(refined, near))
    top = _credited_gain(trials[0], near)
    finalists = {_family(trials[0]): trials[0]}
    for trial in trials if top > 2 * CLEAR_GAIN else ():
        if _credited_gain(trial, near) > 1.5 * DROP_SHARE * top:
            finalists.setdefault(_family(trial), trial)
    return finalists


def _fit_height(node: WaveletNetwork, tiles: Tiles) -> float:
    """Set the node's weight by least squares, and return the gain."""
    # The height is linearised at 0. The large weight makes the amplitude's prior negligible.
    node.weights[0], node.coefs[0, AMPLITUDE, 0] = 1e3, 0
    _, normal = node.linearised(tiles)
    node.weights[0], node.coefs[0, AMPLITUDE, 0] = 1e3 * normal[0, -1] / normal[0, 0], 1
    return normal[0, -1] ** 2 / normal[0, 0]


def _family(refined: Refinement) -> Family:
    terms = refined.network.terms[0]
    return terms[TURN] > 0, terms[WINDOW] > 0


def _credited_gain(refined: Refinement, tiles: Tiles) -> float:
    gain, (edged, windowed) = tiles.sum_of_squares - refined.score, _family(refined)
    credit = WINDOWED_EDGE_CREDIT**windowed if edged else PEAK_CREDIT
    return min(gain, gain * (WAVE_CREDIT if refined.network.terms[0, PHASE] else credit))
