"""Many rows: nodes grown on a sample, then whole levels of B-splines on all that they leave.

Every node that a lattice can hold is folded into it, so most of a prediction is one look-up.
"""

from dataclasses import replace
from itertools import islice

import numpy as np
from scipy.ndimage import correlate1d

from wmelm_core.compiled import in_blocks
from wmelm_core.layers import base
from wmelm_core.layers.base import Layer
from wmelm_core.layers.lattice import Lattice, gather, summed
from wmelm_core.layers.linear import Linear
from wmelm_core.machines.base import Data, Fit, Run
from wmelm_core.machines.wavelet.nodes.growing import Grower
from wmelm_core.machines.wavelet.nodes.network import Network
from wmelm_core.machines.wavelet.nodes.starts import trend
from wmelm_core.machines.wavelet.reporting import milestone, report
from wmelm_core.machines.wavelet.whole_levels import cascade
from wmelm_core.machines.wavelet.whole_levels.evidence import choose
from wmelm_core.stored import Floats, Ints

GROWING_ROWS, REFINING_ROWS, HELD_ROWS = 4000, 20_000, 20_000
ROUNDS = 4  # for each stage; with this many rows, whole levels pick up what more rounds would
JUDGED_ROWS = 600  # enough evidence for the warp and the inputs' scales
TABLE_SIDES = (4096, 128, 32)  # of the lattice into which smooth nodes are folded
FAITHFUL = 1e-3  # the error that folding one node may make, as a share of the noise


def fit(data: Data, wavelet: str, run: Run) -> Fit:
    n, d = data.x.shape
    drawn = run.rng.choice(n, min(n, HELD_ROWS + REFINING_ROWS), replace=False)
    held, drawn = np.split(drawn, [min(max(n // 5, 1), HELD_ROWS)])
    spectrum = choose(data.take(drawn[:GROWING_ROWS]), run.stage(0, 0.1), most_rows=JUDGED_ROWS)
    seen = replace(data, x=spectrum.warped(data.x))
    sample, history = seen.take(drawn), []

    table, sharp, noise = np.zeros([3] * d), list[Layer](), spectrum.noise
    if wavelet != "bspline":
        network = trend(d)
        grower = Grower(sample.take(slice(GROWING_ROWS)), wavelet, run.stage(0.1, 0.5))
        for background in (True, False):
            rounds = list(islice(grower.rounds(network, background), ROUNDS + 1))
            history += [milestone(grown) for grown in rounds[not background :]]
            network = rounds[-1].network
            if rounds[-1].calibration.rough:
                break
        grown = Grower(sample, wavelet, run.stage(0.5, 0.6)).refit(network, background)
        noise = grown.calibration.noise
        table, sharp = _tabulated(grown.finished, sample.x[:GROWING_ROWS], noise)

    left = data.y - _values([Lattice(table, 1.0), *sharp], seen.x)
    line = _line(data.x[drawn], left[drawn], data.w[drawn])
    left -= _values([line], data.x)
    scales, w = np.linalg.norm(spectrum.metric, axis=1), data.w.copy()
    w[held] = 0
    levels = cascade.fit(Data(seen.x, left, w), scales, run.stage(0.6, 0.8))
    errors = left[held] - gather(seen.x[held], levels)
    if len(held) > n / 20:
        levels = cascade.fit(replace(seen, y=left), scales, run.stage(0.8, 1))

    rmse = np.average(errors**2, weights=data.w[held]) ** 0.5
    lattice = Lattice(summed(table, levels), max(rmse**2, 1e-8))
    layers = [line, *map(spectrum.within, [lattice, *sharp])]
    return Fit(tuple(layers), held, data.y[held] - errors, report(layers, history, rmse, noise))


def _values(layers: list[Layer], x: Floats) -> Floats:
    return np.concatenate(in_blocks(lambda rows: base.values(layers, x[rows])[:, 0], len(x)))


def _line(x: Floats, y: Floats, w: Floats) -> Linear:
    design = np.column_stack([np.ones(len(x)), x]) * w[:, None] ** 0.5
    return Linear(np.linalg.lstsq(design, y * w**0.5)[0][:, None])


def _tabulated(network: Network, x: Floats, noise: float) -> tuple[Floats, list[Layer]]:
    """The lattice weights of the smooth nodes, and a layer of the others.

    Weights of (−f₋ + 10f − f₊)/8 at the cells' centres match a quadratic, and miss by about a
    hundredth of the third difference.
    """
    d, side = network.d, TABLE_SIDES[network.d - 1]
    hidden = network.layer().hidden
    stencil = list(zip((-1.5, -0.5, 0.5, 1.5), (-1, 3, -3, 1), strict=True))
    thirds = [sum(c * hidden(x + at * axis / side) for at, c in stencil) for axis in np.eye(d)]
    misses = np.abs(network.weights) * np.sqrt(np.mean(np.square(thirds), axis=(0, 1))) / 100
    smooth: Ints = misses < max(FAITHFUL * noise, 1e-7)

    table = np.zeros([side + 4] * d)
    if smooth.any():
        centres = (np.indices(table.shape).reshape(d, -1).T - 1.5) / side
        table = network[smooth].at(centres).reshape(table.shape)
    for axis in range(d):
        table = correlate1d(table, np.array([-1, 10, -1]) / 8, axis)
    sharp: list[Layer] = [] if smooth.all() else [network[~smooth].layer(noise=noise)]
    return table[(slice(1, -1),) * d], sharp
