"""RL-ELM: one layer of ridgelets and a straight line."""

from wmelm_core.machines.base import Data, Fit, Run
from wmelm_core.machines.table import line, stacking
from wmelm_core.machines.table.params import RLELMParams
from wmelm_core.machines.table.ridges import fitting
from wmelm_core.machines.table.task import Task


def fit(data: Data, params: RLELMParams, run: Run) -> Fit:
    task = Task.of(data, run.rng)
    parts = [line.fit(task)]
    if not line.is_exact(task, parts[0]):
        parts.append(fitting.fit(task, fitting.plan_for(task, two_stages=False), run))
    return stacking.stack(task, parts)
