"""The main loop: each round refines the nodes, prunes them, and adds coefficients and nodes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from wmelm_core.learners.wavelets.enriching import enriched
from wmelm_core.learners.wavelets.network import WaveletNetwork
from wmelm_core.learners.wavelets.proposing import propose
from wmelm_core.learners.wavelets.pruning import FailedTrials, pruned
from wmelm_core.learners.wavelets.scanning import Detection, Scanner
from wmelm_core.learners.wavelets.stretching import stretched
from wmelm_core.learners.wavelets.tiles import NoiseModel, Tiles, tile_order
from wmelm_core.rows import Rows
from wmelm_core.run import Run
from wmelm_core.stored import Floats, Ints

MAX_ROUNDS = 30
MAX_COEFS = 400  # a solve grows with the cube of this, and a Gaussian process suits finer detail
MIN_DETECTED_GAIN = 17  # a weaker detection seldom pays for a node, even after refinement
NOISE_GAIN = 20  # about the largest gain that the scanner finds in pure noise
# A change must gain this share of the round's best gain. Smaller misfits may vanish when the nodes
# are refined.
MIN_SHARE = 0.15
# Strong detections often show one feature, so this many compete to be the round's first node.
COMPETITORS = 4
STRETCH_PAUSE = 3  # rounds before an edge that would not stretch is tried again


@dataclass(frozen=True)
class WaveletFit:
    """A network after some round, with its residual and its noise model.

    `score` is the deviance plus the network's cost. `order` has the row at each position in the
    tiles.
    """

    network: WaveletNetwork
    residual: Tiles
    noise_model: NoiseModel
    score: float
    order: Ints

    @property
    def has_background(self) -> bool:
        return self.residual.basis.size > 0

    def whitened(self) -> Floats:
        """Each row's residual over σ, with any background removed."""
        return self.residual.whitened.ravel()[np.argsort(self.order)]


class Grower:
    """Grows networks on one set of rows. `wavelet` limits the shapes of the nodes."""

    def __init__(self, data: Rows, wavelet: str, run: Run) -> None:
        self.order = tile_order(data.x, run.rng)
        self.data, self.wavelet, self.run = data.take(self.order), wavelet, run

    @cached_property
    def _scanner(self) -> Scanner:
        return Scanner(self.data.x, self.data.w, self.run.rng)

    def without_background(self, fit: WaveletFit) -> list[WaveletFit]:
        """Further rounds, in which nodes must explain the background too; `[fit]` if none."""
        if not fit.has_background:
            return [fit]
        return list(self.rounds(fit.network, background=False))

    def rounds(
        self, network: WaveletNetwork, background: bool, steps: int = 4
    ) -> Iterator[WaveletFit]:
        """Yield the fit after each round, for as long as the score falls.

        With `background`, smooth misfit is discounted, as `tiles` describes.
        """
        unscaled = Tiles.of(self.data, background)
        failed, paused_until = FailedTrials(), dict[int, int]()
        residuals, damping, last_score = network.linearised(unscaled)[0], 1e-3, np.inf
        max_coefs = min(MAX_COEFS, len(self.data) // 3)
        for round_ in range(MAX_ROUNDS):
            tiles = unscaled.noise_model(residuals, network.n_coefs).tiles
            refined = network.refined(tiles, steps, damping)
            damping = min(refined.damping, 1e-2)
            network, residuals = pruned(
                refined.network, tiles.with_target(refined.residuals), failed
            )
            noise_model = unscaled.noise_model(residuals, network.n_coefs)
            tiles, score = noise_model.tiles, noise_model.deviance + network.cost
            residual = tiles.with_target(residuals)
            self.run.progress(1 - 0.85**round_)
            yield WaveletFit(network, residual, noise_model, score, self.order)
            if score > last_score - 2 or network.n_coefs > max_coefs or self.run.expired:
                return
            last_score = score

            whitened = residual.whitened.ravel()[: len(self.data)] / self.data.w**0.5
            found = self._scanner.detections(whitened, MIN_DETECTED_GAIN)
            detections = list(islice(found, 5 + len(network) // 2))
            min_gain = MIN_SHARE * max(detections[0].gain - NOISE_GAIN, 0) if detections else 0
            network, expected_gain = enriched(network, tiles, min_gain, MIN_SHARE)
            if expected_gain:
                refined = network.refined(tiles, 2, damping)
                network, residual = refined.network, tiles.with_target(refined.residuals)
            if network.d > 1:
                network, residual = _with_stretched_edges(network, residual, paused_until, round_)
            strong = [each for each in detections if each.gain > min_gain]
            network, residual = self._with_new_nodes(
                network, residual, strong, MIN_SHARE * expected_gain, max_coefs
            )
            residuals = residual.y

    def _with_new_nodes(
        self,
        network: WaveletNetwork,
        residual: Tiles,
        detections: list[Detection],
        best_gain: float,
        max_coefs: int,
    ) -> tuple[WaveletNetwork, Tiles]:
        """Add a node for each detection that gains its cost and `MIN_SHARE` of `best_gain`."""
        strong = max(3 * NOISE_GAIN, detections[0].gain / 3) if detections else 0
        competitors = [each for each in detections[:COMPETITORS] if each.gain > strong]
        for batch in [competitors] + [[each] for each in detections[len(competitors) == 1 :]]:
            options = filter(None, (propose(each, residual, self.wavelet) for each in batch))
            option = min(options, key=lambda option: option.score, default=None)
            gain = 0.0 if option is None else residual.sum_of_squares - option.score
            if option is not None and gain > MIN_SHARE * best_gain:
                network, residual = network + option.network, residual.with_target(option.residuals)
                best_gain = max(best_gain, gain)
            elif gain <= 0 and batch and batch[0].gain < 2 * NOISE_GAIN:
                self._scanner.reject(batch[0])
            if network.n_coefs > max_coefs:
                break
        return network, residual


def _with_stretched_edges(
    network: WaveletNetwork, residual: Tiles, paused_until: dict[int, int], round_: int
) -> tuple[WaveletNetwork, Tiles]:
    """Stretch each edge that is not paused, and pause those that gain nothing by it."""
    for nodes in network.edge_groups():
        if paused_until.get(edge := network.edges[nodes[0]], 0) <= round_:
            target = network[nodes].partial_residual(residual)
            before = network[nodes].refined(target, 0)
            after = stretched(before, target)
            network = network.with_nodes(nodes, after.network)
            residual = residual.with_target(after.residuals)
            paused_until[edge] = round_ + STRETCH_PAUSE * (after is before)
    return network, residual


def refit(
    data: Rows, network: WaveletNetwork, background: bool, run: Run, steps: int = 4
) -> WaveletFit:
    """Refine and prune the nodes on these rows."""
    return next(Grower(data, "auto", run).rounds(network, background, steps))
