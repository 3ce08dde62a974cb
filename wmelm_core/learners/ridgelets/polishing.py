"""Levenberg-Marquardt steps for one stage of ridgelets, which descent leaves short on exact data.

With J the slopes of the outputs by every direction, shift and weight, a step is

    δ = (JᵀWJ + (σ² + μ)·I)⁻¹ JᵀWr,

where σ² is the squared error. μ falls after a step that gains, and rises after one that loses.
"""

from dataclasses import replace

import numpy as np

from wmelm_core.learners.ridgelets.inputs import ScaledInputs
from wmelm_core.learners.ridgelets.layer import with_slopes
from wmelm_core.learners.ridgelets.member import Net
from wmelm_core.rows import subsample
from wmelm_core.run import Run
from wmelm_core.stored import Floats, Ints
from wmelm_core.validation import early_stopping
from wmelm_core.validation.cross_validation import CrossValidation

QUIET = 0.05  # with a larger error than this, noise is what limits the fit
MAX_PARAMETERS, MAX_ROWS = 700, 2000  # a step costs rows·parameters²
ROUNDS, STEPS = 8, 4
TOLERANCE = 0.1  # stop when a round gains less than this share of the held-out loss


class _Member:
    def __init__(self, cv: CrossValidation, inputs: ScaledInputs, net: Net, fold: Ints) -> None:
        rows = subsample(np.delete(np.arange(len(cv.x)), fold), MAX_ROWS)
        self.inputs, self.held, self.damping = inputs, inputs.u[fold], 1e-4
        self.nets: list[Net] = []
        self.net, self.u, self.y = net, inputs.u[rows], cv.centred[rows]
        self.root, self.ones = np.sqrt(cv.w[rows])[:, None], np.ones((len(rows), 1))
        self.x = np.hstack([inputs.standard[rows], self.ones])

    def _missed(self, net: Net) -> Floats:
        return (self.y - net(self.u)) * self.root

    def _moved(self, delta: Floats) -> Net:
        nodes, unstandardised = self.net.nodes, self.inputs.unstandardised
        first, line, weights = np.split(delta, np.cumsum([nodes.n_nodes, 1]) * self.x.shape[1])
        first = nodes.first + unstandardised(first.reshape(nodes.n_nodes, -1))
        nodes = replace(nodes, first=first, weights=nodes.weights + weights)
        return Net(nodes, self.net.line + unstandardised(line.T).T)

    def _step(self) -> None:
        nodes, missed = self.net.nodes, self._missed(self.net)
        values, gains = with_slopes(np.hstack([self.u, self.ones]) @ nodes.first[0].T)
        gains = np.hstack([gains * nodes.weights[0].T, self.ones]) * self.root
        turning = (gains[:, :, None] * self.x[:, None]).reshape(len(gains), -1)
        slopes = np.hstack([turning, values * self.root])
        gram, moment, noise = slopes.T @ slopes, slopes.T @ missed, np.mean(missed**2)
        diagonal = gram.diagonal().copy()
        for _ in range(4):
            np.fill_diagonal(gram, diagonal + self.damping * diagonal.mean() + noise)
            trial = self._moved(np.linalg.solve(gram, moment))
            if np.mean(self._missed(trial) ** 2) < noise:
                self.net, self.damping = trial, max(self.damping / 8, 1e-13)
                return
            self.damping *= 6

    def advance(self) -> Floats:
        """The first round takes no step, so that the network as it was is a candidate."""
        for _ in range(STEPS if self.nets else 0):
            self._step()
        self.nets.append(self.net)
        return self.net(self.held)


def _stalled(stopping: early_stopping.EarlyStopping) -> bool:
    return len(stopping.losses) > 1 and stopping.losses[-1] > (1 - TOLERANCE) * stopping.losses[-2]


def polished(
    cv: CrossValidation, inputs: ScaledInputs, nets: list[Net], error: float, run: Run
) -> list[Net]:
    """The members' networks, improved where that is likely and affordable."""
    size = max(net.nodes.n_nodes for net in nets) * (inputs.standard.shape[1] + 2)
    if error > QUIET or size > MAX_PARAMETERS or run.expired:
        return nets
    members = [_Member(cv, inputs, *job) for job in zip(nets, cv.left_out, strict=True)]
    stopping = early_stopping.train(cv, members, 1 + ROUNDS, _stalled, run)
    return [member.nets[stopping.best_for(index)] for index, member in enumerate(members)]
