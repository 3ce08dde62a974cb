"""A fitted learner that an ensemble may use."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Self

from wmelm_core.layers.base import Layer
from wmelm_core.stored import Floats


@dataclass(frozen=True)
class Candidate:
    """The layers that predict new rows, and what the fold models predicted.

    All predictions are less the intercept of the cross-validation.

    out_of_fold: (m, k), for the held-out rows, each by the model that did not see it.
    outputs: each fold model's (n, k) predictions of all the rows, where later learners need them.
    fits_residuals: whether it was fitted to other candidates' residuals, and so cannot stand alone.
    fold_variance: the variance among the fold models, if `layers` is their mean. A single fold
        model's squared error overstates that of the mean by this much.
    noise: the learner's estimate of the noise's standard deviation, if it makes one.
    thinned: given points and a mean squared change, the fewest layers that stay within it there.
    """

    name: str
    layers: Sequence[Layer]
    out_of_fold: Floats
    outputs: Sequence[Floats] = ()
    history: list[dict[str, Any]] = field(default_factory=list)
    fits_residuals: bool = False
    fold_variance: float = 0.0
    noise: float = math.inf
    thinned: Callable[[Floats, float], Sequence[Layer]] | None = None

    @property
    def n_nodes(self) -> int:
        return sum(layer.n_nodes for layer in self.layers)

    def on_first_folds(self, n_held_out: int) -> Self:
        return replace(self, out_of_fold=self.out_of_fold[:n_held_out])


class Deferred(Sequence[Layer]):
    """Layers that are solved for on first use, since a candidate of weight 0 never needs them."""

    def __init__(self, solve: Callable[[], list[Layer]]) -> None:
        self._layers = cache(solve)

    def __getitem__(self, index: Any) -> Any:
        return self._layers()[index]

    def __len__(self) -> int:
        return len(self._layers())
