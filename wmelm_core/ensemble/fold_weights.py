"""Noise weights for each fold model, learnt without the errors of the rows that it leaves out."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wmelm_core.learners.noise_weights import precision
from wmelm_core.stored import Floats, Ints


@dataclass(frozen=True)
class NoiseWeights:
    """Every row's relative precision: for the model of all the rows, and for that of each fold."""

    final: Floats
    by_fold: list[Floats]

    @classmethod
    def even(cls, n_rows: int, folds: tuple[Ints, ...]) -> Self:
        return cls(np.ones(n_rows), [np.ones(n_rows)] * len(folds))

    @classmethod
    def learn(cls, x: Floats, fitted: Floats, errors: Floats, folds: tuple[Ints, ...]) -> Self:
        if not np.ptp(final := precision(x, fitted, errors)):
            return cls.even(len(x), folds)
        return cls(final, [precision(x, fitted, errors, fold) for fold in folds])

    def held_out(self, folds: tuple[Ints, ...]) -> Floats:
        """Each row's precision as the model without its fold has it."""
        weights = self.final.copy()
        for fold, own in zip(folds, self.by_fold, strict=False):
            weights[fold] = own[fold]
        return weights
