"""One fold model in training: its initial weights, its penalties and its rounds of Adam."""

from dataclasses import dataclass

import numpy as np

from wmelm_core.learners.ridgelets.adam import adam_steps
from wmelm_core.learners.ridgelets.inputs import ScaledInputs
from wmelm_core.learners.ridgelets.layer import Ridgelets
from wmelm_core.stored import Floats, Ints
from wmelm_core.validation.cross_validation import CrossValidation

ROUNDS = 16
RELATIVE_RATES = (1.0, 0.5, 0.3)  # of the first stage, the second and the output weights
# The prior precisions of the directions and of the line; then λ in λ·Σ|β|^½, for nodes and for
# inputs.
DIRECTION_PRIOR, LINE_PRIOR, NODE_PRIOR, INPUT_PRIOR = 0.6, 10.0, 0.7, 6.0
CLASS_SPARSITY = 0.4  # a factor on the last two for classes, whose logits are larger than targets
SMOOTHING = 0.02  # keeps the gradient of the inputs' penalty finite at 0
SWITCHED_OFF = 1e-3  # an input whose every weight is below this is dropped


@dataclass(frozen=True)
class Schedule:
    """The widths of the one or two stages; the steps; their rows; and the peak learning rate."""

    widths: tuple[int, ...]
    steps: int
    batch: int
    rate: float


@dataclass(frozen=True)
class RidgeletNetwork:
    """f = nodes(u) + [u, 1]·line, with `line` of shape (d + 1, k)."""

    nodes: Ridgelets
    line: Floats

    def __call__(self, u: Floats) -> Floats:
        out = u @ self.line[:-1] + self.line[-1]
        self.nodes.add_values(u, out)
        return out


class AdamModel:
    """Trains without the rows of `fold`. `nets` has the network after each round.

    `stages` and `state` are laid out as `adam` describes.
    """

    def __init__(
        self,
        cv: CrossValidation,
        inputs: ScaledInputs,
        schedule: Schedule,
        fold: Ints,
        rng: np.random.Generator,
    ) -> None:
        self.cv, self.inputs, self.schedule, self.fold, self.rng = cv, inputs, schedule, fold, rng
        self.rows = np.delete(np.arange(len(cv.x)), fold)
        self.targets, self.w = cv.targets.astype(np.float32), cv.w.astype(np.float32)
        d, k = inputs.standard.shape[1], cv.targets.shape[1]
        stages, low, high, count = [], 0, d + 1, d + 1
        for width in schedule.widths:
            stages.append([low, high, high, high + width, count])
            low, high, count = d, high + width, count + width * (high - low)
        self.stages = np.array([*stages, [0, high, high, high + k, count]])
        self.state = np.zeros((6, count + k * high), np.float32)
        self.queue, self.done, self.noise = self.rows[:0], 0, 1.0
        self.nets: list[RidgeletNetwork] = []
        self.per_row = 1 / len(self.rows)
        self._initialise()

    def matrices(self, flat: np.ndarray) -> list[np.ndarray]:
        """Each stage's matrix, as a view of one row of the state."""
        return [
            flat[s[4] :][: (s[3] - s[2]) * (s[1] - s[0])].reshape(-1, s[1] - s[0])
            for s in self.stages
        ]

    def _initialise(self) -> None:
        """Random directions, each node centred on a row. With few inputs, some start narrower."""
        theta, _, prior, speed = self.state[:4]
        x, rng = self.inputs.standard, self.rng
        d = x.shape[1]
        first, *later, out = self.matrices(theta)
        narrowness = (1 + 8 / d**2) ** rng.random((len(first), 1))
        first[:, :d] = rng.normal(size=(len(first), d)) * narrowness / np.sqrt(d)
        first[:, d] = -(first[:, :d] * x[rng.choice(self.rows, len(first))]).sum(axis=1)
        for matrix in later:
            matrix[:] = rng.normal(size=matrix.shape) * 1.5 / np.sqrt(matrix.shape[1])
        out[:, d] = self.cv.intercept
        out[:, d + 1 :] = 0.02 * rng.normal(size=out[:, d + 1 :].shape)
        theta[: d + 1], speed[:d], prior[:] = 1, 1, DIRECTION_PRIOR * self.per_row
        *hidden, out = self.matrices(speed)
        for matrix, value in zip(hidden, RELATIVE_RATES, strict=False):
            matrix[:] = value
        out[:] = RELATIVE_RATES[-1]
        first, *_, out = self.matrices(prior)
        out[:] = LINE_PRIOR * self.per_row
        first[:, d] = out[:, d] = 0

    def _update_penalties(self) -> None:
        """Replace the L½ penalties by quadratic ones with the same gradient at the present weights.

        The nodes' penalty is scaled by a weight's standard error, σ/√n. It rises over the rounds,
        so that no node is switched off before it has been trained.
        """
        d, mean, prior = self.inputs.standard.shape[1], self.state[1], self.state[2]
        per_row = self.per_row * (CLASS_SPARSITY if self.cv.has_classes else 1)
        sizes = np.linalg.norm(self.matrices(mean)[-1][:, d + 1 :], axis=0)
        standard_error = np.sqrt((1 if self.cv.has_classes else self.noise + 1e-9) / len(self.rows))
        strength = NODE_PRIOR / np.sqrt(standard_error) * (len(self.nets) / ROUNDS) ** 2
        self.matrices(prior)[-1][:, d + 1 :] = (
            strength * per_row / 2 / (sizes + standard_error) ** 1.5
        )
        prior[:d] = INPUT_PRIOR * per_row / 2 / (abs(mean[:d]) + SMOOTHING) ** 1.5

    def advance(self) -> Floats:
        """Train for a round, and predict the fold. The learning rate warms up, then falls to 0.

        Early rounds are short, since a noisy table reaches its best held-out loss early.
        """
        schedule, rounds = self.schedule, len(self.nets) + 1
        steps = np.arange(
            self.done, max(self.done + 1, int(schedule.steps * (rounds / ROUNDS) ** 1.5))
        )
        rates = schedule.rate * np.minimum(
            0.01 + 30 * steps / schedule.steps, 1 - steps / schedule.steps
        )
        needed = len(steps) * schedule.batch
        if (epochs := -((len(self.queue) - needed) // len(self.rows))) > 0:
            shuffled = self.rng.permuted(np.tile(self.rows, (epochs, 1)), axis=1)
            self.queue = np.concatenate([self.queue, shuffled.ravel()])
        batches, self.queue = self.queue[:needed].reshape(len(steps), -1), self.queue[needed:]
        self.noise = adam_steps(
            self.inputs.standard, self.targets, self.w, batches, rates.astype(np.float32),
            self.stages, self.state, self.done, self.noise,
        )  # fmt: skip
        self.done += len(steps)
        self._update_penalties()
        self.nets.append(self._net())
        return self.nets[-1](self.inputs.u[self.fold])

    def _net(self) -> RidgeletNetwork:
        mean, d = self.state[1].astype(np.float64), self.inputs.standard.shape[1]
        first, *later, out = self.matrices(mean)
        first = first * mean[: d + 1]
        first[:, :d] *= abs(first[:, :d]).max(axis=0) > SWITCHED_OFF
        first = self.inputs.unstandardised(first)
        second = later[0] if later else np.empty((0, 1 + len(first)))
        line = self.inputs.unstandardised(out[:, : d + 1]).T
        line[-1] -= self.cv.intercept
        return RidgeletNetwork(
            Ridgelets(first[None], second[None], out[:, d + 1 :].T.copy()[None], 1.0), line
        )
