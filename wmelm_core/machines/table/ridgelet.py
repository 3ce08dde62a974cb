"""RL-ELM: one layer of ridgelets, and a straight line."""

from dataclasses import replace

from wmelm_core.machines.base import Data, Fit, Run
from wmelm_core.machines.table import line
from wmelm_core.machines.table.params import RLELMParams
from wmelm_core.machines.table.ridges import fitting, swarm
from wmelm_core.machines.table.ridges.inputs import Inputs
from wmelm_core.machines.table.stacking import stack
from wmelm_core.machines.table.task import Task

ONE_FOLD_ROWS = 500  # a swarm is slow, so from here on one fold has to do for scoring it


def fit(data: Data, params: RLELMParams, run: Run) -> Fit:
    task = Task.of(data, run.rng)
    if params.search == "pso":
        task = replace(task, folds=task.folds[:1]) if len(data) >= ONE_FOLD_ROWS else task
        return stack(task, [swarm.fit(task, params, run)])

    parts = [line.fit(task)]
    if not line.is_exact(task, parts[0]):
        plan, components = fitting.plan_for(task, 1, params.n_nodes), Inputs.principal(task)
        middle = 0.5 if components else 1
        parts.append(fitting.fit(task, Inputs.ranked(task), plan, run.stage(0, middle)))
        if components and not run.expired:
            parts.append(fitting.fit(task, components, plan, run.stage(middle, 1)))
    return stack(task, parts)
