"""What the parts of a table's network share: targets, folds and the loss.

Every part is fitted once for each fold, without that fold's rows, and once more on all the rows.
These copies are its members.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from wmelm_core.layers.base import Layer
from wmelm_core.layers.warp import Warp, Warped
from wmelm_core.rows import Rows, subsample
from wmelm_core.stored import Floats, Ints
from wmelm_core.validation.candidate import Candidate

FOLDS = 5
# Beyond this many rows, one tenth held out tells the parts apart as well as five folds would.
CROSS_FITTED_ROWS, MAX_HELD_ROWS = 30_000, 30_000
KNOTS = 9  # of the curve onto ranks; more would follow chance, and roughen smooth functions
UNEVEN = 2.2  # over √rows: an input whose ranks stray less than this from a line is evenly spread
LOGIT_SLOPE = 5.0  # roughly what turns a least-squares estimate of a chance into a logit


@dataclass(frozen=True)
class CrossValidation:
    """`targets` is (n, k): the target, or one column of 0 and 1 for each class."""

    x: Floats
    targets: Floats
    w: Floats
    folds: tuple[Ints, ...]

    @classmethod
    def of(cls, data: Rows, rng: np.random.Generator) -> Self:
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

    @property
    def left_out(self) -> list[Ints]:
        """The rows that each member never sees. The last member sees them all."""
        return [*self.folds, np.empty(0, np.int64)]

    @cached_property
    def held(self) -> Ints:
        return np.concatenate(self.folds)

    @cached_property
    def groups(self) -> list[slice]:
        """Stretches of `held`. Each is scored under the choices that the others would make."""
        sizes = list(map(len, self.folds if len(self.folds) > 1 else np.array_split(self.held, 2)))
        ends = np.cumsum([0, *sizes])
        return list(map(slice, ends[:-1], ends[1:]))

    @cached_property
    def ranks(self) -> Warp:
        """Onto the ranks of each input's distinct values: ties would make the curve jump."""
        distinct, even = map(np.unique, subsample(self.x, 20_000).T), np.linspace(0, 1, 129)
        quantiles = np.array([np.interp(even, np.linspace(0, 1, len(v)), v) for v in distinct])
        chance = abs(quantiles - even).max(axis=1) < UNEVEN / np.sqrt(min(len(self.x), 1000))
        quantiles[chance] = even
        return Warp.to_ranks(quantiles.T, n_knots=KNOTS)

    @cached_property
    def level(self) -> Floats:
        """(k,): the best outputs that ignore the inputs."""
        total = self.w @ self.targets
        return np.log((total + 0.5) / self.w.sum()) if self.classes else total / self.w.sum()

    @cached_property
    def centred(self) -> Floats:
        return self.targets - self.w @ self.targets / self.w.sum()

    @cached_property
    def held_targets(self) -> tuple[Floats, Floats]:
        """The held rows' targets, (k, m), and their weights, of mean 1."""
        return self.targets[self.held].T.copy(), self.w[self.held] / self.w[self.held].mean()

    def weights_without(self, fold: Ints) -> Floats:
        w = self.w.copy()
        w[fold] = 0
        return w

    def losses(self, held: Floats) -> Floats:
        """Each held row's weighted squared error or log loss, for outputs of `level` + `held`."""
        targets, w = self.held_targets
        outputs = np.add(held.T, self.level[:, None], order="C")
        if not self.classes:
            return w * (targets - outputs)[0] ** 2
        outputs -= outputs.max(axis=0)
        return w * (np.log(np.exp(outputs).sum(axis=0)) - (outputs * targets).sum(axis=0))

    def noise(self, held: Floats) -> float:
        """The variance that weighs priors against rows: 1 for a log loss."""
        return 1.0 if self.classes else float(self.losses(held).mean()) + 1e-18

    def score(self, loss: float) -> dict[str, float]:
        """A mean loss as the report gives it."""
        return {"log_loss": float(loss)} if self.classes else {"rmse": float(np.sqrt(loss))}

    def held_of(self, outputs: Sequence[Floats]) -> Floats:
        """What each member says of its own fold."""
        return np.vstack([each[fold] for each, fold in zip(outputs, self.folds, strict=False)])

    def regressed(self, name: str, layers: Sequence[Layer], outputs: Sequence[Floats]) -> Candidate:
        """The part for layers that were fitted to `centred` by least squares."""
        if self.classes:
            layers = [scaled(layer, LOGIT_SLOPE) for layer in layers]
            outputs = [LOGIT_SLOPE * each for each in outputs]
        held = self.held_of(outputs)
        return Candidate(name, tuple(layers), held, outputs, [self.score(self.losses(held).mean())])


def scaled(layer: Any, factor: float) -> Layer:
    """The layer whose values are `factor` times this one's."""
    if isinstance(layer, Warped):
        return replace(layer, layers=tuple(scaled(inner, factor) for inner in layer.layers))
    return replace(layer, weights=layer.weights * factor)
