"""Bell nodes as a part of a table's network."""

import time
from dataclasses import replace

from wmelm_core.layers.warp import Warped
from wmelm_core.machines.base import Run
from wmelm_core.machines.table.bells import few_rows, many_rows
from wmelm_core.machines.table.bells.view import View
from wmelm_core.machines.table.task import Part, Task

MAX_INPUTS = 1000  # beyond this there are far more scales than a block of rows can settle
EXACT_ROWS = 2000  # up to here an exact solve takes about as long as the other parts
SOLVE_SECONDS = 1.5  # for that many rows or more, on one slow core


def affordable(task: Task, run: Run) -> bool:
    """A solve cannot stop halfway, so it is not begun unless it fits in the time that is left."""
    seconds = SOLVE_SECONDS * min(len(task.x) / EXACT_ROWS, 1) ** 2
    return task.x.shape[1] <= MAX_INPUTS and time.monotonic() + seconds < run.deadline


def fit(task: Task, run: Run) -> Part:
    solve = few_rows.fit if len(task.x) <= EXACT_ROWS else many_rows.fit
    warp, bells, outputs = solve(task, View.of(task), run)
    if task.classes:  # the same values, with a prior variance of 1 for what new rows add to a logit
        total = bells.heights.sum()
        bells = replace(bells, heights=bells.heights / total, weights=bells.weights * total)
    return task.regressed("bells", [Warped(warp, (bells,))], outputs)
