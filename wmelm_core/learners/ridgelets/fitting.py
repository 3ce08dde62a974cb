"""Fit ridgelets: train each fold model, polish and prune it if it has one stage, and average."""

from functools import partial

import numpy as np

from wmelm_core.layers.base import Layer
from wmelm_core.layers.linear import Linear
from wmelm_core.layers.warp import Warp, Warped
from wmelm_core.learners.ridgelets.fold_model import ROUNDS, AdamModel, RidgeletNetwork, Schedule
from wmelm_core.learners.ridgelets.inputs import ScaledInputs
from wmelm_core.learners.ridgelets.layer import Ridgelets
from wmelm_core.learners.ridgelets.polishing import polished
from wmelm_core.learners.ridgelets.pruning import pruned
from wmelm_core.numerics.compiled import in_threads
from wmelm_core.numerics.subsets import fewest
from wmelm_core.run import Run
from wmelm_core.stored import Floats
from wmelm_core.validation import early_stopping
from wmelm_core.validation.candidate import Candidate
from wmelm_core.validation.cross_validation import CrossValidation

# For one stage and for two: Adam's steps for 1,000 rows, and its peak learning rate. Two stages
# are blended with other learners, and a longer training did that blend no good.
PACES = {1: (2000, 0.035), 2: (1300, 0.05)}
GROWTH = 0.65  # of the steps, as a power of the rows
COMPARED_ROWS = 50_000  # on which the fold models' variance is measured
UPDATE_PRIOR = 1000.0  # an update is expected to move a node's weight by about 0.03


def schedule_for(cv: CrossValidation, stages: int, width: int | None = None) -> Schedule:
    """Width and work grow more slowly than the rows. Small tables take smaller batches."""
    n, (steps, rate) = len(cv.x), PACES[stages]
    width = width or 16 * int(np.clip(round(n**0.25 / (1 + stages)), 1, 8))
    batch = 32 if n < 3000 else 64 if n < 50_000 else 128
    steps = int(steps * (n / 1000) ** GROWTH * min(1, 64 / batch))
    return Schedule((width, max(16, width - 16))[:stages], max(steps, 4 * ROUNDS), batch, rate)


def _overfitting(stopping: early_stopping.EarlyStopping) -> bool:
    losses = stopping.losses
    return len(losses) > 4 and min(losses[-3:]) > 1.01 * min(losses)


def fit(cv: CrossValidation, inputs: ScaledInputs, schedule: Schedule, run: Run) -> Candidate:
    """The mean of the fold models, as a candidate for an ensemble."""
    rngs = run.rng.spawn(len(cv.left_out))
    models = [AdamModel(cv, inputs, schedule, *job) for job in zip(cv.left_out, rngs, strict=True)]
    stopping = early_stopping.train(cv, models, ROUNDS, _overfitting, run.stage(0, 0.8))
    nets = [model.nets[stopping.best_for(index)] for index, model in enumerate(models)]
    if len(schedule.widths) == 1:
        if not cv.has_classes:
            nets = polished(cv, inputs, nets, _held_out_rmse(cv, inputs, nets), run.stage(0.8, 1))
        error = _held_out_rmse(cv, inputs, nets)
        nets = in_threads(partial(pruned, inputs=inputs, error=error), nets)
    outputs = in_threads(lambda net: net(inputs.u), nets)
    out_of_fold = cv.out_of_fold(outputs)
    variance = 0.0
    if not cv.has_classes:
        variance = float(np.var([each[:COMPARED_ROWS] for each in outputs], axis=0).mean())
    outputs[-1] = np.mean(outputs, axis=0)
    ridge = UPDATE_PRIOR * cv.noise_variance(out_of_fold)
    layers = _sum(nets, np.full(len(nets), 1 / len(nets)), inputs.warp, ridge)
    history = [{"round": done + 1} | cv.score(loss) for done, loss in enumerate(stopping.losses)]
    name = "ridgelets" if inputs.scales.ndim == 1 else "principal ridgelets"
    thinned = partial(_thinned, nets, inputs.warp, ridge)
    return Candidate(name, layers, out_of_fold, outputs, history, False, variance, thinned=thinned)


def _held_out_rmse(cv: CrossValidation, inputs: ScaledInputs, nets: list[RidgeletNetwork]) -> float:
    out_of_fold = [net(inputs.u[fold]) for net, fold in zip(nets, cv.folds, strict=False)]
    return float(np.sqrt(cv.noise_variance(np.vstack(out_of_fold))))


def _thinned(
    nets: list[RidgeletNetwork], warp: Warp | None, ridge: float, x: Floats, allowed: float
) -> tuple[Layer, ...]:
    """The fewest of the networks that stand in for the mean of them all."""
    u = x if warp is None else warp(x)
    values, k = np.column_stack([net(u).ravel() for net in nets]), nets[0].line.shape[1]
    kept, shares = fewest(values, np.full((len(nets), 1), 1 / len(nets)), 0.0, allowed / k)
    return _sum([nets[index] for index in kept], shares[:, 0], warp, ridge)


def _sum(
    nets: list[RidgeletNetwork], shares: Floats, warp: Warp | None, ridge: float
) -> tuple[Layer, ...]:
    """Their weighted sum. Networks of one stage, whose sizes differ, become one wide one."""
    firsts, seconds = [net.nodes.first for net in nets], [net.nodes.second for net in nets]
    weights = [share * net.nodes.weights for share, net in zip(shares, nets, strict=True)]
    if seconds[0].size:
        nodes = Ridgelets(np.vstack(firsts), np.vstack(seconds), np.vstack(weights), ridge)
    else:
        nodes = Ridgelets.one_stage(np.hstack(firsts)[0], np.hstack(weights)[0], ridge)
    line = Linear(np.roll(np.tensordot(shares, [net.line for net in nets], 1), 1, axis=0))
    return (line, nodes) if warp is None else (Warped(warp, (line, nodes)),)
