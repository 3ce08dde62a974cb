"""The scikit-learn estimators: thin wrappers of a `Model`."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d

from wmelm_core.errors import InputError
from wmelm_core.model import kinds  # noqa: F401
from wmelm_core.model.model import Answer, Model
from wmelm_core.pipeline.training import train
from wmelm_core.pipeline.updating import absorb, summarise
from wmelm_core.questions import QuestionsMixin
from wmelm_core.scoring.evaluation import Evaluation
from wmelm_core.settings import (
    AutoParams,
    ClassifierParams,
    ELMParams,
    Recipe,
    RLELMParams,
    WMELMParams,
)
from wmelm_core.stored import Floats, from_plain, to_plain


class ModelWarning(UserWarning):
    """Something that a model's user must know. The same sentences are in `warnings_`."""


class RetrainWarning(ModelWarning):
    """New rows have drifted from the old, or need nodes that the model could not grow."""


@dataclass(eq=False, repr=False, kw_only=True)
class _Estimator(BaseEstimator):
    _algorithm: ClassVar[str]
    _task: ClassVar[str]

    random_state: int | np.random.RandomState | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn from an array or a data frame, (n, inputs). Weights are relative.

        `groups` is a label for each row, or the name of the column of X that holds them, which is
        then no input. The metrics and intervals are then for rows of new groups.
        """
        seed = self.random_state
        seed = seed.randint(2**31) if isinstance(seed, np.random.RandomState) else seed
        params = {
            name: value for name, value in self.get_params().items() if name != "random_state"
        }
        recipe = Recipe.parse(self._algorithm, params, self._task, seed)
        self._wrap(train(X, y, sample_weight, recipe, groups=groups))
        self._warn()
        return self

    def answer(
        self,
        X: Any,
        interval: float | None = None,
        gradient: bool = False,
        interval_kind: str = "prediction",
    ) -> Answer:
        """All that the service's /predict says: predictions, `outside`, warnings and the rest."""
        check_is_fitted(self)
        return self.model_.answer(X, interval, gradient, interval_kind)

    def evaluate(self, X: Any, y: Any, sample_weight: Any = None) -> dict[str, Any]:
        """Score the model on new rows: `n_rows`, `metrics`, and those of a trivial `baseline`.

        A regressor's metrics include the `coverage` of its 90% interval.
        """
        check_is_fitted(self)
        evaluation = Evaluation(self.model_)
        with self._named_in_errors():
            evaluation.add(X, y, sample_weight)
        return evaluation.result()

    def outside(self, X: Any) -> np.ndarray:
        """The numbers of the rows that the training data does not support."""
        return self.answer(X).outside

    def _predict(self, X: Any) -> Floats:
        check_is_fitted(self)
        with self._named_in_errors():
            return self.model_.predict(X)

    @contextmanager
    def _named_in_errors(self) -> Iterator[None]:
        """scikit-learn's contract wants the estimator's name in the error for a wrong width."""
        try:
            yield
        except InputError as error:
            named = str(error).replace("the model is", f"{type(self).__name__} is")
            raise InputError(named, error.code) from None

    def _warn(self) -> None:
        update = self.report_.get("update", {})
        for message in self.warnings_:
            retrain = update.get("retrain") and message in update["warnings"]
            warnings.warn(message, RetrainWarning if retrain else ModelWarning, stacklevel=3)

    def _wrap(self, model: Model) -> Self:
        self.model_ = model
        self.algorithm_, self.n_nodes_ = model.algorithm, model.n_nodes
        self.metrics_, self.report_ = model.metrics, model.report
        self.warnings_ = model.warnings
        given = model.schema.given
        self.n_features_in_ = len(given)
        self.feature_importances_ = np.array(
            [model.report["importance"].get(c, 0.0) for c in given]
        )
        self.__dict__.pop("feature_names_in_", None)
        if model.schema.named:
            self.feature_names_in_ = np.array(given, dtype=object)
        if model.classes is not None:
            self.classes_ = model.labels
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """The model goes as plain data, so that a pickle outlives a move of the classes within."""
        state = dict(super().__getstate__())
        return state | ({"model_": to_plain(state["model_"])} if "model_" in state else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        model = {"model_": from_plain(state["model_"])} if "model_" in state else {}
        super().__setstate__(state | model)


class _Regressor(QuestionsMixin, RegressorMixin, _Estimator):
    _task = "regression"

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """(n,), or (n, targets) if y had columns.

        With `return_std`, also the standard deviation of the curve itself, without the noise.
        """
        if not return_std:
            return self._predict(X)
        check_is_fitted(self)
        with self._named_in_errors():
            return self.model_.predict_with_std(X)

    def predict_interval(
        self, X: Any, level: float = 0.9, kind: str = "prediction"
    ) -> tuple[Floats, Floats]:
        """The lower and upper ends of an interval that holds this share of new rows.

        With `kind="confidence"` it holds the true curve instead, and leaves out the noise.
        """
        answer = self.answer(X, interval=level, interval_kind=kind)
        assert answer.lower is not None and answer.upper is not None
        return answer.lower, answer.upper

    def gradient(self, X: Any) -> Floats:
        """∂y/∂x in the user's units: (n, features), or (n, targets, features) if y had columns."""
        slopes = self.answer(X, gradient=True).gradients
        assert slopes is not None
        return slopes

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn from these rows as well. Warns if the model should be retrained."""
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y, sample_weight, groups)
        with self._named_in_errors():
            summary = summarise(self.model_, X, y, sample_weight, groups)
        self._wrap(absorb(self.model_, summary))
        self._warn()
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class AutoELMRegressor(AutoParams, _Regressor):
    """The default ensemble.

    With up to three inputs it blends grown wavelets, a Gaussian process, and change points or
    trees. With more it blends a linear model, ridgelets, a Gaussian process and boosted trees.
    """

    _algorithm = "auto"


@dataclass(eq=False, repr=False, kw_only=True)
class WMELMRegressor(WMELMParams, _Regressor):
    """The ensemble round grown wavelets; or with `growth="levels"`, the paper's WM-ELM."""

    _algorithm = "wm-elm"


@dataclass(eq=False, repr=False, kw_only=True)
class RLELMRegressor(RLELMParams, _Regressor):
    """The ridgelet ELM, trained by gradient descent; or with `search="pso"`, as in the paper."""

    _algorithm = "rl-elm"


@dataclass(eq=False, repr=False, kw_only=True)
class ELMRegressor(ELMParams, _Regressor):
    """The plain ELM, as a baseline: random nodes, as many as cross-validation likes."""

    _algorithm = "elm"


@dataclass(eq=False, repr=False, kw_only=True)
class AutoELMClassifier(ClassifierParams, ClassifierMixin, _Estimator):
    """The ensemble for many inputs, for two or more classes, with calibrated probabilities."""

    _algorithm, _task = "auto", "classification"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn from an array or a data frame, and labels that are text or whole numbers."""
        if isinstance(y, np.ndarray) and y.shape[1:] == (1,):
            y = column_or_1d(y, warn=True)
        return super().fit(X, y, sample_weight, groups)

    def predict_proba(self, X: Any) -> Floats:
        """(n, classes), in the order of `classes_`."""
        return self._predict(X)

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self._predict(X).argmax(axis=1)
        return self.classes_[likeliest]


def as_estimator(model: Model) -> Any:
    """The fitted estimator that would have made this model."""
    regressors = AutoELMRegressor, WMELMRegressor, RLELMRegressor, ELMRegressor
    by_algorithm: dict[str, Any] = {kind._algorithm: kind for kind in regressors}
    kind = AutoELMClassifier if model.classes else by_algorithm[model.recipe.algorithm]
    return kind(**model.recipe.params, random_state=model.seed)._wrap(model)
