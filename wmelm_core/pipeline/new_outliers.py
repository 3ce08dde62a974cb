"""The tests of `preprocessing.outliers` for the rows of an update, beside the held-out sample."""

import numpy as np
from numpy.typing import NDArray

from wmelm_core.model.model import Model
from wmelm_core.preprocessing.outliers import beyond_tail, missing_codes
from wmelm_core.stored import Floats


def screened(model: Model, target: int, y: Floats, predicted: Floats) -> NDArray[np.bool_]:
    """(2, n): whether each new target is a code such as −9999, and whether its error lies beyond
    the tail of the others, old and new. A row that does neither is no outlier."""
    count, link = len(y), model.networks[target].link
    if model.classes is not None or model.recipe.settings.outliers == "keep" or not count:
        return np.zeros((2, count), bool)
    actual, held = model.held.actual[:, target], model.held.predicted[:, target]
    known = ~np.isnan(actual + held)
    y, predicted = np.r_[y, actual[known]], np.r_[predicted, held[known]]
    coded = np.zeros(len(y), bool)
    coded[missing_codes(y)] = True
    errors = np.where(coded, 0, link.fitted(y) - link.centres(predicted))
    return np.array([coded, beyond_tail(errors, count)])[:, :count]
