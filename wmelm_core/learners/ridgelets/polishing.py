"""Levenberg-Marquardt for one stage of ridgelets, since Adam converges slowly on noise-free data.

With J the Jacobian of the outputs by every direction, shift and weight, a step is

    δ = (JᵀWJ + (σ² + μ)·I)⁻¹ JᵀWr,

where σ² is the mean squared error. The damping μ falls after a step that lowers the error, and
rises after one that does not.
"""

from dataclasses import replace

import numpy as np

from wmelm_core.learners.ridgelets.fold_model import RidgeletNetwork
from wmelm_core.learners.ridgelets.inputs import ScaledInputs
from wmelm_core.learners.ridgelets.layer import with_derivatives
from wmelm_core.rows import subsample
from wmelm_core.run import Run
from wmelm_core.stored import Floats, Ints
from wmelm_core.validation import early_stopping
from wmelm_core.validation.cross_validation import CrossValidation

MAX_ERROR = 0.05  # above this RMSE, noise limits the fit and polishing gains nothing
MAX_PARAMETERS, MAX_ROWS = 700, 2000  # a step costs rows·parameters²
ROUNDS, STEPS = 8, 4
TOLERANCE = 0.1  # stop when a round gains less than this share of the held-out loss


class _PolishedModel:
    def __init__(
        self, cv: CrossValidation, inputs: ScaledInputs, net: RidgeletNetwork, fold: Ints
    ) -> None:
        rows = subsample(np.delete(np.arange(len(cv.x)), fold), MAX_ROWS)
        self.inputs, self.held_out, self.damping = inputs, inputs.u[fold], 1e-4
        self.nets: list[RidgeletNetwork] = []
        self.net, self.u, self.y = net, inputs.u[rows], cv.centred[rows]
        self.root, self.ones = np.sqrt(cv.w[rows])[:, None], np.ones((len(rows), 1))
        self.x = np.hstack([inputs.standard[rows], self.ones])

    def _residual(self, net: RidgeletNetwork) -> Floats:
        return (self.y - net(self.u)) * self.root

    def _moved(self, delta: Floats) -> RidgeletNetwork:
        nodes, unstandardised = self.net.nodes, self.inputs.unstandardised
        first, line, weights = np.split(delta, np.cumsum([nodes.n_nodes, 1]) * self.x.shape[1])
        first = nodes.first + unstandardised(first.reshape(nodes.n_nodes, -1))
        nodes = replace(nodes, first=first, weights=nodes.weights + weights)
        return RidgeletNetwork(nodes, self.net.line + unstandardised(line.T).T)

    def _step(self) -> None:
        nodes, residual = self.net.nodes, self._residual(self.net)
        values, derivatives = with_derivatives(np.hstack([self.u, self.ones]) @ nodes.first[0].T)
        derivatives = np.hstack([derivatives * nodes.weights[0].T, self.ones]) * self.root
        by_direction = (derivatives[:, :, None] * self.x[:, None]).reshape(len(derivatives), -1)
        jacobian = np.hstack([by_direction, values * self.root])
        gram, moment, noise = jacobian.T @ jacobian, jacobian.T @ residual, np.mean(residual**2)
        diagonal = gram.diagonal().copy()
        for _ in range(4):
            np.fill_diagonal(gram, diagonal + self.damping * diagonal.mean() + noise)
            trial = self._moved(np.linalg.solve(gram, moment))
            if np.mean(self._residual(trial) ** 2) < noise:
                self.net, self.damping = trial, max(self.damping / 8, 1e-13)
                return
            self.damping *= 6

    def advance(self) -> Floats:
        """The first round takes no step, so that early stopping can keep the network as it was."""
        for _ in range(STEPS if self.nets else 0):
            self._step()
        self.nets.append(self.net)
        return self.net(self.held_out)


def _stalled(stopping: early_stopping.EarlyStopping) -> bool:
    return len(stopping.losses) > 1 and stopping.losses[-1] > (1 - TOLERANCE) * stopping.losses[-2]


def polished(
    cv: CrossValidation, inputs: ScaledInputs, nets: list[RidgeletNetwork], error: float, run: Run
) -> list[RidgeletNetwork]:
    """The fold models' networks, refined if the RMSE `error` is small and the nodes are few."""
    size = max(net.nodes.n_nodes for net in nets) * (inputs.standard.shape[1] + 2)
    if error > MAX_ERROR or size > MAX_PARAMETERS or run.expired:
        return nets
    models = [_PolishedModel(cv, inputs, *job) for job in zip(nets, cv.left_out, strict=True)]
    stopping = early_stopping.train(cv, models, 1 + ROUNDS, _stalled, run)
    return [model.nets[stopping.best_for(index)] for index, model in enumerate(models)]
