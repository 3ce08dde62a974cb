"""The automatic machine for tables: several kinds of node, weighed on held-out rows."""

from typing import Any

from wmelm_core.machines.base import Data, Fit, Run
from wmelm_core.machines.table import line
from wmelm_core.machines.table.stacking import stack
from wmelm_core.machines.table.steps import boosting
from wmelm_core.machines.table.task import Task


def fit(data: Data, params: Any, run: Run) -> Fit:
    task = Task.of(data, run.rng)
    return stack(task, [line.fit(task), boosting.fit(task, boosting.Grid.of(task.x), run)])
