"""Step nodes as a part of a table's network: how many clusters, and of what size."""

from dataclasses import dataclass

import numpy as np

from wmelm_core.layers.linear import Linear
from wmelm_core.layers.steps import Shorts, Steps, ranked
from wmelm_core.machines.base import Run
from wmelm_core.machines.table.steps.adding import add_clusters
from wmelm_core.machines.table.steps.growing import LANES
from wmelm_core.machines.table.task import Part, Task, members_folds, train_together
from wmelm_core.rows import glance
from wmelm_core.stored import Floats, Ints

MAX_EDGES = 1023
CELLS, RATE, SHARE, INPUT_SHARE, RIDGE, LEAST, MARGIN, FLOOR = (
    32,
    0.04,
    0.6,
    0.5,
    2.0,
    1.5,
    8.0,
    1e-3,
)
PER_ROUND, ROUNDS = 40, 40
CLASS_RIDGE, CLASS_LEAST, CLASS_RATE = 0.3, 0.01, 0.04
PATIENCE, TOL = 3, 0.002


@dataclass(frozen=True)
class Grid:
    """Where steps may sit: `edges`, (d, e); the rows' `ranks` among them; each input's count."""

    edges: Floats
    ranks: Shorts
    n_ranks: Shorts

    @classmethod
    def of(cls, x: Floats) -> "Grid":
        found = [_edges(column) for column in np.sort(glance(x, 50_000).T)]
        edges = np.full((len(found), max(1, *map(len, found))), 2.0)
        for row, some in zip(edges, found, strict=True):
            row[: len(some)] = some
        return cls(
            edges, ranked(x, edges), np.array([max(len(f), 1) + 1 for f in found], np.uint16)
        )


def _edges(ordered: Floats) -> Floats:
    """Midpoints between distinct values; if those are many, evenly spread among them."""
    distinct = ordered[np.r_[True, np.diff(ordered) > 0]]
    middles = (distinct[1:] + distinct[:-1]) / 2
    return middles[np.linspace(0, len(middles) - 1, min(len(middles), MAX_EDGES)).astype(int)]


class _Member:
    def __init__(
        self, task: Task, grid: Grid, fold: Ints, start: Floats | None, rng: np.random.Generator
    ) -> None:
        w = task.weights_without(fold)
        self.task, self.grid, self.fold, self.rng = task, grid, fold, rng
        self.w, self.constant = w.astype(np.float32), task.constant(w)
        self.targets = np.ascontiguousarray(task.targets.T, np.float32)
        self.outputs = np.empty(self.targets.shape)
        self.outputs.T[:] = self.constant if start is None else start
        self.steps: list[Shorts] = []
        self.weights: list[Floats] = []

    def advance(self) -> Floats:
        (n, d), k, rng = self.task.x.shape, len(self.targets), self.rng
        lanes = LANES * int(np.ceil(d * INPUT_SHARE / LANES))
        order = rng.random((PER_ROUND, d)).argsort(axis=1)[:, : max(min(lanes, d - 1), min(d, 3))]
        chosen = np.ascontiguousarray(order[:, np.arange(lanes) % order.shape[1]], np.uint16)
        cells = int(np.clip(n // 10, 2, CELLS))
        self.steps.append(np.empty((PER_ROUND, 3, cells), np.uint16))
        self.weights.append(np.empty((PER_ROUND, cells, k)))
        rate, ridge, least = (
            (RATE, RIDGE, LEAST) if k == 1 else (CLASS_RATE, CLASS_RIDGE, CLASS_LEAST)
        )
        add_clusters(
            self.grid.ranks, self.grid.n_ranks, self.targets, self.w, self.outputs,
            chosen, rng.random(chosen.shape, np.float32), rng.integers(2**31, size=PER_ROUND),
            SHARE, rate, ridge, least, MARGIN, FLOOR, self.steps[-1], self.weights[-1],
        )  # fmt: skip
        return self.outputs.T[self.fold]


def _stalled(curve: list[float]) -> bool:
    return len(curve) > PATIENCE and min(curve[-PATIENCE:]) > (1 - TOL) * min(curve[:-PATIENCE])


def fit(task: Task, grid: Grid, run: Run) -> Part:
    folds = members_folds(task)
    members = [
        _Member(task, grid, fold, None, rng)
        for fold, rng in zip(folds, run.rng.spawn(len(folds)), strict=True)
    ]
    curve, held = train_together(task, members, ROUNDS, _stalled, run)
    whole, kept = members[-1], int(np.argmin(curve)) + 1
    steps = np.concatenate(whole.steps[:kept]).transpose(1, 0, 2).copy()
    layer = Steps(grid.edges, *steps, np.concatenate(whole.weights[:kept]), 10 * task.noise(held))
    level = Linear(np.vstack([whole.constant, np.zeros((task.x.shape[1], len(whole.constant)))]))
    history = [
        {"nodes": layer.n_nodes * (done + 1) // kept} | task.score(loss)
        for done, loss in enumerate(curve[:kept])
    ]
    return Part("steps", (level, layer), held, history)
