"""Train a learner's fold models round by round, and choose the round without flattering it."""

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Protocol

import numpy as np

from wmelm_core.numerics.compiled import in_rounds
from wmelm_core.run import Run
from wmelm_core.stored import Floats
from wmelm_core.validation.cross_validation import CrossValidation


class FoldModel(Protocol):
    def advance(self) -> Floats:
        """Train for a round, and return the predictions for the fold that was left out."""


class EarlyStopping:
    """Collects the out-of-fold predictions of each round, or of any other series of options.

    `losses` has each round's mean loss. `out_of_fold` has, for each block of held-out rows, the
    predictions of the round that was best on the other blocks.
    """

    def __init__(self, cv: CrossValidation) -> None:
        self.cv = cv
        self.losses: list[float] = []
        self.out_of_fold = np.zeros((len(cv.held_out), cv.targets.shape[1]))
        self._rounds = np.zeros(len(cv.blocks), np.int64)
        self._least = np.full(len(cv.blocks), np.inf)

    def add(self, predicted: Floats) -> None:
        losses = self.cv.losses(predicted)
        total = losses.sum()
        for index, block in enumerate(self.cv.blocks):
            if (others := total - losses[block].sum()) < self._least[index]:
                self._least[index], self.out_of_fold[block] = others, predicted[block]
                self._rounds[index] = len(self.losses)
        self.losses.append(float(total / len(losses)))

    @property
    def best(self) -> int:
        return int(np.nanargmin(self.losses))

    def best_for(self, fold: int) -> int:
        """The best round for one fold model, judged without the rows that it leaves out."""
        cross_fitted = fold < len(self.cv.folds) > 1
        return int(self._rounds[fold]) if cross_fitted else self.best


def train(
    cv: CrossValidation,
    models: Sequence[FoldModel],
    rounds: int,
    stalled: Callable[[EarlyStopping], bool],
    run: Run,
) -> EarlyStopping:
    """At least one round, and then more until the loss stalls or time is up.

    A model may be left with one round more than was scored, which must not be used.
    """
    stopping = EarlyStopping(cv)
    with closing(in_rounds(lambda model: model.advance(), models, rounds)) as each_round:
        for predicted in each_round:
            stopping.add(np.vstack(predicted))
            run.progress(len(stopping.losses) / rounds)
            if run.expired or stalled(stopping):
                break
    return stopping
