"""The automatic machine for tables: a line, ridgelets, bells and steps, weighed on held-out rows."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from wmelm_core.machines.base import Data, Fit, Run
from wmelm_core.machines.table import line, stacking
from wmelm_core.machines.table.bells import fitting as bells
from wmelm_core.machines.table.ridges import fitting as ridges
from wmelm_core.machines.table.steps import boosting
from wmelm_core.machines.table.task import Part, Task


def fit(data: Data, params: Any, run: Run) -> Fit:
    task = Task.of(data, run.rng)
    return stacking.stack(task, grow_parts(task, run))


def grow_parts(task: Task, run: Run) -> list[Part]:
    """The smooth parts; then steps alone; then steps on what the smooth parts miss."""
    smooth = [line.fit(task)]
    if line.is_exact(task, smooth[0]):
        return smooth
    smooth.append(ridges.fit(task, ridges.plan_for(task, two_stages=True), _turn(run, 0, 0.35)))
    if bells.suits(task) and not run.expired:
        smooth.append(bells.fit(task, _turn(run, 0.35, 0.55)))
    if run.expired:
        return smooth

    weights, places = stacking.weigh(task, smooth), boosting.Places.of(task.x)
    loss = task.losses(stacking.blended(smooth, weights)).mean()
    nothing = [np.zeros(task.targets.shape)] * len(task.left_out)
    alone = boosting.fit("steps", task, places, nothing, loss, _turn(run, 0.55, 0.85))
    if run.expired:
        return [*smooth, alone]
    members = zip(*(part.outputs for part in smooth), strict=True)
    starts = [np.tensordot(weights, outputs, 1) for outputs in members]
    loss = min(loss, task.losses(alone.held).mean())
    after = boosting.fit("residual steps", task, places, starts, loss, _turn(run, 0.85, 1))
    return [*smooth, alone, after]


def _turn(run: Run, start: float, end: float) -> Run:
    """A stage of the run that may use only its own share of the time that is left."""
    now = time.monotonic()
    deadline = now + (run.deadline - now) * (end - start) / (1 - start)
    return replace(run.stage(start, end), deadline=deadline)
