"""RL-ELM: one layer of ridgelets, and a straight line."""

from dataclasses import replace

from wmelm_core.ensemble.stacking import stack
from wmelm_core.learners import linear as line
from wmelm_core.learners.fit import Fit
from wmelm_core.learners.paper import rl_elm as swarm
from wmelm_core.learners.ridgelets import fitting
from wmelm_core.learners.ridgelets.inputs import ScaledInputs
from wmelm_core.rows import Rows
from wmelm_core.run import Run
from wmelm_core.settings import RLELMParams
from wmelm_core.validation.cross_validation import CrossValidation

ONE_FOLD_ROWS = 500  # a swarm is slow, so from here on one fold has to do for scoring it


def fit(data: Rows, params: RLELMParams, run: Run) -> Fit:
    cv = CrossValidation.of(data, run.rng)
    if params.search == "pso":
        cv = replace(cv, folds=cv.folds[:1]) if len(data) >= ONE_FOLD_ROWS else cv
        return stack(cv, [swarm.fit(cv, params, run)])

    parts = [line.fit(cv)]
    if not line.is_exact(cv, parts[0]):
        plan, components = fitting.schedule_for(cv, 1, params.n_nodes), ScaledInputs.principal(cv)
        middle = 0.5 if components else 1
        parts.append(fitting.fit(cv, ScaledInputs.ranked(cv), plan, run.stage(0, middle)))
        if components and not run.expired:
            parts.append(fitting.fit(cv, components, plan, run.stage(middle, 1)))
    return stack(cv, parts)
