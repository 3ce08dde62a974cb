"""Which machine serves which data."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from wmelm_core.ensemble import few_inputs, many_inputs, ridgelets_only
from wmelm_core.errors import InputError
from wmelm_core.layers.gated import Gated
from wmelm_core.learners.fit import Fit
from wmelm_core.learners.paper import elm
from wmelm_core.learners.paper import wm_elm as levels
from wmelm_core.rows import Rows
from wmelm_core.run import Run
from wmelm_core.settings import Recipe, WMELMParams

FEW_INPUTS = 3
MIN_COMPLETE_SHARE = 0.5


def require_fit(recipe: Recipe, n_inputs: int) -> None:
    """Refuse a recipe that cannot serve this many encoded inputs."""
    if recipe.params.get("growth") == "levels" and n_inputs > FEW_INPUTS:
        raise InputError(
            f"growth='levels' takes one to three inputs; got {n_inputs}, counting each category "
            "and each mark for missing values. Use the default growth, or fewer inputs.",
            "too_many_inputs",
        )


def grow(data: Rows, flags: NDArray[np.bool_], recipe: Recipe, run: Run) -> tuple[str, Fit]:
    """The name of the machine used, and its fit. `flags` tells the marks for missing inputs."""
    settings = recipe.settings
    if recipe.algorithm == "elm":
        return "elm", elm.fit(data, settings, run)
    if recipe.algorithm == "rl-elm":
        return "rl-elm", ridgelets_only.fit(data, settings, run)
    if recipe.params.get("growth") == "levels":
        return "wm-elm", levels.fit(data, settings, run)

    if not data.n_classes and (~flags).sum() <= FEW_INPUTS:
        wavelet = WMELMParams(**recipe.params)
        if not flags.any():
            return "wm-elm", few_inputs.fit(data, wavelet.wavelet, run)
        if (fit := _complete_rows_apart(data, flags, wavelet, run)) is not None:
            return "wm-elm", fit
    return "rl-elm" if recipe.algorithm == "auto" else "wm-elm", many_inputs.fit(data, run)


def _complete_rows_apart(
    data: Rows, flags: NDArray[np.bool_], params: WMELMParams, run: Run
) -> Fit | None:
    """Wavelets for the complete rows, and the table machine for the others, if enough are complete.

    Filled-in values would draw a false line across a curve or a surface.
    """
    gate = Gated(np.flatnonzero(~flags), np.flatnonzero(flags), True, ())
    complete, x = gate.served(data.x)
    y, w = data.y[complete], data.w[complete]
    too_few = len(complete) < max(3, MIN_COMPLETE_SHARE * len(data))
    if too_few or not x.size or not np.ptp(x, axis=0).all() or not np.ptp(y):
        return None
    main = few_inputs.fit(Rows(x, y, w / w.mean()), params.wavelet, run.stage(0, 0.6))
    rest = many_inputs.fit(data, run.stage(0.6, 1))
    others = ~np.isin(rest.held_rows, complete)
    return Fit(
        (
            replace(gate, layers=main.layers),
            Gated(np.arange(len(flags)), gate.flags, False, rest.layers),
        ),
        np.r_[complete[main.held_rows], rest.held_rows[others]],
        np.r_[main.held_values, rest.held_values[others]],
        main.report,
    )
