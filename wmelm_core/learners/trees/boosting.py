"""Step nodes as a part of a table's network: how many clusters, of what size, on which inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from wmelm_core.learners.trees.adding import add_clusters
from wmelm_core.learners.trees.growing import Limits
from wmelm_core.learners.trees.histograms import LANES
from wmelm_core.learners.trees.layer import Shorts, Trees, ranked
from wmelm_core.rows import subsample
from wmelm_core.run import Run
from wmelm_core.stored import Floats, Ints
from wmelm_core.validation import early_stopping
from wmelm_core.validation.candidate import Candidate
from wmelm_core.validation.cross_validation import CrossValidation

MAX_EDGES = 1023
PER_ROUND = 32  # clusters
MAX_DRAWN = 100_000  # rows that shape one cluster
FEW_INPUTS = 28  # a cluster sees this many inputs, or a quarter of them if that is more
ROWS_PER_CELL = 25  # on average, in the largest cluster that a table may have
# λ and a cell's least curvature, which for classes is at most a quarter of its count of rows.
RIDGE, CLASS_RIDGE = (2.0, 1.5), (0.6, 0.005)
PATIENCE, TOLERANCE = 3, 0.002  # stop when this many rounds gain less than this share
TASTE = 0.15  # or when this share of them does not help the other parts, and never will
MORE_ROWS = 1.2  # the member that sees every row can bear this many times the others' clusters
UPDATE_PRIOR = 10.0  # new rows are expected to rescale a run of clusters by about a third


@dataclass(frozen=True)
class Style:
    """How clusters are grown; `floor` and `clear` are as in `Limits`."""

    name: str
    rounds: int  # at most; more would slow prediction for little gain
    cells: int
    rate: float  # the share of each cluster's Newton step that is taken
    row_share: float  # of the rows, to shape a cluster
    rows_per_grid: int
    luck: float  # each input's gain is cut by up to this share, at random
    floor: float
    clear: float


# Many different large clusters suit rough, gradual effects; a few exact small ones suit rules.
SOFT = Style("soft steps", 40, 48, 0.06, 0.6, 24, luck=0.8, floor=1e-3, clear=2.0)
CRISP = Style("crisp steps", 16, 10, 0.12, 0.95, 6, luck=0.1, floor=6.0, clear=0.0)
RESIDUAL = Style("residual steps", 20, 32, 0.08, 0.7, 24, luck=0.5, floor=1e-3, clear=1.0)


@dataclass(frozen=True)
class BinnedInputs:
    """Where steps may sit: `edges`, (d, e); the rows' `ranks` among them; each input's count."""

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


class _Member:
    def __init__(
        self,
        cv: CrossValidation,
        places: BinnedInputs,
        style: Style,
        fold: Ints,
        start: Floats,
        rng: np.random.Generator,
    ) -> None:
        self.cv, self.places, self.fold, self.rng = cv, places, fold, rng
        self.style = style
        self.w = cv.weights_without(fold).astype(np.float32)
        self.targets = np.ascontiguousarray(cv.targets.T, np.float32)
        self.outputs = np.add(start.T, cv.intercept[:, None], order="C")
        n, d = cv.x.shape
        self.cells = int(np.clip(n // ROWS_PER_CELL, 4, style.cells))
        self.grid = int(np.clip(n // style.rows_per_grid, 16, 256))
        self.seen = min(d, max(FEW_INPUTS, d // 4))
        lanes = LANES * -(-self.seen // LANES)
        self.luck = np.tile(1 - style.luck * rng.random((53, lanes), np.float32), self.grid)
        self.uses = np.zeros(d)
        self.steps: list[Shorts] = []
        self.weights: list[Floats] = []

    def _inputs(self) -> Shorts:
        """Inputs for each cluster of a round, favouring those that made the early steps so far."""
        lanes = self.luck.shape[1] // self.grid
        appeal = self.uses + 0.2 * self.uses.mean() + 1e-9
        order = (self.rng.exponential(size=(PER_ROUND, len(appeal))) / appeal).argsort(axis=1)
        return np.ascontiguousarray(order[:, np.arange(lanes) % len(appeal)], np.uint16)

    def advance(self) -> Floats:
        (k, n), rng, chosen = self.outputs.shape, self.rng, self._inputs()
        steps = np.empty((PER_ROUND, 3, self.cells), np.uint16)
        weights = np.empty((PER_ROUND, self.cells, k))
        grids = np.where(np.arange(PER_ROUND) % 2, self.grid, max(self.grid // 4, 16))
        style = self.style
        limits = Limits(*(CLASS_RIDGE if k > 1 else RIDGE), style.floor, style.clear)
        seeds, share = rng.integers(2**31, size=PER_ROUND), min(style.row_share, MAX_DRAWN / n)
        add_clusters(
            self.places.ranks, self.places.n_ranks, self.targets, self.w, self.outputs, chosen,
            grids, seeds, self.luck, share, style.rate, limits, steps, weights,
        )  # fmt: skip
        self.steps.append(steps)
        self.weights.append(weights)
        made = (steps[:, 0] < self.cells) / np.arange(1, self.cells + 1)
        self.uses = self.uses / 2 + np.bincount(steps[:, 1].ravel(), made.ravel(), len(self.uses))
        return self.outputs.T[self.fold] - self.cv.intercept


def _stalled(rounds_allowed: int, rival: Floats, stopping: early_stopping.EarlyStopping) -> bool:
    cv, losses = stopping.cv, stopping.losses
    if len(losses) <= PATIENCE:
        return False
    pace = min(losses[-PATIENCE:]) / (min(losses[:-PATIENCE]) + 1e-300)
    hope = min(losses) * pace ** ((rounds_allowed - len(losses)) / PATIENCE / 3)
    mixed = cv.losses(rival + TASTE * (stopping.out_of_fold - rival)).mean()
    return pace > 1 - TOLERANCE or min(hope, mixed) > cv.losses(rival).mean()


def fit(
    style: Style,
    cv: CrossValidation,
    places: BinnedInputs,
    starts: Sequence[Floats],
    rival: Floats,
    run: Run,
) -> Candidate:
    """Steps on what each member's `starts` miss. `rival` is the other parts' held-out outputs."""
    jobs = zip(cv.left_out, starts, run.rng.spawn(len(starts)), strict=True)
    members = [_Member(cv, places, style, *job) for job in jobs]
    stopping = early_stopping.train(
        cv, members, style.rounds, partial(_stalled, style.rounds, rival), run
    )
    whole = members[-1]
    kept = min(round((stopping.best + 1) * MORE_ROWS), len(whole.steps))
    parents, inputs, cuts = np.concatenate(whole.steps[:kept]).transpose(1, 0, 2).copy()
    weights, ridge = (
        np.concatenate(whole.weights[:kept]),
        UPDATE_PRIOR * cv.noise_variance(stopping.out_of_fold),
    )
    layer = Trees(places.edges, parents, inputs, cuts, weights, ridge)
    history = [
        {"nodes": layer.n_nodes * (done + 1) // kept} | cv.score(loss)
        for done, loss in enumerate(stopping.losses[:kept])
    ]
    before = cv.out_of_fold(starts)
    return Candidate(
        style.name, (layer,), stopping.out_of_fold - before, (), history, bool(before.any())
    )
