"""Extend an edge or a wave beyond the patch where it was found, so that one node replaces many."""

from wmelm_core.learners.wavelets.edges import blur
from wmelm_core.learners.wavelets.formula import EDGE, PHASE, POWER, TURN, WINDOW
from wmelm_core.learners.wavelets.network import Refinement, WaveletNetwork, degree_steps
from wmelm_core.learners.wavelets.tiles import Tiles
from wmelm_core.stored import Ints

MAX_STRETCHES, STEPS = 5, 8
GROWTH = 1.7  # the factor by which the traced area grows; a larger one loses the edge
MIN_SHARE = 0.05  # of the node's gain, that a higher degree or a further stretch must add


def _widened(
    subset: WaveletNetwork, tiles: Tiles, role: int, z_factor: float, raise_degree: bool
) -> Refinement:
    """Refine the nodes again, with z multiplied by `z_factor`, which widens the window.

    A factor of 0 removes the window. `raise_degree` adds a degree to the polynomial of this `role`.
    """
    subset = subset.copy()
    if role == EDGE and subset.d > 1:
        blur(subset, tiles)
    subset.coefs[:, WINDOW:] *= z_factor
    if z_factor == 0:
        subset.terms[:, POWER:], subset.coefs[:, POWER:] = 0, 0
    if raise_degree:
        subset.terms[:, role] = degree_steps(subset.d)[0][role, subset.terms[0, role]]
    return subset.refined(tiles, STEPS, 0.03)


def traced(node: WaveletNetwork, tiles: Tiles, order: Ints, count: int) -> WaveletNetwork:
    """Refit an edge without a window on more and more tiles, from the first `count` of `order`."""
    while True:
        seen = tiles[order[:count]]
        plain, raised = (
            _widened(node, seen, EDGE, 1, raise_degree) for raise_degree in (False, True)
        )
        pays = raised.score < plain.score - MIN_SHARE * (seen.sum_of_squares - plain.score)
        best = raised if pays else plain
        node = best.network
        if count >= len(order) or best.score > seen.sum_of_squares:
            return node
        count = int(count * GROWTH) + 1


def stretched(best: Refinement, tiles: Tiles) -> Refinement:
    """Widen the window of a wave, or of the nodes on an edge, for as long as the score falls."""
    terms = best.network.terms
    role = EDGE if terms[0, TURN] else PHASE
    for _ in range(MAX_STRETCHES if terms[0, role] else 0):
        start = best
        windowed = start.network.terms[:, WINDOW].any()
        # Each move is a `z_factor` and `raise_degree`: no window, a wider one, or a higher degree.
        moves = [(0.0, False)] * bool(role == EDGE and windowed)
        moves += [(0.5, False)] * bool(windowed or start.network.d > 1)
        moves += [(0.6, True)] * (role == PHASE or start.network.d > 1)
        for z_factor, raise_degree in moves:
            tried = _widened(start.network, tiles, role, z_factor, raise_degree)
            margin = 1 + (raise_degree and len(terms) == 1) * MIN_SHARE * (
                tiles.sum_of_squares - best.score
            )
            best = tried if tried.score < best.score - margin else best
        if start.score - best.score <= MIN_SHARE * max(tiles.sum_of_squares - best.score, 0):
            break
    return best
