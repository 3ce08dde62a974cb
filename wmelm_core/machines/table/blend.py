"""The machine for tables: a line, ridgelets, bells and steps, weighed on held-out rows."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from wmelm_core.machines.base import Data, Fit, Run
from wmelm_core.machines.table import line, stacking
from wmelm_core.machines.table.bells import fitting as bells
from wmelm_core.machines.table.ridges import fitting as ridges
from wmelm_core.machines.table.ridges.inputs import Inputs
from wmelm_core.machines.table.steps import boosting
from wmelm_core.machines.table.task import Part, Task


def fit(data: Data, params: Any, run: Run) -> Fit:
    task = Task.of(data, run.rng)
    return stacking.stack(task, grow_parts(task, run))


def grow_parts(task: Task, run: Run) -> list[Part]:
    """The smooth parts; steps alone, in two styles; and steps on what the smooth parts miss."""
    smooth = [line.fit(task)]
    if line.is_exact(task, smooth[0]):
        return smooth
    smooth.append(
        ridges.fit(task, Inputs.ranked(task), ridges.plan_for(task, 2), _turn(run, 0, 0.3))
    )
    if not run.expired and (components := Inputs.principal(task)):
        smooth.append(ridges.fit(task, components, ridges.plan_for(task, 1), _turn(run, 0.3, 0.4)))
    if bells.affordable(task, run):
        smooth.append(bells.fit(task, _turn(run, 0.4, 0.55)))
    if run.expired:
        return smooth

    weights, places = stacking.weigh(task, smooth), boosting.Places.of(task.x)
    members = zip(*(part.outputs for part in smooth), strict=True)
    fitted = [np.tensordot(weights, outputs, 1) for outputs in members]
    nothing = [np.zeros(task.targets.shape)] * len(fitted)
    parts = list(smooth)
    for style, starts, span in (
        (boosting.SOFT, nothing, (0.55, 0.75)),
        (boosting.CRISP, nothing, (0.75, 0.85)),
        (boosting.RESIDUAL, fitted, (0.85, 1.0)),
    ):
        if not run.expired:
            rival = stacking.blended(parts, stacking.weigh(task, parts))
            parts.append(boosting.fit(style, task, places, starts, rival, _turn(run, *span)))
    return parts


def _turn(run: Run, start: float, end: float) -> Run:
    """A stage of the run that may use only its own share of the time that is left."""
    now = time.monotonic()
    deadline = now + (run.deadline - now) * (end - start) / (1 - start)
    return replace(run.stage(start, end), deadline=deadline)
