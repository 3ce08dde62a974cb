"""Up to some thousands of rows: three fits, weighed on held-out rows.

1. Whole levels alone, which is kriging.
2. Nodes grown against a background, and whole levels on what they leave.
3. Those nodes, grown on until only noise is left.

Nodes are grown in several runs, each without one fold of the rows. That gives honest errors for
the fold; each run is then refitted to all the rows, and the runs are averaged.
"""

from dataclasses import dataclass, replace

import numpy as np

from wmelm_core.compiled import in_threads
from wmelm_core.layers.base import Layer
from wmelm_core.machines.base import Data, Fit, Run
from wmelm_core.machines.wavelet import blending
from wmelm_core.machines.wavelet.neighbourhoods import folds
from wmelm_core.machines.wavelet.nodes.growing import Grower, Grown
from wmelm_core.machines.wavelet.nodes.starts import trend
from wmelm_core.machines.wavelet.noise import precision
from wmelm_core.machines.wavelet.reporting import milestone, report
from wmelm_core.machines.wavelet.whole_levels.evidence import choose
from wmelm_core.machines.wavelet.whole_levels.smoothers import Smoother, smoother
from wmelm_core.stored import Floats, Ints

FOLDS = 5
NODE_ROWS = 20  # with fewer, no node could be told from chance
GROWING_ROWS = 6000  # more would find little else, and slowly
RUN_ROWS = 12_000  # rows times inputs, over all the runs; a large table has fewer runs
TRIAL_ROUNDS = 3
HARM = 1.03  # nodes that raise the held-out error by this factor are fitting a rough field


@dataclass(frozen=True)
class _Runs:
    """What the runs share. `data` is warped, and weighted by its noise."""

    data: Data
    fold: Ints
    wavelet: str
    seeds: Ints

    def grower(self, k: int, run: Run) -> Grower:
        rng = np.random.default_rng(self.seeds[k])
        rows = rng.permutation(np.flatnonzero(self.fold != k))[:GROWING_ROWS]
        return Grower(self.data.take(rows), self.wavelet, replace(run, rng=rng))

    def grow(self, k: int, run: Run, n_stages: int) -> list[Grown]:
        grower, network, stages = self.grower(k, run), trend(self.data.x.shape[1]), []
        for stage in range(n_stages):
            *_, grown = grower.rounds(network, background=stage == 0)
            network = grown.network
            stages.append(grown)
        return stages

    def refit(self, k: int, run: Run, stages: list[Grown]) -> list[Grown]:
        rng = np.random.default_rng(self.seeds[k])
        grower = Grower(self.data, self.wavelet, replace(run, rng=rng))
        return [grower.refit(grown.network, stage == 0) for stage, grown in enumerate(stages)]


def fit(data: Data, wavelet: str, run: Run) -> Fit:
    n, d = data.x.shape
    spectrum = choose(data, run.stage(0, 0.1))
    alone = smoother(spectrum, data.x, data.w)
    missed = alone.errors(data.y[:, None])[:, 0]
    if n < NODE_ROWS or run.expired:
        layers = alone.layers(data.y, run.stage(0.9, 1))
        return _fit(data, layers, np.arange(n), missed, [], spectrum.noise)

    x, fold = spectrum.warped(data.x), folds(data.x, FOLDS, run.rng)
    runs = _Runs(replace(data, x=x), fold, wavelet, run.rng.integers(2**62, size=FOLDS))
    pilot, history = _pilot(runs, alone, missed, run.stage(0.1, 0.3))
    left = _left_by(pilot[-1], runs, run) if pilot else missed * data.w**0.5
    evenness = precision(x, data.y - missed, left)
    runs = replace(runs, data=replace(runs.data, w=data.w * evenness))
    n_runs = int(np.clip(RUN_ROWS // (n * d), 2, FOLDS)) if pilot else FOLDS

    def member(k: int) -> tuple[list[Floats], list[Grown]]:
        stage = run.stage(0.3 + 0.4 * k / n_runs, 0.3 + 0.4 * (k + 1) / n_runs)
        reusable = k == 0 and not np.ptp(evenness)
        stages = pilot if reusable else runs.grow(k, stage, len(pilot))
        return [data.y - grown.finished.at(x) for grown in stages], runs.refit(k, stage, stages)

    networks, residuals = [], np.tile(data.y[:, None, None], n_runs)
    if pilot:
        leftovers, refitted = zip(*in_threads(member, range(n_runs)), strict=True)
        networks = [blending.averaged(stage) for stage in zip(*refitted, strict=True)]
        residuals = np.array(leftovers).T
    rest = replace(data, y=data.y - (networks[0].at(x) if pilot else 0), w=runs.data.w)
    after = smoother(choose(rest, run.stage(0.7, 0.8), spectrum), data.x, rest.w)

    parts = np.tile(missed[:, None], n_runs), after.errors(residuals[:, 0])
    errors = np.concatenate([np.stack(parts, axis=1), residuals[:, 1:]], axis=1)
    held = np.flatnonzero(fold < n_runs)
    shares = blending.shares(errors[held], fold[held], (data.w * evenness**0.5)[held])
    layers, noise = [], after.spectrum.noise
    for levels, y, share in zip((alone, after), (data.y, rest.y), shares, strict=False):
        layers += levels.layers(share * y, run.stage(0.8, 0.95)) if share else []
    for network, share in zip(networks, shares[1:], strict=False):
        layers += [spectrum.within(network.layer(share, noise))] if share else []
    return _fit(data, layers, held, errors[held, :, fold[held]] @ shares, history, noise)


def _pilot(
    runs: _Runs, alone: Smoother, missed: Floats, run: Run
) -> tuple[list[Grown], list[tuple[int, float]]]:
    """The first run's stages, as many as are of use, and its history."""
    data, grower, held, history = runs.data, runs.grower(0, run), runs.fold == 0, []
    for round_, grown in enumerate(grower.rounds(trend(data.x.shape[1]), background=True)):
        history.append(milestone(grown))
        if round_ == TRIAL_ROUNDS and grown.calibration.rough and data.x.shape[1] > 1:
            errors = alone.errors((data.y - grown.finished.at(data.x))[:, None])[:, 0]
            if np.abs(errors[held]).sum() > HARM * np.abs(missed[held]).sum():
                return [], []
    if grown.calibration.rough and data.x.shape[1] > 1:
        return [grown], history
    rounds = list(grower.rounds(grown.network, background=False))
    return [grown, rounds[-1]], history + [milestone(each) for each in rounds[-1:]]


def _left_by(grown: Grown, runs: _Runs, run: Run) -> Floats:
    """Each row's weighted residual, with any background taken out."""
    grower = Grower(runs.data, runs.wavelet, run.stage(0.3, 0.3))
    left = np.empty(len(runs.data))
    left[grower.order] = grower.refit(grown.network, True).left.white.ravel()[: len(left)]
    return left


def _fit(
    data: Data,
    layers: list[Layer],
    held: Ints,
    errors: Floats,
    history: list[tuple[int, float]],
    noise: float,
) -> Fit:
    rmse = np.average(errors**2, weights=data.w[held]) ** 0.5
    return Fit(tuple(layers), held, data.y[held] - errors, report(layers, history, rmse, noise))
