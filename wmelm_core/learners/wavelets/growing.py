"""Grow a network in rounds: enrich the nodes, add new ones, refine them together, prune."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from wmelm_core.learners.wavelets.edges import settled
from wmelm_core.learners.wavelets.enriching import enriched
from wmelm_core.learners.wavelets.network import WaveletNetwork
from wmelm_core.learners.wavelets.probing import Probes
from wmelm_core.learners.wavelets.proposing import propose
from wmelm_core.learners.wavelets.pruning import Spared, pruned
from wmelm_core.learners.wavelets.scanning import Lead, Scanner
from wmelm_core.learners.wavelets.stretching import stretched
from wmelm_core.learners.wavelets.tiles import NoiseModel, Tiles, tile_order
from wmelm_core.rows import Rows
from wmelm_core.run import Run
from wmelm_core.stored import Floats, Ints

ROUNDS = 30
MOST_COEFS = 400  # the solves grow with its cube, and whole levels are better at such detail
LEAST_LEAD = 17  # polishing seldom lifts a weaker lead over a node's cost
CHANCE = 20  # about the best lead that pure noise gives
SHARE = 0.15  # of the round's best gain; lesser misfits may vanish when the nodes are refined
RIVALS = 4  # strong leads are often one feature, so the first few compete for the first place
REST = 3  # rounds before an edge that would not stretch is tried again


@dataclass(frozen=True)
class WaveletFit:
    """A network after some round. `score` is its deviance plus its cost, and `order` says
    which row is at each place in the tiles."""

    network: WaveletNetwork
    left: Tiles
    noise_model: NoiseModel
    score: float
    order: Ints

    @cached_property
    def finished(self) -> WaveletNetwork:
        return settled(self.network, self.left)

    @property
    def has_background(self) -> bool:
        return self.left.drift.size > 0

    def whitened(self) -> Floats:
        """Each row's residual over σ, with any background taken out."""
        return self.left.white.ravel()[np.argsort(self.order)]


class Grower:
    """Grows networks on one set of rows."""

    def __init__(self, data: Rows, wavelet: str, run: Run) -> None:
        self.order = tile_order(data.x, run.rng)
        self.data, self.wavelet, self.run = data.take(self.order), wavelet, run

    @cached_property
    def _scanner(self) -> Scanner:
        return Scanner(self.data.x, self.data.w, self.run.rng)

    def without_background(self, grown: WaveletFit) -> list[WaveletFit]:
        """The further rounds that leave only noise; just `grown`, if that is all that it left."""
        if not grown.has_background:
            return [grown]
        return list(self.rounds(grown.network, background=False))

    def rounds(
        self, network: WaveletNetwork, background: bool, steps: int = 4
    ) -> Iterator[WaveletFit]:
        """The network after each round, while the score falls. See `tiles` for the background."""
        plain, spared, resting = Tiles.of(self.data, background), Spared(), dict[int, int]()
        residuals, damping, last = network.linearised(plain)[0], 1e-3, np.inf
        most = min(MOST_COEFS, len(self.data) // 3)
        for round_ in range(ROUNDS):
            tiles = plain.calibrated(residuals, network.n_coefs).tiles
            refined = network.refined(tiles, steps, damping)
            damping = min(refined.damping, 1e-2)
            network, residuals = pruned(refined.network, tiles.aimed_at(refined.residuals), spared)
            noise_model = plain.calibrated(residuals, network.n_coefs)
            tiles, score = noise_model.tiles, noise_model.deviance + network.cost
            left = tiles.aimed_at(residuals)
            self.run.progress(1 - 0.85**round_)
            yield WaveletFit(network, left, noise_model, score, self.order)
            if score > last - 2 or network.n_coefs > most or self.run.expired:
                return
            last = score

            white = left.white.ravel()[: len(self.data)] / self.data.w**0.5
            leads = list(islice(self._scanner.leads(white, LEAST_LEAD), 5 + len(network) // 2))
            least = SHARE * max(leads[0].gain - CHANCE, 0) if leads else 0
            network, promised = enriched(network, tiles, least, SHARE)
            if promised:
                refined = network.refined(tiles, 2, damping)
                network, left = refined.network, tiles.aimed_at(refined.residuals)
            for nodes in network.edge_groups() if network.d > 1 else ():
                if resting.get(edge := network.edges[nodes[0]], 0) <= round_:
                    target = network[nodes].put_back(left)
                    before = network[nodes].refined(target, 0)
                    after = stretched(before, target)
                    network = network.with_part(nodes, after.network)
                    left, resting[edge] = (
                        left.aimed_at(after.residuals),
                        round_ + REST * (after is before),
                    )
            strong = [lead for lead in leads if lead.gain > least]
            network, left = self._extended(network, left, strong, SHARE * promised, most)
            residuals = left.y

    def _extended(
        self, network: WaveletNetwork, left: Tiles, leads: list[Lead], best: float, most: int
    ) -> tuple[WaveletNetwork, Tiles]:
        """With a node for each lead that gains its cost, and `SHARE` of the `best` gain so far."""
        rivals = [lead for lead in leads[:RIVALS] if lead.gain > max(3 * CHANCE, leads[0].gain / 3)]
        for heat in [rivals] + [[lead] for lead in leads[len(rivals) == 1 :]]:
            offers = [offer for lead in heat if (offer := propose(lead, left, self.wavelet))]
            offer = min(offers, key=lambda offer: offer.score, default=None)
            gain = 0.0 if offer is None else left.squares - offer.score
            if offer is not None and gain > SHARE * best:
                network, left = network + offer.network, left.aimed_at(offer.residuals)
                best = max(best, gain)
            elif gain <= 0 and heat and heat[0].gain < 2 * CHANCE:
                self._scanner.refuse(heat[0])
            if network.n_coefs > most:
                break
        return network, left


def refit(
    data: Rows, network: WaveletNetwork, background: bool, probes: Probes, run: Run
) -> WaveletFit:
    """The same nodes, refined and pruned on these rows, and pulled back wherever they stray.

    What straying is left counts in the score as an error at new rows would.
    """
    grown = next(Grower(data, "auto", run).rounds(network, background))
    if background or not (strayed := probes.excess(grown.finished)).any():
        return grown
    anchored = probes.anchored(data, strayed)
    mended = next(Grower(anchored, "auto", run).rounds(grown.network, background))
    offers = [grown, next(Grower(data, "auto", run).rounds(mended.network, background, steps=0))]
    harms = [len(data) * np.mean(probes.excess(each.finished) ** 2) for each in offers]
    scored = zip(offers, np.divide(harms, grown.noise_model.noise**2), strict=True)
    return min(
        (replace(each, score=each.score + harm) for each, harm in scored), key=lambda g: g.score
    )
