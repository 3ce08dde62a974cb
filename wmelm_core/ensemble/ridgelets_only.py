"""RL-ELM: one layer of ridgelets, blended with a linear model."""

from dataclasses import replace

from wmelm_core.ensemble.blender import Blender
from wmelm_core.learners import linear
from wmelm_core.learners.fit import Fit
from wmelm_core.learners.paper import rl_elm as swarm
from wmelm_core.learners.ridgelets import fitting
from wmelm_core.learners.ridgelets.inputs import ScaledInputs
from wmelm_core.rows import Rows
from wmelm_core.run import Run
from wmelm_core.settings import RLELMParams
from wmelm_core.validation.cross_validation import CrossValidation
from wmelm_core.validation.folds import has_few_groups

ONE_FOLD_ROWS = 500  # a swarm is slow, so from here on one fold has to do for scoring it


def fit(rows: Rows, params: RLELMParams, run: Run) -> Fit:
    cv = CrossValidation.of(rows, run.rng)
    if params.search == "pso":
        if len(rows) >= ONE_FOLD_ROWS and not has_few_groups(rows):
            cv = replace(cv, folds=cv.folds[:1])
        return Blender(cv, [swarm.fit(cv, params, run)]).fit()

    found = [linear.fit(cv)]
    if not linear.is_exact(cv, found[0]):
        schedule, components = (
            fitting.schedule_for(cv, 1, params.n_nodes),
            ScaledInputs.principal(cv),
        )
        middle = 0.5 if components else 1
        found.append(fitting.fit(cv, ScaledInputs.ranked(cv), schedule, run.stage(0, middle)))
        if components and not run.expired:
            found.append(fitting.fit(cv, components, schedule, run.stage(middle, 1)))
    return Blender(cv, found).fit()
