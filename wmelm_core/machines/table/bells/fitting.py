"""Bell nodes as a part of a table's network: one on every row, or on a sample of the rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import lapack

from wmelm_core.compiled import in_blocks, in_threads
from wmelm_core.layers.bells import Bells
from wmelm_core.layers.warp import Warp, Warped
from wmelm_core.machines.base import Run
from wmelm_core.machines.table.bells.evidence import Evidence, Shape
from wmelm_core.machines.table.task import Part, Task
from wmelm_core.rows import glance
from wmelm_core.stored import Floats, Ints

MAX_INPUTS = 1000  # beyond this there are far more scales than a block of rows can settle
EXACT_ROWS = 2000  # up to here every row may be a centre, at a cost of rows³
CENTRES = (128, 256, 512)  # else the fewest of these that will do, at a cost of rows·centres²
NEARLY = 1.015  # fewer centres will do if they multiply the held-out loss by no more than this
COPIES = 0.25  # the spread of the weights when about one row in fifteen has a copy
SOLVED_ROWS = 50_000  # enough to settle that many weights
RIDGES = (
    1e-3,
    0.03,
    1.0,
)  # what the centres cannot express is not all noise, so less may be better
STEPS, BLOCK = 50, 160  # for a fold's shape
LAST_STEPS, LAST_BLOCK = 80, 256  # for the shape that is kept


@dataclass(frozen=True)
class _View:
    """The inputs and their ranks, from which any blend of the two is made."""

    task: Task
    spreads: Floats
    evidence: Evidence

    @classmethod
    def of(cls, task: Task) -> Self:
        ranked = task.ranks(task.x)
        spreads = np.array([task.x.std(axis=0), ranked.std(axis=0)]) + 1e-9
        plain = task.x / spreads[0]
        return cls(
            task, spreads, Evidence(plain, ranked / spreads[1] - plain, task.centred, task.w)
        )

    def nodes(self, theta: Floats, rows: Ints) -> tuple[Warp, Bells]:
        """Bells of this shape, centred on these rows."""
        shape = Shape.of(theta)
        stretch = (1 - shape.shares) / self.spreads[0] + shape.shares / self.spreads[1]
        warp = self.task.partly_ranked(shape.shares / self.spreads[1] / stretch)
        scales = shape.scales * stretch ** np.array([[2], [2], [1]])
        centres = warp(self.task.x[rows]).T.copy()
        return warp, Bells(centres, scales, shape.heights, np.zeros((len(rows), 1)))


def fit(task: Task, run: Run) -> Part:
    solve = _on_every_row if len(task.x) <= EXACT_ROWS else _on_some_rows
    warp, bells, outputs = solve(task, _View.of(task), run)
    if task.classes:  # the same values, with a prior variance of 1 for what new rows add to a logit
        total = bells.heights.sum()
        bells = replace(bells, heights=bells.heights / total, weights=bells.weights * total)
    return task.regressed("bells", [Warped(warp, (bells,))], outputs)


def _leading(bells: Bells, weights: Floats) -> Bells:
    return replace(bells, centres=bells.centres[:, : len(weights)].copy(), weights=weights.copy())


def _inverse_root(gram: Floats) -> Floats:
    """The upper triangular R with RRᵀ = gram⁻¹, whose leading blocks serve those of `gram`."""
    return lapack.dtrtri(lapack.dpotrf(gram.T, overwrite_a=True)[0], overwrite_c=True)[0]


def _on_every_row(task: Task, view: _View, run: Run) -> tuple[Warp, Bells, list[Floats]]:
    """Each member learns its own shape, so that the rows it leaves out have no say in it.

    The last one starts from the others' mean. A member's outputs for its own rows are leave-one-out ones, since it may pass through those rows.
    """
    y, n, evidence = task.centred, len(task.x), view.evidence
    steps, block = min(STEPS, 10 + n // 7), min(BLOCK, 32 * (1 + n // 120))
    rngs, order = run.rng.spawn(len(task.folds)), run.rng.permutation(n)

    def climb(job: tuple[Ints, np.random.Generator]) -> Floats:
        rows, quiet = np.delete(np.arange(n), job[0]), replace(run.stage(0, 0), rng=job[1])
        return evidence.climb(evidence.usual, rows, block, steps, quiet)

    thetas = in_threads(climb, zip(task.folds, rngs, strict=True))

    def member(job: tuple[Ints, Floats]) -> tuple[Warp, Bells, Floats]:
        fold, theta = job
        rows = order[~np.isin(order, fold)]
        if not len(fold):
            theta = evidence.climb(
                theta, rows, min(2 * block, LAST_BLOCK), steps // 2, run.stage(0.5, 1)
            )
        warp, bells = view.nodes(theta, rows)
        gram = bells.nodes(bells.centres.T.copy())
        gram[np.diag_indices(len(rows))] += 1 / task.w[rows]
        root, outputs = _inverse_root(gram), np.empty(y.shape)
        weights = root @ (root.T @ y[rows])
        missed = weights / np.einsum("ij,ij->i", root, root)[:, None]
        outputs[rows] = y[rows] - missed
        outputs[fold] = bells.nodes(warp(task.x[fold])) @ weights
        # Uneven weights are mostly merged copies; rows that may come again keep their own centres.
        if not len(fold) and len(rows) > 2 * CENTRES[0] and task.w.std() < COPIES:
            weights = _fewer(bells, y[rows], task.w[rows], missed, weights)
        return warp, _leading(bells, weights), outputs

    jobs = list(zip(task.left_out, [*thetas, np.mean(thetas, axis=0)], strict=True))
    fits = in_threads(member, jobs[::-1])[::-1]  # the longest first
    return *fits[-1][:2], [outputs for _, _, outputs in fits]


def _fewer(bells: Bells, y: Floats, w: Floats, missed: Floats, weights: Floats) -> Floats:
    """The weights of a few leading centres if they miss nearly as little; else `weights`."""
    sizes, root = [size for size in CENTRES if 2 * size < len(y)], np.sqrt(w)[:, None]
    whitener = bells.whitener(sizes[-1])
    hidden = bells.nodes(bells.centres.T.copy(), sizes[-1]) @ whitener * root
    solver = _inverse_root(hidden.T @ hidden + np.eye(sizes[-1]))
    turned = hidden @ solver
    moment = turned.T @ (y * root)
    for size in sizes:
        free = 1 - (turned[:, :size] ** 2).sum(axis=1, keepdims=True)
        left_out = (y * root - turned[:, :size] @ moment[:size]) / np.maximum(free, 1e-12)
        if (left_out**2).sum() <= NEARLY * ((missed * root) ** 2).sum():
            return whitener[:size, :size] @ (solver[:size, :size] @ moment[:size])
    return weights


def _on_some_rows(task: Task, view: _View, run: Run) -> tuple[Warp, Bells, list[Floats]]:
    """The members share one shape: among so many rows, a few scales cannot flatter it."""
    y, every, most = task.centred, np.arange(len(task.x)), CENTRES[-1]
    theta = view.evidence.climb(
        view.evidence.usual, every, LAST_BLOCK, LAST_STEPS, run.stage(0, 0.4)
    )
    warp, bells = view.nodes(theta, run.rng.choice(every, most, replace=False))
    whitener, u = bells.whitener(most), warp(task.x)

    def sums(rows: Ints) -> Floats:
        total = np.zeros((most, most + y.shape[1]))
        for some in np.array_split(rows, 1 + len(rows) // 1000):
            run.progress(0.4)
            root = np.sqrt(task.w[some])[:, None]
            hidden = bells.nodes(u[some], most) @ whitener * root
            total += np.hstack([hidden.T @ hidden, hidden.T @ (y[some] * root)])
        return total

    def solved(total: Floats) -> Floats:
        """Weights for each count of centres and each penalty, (most, candidates, k)."""
        found = np.zeros((most, len(CENTRES), len(RIDGES), y.shape[1]))
        for index, ridge in enumerate(RIDGES):
            root = _inverse_root(total[:, :most] + max(ridge, 1e-14 * total.trace()) * np.eye(most))
            moment = root.T @ total[:, most:]
            for place, size in enumerate(CENTRES):
                found[:size, place, index] = root[:size, :size] @ moment[:size]
        return (whitener @ found.reshape(most, -1)).reshape(most, -1, y.shape[1])

    def values(weights: Floats, x: Floats) -> Floats:
        blocks = in_blocks(
            lambda rows: bells.nodes(x[rows], len(weights)) @ weights.reshape(len(weights), -1),
            len(x),
            1000,
        )
        return np.vstack(blocks).reshape(len(x), *weights.shape[1:]).transpose(1, 0, 2)

    others = np.array_split(glance(np.delete(every, task.held), SOLVED_ROWS), 2)
    by_fold = in_threads(sums, [*task.folds, *others])
    whole = sum(by_fold[1:], by_fold[0])
    members = in_threads(solved, [*(whole - fold for fold in by_fold[:-2]), whole])
    held = np.hstack([values(w, u[fold]) for w, fold in zip(members, task.folds, strict=False)])
    losses = ((held - y[task.held]) ** 2).sum(axis=2) @ task.w[task.held]
    losses = losses.reshape(len(CENTRES), -1)
    place = np.flatnonzero(losses.min(axis=1) <= NEARLY * losses.min())[0]
    chosen = np.stack(members)[:, : CENTRES[place], place * len(RIDGES) + losses[place].argmin()]
    return warp, _leading(bells, chosen[-1]), list(values(chosen.transpose(1, 0, 2), u))
