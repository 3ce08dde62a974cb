"""The posterior of a small design in which some rows lack an input."""

from dataclasses import dataclass

import numpy as np

from wmelm_core.layers.gated import Gated
from wmelm_core.learners.gaussian_process.bayesian.inverse import Posterior
from wmelm_core.stored import Floats, Stored


@dataclass(frozen=True, eq=False)
class GatedPosterior(Stored, kind="gated_posterior"):
    """The `posterior` on rows that pass the `gate`.

    The others get twice the target's variance, since their prediction may rest on one such row.
    """

    gate: Gated
    posterior: Posterior

    def variances(self, x: Floats) -> Floats:
        rows, selected = self.gate.served(x)
        out = np.ones((2, len(x)))
        if len(rows):
            out[:, rows] = self.posterior.variances(selected)
        return out

    def check(self, n_inputs: int, n_outputs: int) -> None:
        self.gate.check(n_inputs, n_outputs)
        self.posterior.check(len(self.gate.columns), n_outputs)
