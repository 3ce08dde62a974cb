"""The methods by which a fitted regressor answers questions and is exported to a device."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from wmelm_core.model.model import Model
from wmelm_core.queries.optimize import Optimum, optimize
from wmelm_core.queries.sensitivity import Sensitivity, sensitivity
from wmelm_core.queries.solve import Solution, solve
from wmelm_core.queries.suggest import Suggestion, suggest


class QuestionsMixin:
    """Inputs go by name; an array's columns are x0, x1 and so on.

    `at` fixes inputs. `bounds` maps others to [low, high], or a category to its allowed levels; the
    default is the training range. `whole` lists the inputs that take only whole numbers, by default
    those that look like counts. `target` picks one of several.
    """

    model_: Model

    def solve(
        self,
        y: Any,
        vary: str | None = None,
        at: Any = None,
        interval: float = 0.9,
        *,
        bounds: Any = None,
        target: str | None = None,
    ) -> Solution:
        """The value of the input `vary` that gives each reading in `y`, with an interval."""
        return solve(self._fitted(), y, vary, at, interval, bounds, target)

    def optimize(
        self,
        goal: str = "min",
        bounds: Any = None,
        at: Any = None,
        *,
        interval: float = 0.9,
        whole: Any = None,
        target: str | None = None,
    ) -> Optimum:
        """The setting with the lowest ("min") or the highest ("max") prediction."""
        return optimize(self._fitted(), goal, bounds, at, interval, whole, target)

    def suggest(
        self,
        n: int = 1,
        goal: str | None = None,
        bounds: Any = None,
        at: Any = None,
        *,
        whole: Any = None,
        target: str | None = None,
    ) -> Suggestion:
        """The next `n` runs: to find the "min" or the "max", or with no goal to learn the most."""
        return suggest(self._fitted(), n, goal, bounds, at, whole, target)

    def sensitivity(
        self, bounds: Any = None, at: Any = None, *, target: str | None = None
    ) -> Sensitivity:
        """The first-order and the total Sobol index of each input."""
        return sensitivity(self._fitted(), bounds, at, target)

    def export(
        self,
        format: str = "c",
        tolerance: float | None = None,
        precision: str = "double",
        *,
        name: str = "model",
        bounds: Any = None,
        at: Any = None,
        target: str | None = None,
    ) -> str:
        """A C99 header with `NAME_predict` ("c") or a look-up table ("csv"), as text."""
        from wmelm_core.export.device import export  # the package imports onnx, which is slow

        return export(self._fitted(), format, tolerance, precision, name, bounds, at, target)

    def _fitted(self) -> Model:
        check_is_fitted(self)
        return self.model_
