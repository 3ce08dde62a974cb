"""Many rows: a sparse fit first, and then whole levels of B-splines on all that it leaves.

For a curve, the sparse fit is polynomial segments on the means of fine cells. Otherwise it is nodes
grown on a sample. Every node that a lattice can hold is folded into it, so most of a prediction is
one look-up.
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
from wmelm_core.machines.wavelet.reporting import report
from wmelm_core.machines.wavelet.segments.partition import FEWEST_PLACES
from wmelm_core.machines.wavelet.segments.weighing import weighed_partition
from wmelm_core.machines.wavelet.whole_levels import cascade
from wmelm_core.machines.wavelet.whole_levels.cells import Cells
from wmelm_core.machines.wavelet.whole_levels.evidence import choose
from wmelm_core.stored import Floats, Ints

GROWING_ROWS, REFINING_ROWS, HELD_ROWS = 4000, 16_000, 20_000
ROUNDS = 5  # for each stage; with this many rows, whole levels pick up what more rounds would
JUDGED_ROWS = 600  # enough evidence for the warp and the inputs' scales
CURVE_CELLS = 2**17
TABLE_SIDES = (4096, 128, 32)  # of the lattice into which smooth nodes are folded
FAITHFUL = 1e-3  # the error that folding one node may make, as a share of the noise
History = list[tuple[int, float]]


def fit(data: Data, wavelet: str, run: Run) -> Fit:
    n, d = data.x.shape
    drawn = run.rng.choice(n, min(n, HELD_ROWS + REFINING_ROWS), replace=False)
    held, drawn = np.split(drawn, [min(max(n // 10, 1), HELD_ROWS)])
    spectrum = choose(data.take(drawn[:GROWING_ROWS]), run.stage(0, 0.1), most_rows=JUDGED_ROWS)
    seen = replace(data, x=spectrum.warped(data.x))
    unseen, w = seen.take(held), data.w.copy()
    w[held] = 0

    table, sharp, history = np.zeros([3] * d), list[Layer](), [(0, _rms(unseen.y))]
    if d == 1 and wavelet == "auto":
        cells = Cells.of(seen.x, w, data.y, np.array([CURVE_CELLS]))
        means = Data(cells.x, cells.pull / cells.w, cells.w)
        if len(means) >= FEWEST_PLACES:
            sharp = [weighed_partition(means, run.stage(0.1, 0.6))[0].layer()]
            history += [(sharp[0].n_nodes, _rms(unseen.y - _values(sharp, unseen.x)))]
    elif wavelet != "bspline":
        table, sharp = _nodes(seen.take(drawn), unseen, wavelet, history, run.stage(0.1, 0.6))

    left = data.y - _values([Lattice(table, 1.0), *sharp], seen.x)
    line = _line(data.x[drawn], left[drawn], data.w[drawn])
    left -= _values([line], data.x)
    scales = np.linalg.norm(spectrum.metric, axis=1)
    levels = cascade.fit(Data(seen.x, left, w), scales, run.stage(0.6, 0.8))
    errors = left[held] - gather(unseen.x, levels)
    if len(held) > n / 20:
        levels = cascade.fit(replace(seen, y=left), scales, run.stage(0.8, 1))

    rmse = _rms(errors)
    lattice = Lattice(summed(table, levels), max(rmse**2, 1e-8))
    layers = [line, *map(spectrum.within, [lattice, *sharp])]
    return Fit(tuple(layers), held, unseen.y - errors, report(layers, history, rmse, rmse))


def _nodes(
    sample: Data, unseen: Data, wavelet: str, history: History, run: Run
) -> tuple[Floats, list[Layer]]:
    """The nodes, as from `_tabulated`. Each round is added to `history`."""
    few, network = sample.take(slice(GROWING_ROWS)), trend(sample.x.shape[1])
    grower, shown = Grower(few, wavelet, run.stage(0, 0.8)), unseen.take(slice(GROWING_ROWS))
    for background in (True, False):
        for grown in islice(grower.rounds(network, background), ROUNDS + 1):
            history.append((len(grown.network), _rms(shown.y - grown.network.at(shown.x))))
        network = grown.network
        if (textured := grown.calibration.rough) or not grown.left.drift.size:
            break
    grown = next(Grower(sample, wavelet, run.stage(0.8, 1)).rounds(network, textured))
    return _tabulated(grown.finished, few.x, grown.calibration.noise)


def _rms(errors: Floats) -> float:
    return float(np.mean(errors**2) ** 0.5)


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
    thirds = np.array(
        [sum(c * hidden(x + at * axis / side) for at, c in stencil) for axis in np.eye(d)]
    )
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
