"""A fitted learner that an ensemble may use."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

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
    """

    name: str
    layers: Sequence[Layer]
    out_of_fold: Floats
    outputs: Sequence[Floats] = ()
    history: list[dict[str, Any]] = field(default_factory=list)
    fits_residuals: bool = False
    fold_variance: float = 0.0

    @property
    def n_nodes(self) -> int:
        return sum(layer.n_nodes for layer in self.layers)
