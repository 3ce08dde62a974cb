"""What the parts of a table's network share: targets, folds, the loss, and when to stop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from wmelm_core.compiled import in_threads
from wmelm_core.layers.base import Layer
from wmelm_core.machines.base import Data, Run
from wmelm_core.stored import Floats, Ints

FOLDS = 5
# Beyond this many rows, one tenth held out tells the parts apart as well as five folds would.
CROSS_FITTED_ROWS, MAX_HELD_ROWS = 30_000, 30_000


@dataclass(frozen=True)
class Task:
    """`targets` is (n, k): the target, or one column of 0 and 1 for each class.

    Each of the `folds` lists rows that one member of each part never sees.
    """

    x: Floats
    targets: Floats
    w: Floats
    folds: tuple[Ints, ...]

    @classmethod
    def of(cls, data: Data, rng: np.random.Generator) -> Self:
        order, targets = rng.permutation(len(data)), data.y[:, None]
        if data.n_classes:
            order = order[np.argsort(data.y[order], kind="stable")]  # each fold gets its share
            targets = (targets == np.arange(data.n_classes)).astype(float)
        if len(data) > CROSS_FITTED_ROWS:
            folds = [order[5 :: max(10, len(data) // MAX_HELD_ROWS)]]
        else:
            folds = [order[fold::FOLDS] for fold in range(min(FOLDS, len(data)))]
        return cls(data.x, np.ascontiguousarray(targets), data.w, tuple(map(np.sort, folds)))

    @property
    def classes(self) -> bool:
        return self.targets.shape[1] > 1

    @cached_property
    def held(self) -> Ints:
        return np.concatenate(self.folds)

    @cached_property
    def _held_rows(self) -> tuple[Floats, Floats]:
        return self.targets[self.held], self.w[self.held] / self.w[self.held].mean()

    @cached_property
    def groups(self) -> list[slice]:
        """Stretches of `held`. Each is scored under the choices that the others would make."""
        sizes = list(map(len, self.folds if len(self.folds) > 1 else np.array_split(self.held, 2)))
        ends = np.cumsum([0, *sizes])
        return list(map(slice, ends[:-1], ends[1:]))

    def weights_without(self, fold: Ints) -> Floats:
        w = self.w.copy()
        w[fold] = 0
        return w

    def constant(self, w: Floats) -> Floats:
        """(k,): the best outputs that ignore the inputs."""
        total = w @ self.targets
        return np.log((total + 0.5) / w.sum()) if self.classes else total / w.sum()

    def losses(self, held_values: Floats) -> Floats:
        """Each held row's weighted squared error or log loss."""
        targets, w = self._held_rows
        if not self.classes:
            return w * (targets - held_values)[:, 0] ** 2
        logits = np.ascontiguousarray(held_values.T)
        logits = logits - logits.max(axis=0)
        return w * (np.log(np.exp(logits).sum(axis=0)) - (logits * targets.T).sum(axis=0))

    def noise(self, held_values: Floats) -> float:
        """The variance that weighs priors against rows: 1 for a log loss."""
        return 1.0 if self.classes else float(self.losses(held_values).mean()) + 1e-18

    def score(self, loss: float) -> dict[str, float]:
        """A mean loss as the report gives it."""
        return {"log_loss": float(loss)} if self.classes else {"rmse": float(np.sqrt(loss))}


@dataclass(frozen=True)
class Part:
    """Layers fitted to all the rows, and what their like predicted for the task's held rows."""

    name: str
    layers: tuple[Layer, ...]
    held: Floats
    history: list[dict[str, Any]] = field(default_factory=list)

    @property
    def n_nodes(self) -> int:
        return sum(layer.n_nodes for layer in self.layers)


class Member(Protocol):
    """One copy of a part in training, which leaves out one fold, or none."""

    def advance(self) -> Floats:
        """Train for a round, and return the outputs for the fold left out."""


def members_folds(task: Task) -> list[Ints]:
    """What each member leaves out. The last one sees every row."""
    return [*task.folds, np.empty(0, np.int64)]


def train_together(
    task: Task,
    members: Sequence[Member],
    rounds: int,
    stalled: Callable[[list[float]], bool],
    run: Run,
) -> tuple[list[float], Floats]:
    """The held-out loss after each round, and held-out values that its minimum does not flatter.

    Each group of held rows gets its values from the round that was best for the other groups.
    """
    curve: list[float] = []
    least = np.full(len(task.groups), np.inf)
    honest = np.zeros((len(task.held), task.targets.shape[1]))
    for done in range(rounds):
        values = np.vstack(in_threads(lambda member: member.advance(), members))
        losses = task.losses(values)
        curve.append(float(losses.mean()))
        for index, group in enumerate(task.groups):
            if (others := losses.sum() - losses[group].sum()) < least[index]:
                least[index], honest[group] = others, values[group]
        run.progress((done + 1) / rounds)
        if run.expired or stalled(curve):
            break
    return curve, honest
