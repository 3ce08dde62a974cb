"""Follow an edge or a wave beyond the patch where it was found, so that one node does for many."""

from wmelm_core.learners.wavelets.edges import blur
from wmelm_core.learners.wavelets.formula import EDGE, PHASE, POWER, TURN, WINDOW
from wmelm_core.learners.wavelets.network import Refined, WaveletNetwork, ladders
from wmelm_core.learners.wavelets.tiles import Tiles
from wmelm_core.stored import Ints

STRETCHES, STEPS = 5, 8
WIDENING = 1.7  # tiles taken in at a time, as a factor; faster loses the trail
WORTHWHILE = 0.05  # of a node's gain; a degree added for less is one that a wider view might undo


def _loosened(
    part: WaveletNetwork, tiles: Tiles, role: int, narrowness: float, bend: bool
) -> Refined:
    """Refined again with z scaled by `narrowness`, and with one more degree if it may `bend`."""
    part = part.copy()
    if role == EDGE and part.d > 1:
        blur(part, tiles)
    part.coefs[:, WINDOW:] *= narrowness
    if narrowness == 0:
        part.terms[:, POWER:], part.coefs[:, POWER:] = 0, 0
    if bend:
        part.terms[:, role] = ladders(part.d)[0][role, part.terms[0, role]]
    return part.refined(tiles, STEPS, 0.03)


def traced(node: WaveletNetwork, tiles: Tiles, order: Ints, count: int) -> WaveletNetwork:
    """Carry an edge without a window from the first `count` tiles of `order` to all of them."""
    while True:
        seen = tiles[order[:count]]
        plain, bent = (_loosened(node, seen, EDGE, 1, bend) for bend in (False, True))
        pays = bent.score < plain.score - WORTHWHILE * (seen.squares - plain.score)
        best = bent if pays else plain
        node = best.network
        if count >= len(order) or best.score > seen.squares:
            return node
        count = int(count * WIDENING) + 1


def stretched(best: Refined, tiles: Tiles) -> Refined:
    """Open the window of a wave, or of the nodes along an edge, for as long as that pays."""
    terms = best.network.terms
    role = EDGE if terms[0, TURN] else PHASE
    for _ in range(STRETCHES if terms[0, role] else 0):
        start = best
        windowed = start.network.terms[:, WINDOW].any()
        moves = [(0.0, False)] * bool(role == EDGE and windowed)
        moves += [(0.5, False)] * bool(windowed or start.network.d > 1)
        moves += [(0.6, True)] * (role == PHASE or start.network.d > 1)
        for narrowness, bend in moves:
            tried = _loosened(start.network, tiles, role, narrowness, bend)
            margin = 1 + (bend and len(terms) == 1) * WORTHWHILE * (tiles.squares - best.score)
            best = tried if tried.score < best.score - margin else best
        if start.score - best.score <= WORTHWHILE * max(tiles.squares - best.score, 0):
            break
    return best
