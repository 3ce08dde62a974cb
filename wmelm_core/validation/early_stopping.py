"""Train the members of a part in step, and choose how far to go without flattering the result."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from wmelm_core.numerics.compiled import in_threads
from wmelm_core.run import Run
from wmelm_core.stored import Floats
from wmelm_core.validation.cross_validation import CrossValidation


class Member(Protocol):
    def advance(self) -> Floats:
        """Train for a round, and return the outputs for the fold left out."""


class EarlyStopping:
    """Candidates' held-out outputs, one after another.

    `losses` has each candidate's mean loss. `honest` has, for each group of held rows, the outputs
    of the candidate that was best on the other groups.
    """

    def __init__(self, cv: CrossValidation) -> None:
        self.cv = cv
        self.losses: list[float] = []
        self.honest = np.zeros((len(cv.held), cv.targets.shape[1]))
        self.choices = np.zeros(len(cv.groups), np.int64)
        self._least = np.full(len(cv.groups), np.inf)

    def enter(self, held: Floats) -> None:
        losses = self.cv.losses(held)
        total = losses.sum()
        for index, group in enumerate(self.cv.groups):
            if (others := total - losses[group].sum()) < self._least[index]:
                self._least[index], self.honest[group] = others, held[group]
                self.choices[index] = len(self.losses)
        self.losses.append(float(total / len(losses)))

    @property
    def winner(self) -> int:
        return int(np.nanargmin(self.losses))

    def choice_for(self, member: int) -> int:
        """The best candidate, by rows other than those that this member leaves out."""
        cross_fitted = member < len(self.cv.folds) > 1
        return int(self.choices[member]) if cross_fitted else self.winner


def train(
    cv: CrossValidation,
    members: Sequence[Member],
    rounds: int,
    stalled: Callable[[EarlyStopping], bool],
    run: Run,
) -> EarlyStopping:
    """At least one round, and then more until they stall or time is up."""
    stopping = EarlyStopping(cv)
    for done in range(rounds):
        stopping.enter(np.vstack(in_threads(lambda member: member.advance(), members)))
        run.progress((done + 1) / rounds)
        if run.expired or stalled(stopping):
            break
    return stopping
