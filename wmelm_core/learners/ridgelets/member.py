"""One member's ridgelets in training: their start, their penalties and their rounds."""

from dataclasses import dataclass

import numpy as np

from wmelm_core.learners.ridgelets.descent import descend
from wmelm_core.learners.ridgelets.inputs import ScaledInputs
from wmelm_core.learners.ridgelets.layer import Ridgelets
from wmelm_core.stored import Floats, Ints
from wmelm_core.validation.cross_validation import CrossValidation

ROUNDS = 16
RATE = 0.035  # Adam's, at its height
SPEEDS = (1.0, 0.5, 0.3)  # of the first stage, the second and the output weights
# Prior precisions: of directions, of the line, and λ in λ·Σ|β|^½ for nodes and for inputs.
DIRECTION_PRIOR, LINE_PRIOR, NODE_PRIOR, INPUT_PRIOR = 0.6, 10.0, 0.7, 6.0
CLASS_PRIORS = 0.4  # the share of all these that suits logits, which are larger than targets
SOFT = 0.02  # keeps the slope of the inputs' penalty finite at 0
SWITCHED_OFF = 1e-3  # an input whose every slope is below this is dropped


@dataclass(frozen=True)
class Plan:
    """The widths of the one or two stages, and the steps to take, each on `batch` rows."""

    widths: tuple[int, ...]
    steps: int
    batch: int


@dataclass(frozen=True)
class Net:
    """f = nodes(u) + [u, 1]·line, with `line` of shape (d + 1, k)."""

    nodes: Ridgelets
    line: Floats

    def __call__(self, u: Floats) -> Floats:
        out = u @ self.line[:-1] + self.line[-1]
        self.nodes.add_values(u, out)
        return out


class Member:
    """`nets` has the network after each round."""

    def __init__(
        self,
        cv: CrossValidation,
        inputs: ScaledInputs,
        plan: Plan,
        fold: Ints,
        rng: np.random.Generator,
    ) -> None:
        self.cv, self.inputs, self.plan, self.fold, self.rng = cv, inputs, plan, fold, rng
        self.rows = np.delete(np.arange(len(cv.x)), fold)
        self.targets, self.w = cv.targets.astype(np.float32), cv.w.astype(np.float32)
        d, k = inputs.standard.shape[1], cv.targets.shape[1]
        stages, low, high, count = [], 0, d + 1, d + 1
        for width in plan.widths:
            stages.append([low, high, high, high + width, count])
            low, high, count = d, high + width, count + width * (high - low)
        self.stages = np.array([*stages, [0, high, high, high + k, count]])
        self.state = np.zeros((6, count + k * high), np.float32)
        self.queue, self.done, self.noise = self.rows[:0], 0, 1.0
        self.nets: list[Net] = []
        self.per_row = (CLASS_PRIORS if cv.has_classes else 1) / len(self.rows)
        self._start()

    def matrices(self, flat: np.ndarray) -> list[np.ndarray]:
        """Each stage's part of one row of the state."""
        return [
            flat[s[4] :][: (s[3] - s[2]) * (s[1] - s[0])].reshape(-1, s[1] - s[0])
            for s in self.stages
        ]

    def _start(self) -> None:
        """Random directions, each node centred on a row. Few inputs leave room for narrow nodes."""
        theta, _, prior, speed = self.state[:4]
        x, rng = self.inputs.standard, self.rng
        d = x.shape[1]
        first, *later, out = self.matrices(theta)
        narrowness = (1 + 8 / d**2) ** rng.random((len(first), 1))
        first[:, :d] = rng.normal(size=(len(first), d)) * narrowness / np.sqrt(d)
        first[:, d] = -(first[:, :d] * x[rng.choice(self.rows, len(first))]).sum(axis=1)
        for matrix in later:
            matrix[:] = rng.normal(size=matrix.shape) * 1.5 / np.sqrt(matrix.shape[1])
        out[:, d], out[:, d + 1 :] = (
            self.cv.intercept,
            0.02 * rng.normal(size=out[:, d + 1 :].shape),
        )
        theta[: d + 1], speed[:d], prior[:] = 1, 1, DIRECTION_PRIOR * self.per_row
        *hidden, out = self.matrices(speed)
        for matrix, value in zip(hidden, SPEEDS, strict=False):
            matrix[:] = value
        out[:] = SPEEDS[-1]
        first, *_, out = self.matrices(prior)
        out[:] = LINE_PRIOR * self.per_row
        first[:, d] = out[:, d] = 0

    def _reweigh(self) -> None:
        """The L½ penalties, as the quadratic ones that have the same slope at today's weights.

        That on the nodes is measured against the doubt in a weight, σ/√n. It comes in by degrees,
        so that no node is lost before it has found its place.
        """
        d, mean, prior = self.inputs.standard.shape[1], self.state[1], self.state[2]
        sizes = np.linalg.norm(self.matrices(mean)[-1][:, d + 1 :], axis=0)
        doubt = np.sqrt((1 if self.cv.has_classes else self.noise + 1e-9) / len(self.rows))
        strength = NODE_PRIOR / np.sqrt(doubt) * (len(self.nets) / ROUNDS) ** 2
        self.matrices(prior)[-1][:, d + 1 :] = strength * self.per_row / 2 / (sizes + doubt) ** 1.5
        prior[:d] = INPUT_PRIOR * self.per_row / 2 / (abs(mean[:d]) + SOFT) ** 1.5

    def advance(self) -> Floats:
        """Rounds start short, where a noisy table is soon at its best. The rate falls to 0."""
        plan, rounds = self.plan, len(self.nets) + 1
        steps = np.arange(self.done, max(self.done + 1, int(plan.steps * (rounds / ROUNDS) ** 1.5)))
        rates = RATE * np.minimum(0.01 + 30 * steps / plan.steps, 1 - steps / plan.steps)
        needed = len(steps) * plan.batch
        if (epochs := -((len(self.queue) - needed) // len(self.rows))) > 0:
            shuffled = self.rng.permuted(np.tile(self.rows, (epochs, 1)), axis=1)
            self.queue = np.concatenate([self.queue, shuffled.ravel()])
        batches, self.queue = self.queue[:needed].reshape(len(steps), -1), self.queue[needed:]
        self.noise = descend(
            self.inputs.standard, self.targets, self.w, batches, rates.astype(np.float32),
            self.stages, self.state, self.done, self.noise,
        )  # fmt: skip
        self.done += len(steps)
        self._reweigh()
        self.nets.append(self._net())
        return self.nets[-1](self.inputs.u[self.fold])

    def _net(self) -> Net:
        mean, d = self.state[1].astype(np.float64), self.inputs.standard.shape[1]
        first, *later, out = self.matrices(mean)
        first = first * mean[: d + 1]
        first[:, :d] *= abs(first[:, :d]).max(axis=0) > SWITCHED_OFF
        first = self.inputs.unstandardised(first)
        second = later[0] if later else np.empty((0, 1 + len(first)))
        line = self.inputs.unstandardised(out[:, : d + 1]).T
        line[-1] -= self.cv.intercept
        return Net(Ridgelets(first[None], second[None], out[:, d + 1 :].T.copy()[None], 1.0), line)
