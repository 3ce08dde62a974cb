"""Train the members of a part in step, and choose how far to go without flattering the result."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from wmelm_core.compiled import in_threads
from wmelm_core.machines.base import Run
from wmelm_core.machines.table.task import Task
from wmelm_core.stored import Floats


class Member(Protocol):
    def advance(self) -> Floats:
        """Train for a round, and return the outputs for the fold left out."""


class Contest:
    """Candidates' held-out outputs, one after another.

    `losses` has each candidate's mean loss. `honest` has, for each group of held rows, the outputs
    of the candidate that was best on the other groups.
    """

    def __init__(self, task: Task) -> None:
        self.task = task
        self.losses: list[float] = []
        self.honest = np.zeros((len(task.held), task.targets.shape[1]))
        self.choices = np.zeros(len(task.groups), np.int64)
        self._least = np.full(len(task.groups), np.inf)

    def enter(self, held: Floats) -> None:
        losses = self.task.losses(held)
        total = losses.sum()
        for index, group in enumerate(self.task.groups):
            if (others := total - losses[group].sum()) < self._least[index]:
                self._least[index], self.honest[group] = others, held[group]
                self.choices[index] = len(self.losses)
        self.losses.append(float(total / len(losses)))

    @property
    def winner(self) -> int:
        return int(np.nanargmin(self.losses))

    def choice_for(self, member: int) -> int:
        """The best candidate, by rows other than those that this member leaves out."""
        cross_fitted = member < len(self.task.folds) > 1
        return int(self.choices[member]) if cross_fitted else self.winner


def train(
    task: Task,
    members: Sequence[Member],
    rounds: int,
    stalled: Callable[[Contest], bool],
    run: Run,
) -> Contest:
    """At least one round, and then more until they stall or time is up."""
    contest = Contest(task)
    for done in range(rounds):
        contest.enter(np.vstack(in_threads(lambda member: member.advance(), members)))
        run.progress((done + 1) / rounds)
        if run.expired or stalled(contest):
            break
    return contest
