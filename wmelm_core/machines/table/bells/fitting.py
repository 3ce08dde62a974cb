"""Bell nodes as a part of a table's network: one on every row, or on a sample of many rows."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack

from wmelm_core.compiled import in_blocks, in_threads
from wmelm_core.layers.bells import Bells
from wmelm_core.layers.warp import Warp, Warped
from wmelm_core.machines.base import Run
from wmelm_core.machines.table.bells import evidence
from wmelm_core.machines.table.task import Part, Task
from wmelm_core.stored import Floats, Ints

MAX_INPUTS = 100  # beyond this there are more scales than a block of rows can settle
EXACT_ROWS = 2000  # up to here every row is a centre, at a cost of rows³
CENTRES = 512  # for more rows, at a cost of rows·centres²
STEPS, FOLD_BLOCK, BIG = 50, 160, 2


@dataclass(frozen=True)
class _View:
    """The inputs and their ranks, from which any blend of the two is made."""

    task: Task
    spreads: Floats
    plain: Floats
    bend: Floats

    @classmethod
    def of(cls, task: Task) -> "_View":
        ranked = task.ranks(task.x)
        spreads = np.array([task.x.std(axis=0), ranked.std(axis=0)]) + 1e-9
        plain = task.x / spreads[0]
        return cls(task, spreads, plain, ranked / spreads[1] - plain)

    def nodes(self, shape: evidence.Shape, centres: Ints) -> tuple[Warp, Bells]:
        """Bells of this shape on these rows, in the unit box."""
        stretch = (1 - shape.shares) / self.spreads[0] + shape.shares / self.spreads[1]
        warp = self.task.partly_ranked(shape.shares / self.spreads[1] / stretch)
        scales = shape.scales * stretch ** np.array([[2], [2], [1]])
        places = warp(self.task.x[centres]).T.copy()
        return warp, Bells(places, scales, shape.heights, np.zeros((len(centres), 1)))


def suits(task: Task) -> bool:
    """On many rows, least squares on classes adds nothing to the other parts' logits."""
    return task.x.shape[1] <= MAX_INPUTS and (len(task.x) <= EXACT_ROWS or not task.classes)


def fit(task: Task, run: Run) -> Part:
    view, y = _View.of(task), task.centred
    solve = _on_every_row if len(y) <= EXACT_ROWS else _on_some_rows
    warp, bells, outputs = solve(task, view, y, run)
    return task.regressed("bells", Warped(warp, (bells,)), outputs)


def _on_every_row(task: Task, view: _View, y: Floats, run: Run) -> tuple[Warp, Bells, list[Floats]]:
    """Each member learns its own shape, so that the rows it leaves out have no say in it."""

    def member(job: tuple[Ints, np.random.Generator]) -> tuple[Warp, Bells, Floats]:
        fold, rng = job
        rows = rng.permutation(np.delete(np.arange(len(y)), fold))
        block = min(FOLD_BLOCK if len(fold) else 256, 32 * (1 + len(rows) // 100), len(rows))
        steps = min(STEPS, 15 + len(rows) // 10) * (1 if len(fold) else BIG)
        shape = evidence.learn(
            view.plain, view.bend, y, task.w, rows, block, steps, _quiet(run, rng)
        )
        warp, bells = view.nodes(shape, rows)
        gram = bells.nodes(bells.centres.T.copy())
        gram[np.diag_indices(len(rows))] += 1 / task.w[rows]
        root = lapack.dtrtri(lapack.dpotrf(gram.T, overwrite_a=True)[0], overwrite_c=True)[0]
        weights, outputs = root @ (root.T @ y[rows]), np.empty(y.shape)
        outputs[rows] = y[rows] - weights / np.einsum("ij,ij->i", root, root)[:, None]
        outputs[fold] = bells.nodes(warp(task.x[fold])) @ weights
        return warp, replace(bells, weights=weights), outputs

    jobs = list(zip(task.left_out, run.rng.spawn(len(task.left_out)), strict=True))
    fits = in_threads(member, jobs[::-1])[::-1]  # the longest first
    return *fits[-1][:2], [outputs for _, _, outputs in fits]


def _quiet(run: Run, rng: np.random.Generator) -> Run:
    """A member's run, which can be cancelled but does not move the progress back and forth."""
    return replace(run.stage(0, 0), rng=rng)


def _on_some_rows(task: Task, view: _View, y: Floats, run: Run) -> tuple[Warp, Bells, list[Floats]]:
    """The members share one shape: among so many rows, a few scales cannot flatter it."""
    every = np.arange(len(y))
    steps = 2 * STEPS
    shape = evidence.learn(view.plain, view.bend, y, task.w, every, 256, steps, run.stage(0, 0.4))
    warp, bells = view.nodes(shape, run.rng.choice(every, CENTRES, replace=False))
    whitener, u = bells.whitener(CENTRES), warp(task.x)

    def sums(rows: Ints) -> Floats:
        total = np.zeros((CENTRES, CENTRES + y.shape[1]))
        for some in np.array_split(rows, 1 + len(rows) // 1000):
            run.progress(0.4)
            root = np.sqrt(task.w[some])[:, None]
            hidden = bells.nodes(u[some]) @ whitener * root
            total += np.hstack([hidden.T @ hidden, hidden.T @ (y[some] * root)])
        return total

    by_fold = in_threads(sums, [*task.folds, *np.array_split(np.delete(every, task.held), 2)])
    whole = sum(by_fold) + np.eye(*by_fold[0].shape)
    solved = [
        whitener @ cho_solve(cho_factor(each[:, :CENTRES]), each[:, CENTRES:])
        for each in [*(whole - fold for fold in by_fold[:-2]), whole]
    ]
    together, outputs = (
        replace(bells, weights=np.hstack(solved)),
        np.zeros((len(y), y.shape[1] * len(solved))),
    )
    in_blocks(lambda rows: together.add_values(u[rows], outputs[rows]), len(y), 2048)
    return warp, replace(bells, weights=solved[-1]), np.hsplit(outputs, len(solved))
