"""What a learner or an ensemble hands back to the pipeline."""

from dataclasses import dataclass, field
from typing import Any

from wmelm_core.layers.base import Layer
from wmelm_core.learners.gaussian_process.bayesian.gated import GatedPosterior
from wmelm_core.learners.gaussian_process.bayesian.inverse import Posterior
from wmelm_core.learners.gaussian_process.kriging.layer import Kriging
from wmelm_core.stored import Floats, Ints


@dataclass(frozen=True)
class Fit:
    """A network, as layers to be summed, and its predictions for held-out rows.

    `held_values`, (m,) or (m, n_classes) logits, predict the rows `held_rows` of the data without
    having been fitted to them. `report` is JSON-like; values under the keys `rmse` and `noise`, at
    any depth, are in the units of `Rows.y`.

    Where held-out rows cannot show the error at new ones, a `posterior` gives the intervals, and
    `rmse` is the error that it expects. Errors over its deviation are taken to follow Student's t
    with this many degrees of `freedom`.
    """

    layers: tuple[Layer, ...]
    held_rows: Ints
    held_values: Floats
    report: dict[str, Any] = field(default_factory=dict)
    posterior: Posterior | GatedPosterior | Kriging | None = None
    rmse: float | None = None
    freedom: float = 10
