"""Cross-validated boosting: how many trees to grow, of what size, and on which inputs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from wmelm_core.learners.trees import thinning
from wmelm_core.learners.trees.adding import add_trees
from wmelm_core.learners.trees.growing import SplitLimits
from wmelm_core.learners.trees.histograms import SLOTS
from wmelm_core.learners.trees.layer import Trees
from wmelm_core.learners.trees.ranks import Shorts, ranked
from wmelm_core.rows import subsample
from wmelm_core.run import Run
from wmelm_core.stored import Floats, Ints
from wmelm_core.validation import early_stopping
from wmelm_core.validation.candidate import Candidate
from wmelm_core.validation.cross_validation import CrossValidation

GRADIENT_STEP = 0.05  # of the box; a shorter one would see single splits, and not the trend
MAX_EDGES = 1023
MAX_BINS = 128  # of a histogram; 64 lost up to 3% on tables with fine detail
PER_ROUND = 32  # trees between checks of the held-out loss
MAX_SAMPLED = 100_000  # rows on which one tree's splits are chosen
FEW_INPUTS = 28  # a tree may use this many inputs, or a quarter of them if that is more
ROWS_PER_LEAF = 25  # the mean leaf has at least this many rows
# λ, and a leaf's least sum of Hessians. For classes a row's Hessian is at most a quarter.
RIDGE, CLASS_RIDGE = (2.0, 1.5), (0.6, 0.005)
TOLERANCE = 0.001  # stop when a round gains less than this share of the loss
HOPEFUL_ROUNDS = 5  # for which a round's gain is expected to go on
TRIAL_WEIGHTS = 0, 0.15, 0.35, 0.6, 1  # of the trees, in a blend with the other learners
MORE_ROWS = 1.2  # the model of all the rows keeps this many times the best number of trees
MAX_WEIGHTS = 2**20  # 8 MB. Every leaf has one for each class, so many classes get fewer trees.
UPDATE_PRIOR = 10.0  # an update is expected to rescale a group of trees by about a third


@dataclass(frozen=True)
class Preset:
    """Boosting's settings. `min_gain` and `refine_gain` are as in `SplitLimits`."""

    name: str
    rounds: int  # at most; more would slow prediction for little gain
    leaves: int
    rate: float  # the learning rate
    row_share: float  # of the rows, on which a tree's splits are chosen
    rows_per_bin: int
    min_gain: float
    refine_gain: float


# Small trees with exact thresholds suit rules. Many large, varied ones suit the rough effects that
# other learners leave in their residuals.
CRISP = Preset("crisp trees", 16, 10, 0.12, 0.95, 6, min_gain=6.0, refine_gain=0.0)
CRISP_FOR_CLASSES = replace(CRISP, leaves=32, min_gain=3.0)  # up to 2% better on clean classes
RESIDUAL = Preset("residual trees", 32, 48, 0.08, 0.7, 24, min_gain=1e-3, refine_gain=1.0)


@dataclass(frozen=True)
class BinnedInputs:
    """The thresholds `edges`, (d, e), each row's `ranks` among them, and the ranks' counts."""

    edges: Floats
    ranks: Shorts
    n_ranks: Shorts

    @classmethod
    def of(cls, x: Floats) -> Self:
        found = [_edges(column) for column in np.sort(subsample(x, 50_000).T)]
        counts = np.array([max(len(some), 1) for some in found])
        edges = np.full((len(found), counts.max()), 2.0)
        for row, some in zip(edges, found, strict=True):
            row[: len(some)] = some
        return cls(edges, ranked(x, edges), (counts + 1).astype(np.uint16))


def _edges(ordered: Floats) -> Floats:
    """Midpoints between distinct values; if those are many, evenly spread among them."""
    distinct = ordered[np.r_[True, np.diff(ordered) > 0]]
    middles = (distinct[1:] + distinct[:-1]) / 2
    return middles[np.linspace(0, len(middles) - 1, min(len(middles), MAX_EDGES)).astype(int)]


class FoldModel:
    """Boosting without the rows of `fold`, from the outputs `start`, a round at a time."""

    def __init__(
        self,
        cv: CrossValidation,
        binned: BinnedInputs,
        preset: Preset,
        fold: Ints,
        start: Floats,
        rng: np.random.Generator,
    ) -> None:
        self.cv, self.binned, self.fold, self.rng = cv, binned, fold, rng
        self.preset = preset
        self.w = cv.weights_without(fold).astype(np.float32)
        self.targets = np.ascontiguousarray(cv.targets.T, np.float32)
        self.outputs = np.add(start.T, cv.intercept[:, None], order="C")
        n, d = cv.x.shape
        self.leaves = int(np.clip(n // ROWS_PER_LEAF, 4, preset.leaves))
        self.n_bins = int(np.clip(n // preset.rows_per_bin, 16, MAX_BINS))
        self.slots = SLOTS * -(-min(d, max(FEW_INPUTS, d // 4)) // SLOTS)
        self.uses = np.zeros(d)
        self.splits: list[Shorts] = []
        self.weights: list[Floats] = []

    def _inputs(self) -> Shorts:
        """Inputs for each tree of a round, favouring those that recent trees split on first."""
        odds = self.uses + 0.2 * self.uses.mean() + 1e-9
        order = (self.rng.exponential(size=(PER_ROUND, len(odds))) / odds).argsort(axis=1)
        return np.ascontiguousarray(order[:, np.arange(self.slots) % len(odds)], np.uint16)

    def advance(self) -> Floats:
        (k, n), rng, chosen = self.outputs.shape, self.rng, self._inputs()
        splits = np.empty((PER_ROUND, 3, self.leaves), np.uint16)
        weights = np.empty((PER_ROUND, self.leaves, k))
        bin_counts = np.where(np.arange(PER_ROUND) % 2, self.n_bins, max(self.n_bins // 4, 16))
        preset = self.preset
        limits = SplitLimits(
            *(CLASS_RIDGE if k > 1 else RIDGE), preset.min_gain, preset.refine_gain
        )
        seeds = rng.integers(2**31, size=PER_ROUND)
        share = min(preset.row_share, MAX_SAMPLED / n)
        add_trees(
            self.binned.ranks, self.binned.n_ranks, self.targets, self.w, self.outputs, chosen,
            bin_counts, seeds, share, preset.rate, limits, splits, weights,
        )  # fmt: skip
        self.splits.append(splits)
        self.weights.append(weights)
        made = (splits[:, 0] < self.leaves) / np.arange(1, self.leaves + 1)
        self.uses = self.uses / 2 + np.bincount(splits[:, 1].ravel(), made.ravel(), len(self.uses))
        return self.outputs.T[self.fold] - self.cv.intercept

    def layer(self, rounds: int, out_of_fold: Floats, factor: float = 1.0) -> Trees:
        """The trees of the first rounds, times `factor`."""
        splits = np.concatenate(self.splits[:rounds])
        leaves = 1 + max((splits[:, 0] < self.leaves).sum(axis=1).max(), 1)  # of the largest tree
        parents, inputs, cuts = splits[:, :, :leaves].transpose(1, 0, 2).copy()
        weights = factor * np.concatenate(self.weights[:rounds])[:, :leaves]
        ridge = UPDATE_PRIOR * self.cv.noise_variance(out_of_fold)
        layer = Trees(self.binned.edges, parents, inputs, cuts, weights, ridge, GRADIENT_STEP)
        return layer.without_unused_edges()


def _stalled(
    others: Floats, tolerance: float, mixed: list[float], stopping: early_stopping.EarlyStopping
) -> bool:
    """Whether the trees have ceased to improve a blend with the `others`, and will not catch up.

    `mixed` collects the loss of that blend after each round.
    """
    cv, losses = stopping.cv, stopping.losses
    blends = (others + share * (stopping.out_of_fold - others) for share in TRIAL_WEIGHTS)
    mixed.append(min(cv.losses(blend).mean() for blend in blends))
    if len(losses) < 2 or mixed[-1] < (1 - tolerance) * mixed[-2]:
        return False
    ratio = min(losses) / (min(losses[:-1]) + 1e-300)
    return bool(min(losses) * ratio**HOPEFUL_ROUNDS >= (1 - 2 * tolerance) * mixed[-1])


def fit(
    preset: Preset,
    cv: CrossValidation,
    binned: BinnedInputs,
    starts: Sequence[Floats],
    others: Floats,
    run: Run,
    wanted: float = 0.0,
) -> Candidate:
    """Boost each fold model from its outputs in `starts`, which may be zero.

    `others` has the ensemble's out-of-fold outputs so far. Boosting stops if it cannot help them,
    or does so too slowly to save the share `wanted` of their loss.
    """
    jobs = zip(cv.left_out, starts, run.rng.spawn(len(starts)), strict=True)
    models = [FoldModel(cv, binned, preset, *job) for job in jobs]
    most = MAX_WEIGHTS // (PER_ROUND * models[0].leaves * len(cv.intercept))
    rounds = int(np.clip(most, 1, preset.rounds))
    stalled = partial(_stalled, others, max(TOLERANCE, wanted / HOPEFUL_ROUNDS), [])
    stopping = early_stopping.train(cv, models, rounds, stalled, run)
    final = models[-1]
    kept = min(round((stopping.best + 1) * MORE_ROWS), len(stopping.losses))
    layer = final.layer(kept, stopping.out_of_fold)
    history = [
        {"nodes": layer.n_nodes * (done + 1) // kept} | cv.score(loss)
        for done, loss in enumerate(stopping.losses[:kept])
    ]
    before = cv.out_of_fold(starts)
    out_of_fold, thinned = stopping.out_of_fold - before, partial(thinning.thinned, layer)
    return Candidate(
        preset.name, (layer,), out_of_fold, (), history, bool(before.any()), thinned=thinned
    )
