"""Which learner or ensemble serves which data."""

from dataclasses import fields, replace

import numpy as np
from numpy.typing import NDArray

from wmelm_core.ensemble import few_inputs, incomplete, many_inputs, ridgelets_only
from wmelm_core.errors import InputError
from wmelm_core.layers.linear import Linear
from wmelm_core.learners.fit import Fit
from wmelm_core.learners.paper import elm, wm_elm
from wmelm_core.rows import Rows
from wmelm_core.run import Run
from wmelm_core.settings import PARAMS, Recipe

FEW_INPUTS = 3


def require_fit(recipe: Recipe, n_inputs: int) -> None:
    """Refuse a recipe that cannot serve this many encoded inputs."""
    if recipe.params.get("growth") == "levels" and n_inputs > FEW_INPUTS:
        raise InputError(
            f"growth='levels' takes one to three inputs; got {n_inputs}, counting each category "
            "and each mark for missing values. Use the default growth, or fewer inputs.",
            "too_many_inputs",
        )


def is_default(recipe: Recipe) -> bool:
    """Whether the recipe leaves the choice of learners to the data."""
    params = recipe.params
    adaptive = params.get("growth") == "adaptive" and params["wavelet"] == "auto"
    return recipe.algorithm == "auto" or adaptive


def choose_and_fit(
    rows: Rows, marks: NDArray[np.bool_], recipe: Recipe, run: Run
) -> tuple[str, Fit]:
    """The `algorithm` that gives this fit, and the fit. `marks` are the missing-value columns."""
    few = not rows.n_classes and (~marks).sum() <= FEW_INPUTS
    if not rows.y.any():
        held, flat = np.arange(min(len(rows), 1000)), Linear.constant(np.zeros(1), len(marks))
        name = recipe.algorithm if recipe.algorithm != "auto" or not few else "wm-elm"
        return name, Fit((flat,), held, np.zeros(len(held)), {"history": []})
    if recipe.algorithm == "elm":
        return "elm", elm.fit(rows, recipe.settings, run)
    if recipe.algorithm == "rl-elm":
        return "rl-elm", ridgelets_only.fit(rows, recipe.settings, run)
    if recipe.params.get("growth") == "levels":
        return "wm-elm", wm_elm.fit(rows, recipe.settings, run)

    wavelet = recipe.params.get("wavelet", "auto")
    if few and not marks.any():
        return "wm-elm", few_inputs.fit(rows, wavelet, run)
    if few and (whole := incomplete.complete_rows(rows, marks)) is not None:
        main = few_inputs.fit(replace(whole, origin=None), wavelet, run.stage(0, 0.6))
        return "wm-elm", incomplete.with_the_rest(main, rows, marks, run.stage(0.6, 1))
    return "auto", many_inputs.fit(rows, run)


def ignored_settings(recipe: Recipe, algorithm: str) -> list[str]:
    """A warning for each setting that was changed from its default, and played no part."""
    params, reasons = recipe.params, dict[str, str]()
    if params.get("growth") == "adaptive":
        reasons |= dict.fromkeys(["tol", "max_level"], "it is only for growth='levels'")
    if params.get("search") == "gradient":
        swarm = ["n_particles", "n_steps", "penalty", "tol"]
        reasons |= dict.fromkeys(swarm, "it is only for search='pso'")
    if algorithm == "elm" and params["n_nodes"]:
        reasons["max_nodes"] = "n_nodes fixes the size"
    if algorithm == "auto":
        reasons["wavelet"] = (
            "wavelets take one to three inputs that are mostly complete, so this table got the "
            "ensemble for many inputs"
        )
    return [
        f"The setting {field.name}={params[field.name]!r} had no effect: {reasons[field.name]}."
        for field in fields(PARAMS[recipe.algorithm])
        if field.name in reasons and params[field.name] != field.default
    ]
