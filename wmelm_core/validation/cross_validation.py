"""What the learners of an ensemble share: the rows, their folds and the loss.

Every learner is fitted once for each fold, without that fold's rows, and once more on all the
rows. These fits are its fold models.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from wmelm_core.layers.base import Layer
from wmelm_core.layers.warp import Warp
from wmelm_core.rows import Rows, subsample
from wmelm_core.stored import Floats, Ints
from wmelm_core.validation.candidate import Candidate
from wmelm_core.validation.folds import make_folds

KNOTS = 9  # of the warp onto ranks; more would follow chance, and roughen smooth functions
# An input counts as evenly spread if its ranks stray from a line by less than this over √rows.
UNEVEN = 2.2
LOGIT_SLOPE = 5.0  # roughly what turns a least-squares estimate of a probability into a logit


@dataclass(frozen=True)
class CrossValidation:
    """`folds` holds the row numbers of each fold. They need not cover all the rows."""

    rows: Rows
    folds: tuple[Ints, ...]

    @classmethod
    def of(cls, rows: Rows, rng: np.random.Generator) -> Self:
        return cls(rows, make_folds(rows, rng))

    @property
    def x(self) -> Floats:
        return self.rows.x

    @property
    def w(self) -> Floats:
        return self.rows.w

    @property
    def has_classes(self) -> bool:
        return self.rows.n_classes > 0

    @cached_property
    def n_units(self) -> int:
        """How many independent things there are to hold out: groups, or else rows."""
        groups = self.rows.given_groups
        return len(self.rows) if groups is None else len(np.unique(groups))

    @cached_property
    def targets(self) -> Floats:
        """(n, k): the target, or one column of 0 and 1 for each class."""
        y = self.rows.y[:, None]
        return np.array(y == np.arange(self.rows.n_classes) if self.has_classes else y, float)

    @property
    def left_out(self) -> list[Ints]:
        """The rows that each fold model never sees. The last one sees them all."""
        return [*self.folds, np.empty(0, np.int64)]

    @cached_property
    def held_out(self) -> Ints:
        return np.concatenate(self.folds)

    @cached_property
    def blocks(self) -> list[slice]:
        """Stretches of `held_out`: the folds, or the halves of a single one.

        Each is scored under the choices that the others would make, which is cross-fitting.
        """
        blocks = self.folds if len(self.folds) > 1 else np.array_split(self.held_out, 2)
        ends = np.cumsum([0, *map(len, blocks)])
        return list(map(slice, ends[:-1], ends[1:]))

    @cached_property
    def rank_warp(self) -> Warp:
        """Onto the ranks of each input's distinct values, since ties would make it jump."""
        distinct, even = map(np.unique, subsample(self.x).T), np.linspace(0, 1, 129)
        quantiles = np.array([np.interp(even, np.linspace(0, 1, len(v)), v) for v in distinct])
        uniform = abs(quantiles - even).max(axis=1) < UNEVEN / np.sqrt(min(len(self.x), 1000))
        quantiles[uniform] = even
        return Warp.to_ranks(quantiles.T, n_knots=KNOTS)

    @cached_property
    def intercept(self) -> Floats:
        """(k,): the best outputs that ignore the inputs."""
        total = self.w @ self.targets
        return np.log((total + 0.5) / self.w.sum()) if self.has_classes else total / self.w.sum()

    @cached_property
    def centred(self) -> Floats:
        return self.targets - self.w @ self.targets / self.w.sum()

    @cached_property
    def held_targets(self) -> tuple[Floats, Floats]:
        """The held-out rows' targets, (k, m), and their weights, of mean 1."""
        w = self.w[self.held_out]
        return self.targets[self.held_out].T.copy(), w / w.mean()

    def weights_without(self, fold: Ints) -> Floats:
        w = self.w.copy()
        w[fold] = 0
        return w

    def losses(self, out_of_fold: Floats) -> Floats:
        """Each held-out row's weighted squared error, or its log loss."""
        targets, w = self.held_targets
        outputs = np.add(out_of_fold.T, self.intercept[:, None], order="C")
        if not self.has_classes:
            return w * (targets - outputs)[0] ** 2
        outputs -= outputs.max(axis=0)
        return w * (np.log(np.exp(outputs).sum(axis=0)) - (outputs * targets).sum(axis=0))

    def noise_variance(self, out_of_fold: Floats) -> float:
        """The variance that weighs priors against rows. It is 1 for a log loss."""
        return 1.0 if self.has_classes else float(self.losses(out_of_fold).mean()) + 1e-18

    def score(self, loss: float) -> dict[str, float]:
        """A mean loss as the report gives it."""
        return {"log_loss": float(loss)} if self.has_classes else {"rmse": float(np.sqrt(loss))}

    def out_of_fold(self, outputs: Sequence[Floats]) -> Floats:
        """From each fold model's predictions of all the rows, those of its own fold."""
        return np.vstack([each[fold] for each, fold in zip(outputs, self.folds, strict=False)])

    def candidate(self, name: str, layers: Sequence[Layer], outputs: Sequence[Floats]) -> Candidate:
        """The candidate for layers that were fitted to `centred` by least squares."""
        if self.has_classes:
            layers = [layer.scaled(LOGIT_SLOPE) for layer in layers]
            outputs = [LOGIT_SLOPE * each for each in outputs]
        predicted = self.out_of_fold(outputs)
        history = [self.score(self.losses(predicted).mean())]
        return Candidate(name, tuple(layers), predicted, outputs, history)
